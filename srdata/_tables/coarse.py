"""A wide blur as three short filters: shrink with a cubic B-spline, blur the small image, and enlarge with the spline.

The coarse grid lies on every `stride`-th pixel of the image, counted from its corner, so a patch stays a crop. It goes
on past the edges, so that only the first filter meets the border. All three are symmetric, so nothing moves.
"""

from typing import NamedTuple

import numpy as np

from srdata._base.arrays import Doubles1, Doubles2
from srdata._jit.linking import linked, tabulated
from srdata._tables.matrices import dot

_LEAST_SIGMA = 1.75  # in coarse pixels. At this, what the spline lets alias is a twentieth of a level
_MOST_MISFIT = 0.004  # summed over the kernel. One that is cut off early has corners that no spline follows


class Filter(NamedTuple):
    weights: Doubles2  # a row for each phase
    stride: int
    first: int  # the first pixel that the first output reads
    extra: int  # a coarse output is longer by this than (length − 1) // stride


def stride_for(sigma: float) -> int:
    """1 where the plain filter is as quick."""
    stride = 4
    while sigma >= 2 * stride * _LEAST_SIGMA:
        stride *= 2
    return stride if sigma >= stride * _LEAST_SIGMA else 1


@linked(is_hot=True)
def filters(line: Doubles1, stride: int) -> list[Filter] | None:
    """For one axis of a symmetric kernel, or None if they would not come close to it."""
    shrink, enlarge, fitting, chain = _splines(len(line), stride)
    middle = np.empty((1, len(fitting)))
    for tap in range(len(fitting)):
        middle[0, tap] = dot(fitting[tap], line)
    misfit = 0.0
    margin = (len(chain) - len(line)) // 2
    for place in range(len(chain)):
        wanted = line[place - margin] if 0 <= place - margin < len(line) else 0.0
        misfit += abs(dot(chain[place], middle[0]) - wanted)
    if misfit > _MOST_MISFIT:
        return None
    reach = len(fitting) // 2
    first = -(reach + 1) * stride - shrink.shape[1] // 2
    return [Filter(shrink, stride, first, 4 + 2 * reach), Filter(middle, 1, 0, 4), Filter(enlarge, 1, 0, 0)]


@tabulated
def _splines(side: int, stride: int) -> tuple[Doubles2, Doubles2, Doubles2, Doubles2]:
    """The outer filters; the matrix that fits the middle one to a kernel; and the kernel that a middle one gives."""
    box = np.full(stride, 1 / stride)
    spline = np.convolve(np.convolve(box, box), np.convolve(box, box))
    enlarge = np.pad(spline, (2, 1))[::-1].reshape(4, stride).T[::-1]
    both = np.convolve(spline, spline)
    reach = side // 2 // stride
    half = max(reach * stride + len(both) // 2, side // 2)
    chain = np.zeros((2 * half + 1, 2 * reach + 1))
    for tap in range(2 * reach + 1):
        centre = half + (tap - reach) * stride
        chain[centre - len(both) // 2 : centre + len(both) // 2 + 1, tap] = both
    # Pictures are made of edges, so the fit is to the blur of a step, among the filters that keep the sum.
    steps = chain.cumsum(axis=0)
    summing = np.tri(len(chain))[:, half - side // 2 : half + side // 2 + 1]
    fitting = np.linalg.pinv(steps) @ summing
    spread = np.linalg.solve(steps.T @ steps, np.ones(2 * reach + 1))
    fitting += np.outer(spread / spread.sum(), 1 - fitting.sum(axis=0))
    fitting = ((fitting + fitting[::-1, ::-1]) / 2).round(9)  # rounding hides the last bits of LAPACK
    return spline[None], np.ascontiguousarray(enlarge), np.ascontiguousarray(fitting), chain
