"""What the pages of a stack or an animation become: items, the channels of one image, or a volume."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from srdata._base.limits import MAX_CHANNELS
from srdata._base.notices import Notice
from srdata._images.formats.stored import (
    PAGES_REMEDY,
    UNEVEN_PAGES,
    Bands,
    Stack,
    Stored,
    Unreadable,
    Volumes,
    WindowReader,
    channels_of,
    shape_of,
)

PAGES = ("first", "items", "channels", "volume", "none")
AS_GENERATED = "as generated"  # in place of `pages`: a stack is a volume, and any other file an image


def chosen_pages(stored: Stored, pages: str | None, page: int) -> tuple[Stored, int, tuple[Notice, ...]]:
    """One item of a file, how many it has, and what is lost."""
    if pages == "volume" or (pages == AS_GENERATED and stored.stack):
        volumes = stored.volumes() if stored.volumes else Volumes(1, lambda _: _as_volume(stored))
        if page >= volumes.length:
            raise Unreadable(f"has no volume {page + 1}. Open the source again.")
        return volumes.volume(page), volumes.length, ()
    stack = stored.stack
    if stack is None or (pages == "none" and stored.is_bare_array):
        items = None
    elif pages:
        numbers = np.arange(1 if pages in ("first", "none") else stack.length)
        items = numbers[np.newaxis] if pages == "channels" else numbers[:, np.newaxis]
    elif stack.refusal:
        raise Unreadable(stack.refusal)
    else:
        items = stack.items
    if page >= (1 if items is None else len(items)):
        raise Unreadable(f"has no page {page + 1} any more. Open the source again.")
    if stack is not None and items is not None:
        own = list(map(int, items[page]))
        return stack.page(own[0]) if len(own) == 1 else _as_channels(stack, own), len(items), ()
    if stack is None or stored.is_bare_array:
        return stored, 1, ()
    return stored, 1, (first_page_notice(stack.length),)


def first_page_notice(length: int) -> Notice:
    return Notice("Only the first page or frame is read of", PAGES_REMEDY, f"a stack of {length:,}")


def _as_channels(stack: Stack, numbers: list[int]) -> Stored:
    first = stack.page(numbers[0])
    channels = len(numbers) * channels_of(first.shape)
    if channels > MAX_CHANNELS:
        raise Unreadable(
            f'has {channels:,} channels in its pages, above the limit of {MAX_CHANNELS:,}. Give pages="items".'
        )

    shape = shape_of(first.shape[0], first.shape[1], channels)

    def decode() -> np.ndarray:
        return np.dstack(list(map(decoded, _alike(stack, numbers)))).reshape(shape)

    def parts() -> WindowReader:
        pages = [page.parts() for page in _alike(stack, numbers) if page.parts]
        if len(pages) < len(numbers):
            raise Unreadable(UNEVEN_PAGES)
        return WindowReader(lambda *where: np.dstack([page.read(*where) for page in pages]), pages[0].chunks)

    return dataclasses.replace(
        first,
        shape=shape,
        decode=decode,
        bands=Bands(channels, False),
        is_bare_array=False,
        profile=None,
        parts=first.parts and parts,
    )


def _as_volume(stored: Stored) -> Stored:
    """The frames of an animation, or a picture as one slice."""
    stack = stored.stack or Stack(1, lambda _: stored)
    first = stack.page(0)
    shape = stack.length, first.shape[0], first.shape[1], channels_of(first.shape)

    def decode() -> np.ndarray:
        return np.stack(list(map(decoded, _alike(stack, range(stack.length))))).reshape(shape)

    return dataclasses.replace(first, shape=shape, decode=decode, profile=None, parts=None)


def _alike(stack: Stack, numbers: Iterable[int]) -> list[Stored]:
    pages = list(map(stack.page, numbers))
    if len({(page.shape, page.dtype) for page in pages}) > 1:
        raise Unreadable(UNEVEN_PAGES)
    return pages


def decoded(stored: Stored) -> np.ndarray:
    image = stored.decode()
    if (image.shape, image.dtype) != (stored.shape, stored.dtype):
        raise Unreadable(
            f"declares {stored.dtype} of shape {stored.shape} but holds {image.dtype} of shape {image.shape}. "
            "Save it again with another program."
        )
    return image
