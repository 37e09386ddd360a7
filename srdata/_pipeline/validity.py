"""Which pixels of a pair are data."""

from collections.abc import Sequence

import numpy as np

from srdata._base.frames import Frames, Pixels
from srdata._base.nodata import is_masked
from srdata._cpu.delivery import Form
from srdata._pipeline.rows import Rows
from srdata._plan.plan import Plan, ledger_of


def has_mask(images: Sequence[Pixels]) -> bool:
    """Whether a side, or a frame of one, is a masked array."""
    return any(any(map(is_masked, image)) if type(image) is Frames else is_masked(image) for image in images)


def missing_of(plan: Plan, images: list[Pixels], *, with_lr: bool) -> list[np.ndarray]:
    """True for each value of the plan's HR, and perhaps of its LR, that is no data."""
    shapes = (plan.hr_shape, plan.lr_shape)[: 1 + with_lr]
    pixels = ledger_of(plan).origin.pixels
    if pixels.has_alpha or (pixels.is_integer and pixels.nodata is None and not has_mask(images)):
        return [np.zeros(shape, bool) for shape in shapes]
    marks = [np.empty(shape, plan.dtype) for shape in shapes]
    with Rows() as rows:
        rows.fill([plan]).expect_missing(0)
        targets = marks[0].ctypes.data, marks[1].ctypes.data if with_lr else 0
        rows.run([images], [None], [targets], Form(marks_missing=True))
    return [each != 0 for each in marks]


def valid_of(plan: Plan, images: list[Pixels]) -> np.ndarray:
    """True for each pixel of the plan's HR at which all its channels, and all those of a ready-made LR, are data."""
    marks = missing_of(plan, images, with_lr=len(images) > 1)
    hr, *lr = (np.asarray(np.atleast_3d(each).any(axis=-1)) for each in marks)
    if lr:
        hr |= stretched(np.asarray(lr[0].any(axis=0)) if lr[0].ndim > hr.ndim else lr[0], hr.shape)
    return ~hr


def stretched(marks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """At another size along its leading axes, with True wherever a True lay on any part of a new pixel."""
    for axis, new in enumerate(shape):
        if (old := marks.shape[axis]) != new:
            edges = np.arange(new + 1) * old
            before = np.insert(np.cumsum(marks, axis, dtype=np.int32), 0, 0, axis)
            marks = before.take(-(-edges[1:] // new), axis) > before.take(edges[:-1] // new, axis)
    return marks
