"""`srdata.resize`."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from srdata._base.arrays import (
    as_image,
    as_signed,
    as_unsigned,
    channels_first_notice,
    looks_channels_first,
    pil_declares_alpha,
)
from srdata._base.levels import check_values, thinned
from srdata._base.limits import MAX_SIDE, check_pixels
from srdata._base.nodata import is_masked
from srdata._base.notices import WarnOnce
from srdata._cpu.delivery import Form
from srdata._cpu.resample import resample
from srdata._cpu.run import Limits, SampleSources, make_frames
from srdata._cpu.sources import SourcePixels, refuse_values, source_words
from srdata._jit.linking import linked
from srdata._jit.transfer import Flat
from srdata._jit.workspace import workspace
from srdata._plan import nodata
from srdata._plan.graph import Graph, Node, Port
from srdata._plan.pixels import PixelFormat, check_alpha, pixel_format
from srdata._plan.step import Step
from srdata._plan.steps.resample import MEAN, add_resize
from srdata._plan.weights import Sums, tabled
from srdata._tables import conventions
from srdata._tables.conventions import Axis
from srdata._tables.resample import Pass, passes

_warn_once = WarnOnce()


def resize(
    image: Any,
    size: Sequence[int] | None = None,
    *,
    factor: float | Sequence[float] | None = None,
    kernel: str = "bicubic",
    like: str = "matlab",
    antialias: bool | None = None,
    border: str | None = None,
    grid: str | None = None,
    rounding: str | None = None,
    alpha: str | None = None,
) -> np.ndarray:
    """Resize an (H, W) or (H, W, C) image to `size`, as (height, width), or by `factor`: one, or one for each axis.

    The defaults are MATLAB's imresize. The dtype is kept: integers are rounded half up and clipped, floats are not.
    Clips and batches, as (T, H, W, C) or (N, T, H, W, C), are resized frame by frame.
    What a masked array hides is left out of the sums, and the result is masked where it covers nothing else.

    Args:
        kernel: Choose nearest, point, box, area, bilinear, hamming, hermite, bicubic, mitchell, bspline, spline36,
            gaussian, lanczos2 to lanczos5, or fourier, which cuts or pads the spectrum, as truncating MRI's k-space
            does.
        like: The options below get this library's defaults: matlab, pillow, opencv, torch, tensorflow or tf1.
        antialias: Widen the kernel when shrinking.
        border: Treat the edges as symmetric, mirror, replicate, wrap or renormalize.
        grid: Align the samples by center, corners or origin. Only center keeps the picture in place.
        rounding: Round integers after `each` pass, or `once` at the end.
        alpha: "premultiply" takes the last of 2, 4 or more channels for alpha, so that no hidden colour shows; the
            result is then clipped. That is the default for a PIL image with alpha. With "band", that channel is like
            the others.

    >>> srdata.resize(np.array([[0, 40, 80, 120]] * 2, np.uint8), factor=1 / 2)
    array([[ 18, 102]], dtype=uint8)
    """
    if getattr(image, "ndim", 0) in (4, 5) and len(image):
        as_asked = functools.partial(resize, kernel=kernel, like=like, antialias=antialias, border=border, grid=grid)
        frames, stack = (image, np.ma.stack) if is_masked(image) else (np.asarray(image), np.stack)
        return stack([as_asked(frame, size, factor=factor, rounding=rounding, alpha=alpha) for frame in frames])
    if check_alpha(alpha) is None and pil_declares_alpha(image):
        alpha = "premultiply"
    given = as_image(image)
    mask = np.ma.getmaskarray(image) if is_masked(image) else None
    image = as_unsigned(given)
    shape, dtype = image.shape, image.dtype
    if looks_channels_first(shape) and _warn_once.is_new(notice := channels_first_notice(shape), str(shape[0])):
        notice.warn(1, bound="at least")
    method = conventions.resolve(kernel, like, antialias, border, grid, rounding)
    height, width = conventions.axes(shape[:2], *conventions.check_target(size, factor), method)
    result = pixels = image if image.ndim == 3 else image[..., None]
    check_pixels("The result of the resize", height.length_out, width.length_out, pixels.shape[2])
    steps = passes(height, width, method, dtype)
    if mask is not None:
        if alpha == "premultiply":
            refuse_values(has_alpha=True)
        masked = np.ma.MaskedArray(pixels, mask.reshape(pixels.shape))
        result, mask = _without_masked(masked, steps, passes(height, width, MEAN, dtype), height, width)
        steps = ()
    elif alpha and (values := pixel_format(pixels.shape[2], dtype, None, None, alpha)).has_alpha:
        check_values(thinned(pixels), values.levels)
        result = np.empty((height.length_out, width.length_out, values.channels), dtype)
        with workspace() as space:
            space.call(
                _resize_with_alpha,
                Flat([source_words(pixels)]),
                values,
                tabled(steps, dtype),
                method,
                result.ctypes.data,
            )
        steps = ()
    for step in steps:
        if any(step.taps.margins):
            result = result.take(step.taps.wrapped_indices, step.axis)
    if steps:
        result = resample(result, steps, dtype)
    if image is not given:
        result = as_signed(result)
    elif result is pixels:
        result = result.copy()
    result = result if mask is None else np.ma.MaskedArray(result, mask)
    return result if image.ndim == 3 else result[..., 0]


@dataclass(frozen=True)
class _Passes(Step):
    """A resize whose passes are known already."""

    sums: list[Sums]
    means: list[Sums]
    rounds: bool
    is_linear = True

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return self.rounds

    def lower(self, graph: Graph, image: Node) -> Node:
        return add_resize(graph, image, self.sums, MEAN)

    def lower_mean(self, graph: Graph, image: Node) -> Node:
        return add_resize(graph, image, self.means, MEAN)


def _without_masked(
    image: np.ndarray, steps: tuple[Pass, ...], means: tuple[Pass, ...], height: Axis, width: Axis
) -> tuple[np.ndarray, np.ndarray]:
    """The resized (H, W, C) image, and its mask."""
    pixels = pixel_format(image.shape[2], image.dtype, None, None, None)
    step = _Passes(tabled(steps, image.dtype), tabled(means, image.dtype), pixels.is_integer)
    result, marks = np.empty((2, height.length_out, width.length_out, pixels.channels), image.dtype)
    with workspace() as space:
        space.call(_resize_masked, Flat([source_words(image)]), pixels, step, (result.ctypes.data, marks.ctypes.data))
    return result, marks != 0


@linked()
def _resize_masked(sources: list[SourcePixels], pixels: PixelFormat, step: _Passes, targets: tuple[int, int]) -> None:
    graph = Graph(pixels)
    image = graph.add_source((sources[0].image.height, sources[0].image.width), 0, 0)
    result = nodata.lower_with_missing(step, graph, nodata.marked(graph, image))
    graph.outputs.append(Port(nodata.unmarked(graph, result, False), 0, 0))
    graph.outputs.append(Port(nodata.marks_of(graph, result), 1, 0))
    make_frames(graph, SampleSources(sources, (0, 0), None, False), targets, Form(), Limits(MAX_SIDE**2))


@linked()
def _resize_with_alpha(
    sources: list[SourcePixels], pixels: PixelFormat, steps: list[Sums], method: conventions.Method, target: int
) -> None:
    graph = Graph(pixels)
    image = graph.add_source((sources[0].image.height, sources[0].image.width), 0, 0)
    graph.outputs.append(Port(add_resize(graph, image, steps, method), 0, 0))
    make_frames(graph, SampleSources(sources, (0, 0), None, False), (target, 0), Form(), Limits(MAX_SIDE**2))
