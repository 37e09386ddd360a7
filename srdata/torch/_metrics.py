"""`srdata.torch.psnr` and `ssim`: the scores of `srdata.metrics`, for batches on any device."""

from collections.abc import Sequence

import torch

from srdata._base.errors import ImageError
from srdata._tables.scores import WINDOW, Comparison, check_comparison, compared_values, settle_by_values, similarity
from srdata.torch._inputs import DTYPES, WITH_CLIPS, check_images


def psnr(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    y: bool = False,
    shave: int = 0,
    round_y: bool = True,
    value_range: Sequence[float] | None = None,
    white_level: float | None = None,
    black_level: float | None = None,
    alpha: str | None = None,
) -> torch.Tensor:
    """Return the PSNR of each image of two batches (N, C, H, W), on their device, as `metrics.psnr` defines it.

    Each clip of (N, T, C, H, W) gets the mean of its frames' scores. Scores are in float64, or in float32 on a device
    without that. The host waits for a device in order to check the values' range, unless `value_range` is given.
    """
    options = check_comparison(y, shave, round_y, value_range, black_level, white_level, alpha)
    first, second = _compared(a, b, options, smallest=1)
    return _for_each_item(-10 * (first - second).square().mean((-3, -2, -1)).log10())


def ssim(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    y: bool = False,
    shave: int = 0,
    round_y: bool = True,
    value_range: Sequence[float] | None = None,
    white_level: float | None = None,
    black_level: float | None = None,
    alpha: str | None = None,
) -> torch.Tensor:
    """Return the SSIM of each image or clip of two batches, as `metrics.ssim` defines it. See also `psnr`."""
    options = check_comparison(y, shave, round_y, value_range, black_level, white_level, alpha)
    first, second = _compared(a, b, options, smallest=len(WINDOW))
    return _for_each_item(similarity(first, second, _local_mean).mean((-3, -2, -1)))


def _for_each_item(scores_of_frames: torch.Tensor) -> torch.Tensor:
    return scores_of_frames.mean(1) if scores_of_frames.ndim == 2 else scores_of_frames


def _local_mean(images: torch.Tensor) -> torch.Tensor:
    # Sums of shifted views, since autocast and TF32 would lower a convolution's precision.
    for axis in (-2, -1):
        length = images.shape[axis] - len(WINDOW) + 1
        total = images.narrow(axis, 0, length) * float(WINDOW[0])
        for offset, weight in enumerate(WINDOW.tolist()[1:], 1):
            total.add_(images.narrow(axis, offset, length), alpha=weight)
        images = total
    return images


def _compared(a: torch.Tensor, b: torch.Tensor, options: Comparison, *, smallest: int) -> list[torch.Tensor]:
    check_images("a", a, WITH_CLIPS)
    check_images("b", b, WITH_CLIPS)
    if a.shape != b.shape or (a.dtype != b.dtype and not (a.is_floating_point() and b.is_floating_point())):
        raise ImageError(
            f"The batches are {a.dtype} of shape {tuple(a.shape)} and {b.dtype} of shape {tuple(b.shape)}. Give both "
            "the same shape and depth; papers round a network's output to that of the reference."
        )
    dtype = DTYPES[a.dtype]
    exact = torch.float32 if a.device.type == "mps" else torch.float64
    a = a.to(exact)
    b = b.to(exact)
    may_have_alpha = a.shape[-3] in (2, 4) and options.alpha is None
    must_look = a.device.type == "cpu" or not options.has_levels or may_have_alpha
    if must_look and a.numel() and not a.is_meta:
        options = settle_by_values(a.detach(), b.detach(), dtype, options)
    return compared_values(a, b, dtype, options, smallest)
