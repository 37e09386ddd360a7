"""`srdata.torch.psnr` and `ssim`: the scores of `srdata.metrics`, for batches on any device."""

from typing import Any

import torch

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata._base.levels import Levels, check_levels, levels_of
from srdata._gpu.inputs import DTYPES, check_images
from srdata._tables.luma import luma_of_planes
from srdata._tables.scores import WINDOW, check_shave, check_top, similarity


def psnr(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    y: bool = False,
    shave: int = 0,
    round_y: bool = True,
    white_level: float | None = None,
    black_level: float | None = None,
) -> torch.Tensor:
    """The PSNR of each image of two batches (N, C, H, W), on their device. The options are those of `metrics.psnr`.

    It is computed and returned in float64, or in float32 on a device without that.
    """
    first, second = _prepared(a, b, y, shave, round_y, (black_level, white_level), smallest=1)
    return -10 * (first - second).square().mean((-3, -2, -1)).log10()


def ssim(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    y: bool = False,
    shave: int = 0,
    round_y: bool = True,
    white_level: float | None = None,
    black_level: float | None = None,
) -> torch.Tensor:
    """The SSIM of each image of two batches (N, C, H, W), as `metrics.ssim` defines it. See `psnr`."""
    first, second = _prepared(a, b, y, shave, round_y, (black_level, white_level), smallest=len(WINDOW))
    return similarity(first, second, _local_mean).mean((-3, -2, -1))


def _local_mean(images: torch.Tensor) -> torch.Tensor:
    # Sums of shifted views, since autocast and TF32 would lower a convolution's precision.
    for axis in (-2, -1):
        length = images.shape[axis] - len(WINDOW) + 1
        total = images.narrow(axis, 0, length) * float(WINDOW[0])
        for offset, weight in enumerate(WINDOW.tolist()[1:], 1):
            total.add_(images.narrow(axis, offset, length), alpha=weight)
        images = total
    return images


def _prepared(
    a: torch.Tensor, b: torch.Tensor, y: bool, shave: int, round_y: bool, given: Any, *, smallest: int
) -> list[torch.Tensor]:
    """What is compared of each batch, from black at 0 to white at 1."""
    y, round_y = checks.flag("y", y), checks.flag("round_y", round_y)
    check_images("a", a)
    check_images("b", b)
    if a.shape != b.shape or (a.dtype != b.dtype and not (a.is_floating_point() and b.is_floating_point())):
        raise ImageError(
            f"The batches are {a.dtype} of shape {tuple(a.shape)} and {b.dtype} of shape {tuple(b.shape)}. Give both "
            "the same shape and depth; papers round a network's output to that of the reference."
        )
    (height, width), dtype = a.shape[-2:], DTYPES[a.dtype]
    shave, levels = check_shave(shave, height, width, smallest), levels_of(dtype, *check_levels(*given))
    exact = torch.float32 if a.device.type == "mps" else torch.float64
    both = [images[..., shave : height - shave, shave : width - shave].to(exact) for images in (a, b)]
    if a.device.type == "cpu" and a.numel():  # elsewhere, looking at a value would make the host wait
        check_top(min(float(images.detach().max()) for images in both), dtype, levels)
    if y:
        both = [_luma(images, levels, round_y and dtype.kind != "f") for images in both]
    return [(images - levels.black) / levels.span for images in both]


def _luma(images: torch.Tensor, levels: Levels, rounded: bool) -> torch.Tensor:
    luma = luma_of_planes(images.split(1, -3), levels)
    return (luma + 0.5).floor() if rounded else luma
