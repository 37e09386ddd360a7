"""Batches from the elements that a user's own DataLoader or tf.data pipeline hands over."""

import itertools
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from srdata._base.arrays import pil_declares_alpha
from srdata._base.entries import Element
from srdata._base.errors import ImageError
from srdata._base.frames import Pixels
from srdata._feeding.delivery import NO_INDEX
from srdata._feeding.fields import Fields
from srdata._feeding.inputs import Inputs, Patching, VisitOrigin, named_error
from srdata._feeding.sampler import check_count
from srdata._feeding.seeding import index_from_pixels
from srdata._images.images import decode_as_rgb
from srdata._images.labels import as_labels
from srdata._pipeline.percentiles import Percentiles
from srdata._pipeline.pipeline import Pipeline, is_random, percentiles_needed, sources_for, warn_once_of

_LEAST_SIDE, _MOST_SCALE = 5, 16
_PATHS = (str, os.PathLike)


def inputs_of(elements: Sequence[Element], pipeline: Pipeline, fields: Fields | None) -> Inputs:
    """From images or their paths, and from the other entries that `fields` names."""
    epochs = np.array([0 if each.epoch is None else check_count("epoch", each.epoch) for each in elements], np.int64)
    indices = np.array(
        [NO_INDEX if each.index is None else check_count("index", each.index) for each in elements], np.int64
    )

    def origin(place: int) -> VisitOrigin:
        element = elements[place]
        return VisitOrigin(
            warn_once_of(pipeline),
            partial(_column, element, fields),
            partial(pil_declares_alpha, element.hr),
            partial(Percentiles, percentiles_needed(pipeline)),
            lambda: None,
            partial(_blamed, element),
        )

    images = [_images(element, pipeline) for element in elements]
    parts = np.zeros(len(elements), np.int64)
    draw_indices = indices.clip(0)
    if pipeline.seed is not None and is_random(pipeline):
        for place in np.flatnonzero(indices == NO_INDEX):
            draw_indices[place] = index_from_pixels(images[place][0])
    return Inputs(
        images, [pipeline], parts, epochs, draw_indices, indices, [None] * len(images), Patching(), fields, origin
    )


def _images(element: Element, pipeline: Pipeline) -> list[Pixels]:
    sides = [_read_as_rgb(side) if isinstance(side, _PATHS) else side for side in (element.hr, element.lr)]
    try:
        return sources_for(pipeline, *sides)
    except Exception as error:
        raise _blamed(element, error) from error


def _read_as_rgb(path: str | os.PathLike[str]) -> np.ndarray:
    with open(path, "rb") as file:  # noqa: PTH123
        return decode_as_rgb(file, os.fspath(path))


def _column(element: Element, fields: Fields | None, name: str) -> Pixels:
    if fields is None or element.others.get(name) is None:
        raise ValueError(f"The element has no {name}. Give a dict with that key, or leave it out of masks and guides.")
    return as_labels(element.others[name], name, fields.kinds[name])


def _blamed(element: Element, error: Exception) -> Exception:
    name = os.fspath(element.hr) if isinstance(element.hr, _PATHS) else "An image"
    return named_error(error, name, element.epoch, element.index)


def refuse_left_behind(entries: Any, size: tuple[int, ...], name: str = "") -> None:
    """Refuse any entry that looks like a map of an image of this size. Embeddings and kernels do not."""
    if isinstance(entries, (Mapping, list, tuple)):
        for key, entry in entries.items() if isinstance(entries, Mapping) else enumerate(entries):
            refuse_left_behind(entry, size, f"{name}[{key!r}]")
        return
    shape = entries.size[::-1] if hasattr(entries, "getbands") else tuple(getattr(entries, "shape", ()))  # PIL's
    if any(_is_map_of(sides, size) for sides in itertools.pairwise(shape)):
        raise ImageError(
            f"item{name} has shape {shape}, like its image of {size[0]}x{size[1]}, and the pipeline crops, flips or "
            "resizes that image, so the two would no longer fit. Name its key in masks or guides, as in "
            "Collate(pipeline, masks=['seg']), or leave it out."
        )


def _is_map_of(sides: tuple[int, int], size: tuple[int, ...]) -> bool:
    """Of the same size, or of one that is a whole multiple or fraction of it, give or take a trimmed row."""
    (small_height, small_width), (height, width) = sorted([sides, (size[0], size[1])])
    if sides == size or min(small_height, small_width) < _LEAST_SIDE:
        return sides == size
    scale = round(height / small_height)
    fits = abs(height - scale * small_height) < scale and abs(width - scale * small_width) < scale
    is_kernel = sides[0] == sides[1] and sides[0] % 2 and sides[0] * scale != size[0]
    return fits and scale <= _MOST_SCALE and not is_kernel
