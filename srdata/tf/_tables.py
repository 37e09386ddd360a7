"""The weights of `srdata.resize` as tensors, whether or not the sizes are known when the graph is built."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from srdata._base.errors import ImageError
from srdata._base.limits import check_pixels
from srdata._tables.conventions import Method, axes, check_target
from srdata._tables.periodic import GatherTable, Operations, repeating, table_of
from srdata._tables.resample import passes

Factor = tuple[float, float] | None


class AxisTables(NamedTuple):
    by_axis: list[GatherTable | None]  # None where the axis does not change
    height_first: Any  # a bool, or a tensor
    size: tuple[int | None, ...]  # of the result, as far as it is known


def tables_for(batch: tf.Tensor, size: Any, factor: Any, method: Method, dtype: np.dtype, sums: tf.DType) -> AxisTables:
    size_in = tuple(batch.shape[1:3])
    size = known(size)
    size_is_known = not any(map(tf.is_tensor, tf.nest.flatten(size)))
    checked, factor = check_target(size if size_is_known else (1, 1), known(factor))
    if size_is_known and None not in size_in:
        return _now(size_in, checked, factor, method, dtype)
    if factor is None or (steps := repeating(factor, method, dtype)) is None:
        _refuse_saving(size_in, checked if size_is_known else "a tensor", factor, method)
        tables = _on_host(tf.shape(batch)[1:3], size, factor, method, dtype)
        return tables._replace(size=checked) if size_is_known and checked else tables

    def rows(array: np.ndarray, index: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.constant(array, sums if array.dtype.kind == "f" else tf.int32), index)

    operations = Operations(tf.range, rows, lambda table: tf.reduce_sum(table, 1, keepdims=True), tf.where)
    found = {}
    size_out = list(size_in)
    for step, period in steps:
        length = size_in[step.axis]
        found[step.axis] = period.table(length or tf.shape(batch)[step.axis + 1], operations)
        size_out[step.axis] = length and period.length_out(length)
    return AxisTables([found.get(0), found.get(1)], not steps or steps[0][0].axis == 0, tuple(size_out))


def known(value: Any) -> Any:
    """Plain numbers in place of the tensors whose values are known already."""
    if isinstance(value, (tuple, list, tf.TensorShape)):
        return tuple(map(known, value))
    constant = tf.get_static_value(value) if tf.is_tensor(value) else None
    return value if constant is None else np.asarray(constant).tolist()


def _now(size_in: Any, size: Any, factor: Factor, method: Method, dtype: np.dtype) -> AxisTables:
    if min(size_in) < 1:
        raise ImageError(f"images is {size_in[0]}x{size_in[1]}, so it holds no pixels. Pass images of at least 1x1.")
    height, width = axes(size_in, size, factor, method)
    check_pixels("The result of the resize", height.length_out, width.length_out)
    steps = passes(height, width, method, dtype)
    found = {step.axis: table_of(step.taps) for step in steps}
    return AxisTables(
        [found.get(0), found.get(1)], not steps or steps[0].axis == 0, (height.length_out, width.length_out)
    )


def _on_host(size_in: tf.Tensor, size: Any, factor: Factor, method: Method, dtype: np.dtype) -> AxisTables:
    """Call back into Python for the tables alone. That serves every option, but neither XLA nor a SavedModel."""

    def compute(size_in: np.ndarray, size: np.ndarray | None = None) -> list[Any]:
        tables = _now(tuple(size_in.tolist()), *check_target(size, factor), method, dtype)
        height, width = (
            table or GatherTable(np.arange(length, dtype=np.int32)[:, None], np.ones((length, 1)))
            for table, length in zip(tables.by_axis, size_in, strict=True)
        )
        return [np.bool_(tables.height_first), *height, *width]

    inputs = [size_in] if size is None else [size_in, tf.stack([tf.cast(size[axis], tf.int32) for axis in (0, 1)])]
    height_first, *parts = tf.numpy_function(
        compute, inputs, [tf.bool, *[tf.int32, tf.float64] * 2], stateful=False, name="srdata_resize_tables"
    )
    parts = [tf.ensure_shape(part, (None, None)) for part in parts]
    return AxisTables(
        [GatherTable(*parts[:2]), GatherTable(*parts[2:])], tf.ensure_shape(height_first, ()), (None, None)
    )


def _refuse_saving(size_in: Any, size: Any, factor: Factor, method: Method) -> None:
    """TensorFlow would save the callback without a word, and the model would fail only when it is served."""
    target = f"factor={factor}" if factor else f"size={size}"
    reason = (
        f"srdata.tf.resize with {target}, like={method.like!r}, kernel={method.kernel!r} and grid={method.grid!r} "
        f"needs Python to compute its weights for images of size {size_in}. Fix the height and width of the input "
        'and of the result, or resize by a factor with like="matlab", grid="center" and any kernel but "fourier".'
    )
    graph = tf.compat.v1.get_default_graph()
    while hasattr(graph, "mark_as_unsaveable"):  # the mark does not leave a branch or a loop by itself
        graph.mark_as_unsaveable(reason)
        graph = graph.outer_graph
