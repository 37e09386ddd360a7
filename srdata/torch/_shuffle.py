"""Moving between channels and space, in either framework's channel order."""

import torch
from torch.nn import functional

from srdata._base import checks

_ORDERS = ("torch", "tensorflow")


def pixel_shuffle(images: torch.Tensor, scale: int, *, order: str = "torch") -> torch.Tensor:
    """(N, C·scale², H, W) to (N, C, H·scale, W·scale).

    With more than one output channel, TensorFlow's depth_to_space reads the channels in another order. Give
    `order="tensorflow"` for weights that were trained there.
    """
    block = _check(images, scale, order) ** 2
    if images.shape[-3] % block:
        raise ValueError(f"images has {images.shape[-3]} channels. At scale {scale}, give a multiple of {block}.")
    if order == "tensorflow":
        images = images.unflatten(-3, (block, -1)).transpose(-4, -3).flatten(-4, -3)
    return functional.pixel_shuffle(images, scale)


def pixel_unshuffle(images: torch.Tensor, scale: int, *, order: str = "torch") -> torch.Tensor:
    """The inverse of `pixel_shuffle`."""
    block = _check(images, scale, order) ** 2
    height, width = images.shape[-2:]
    if height % scale or width % scale:
        raise ValueError(f"images is {height}x{width}. Crop or pad it to a multiple of the scale, {scale}.")
    result = functional.pixel_unshuffle(images, scale)
    if order == "tensorflow":
        return result.unflatten(-3, (-1, block)).transpose(-4, -3).flatten(-4, -3)
    return result


def _check(images: torch.Tensor, scale: int, order: str) -> int:
    if not isinstance(images, torch.Tensor) or images.ndim < 3:
        given = (
            f"has shape {tuple(images.shape)}" if isinstance(images, torch.Tensor) else f"is a {type(images).__name__}"
        )
        raise TypeError(f"images {given}. Pass a torch tensor of shape (N, C, H, W).")
    checks.one_of("order", order, _ORDERS)
    return checks.integer("scale", scale, 1)
