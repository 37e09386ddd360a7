"""The tables that a graph lays out for itself are those that `srdata.resize` computes for each size."""

import itertools

import numpy as np
import pytest

from srdata._base.arrays import UINT8
from srdata._base.limits import MAX_SIDE
from srdata._tables.borders import BORDERS
from srdata._tables.conventions import LIBRARIES, axes, resolve
from srdata._tables.kernels import RADIUS
from srdata._tables.periodic import Operations, repeating, table_of
from srdata._tables.resample import passes
from tests.marks import slow_except

NUMPY = Operations(np.arange, lambda array, index: array[index], lambda table: table.sum(1, keepdims=True), np.where)


def matrix(table, length):
    result = np.zeros((len(table.indices), length))
    np.add.at(result, (np.arange(len(result))[:, None], table.indices), table.weights)
    return result


@pytest.mark.parametrize("like", slow_except(LIBRARIES, "matlab", "pillow"))
def test_a_period_gives_the_weights_of_any_size(like):
    borders = itertools.cycle((None, *BORDERS))
    for kernel, factor in itertools.product(RADIUS, [(2, 4), (1 / 3, 0.7)]):
        method = resolve(kernel, like, None, next(borders), None, None)
        if (steps := repeating(factor, method, UINT8)) is None:
            continue
        for size in [(3, 2), (4, 9), (50, 90)] if factor[0] < 1 else [(1, 2), (41, 7)]:
            expected = {step.axis: step.taps for step in passes(*axes(size, None, factor, method), method, UINT8)}
            for step, period in steps:
                length = size[step.axis]
                wanted = matrix(table_of(expected[step.axis]), length) if step.axis in expected else np.eye(length)
                found = matrix(period.table(length, NUMPY), length)
                np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-14, err_msg=str((method, factor, size)))


@pytest.mark.parametrize("like", ["matlab", "opencv", "torch"])
@pytest.mark.parametrize("factor", [1 / 2, 1 / 3, 1 / 49, 0.3, 0.35, 0.7, 1.1, 2.3, 3, 0.999])
def test_lengths_in_int32_are_those_that_floats_give(factor, like):
    period = repeating((factor, factor), resolve("bilinear", like, None, None, None, None), UINT8)[0][1]
    lengths = np.r_[1:20_000, MAX_SIDE - 20_000 : MAX_SIDE].astype(np.int32)
    to_whole = {"matlab": np.ceil, "opencv": np.rint, "torch": np.floor}[like]
    np.testing.assert_array_equal(period.length_out(lengths), to_whole(lengths * float(factor)))
