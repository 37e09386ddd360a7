"""Augmentations that mix the pairs of a batch, or the two images of a pair."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from srdata._base import checks
from srdata._base.errors import AlignmentError, ImageError
from srdata._base.rng import Rng, derive, fresh_key, text_key
from srdata.torch._inputs import check_images
from srdata.torch._resize import resize

Pair = tuple[torch.Tensor, torch.Tensor]
Range = float | Sequence[float]


def cutblur(
    hr: torch.Tensor,
    lr: torch.Tensor,
    *,
    side: Range = (0.2, 0.7),
    outside: float = 0.0,
    scale: int | None = None,
    p: float = 1.0,
    seed: int | None = None,
    indices: Sequence[int] | np.ndarray | torch.Tensor | None = None,
    epoch: int | None = None,
) -> Pair:
    """Put clean content in a box of each LR: HR, shrunk by bicubic. It returns `(hr, lr)`, and HR is unchanged.

    `side` is the box's share of each side. With probability `outside`, all but the box is replaced. For an LR that
    is enlarged to HR's size, give the original `scale`, so that boxes still lie on its pixels. Seeds are as in `mixup`.
    """
    side = _shares("cutblur: side", side)
    outside = checks.number("cutblur: outside", outside, 0, 1)
    draws = _Draws("cutblur", hr, lr, p, seed, indices, epoch)
    if hr.shape[:-2] != lr.shape[:-2] or hr.dtype != lr.dtype:
        raise ImageError(
            f"cutblur: hr is {_described(hr)} and lr is {_described(lr)}. Match their dtype, frames and channels."
        )
    if scale is not None:
        scale = checks.integer("cutblur: scale", scale, 1)
        height, width = hr.shape[-2:]
        if height % scale or width % scale or (hr.shape != lr.shape and height != scale * lr.shape[-2]):
            raise AlignmentError(
                f"cutblur: scale is {scale}, but hr is {_described(hr)}. Give the pairs' own, or none."
            )
        draws.grid = height // scale, width // scale
    clean = (
        hr if hr.shape == lr.shape else resize(hr, lr.shape[-2:], rounding=None if hr.is_floating_point() else "once")
    )
    if hr.is_floating_point():  # bicubic overshoots, and the batch does not say where white is
        item_axes = tuple(range(1, hr.ndim))
        clean = clean.clamp(hr.amin(item_axes, keepdim=True), hr.amax(item_axes, keepdim=True))
    boxes = draws.boxes([rng.uniform(*side) for rng in draws.streams])
    return hr, _paste(lr, clean, (boxes ^ draws.column([rng.chance(outside) for rng in draws.streams])) & draws.chosen)


def cutmix(
    hr: torch.Tensor,
    lr: torch.Tensor,
    *,
    area: Range = (0.1, 1.0),
    p: float = 1.0,
    seed: int | None = None,
    indices: Sequence[int] | np.ndarray | torch.Tensor | None = None,
    epoch: int | None = None,
) -> Pair:
    """Fill a box of each pair, in HR and LR alike, from another pair of the batch. Seeds are as in `mixup`.

    `area` is the box's share of the image, before it is cut at the edges.
    """
    area = _shares("cutmix: area", area)
    draws = _Draws("cutmix", hr, lr, p, seed, indices, epoch)
    boxes = draws.boxes([math.sqrt(rng.uniform(*area)) for rng in draws.streams]) & draws.chosen
    return _paste(hr, draws.partners_in(hr), boxes), _paste(lr, draws.partners_in(lr), boxes)


def mixup(
    hr: torch.Tensor,
    lr: torch.Tensor,
    *,
    weight: Range = (0.4, 0.6),
    p: float = 1.0,
    seed: int | None = None,
    indices: Sequence[int] | np.ndarray | torch.Tensor | None = None,
    epoch: int | None = None,
) -> Pair:
    """Blend each pair with another of the batch, which gets the same `weight` in HR and LR. It returns `(hr, lr)`.

    Each pair is changed with probability `p`. With a `seed`, its draw is a function of the seed, of `epoch`, and of its
    entry in `indices`, which is `batch["index"]`. A seed needs both of those. Without a seed, every call is fresh.

    Batches are (N, C, H, W) or (N, T, C, H, W), and all frames of a clip are mixed alike. A batch of one stays as it
    is.
    """
    weight = _shares("mixup: weight", weight)
    draws = _Draws("mixup", hr, lr, p, seed, indices, epoch)
    weights = draws.column([rng.uniform(*weight) for rng in draws.streams], torch.float32) * draws.chosen

    def blend(images: torch.Tensor) -> torch.Tensor:
        wide = images if images.dtype == torch.float64 else images.float()
        mixed = wide + _for_frames(weights, wide) * (draws.partners_in(wide) - wide)
        return (mixed if images.is_floating_point() else (mixed + 0.5).floor()).to(images.dtype)

    return blend(hr), blend(lr)


class _Draws:
    """A stream for each pair of a batch. All is drawn on the host, so every device gives the same."""

    def __init__(
        self,
        name: str,
        hr: torch.Tensor,
        lr: torch.Tensor,
        p: float,
        seed: int | None,
        indices: Sequence[int] | np.ndarray | torch.Tensor | None,
        epoch: int | None,
    ) -> None:
        check_images(f"{name}: hr", hr, (4, 5))
        check_images(f"{name}: lr", lr, (4, 5))
        count, *_, height, width = hr.shape
        lr_count, *_, lr_height, lr_width = lr.shape
        if count != lr_count or height * lr_width != width * lr_height or height < lr_height or hr.device != lr.device:
            raise AlignmentError(
                f"{name}: hr is {_described(hr)} and lr is {_described(lr)}. "
                "Pass hr and then lr of one batch, on one device, with one scale on both axes."
            )
        if seed is not None and indices is None:
            raise ValueError(f'{name}: seed is {seed}, so every call would draw the same. Pass indices=batch["index"].')
        if seed is not None and epoch is None:
            raise ValueError(
                f"{name}: seed is {seed}, so every epoch would draw the same. Pass epoch=, as your epoch or step; or "
                "leave the seed out for fresh draws."
            )
        listed = range(count) if indices is None else indices.tolist() if hasattr(indices, "tolist") else indices
        if not hasattr(listed, "__len__") or len(listed) != count:
            raise ValueError(
                f"{name}: indices is {checks.brief(listed)}. Give {count} whole numbers, one for each pair."
            )
        key = fresh_key() if seed is None else checks.integer(f"{name}: seed", seed, 0, 2**64 - 1)
        key = derive(derive(key, text_key(name)), checks.integer(f"{name}: epoch", 0 if epoch is None else epoch, 0))
        p = checks.number(f"{name}: p", p, 0, 1)
        self.streams = []
        seen = Counter[int]()
        for index in (checks.integer(f"{name}: indices", index, 0) for index in listed):
            self.streams.append(Rng(derive(derive(key, index), seen[index])))  # an image's patches share its index
            seen[index] += 1
        self._device = hr.device
        self.grid = math.gcd(height, lr_height), math.gcd(width, lr_width)  # cells that are whole pixels in both
        self.chosen = self.column([rng.uniform() < p for rng in self.streams])
        # Each takes the next in a shuffled ring, so that none is its own partner.
        ring = sorted(range(count), key=lambda at: self.streams[at].bits())
        following = dict(zip(ring, ring[1:] + ring[:1], strict=True))
        self._partners = self.column([following[at] for at in range(count)], torch.int64).flatten()

    def column(self, values: list[Any], dtype: torch.dtype = torch.bool) -> torch.Tensor:
        return (
            torch.tensor(values, dtype=dtype, device="cpu")
            .view(-1, 1, 1, 1)
            .to(self._device, non_blocking=self._device.type == "cuda")
        )

    def partners_in(self, images: torch.Tensor) -> torch.Tensor:
        return _signed(images)[self._partners]

    def boxes(self, sides: list[float]) -> torch.Tensor:
        """(N, 1, rows, columns) of the grid: true in a box that is centred anywhere, and cut at the edges."""
        spans = []
        for length in self.grid:
            sizes = [round(side * length) for side in sides]
            starts = [rng.integer(0, length - 1) - size // 2 for rng, size in zip(self.streams, sizes, strict=True)]
            place = torch.arange(length, device=self._device) - self.column(starts, torch.int64)
            spans.append((place >= 0) & (place < self.column(sizes, torch.int64)))
        return spans[0].transpose(2, 3) & spans[1]


def _shares(name: str, value: Any) -> tuple[float, float]:
    ends = [checks.number(name, end, 0, 1) for end in (value if isinstance(value, (tuple, list)) else [value] * 2)]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(f"{name} is {checks.brief(value)}. Give a number, or a range (low, high).")
    return ends[0], ends[1]


def _signed(images: torch.Tensor) -> torch.Tensor:
    return images.view(torch.int16) if images.dtype == torch.uint16 else images  # torch has few kernels for uint16


def _for_frames(draws: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    """All frames of a clip share its draws."""
    return draws[:, None] if images.ndim == 5 else draws


def _paste(images: torch.Tensor, others: torch.Tensor, cells: torch.Tensor) -> torch.Tensor:
    for axis in (-2, -1):
        cells = cells.repeat_interleave(images.shape[axis] // cells.shape[axis], axis)
    pasted = torch.where(_for_frames(cells, images), _signed(others), _signed(images))
    return pasted.view(torch.uint16) if images.dtype == torch.uint16 else pasted


def _described(images: torch.Tensor) -> str:
    return f"{tuple(images.shape)} of {images.dtype} on {images.device}"
