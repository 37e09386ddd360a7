"""Moving between channels and space, in any of the usual orders of channels."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from srdata._tables.shuffles import check_shuffle, regrouping


def pixel_shuffle(images: torch.Tensor, scale: int | Sequence[int], *, order: str = "torch") -> torch.Tensor:
    """Turn (N, C·scale², H, W) into (N, C, H·scale, W·scale). `scale` may be (height, width).

    With more than one output channel, TensorFlow's depth_to_space reads the channels in another order. Give
    `order="tensorflow"` for weights that were trained there, or `"phase_shift"` for those of the layer of that name,
    which exchanges the rows and columns of each block.
    """
    tall, wide = _check(images, scale, order)
    *others, channels, height, width = images.shape
    if channels % (tall * wide):
        raise ValueError(f"images has {channels} channels. At scale {scale}, give a multiple of {tall * wide}.")
    images = _regroup(images, tall, wide, order, "torch")
    if tall == wide:
        return functional.pixel_shuffle(images, tall)
    blocks = images.reshape(-1, tall, wide, height, width).permute(0, 3, 1, 4, 2)
    return blocks.reshape(*others, channels // (tall * wide), height * tall, width * wide)


def pixel_unshuffle(images: torch.Tensor, scale: int | Sequence[int], *, order: str = "torch") -> torch.Tensor:
    """Undo `pixel_shuffle`: turn (N, C, H·scale, W·scale) into (N, C·scale², H, W)."""
    tall, wide = _check(images, scale, order)
    *others, channels, height, width = images.shape
    if height % tall or width % wide:
        raise ValueError(f"images is {height}x{width}. Crop or pad it to a multiple of the scale, {scale}.")
    if tall == wide:
        result = functional.pixel_unshuffle(images, tall)
    else:
        blocks = images.reshape(-1, height // tall, tall, width // wide, wide).permute(0, 2, 4, 1, 3)
        result = blocks.reshape(*others, channels * tall * wide, height // tall, width // wide)
    return _regroup(result, tall, wide, "torch", order)


def _regroup(images: torch.Tensor, tall: int, wide: int, given: str, wanted: str) -> torch.Tensor:
    if given == wanted:
        return images
    *others, channels, height, width = images.shape
    sizes, (first, second, third) = regrouping(channels, tall, wide, given, wanted)
    split = images.reshape(-1, *sizes, height, width).permute(0, 1 + first, 1 + second, 1 + third, 4, 5)
    return split.reshape(*others, channels, height, width)


def _check(images: torch.Tensor, scale: object, order: object) -> tuple[int, int]:
    if not isinstance(images, torch.Tensor) or images.ndim < 3:
        given = (
            f"has shape {tuple(images.shape)}" if isinstance(images, torch.Tensor) else f"is a {type(images).__name__}"
        )
        raise TypeError(f"images {given}. Pass a torch tensor of shape (N, C, H, W).")
    return check_shuffle(scale, order)
