"""The weights of `srdata.resize` as tensors, whether or not the sizes are known when the graph is built."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from srdata._base.errors import ImageError
from srdata._base.limits import check_pixels
from srdata._filters.conventions import LIBRARIES, Axis, Method, axes, check_target
from srdata._filters.kernels import RADIUS
from srdata._filters.resampling import axis_taps, passes
from srdata._filters.taps import Taps

_MAX_PERIOD = 1000


class Table(NamedTuple):
    """Output pixel i is the sum over k of weights[i, k] · source[indices[i, k]]."""

    indices: Any
    weights: Any


class Tables(NamedTuple):
    by_axis: list[Table | None]  # None where the axis does not change
    height_first: Any  # a bool, or a tensor
    size: tuple[int | None, ...]  # of the result, as far as it is known


def tables_for(batch: tf.Tensor, size: Any, factor: Any, method: Method, dtype: np.dtype) -> Tables:
    size_in = tuple(batch.shape[1:3])
    size = _known(size)
    size_is_known = not any(map(tf.is_tensor, tf.nest.flatten(size)))
    checked, factor = check_target(size if size_is_known else (1, 1), _known(factor))
    if size_is_known and None not in size_in:
        return _now(size_in, checked, factor, method, dtype)
    if factor is not None and (period := _period(factor, method)):
        lengths = tf.unstack(tf.shape(batch, tf.int64)[1:3])
        by_axis: list[Table | None] = [_repeated(length, factor, period, method) for length in lengths]
        return Tables(by_axis, _now((period.length_in,) * 2, None, factor, method, dtype).height_first, (None, None))
    tables = _on_host(tf.shape(batch)[1:3], size, factor, method, dtype)
    return tables._replace(size=checked) if size_is_known and checked else tables


def _known(value: Any) -> Any:
    """Plain numbers in place of the tensors whose values are known already."""
    if isinstance(value, (tuple, list, tf.TensorShape)):
        return tuple(map(_known, value))
    constant = tf.get_static_value(value) if tf.is_tensor(value) else None
    return value if constant is None else np.asarray(constant).tolist()


def _now(size_in: Any, size: Any, factor: float | None, method: Method, dtype: np.dtype) -> Tables:
    if min(size_in) < 1:
        raise ImageError(f"images is {size_in[0]}x{size_in[1]}, so it holds no pixels. Pass images of at least 1x1.")
    height, width = axes(size_in, size, factor, method)
    check_pixels("The result of the resize", height.length_out, width.length_out)
    steps = passes(height, width, method, dtype)
    found = {step.axis: _table(step.taps) for step in steps}
    return Tables([found.get(0), found.get(1)], not steps or steps[0].axis == 0, (height.length_out, width.length_out))


def _table(taps: Taps) -> Table:
    return Table((taps.start[:, None] + np.arange(taps.count)).astype(np.int32), taps.weights)


def _on_host(size_in: tf.Tensor, size: Any, factor: float | None, method: Method, dtype: np.dtype) -> Tables:
    """Call back into Python for the tables alone. That serves every option, but neither XLA nor a SavedModel."""

    def compute(size_in: np.ndarray, size: np.ndarray | None = None) -> list[Any]:
        tables = _now(tuple(size_in.tolist()), *check_target(size, factor), method, dtype)
        height, width = (
            table or Table(np.arange(length, dtype=np.int32)[:, None], np.ones((length, 1)))
            for table, length in zip(tables.by_axis, size_in, strict=True)
        )
        return [np.bool_(tables.height_first), *height, *width]

    inputs = [size_in] if size is None else [size_in, tf.stack([tf.cast(size[axis], tf.int32) for axis in (0, 1)])]
    height_first, *parts = tf.numpy_function(
        compute, inputs, [tf.bool, *[tf.int32, tf.float64] * 2], stateful=False, name="srdata_resize_tables"
    )
    parts = [tf.ensure_shape(part, (None, None)) for part in parts]
    return Tables([Table(*parts[:2]), Table(*parts[2:])], tf.ensure_shape(height_first, ()), (None, None))


# Where samples lie 1/factor apart in an image of any size, the weights repeat every few pixels. The graph then holds
# one period of them, and needs no Python.


def _period(factor: float, method: Method) -> Axis | None:
    """The shortest axis whose samples end where its pixels do. None if the weights depend on the image's size."""
    if not LIBRARIES[method.like].steps_by_factor or method.grid == "corners":
        return None
    if method.like != "matlab" and method.kernel in ("nearest", "area"):  # these follow a library's rounding errors
        return None
    length_in, length_out = axes((2**20, 2**20), None, factor, method)[0].ratio.as_integer_ratio()
    return Axis(length_in, length_out) if length_out <= _MAX_PERIOD else None


def _repeated(length: tf.Tensor, factor: float, period: Axis, method: Method) -> Table:
    # The middle of this many periods lies beyond the reach of both borders.
    margin = 2 * int(max(RADIUS.values())) + 2
    count = 2 * margin + 1
    middle = slice(margin * period.length_out, (margin + 1) * period.length_out)
    whole = _table(axis_taps(Axis(count * period.length_in, count * period.length_out), method))
    offsets = whole.indices[middle].astype(np.int64) - margin * period.length_in

    scaled = tf.cast(length, tf.float64) * factor
    to_whole = {"ceil": tf.math.ceil, "floor": tf.floor, "round": tf.round}[LIBRARIES[method.like].length.__name__]
    output = tf.range(tf.cast(to_whole(scaled), tf.int64))
    phase = output % period.length_out
    indices = tf.gather(offsets, phase) + (output // period.length_out * period.length_in)[:, None]
    return _bordered(Table(indices, tf.gather(whole.weights[middle], phase)), length, method.border)


def _bordered(table: Table, length: tf.Tensor, border: str) -> Table:
    """What `Taps.bordered` does, for a length that is a tensor."""
    indices, weights = table
    if border in ("symmetric", "mirror"):
        cycle, last = (2 * length, 2 * length - 1) if border == "symmetric" else (2 * length - 2, 2 * length - 2)
        indices %= tf.maximum(cycle, 1)
        return Table(tf.minimum(indices, last - indices), weights)
    clipped = tf.minimum(tf.maximum(indices, 0), length - 1)
    if border == "renormalize":
        inside = weights * tf.cast(tf.equal(clipped, indices), tf.float64)
        total = tf.reduce_sum(inside, 1, keepdims=True)
        weights = tf.where(total > 0, inside / total, weights)
    return Table(clipped, weights)
