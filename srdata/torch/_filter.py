"""`srdata.torch.filter2d`."""

import functools
import itertools
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn.functional import pad

from srdata._base import checks
from srdata._base.limits import MAX_KERNEL_SIDE
from srdata._gpu import dispatch
from srdata._gpu.tables import bounds
from srdata._tables import borders, kernels
from srdata._tables.resample import Pass, arrange
from srdata._tables.taps import Taps
from srdata.torch import _tracing as tracing
from srdata.torch._inputs import check_images
from srdata.torch._separable import run_passes

_HALF_PIXEL = kernels.evaluate("bicubic", np.arange(4) - 1.5).tolist()


def filter2d(images: torch.Tensor, kernel: torch.Tensor | ArrayLike, *, border: str = "mirror") -> torch.Tensor:
    """Correlate each channel of (N, C, H, W) or (C, H, W) with a kernel centred on each pixel. The size is kept.

    `kernel` is (h, w) for the whole batch, or (N, h, w) with one for each image, and is not normalised. An even side
    is interpolated by half a pixel, so that it too is centred. Floats are differentiable in both arguments; integers
    are rounded half up and clipped. `border` is mirror, symmetric, replicate or wrap.
    """
    if torch.compiler.is_dynamo_compiling():
        from srdata.torch import _dynamo as dynamo  # noqa: F401
    if not isinstance(kernel, torch.Tensor):
        kernel = torch.as_tensor(np.array(kernel, np.float64), device="cpu")
    return _filter(images, kernel, border)


@tracing.taken_whole
def _filter(images: torch.Tensor, weights: torch.Tensor, border: str) -> torch.Tensor:
    check_images("images", images)
    checks.one_of("border", border, borders.EXTENSIONS)
    batch = images if images.ndim == 4 else images[None]
    work = torch.float64 if images.dtype == torch.float64 else torch.float32
    count = batch.shape[0]
    sides = tuple(map(int, tracing.number(weights.shape[-2:])))
    fits = weights.ndim == 2 or (weights.ndim == 3 and (weights.shape[0] == 1 or weights.shape[0] == count))
    if not fits or not all(0 < side <= MAX_KERNEL_SIDE for side in sides):
        raise ValueError(
            f"kernel has shape {tuple(weights.shape)}. "
            f"Give (h, w) or ({count}, h, w), with sides of 1 to {MAX_KERNEL_SIDE}."
        )
    batch = tracing.fixed(batch.to(work), *weights.shape[-2:])
    weights = _with_odd_sides(weights.to(work).to(images.device).reshape(-1, *sides))
    sides = tuple(map(int, weights.shape[1:]))
    if dispatch.is_traced(batch) or dispatch.is_traced(weights):
        result = tracing.correlate(tracing.extend(batch, sides, border), weights)
    else:
        padded = run_passes(batch, _extension(batch.shape[2:], sides, border))
        result = _Correlate.apply(padded, weights.expand(count, -1, -1))
    if not images.is_floating_point():
        result = (result + 0.5).floor().clamp(*bounds(images.dtype))
    return (result if images.ndim == 4 else result[0]).to(images.dtype)


def _with_odd_sides(weights: torch.Tensor) -> torch.Tensor:
    for _ in range(2):
        if weights.shape[2] % 2 == 0:
            first, *others = (pad(weights, (tap, 3 - tap)) * share for tap, share in enumerate(_HALF_PIXEL))
            weights = sum(others, first)
        weights = weights.transpose(1, 2)
    return weights


@functools.lru_cache(maxsize=64)
def _extension(size: tuple[int, ...], sides: tuple[int, ...], border: str) -> tuple[Pass, ...]:
    """Padding as passes of one tap, which makes its gradient deterministic and lets it exceed the image."""
    starts = [np.arange(-(side // 2), n + side // 2) for n, side in zip(size, sides, strict=True)]
    tables = [Taps.bordered(n, start, np.ones((len(start), 1)), border) for n, start in zip(size, starts, strict=True)]
    return arrange(list(enumerate(tables)), "never")


class _Correlate(torch.autograd.Function):
    """At each place where the kernel fits wholly. conv2d is avoided, since it may compute in TF32 or half precision."""

    @staticmethod
    def forward(images: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        if not (dispatch.has_memory(images) and dispatch.has_memory(weights)):
            with torch.enable_grad():  # see `has_memory`
                return tracing.correlate(images, weights)
        count, channels, height, width = images.shape
        _, tall, wide = weights.shape
        result = images.new_empty(count, channels, height - tall + 1, width - wide + 1)
        if count and (fast := dispatch.triton_kernels(images.device)):
            launch = fast.filter_launch(images.contiguous(), weights.contiguous(), result)

            def error() -> float:
                return dispatch.relative_error(
                    result[-1:], _plain(images[-1:], weights[-1:], torch.empty_like(result[-1:]))
                )

            if launch and dispatch.attempt("filter2d", launch.variant, images.device, launch, error):
                return result
        return _plain(images.contiguous(), weights, result)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[torch.Tensor, torch.Tensor], output: torch.Tensor) -> None:
        context.save_for_backward(inputs[0] if context.needs_input_grad[1] else None, inputs[1])
        context.save_for_forward(*inputs)

    @staticmethod
    def jvp(context: Any, of_images: torch.Tensor, of_weights: torch.Tensor) -> torch.Tensor:
        images, weights = context.saved_tensors
        return _Correlate.apply(of_images, weights) + _Correlate.apply(images, of_weights)

    @staticmethod
    def vmap(info: Any, dims: tuple[int | None, ...], *inputs: torch.Tensor) -> tuple[torch.Tensor, int]:
        stacked = (
            each.expand(info.batch_size, *each.shape) if dim is None else each.movedim(dim, 0)
            for each, dim in zip(inputs, dims, strict=True)
        )
        return _Correlate.apply(*(each.flatten(0, 1) for each in stacked)).unflatten(0, (info.batch_size, -1)), 0

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, torch.Tensor | None]:
        images, weights = context.saved_tensors
        _, tall, wide = weights.shape
        height, width = gradient.shape[2:]
        of_images = of_weights = None
        if context.needs_input_grad[0]:
            of_images = _Correlate.apply(pad(gradient, (wide - 1, wide - 1, tall - 1, tall - 1)), weights.flip(1, 2))
        if context.needs_input_grad[1]:
            places = itertools.product(range(tall), range(wide))
            sums = [(images[..., y : y + height, x : x + width] * gradient).sum((1, 2, 3)) for y, x in places]
            of_weights = torch.stack(sums, 1).view(-1, tall, wide)
        return of_images, of_weights


def _plain(images: torch.Tensor, weights: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    height, width = result.zero_().shape[2:]
    for y, x in itertools.product(*map(range, weights.shape[1:])):
        result.addcmul_(images[..., y : y + height, x : x + width], weights[:, y, x, None, None, None])
    return result
