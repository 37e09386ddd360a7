"""Weighted sums along the height and the width of a batch, by srdata's tables, with gradients."""

from typing import Any

import torch
from torch.autograd.forward_ad import unpack_dual

from srdata._gpu import dispatch
from srdata._gpu.tables import bounds, table_on
from srdata._tables.resample import Pass
from srdata._tables.taps import HALF_UP, Taps
from srdata.torch import _tracing as tracing

# The plain path works in strips of about this many values, so that it needs little memory beside its result.
_STRIP_VALUES = 2**22


def run_passes(images: torch.Tensor, passes: tuple[Pass, ...]) -> torch.Tensor:
    """Apply at most one pass for each axis to (N, C, H, W). The dtype and a channels-last layout are kept."""
    if not passes or dispatch.is_traced(images):
        return tracing.run_passes(images, [(step, None) for step in passes])
    for axis, taps, _, _ in passes:
        if any(taps.margins):
            images = _with_margins(images, 2 + axis, taps)
    return _run_on_source(images, tuple(map(_without_margins, passes)))


def _with_margins(images: torch.Tensor, dim: int, taps: Taps) -> torch.Tensor:
    indices = torch.from_numpy(taps.wrapped_indices).to(images.device)
    if tracing.is_interleaved(images):
        return images.movedim(1, 3).index_select(dim - 1, indices).movedim(3, 1)
    return images.index_select(dim, indices)


def _without_margins(step: Pass) -> Pass:
    """For a source that has been given them."""
    taps = step.taps
    if any(taps.margins) and _without_margins not in taps.derived:
        taps.derived[_without_margins] = Taps(taps.length_in, taps.start, taps.weights)
    return step._replace(taps=taps.derived.get(_without_margins, taps))


def _run_on_source(images: torch.Tensor, passes: tuple[Pass, ...]) -> torch.Tensor:
    if torch._C._are_functorch_transforms_active():
        return _Transformed.apply(images, passes)
    is_recorded = images.requires_grad and torch.is_grad_enabled()
    if is_recorded or not dispatch.has_memory(images) or unpack_dual(images).tangent is not None:
        return _Passes.apply(images, passes)
    return _forward(images, passes)  # autograd's wrapping would cost a small image more than its kernel


class _Passes(torch.autograd.Function):
    """The sums are linear, so the gradient needs only the transposed tables: no activations, and no atomic adds."""

    @staticmethod
    def forward(context: Any, images: torch.Tensor, passes: tuple[Pass, ...]) -> torch.Tensor:
        context.passes = passes
        return _Transformed.forward(images, passes)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        back = tuple(Pass(axis, taps.transposed, *rounding) for axis, taps, *rounding in context.passes[::-1])
        return run_passes(gradient, back), None

    @staticmethod
    def jvp(context: Any, tangent: torch.Tensor, _: None) -> torch.Tensor:
        return run_passes(tangent, context.passes)


class _Transformed(_Passes):
    """The form that torch.func needs. It is kept apart because torch inspects its signature at every call."""

    @staticmethod
    def forward(images: torch.Tensor, passes: tuple[Pass, ...]) -> torch.Tensor:  # type: ignore[override]
        if not dispatch.has_memory(images):
            with torch.enable_grad():  # see `has_memory`
                return tracing.run_passes(images, [(step, None) for step in passes])
        return _forward(images, passes)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        context.passes = inputs[1]

    @staticmethod
    def vmap(
        _: object, dims: tuple[int, None], images: torch.Tensor, passes: tuple[Pass, ...]
    ) -> tuple[torch.Tensor, int]:
        images = images.movedim(dims[0], 0)
        return run_passes(images.flatten(0, 1), passes).unflatten(0, images.shape[:2]), 0


def _forward(images: torch.Tensor, passes: tuple[Pass, ...]) -> torch.Tensor:
    size = list(images.shape)
    for step in passes:
        size[2 + step.axis] = step.taps.length_out
    interleaved = tracing.is_interleaved(images)
    layout = torch.channels_last if interleaved else torch.contiguous_format
    result = torch.empty(size, dtype=images.dtype, device=images.device, memory_format=layout)
    if not size[0]:
        return result
    if kernels := dispatch.triton_kernels(images.device):
        if passes[0].axis == 1 and passes[0].rounds and len(passes) == 2:  # the kernel takes the height first
            return _forward(_forward(images, passes[:1]), passes[1:])
        launch = kernels.resize_launch(images, result, passes, interleaved)
        if launch and dispatch.attempt(
            "resize", launch.variant, images.device, launch, lambda: _error(images, result, passes)
        ):
            return result
    _plain(images, result, passes)
    return result


def _error(images: torch.Tensor, result: torch.Tensor, passes: tuple[Pass, ...]) -> float:
    """Compare the last rows of the last image: the place that a wrong offset or mask shows first."""
    low = max(0, result.shape[2] - 24)
    expected = _strip(images[-1:], passes, low, result.shape[2])
    return dispatch.relative_error(result[-1:, :, low:], expected.to(images.dtype))


def _plain(images: torch.Tensor, result: torch.Tensor, passes: tuple[Pass, ...]) -> None:
    count, channels, height, width = map(int, result.shape)
    row_values = channels * max(width, int(images.shape[3])) * max(1, int(images.shape[2]) // height)
    # A strip's temporaries are several times its size, and wider than bytes.
    budget = min(_STRIP_VALUES, max(_STRIP_VALUES // 64, max(result.nbytes, images.nbytes) // 128))
    rows = min(height, max(1, budget // row_values))
    together = max(1, budget // (rows * row_values))
    for first in range(0, count, together):
        for low in range(0, height, rows):
            high = min(low + rows, height)
            result[first : first + together, :, low:high] = _strip(images[first : first + together], passes, low, high)


def _strip(images: torch.Tensor, passes: tuple[Pass, ...], low: int, high: int) -> torch.Tensor:
    """Output rows low..high-1, by gathering, multiplying and adding, which neither TF32 nor autocast touch."""
    origin, end = next((step.taps.span(low, high) for step in passes if step.axis == 0), (low, high))
    values = images[:, :, origin:end].to(tracing.sum_dtype(images, passes[0]))
    for axis, taps, _, rounds in passes:
        start, weights = table_on(taps, images.device, values.dtype)
        if axis == 0:
            start = start[low:high] - origin
            weights = weights[:, low:high, None]
        total = _take(values, axis, start).mul_(weights[0])
        for tap in range(1, taps.count):
            total.addcmul_(_take(values.narrow(2 + axis, tap, values.shape[2 + axis] - tap), axis, start), weights[tap])
        values = total.add_(HALF_UP).floor_().clamp_(*bounds(images.dtype)) if rounds else total
    return values


def _take(values: torch.Tensor, axis: int, index: torch.Tensor) -> torch.Tensor:
    # index_select is slow along the last axis of a CPU tensor.
    return values.gather(3, index.expand(*values.shape[:3], -1)) if axis else values.index_select(2, index)
