"""What a sample has beside HR and LR."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import UINT8, UINT16, WHITE
from srdata._base.entries import OF_EVERY_BATCH, OF_THE_PLAN
from srdata._base.errors import suggestion
from srdata._base.frames import size_of
from srdata._base.levels import Levels
from srdata._cpu.delivery import Form
from srdata._cpu.resize import resize
from srdata._pipeline.following import follow
from srdata._pipeline.labels import ParamTable
from srdata._pipeline.pipeline import Pipeline
from srdata._pipeline.rows import Rows
from srdata._pipeline.widest import kernel_side
from srdata._plan.ledger import LR
from srdata._plan.plan import ClipPlan, Plan, ledger_of
from srdata._plan.steps.blur import Sharpen
from srdata._sources.opening import check_companions
from srdata._sources.source import MASK, META


class Layer(NamedTuple):
    """An array that lies over the pair."""

    pixels: np.ndarray
    levels: Levels | None  # if it is scaled where floats are delivered
    has_channels: bool = True
    is_picture: bool = False  # so that it is delivered exactly as HR is


class Fields:
    """The checked `fields` of an adapter. `columns` has the kind of each name that a source or a caller supplies."""

    def __init__(
        self, names: Any, columns: Mapping[str, str], pipelines: list[Pipeline], kernel_size: int | None
    ) -> None:
        known = [*OF_THE_PLAN, *columns]
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise TypeError(f"fields is {checks.brief(names)}. Give a list, such as ['name', 'params'].")
        self.names = [name for name in dict.fromkeys(names) if name not in OF_EVERY_BATCH]
        if unknown := [name for name in self.names if name not in known]:
            raise ValueError(
                f"fields has {unknown[0]!r}, which is not known here. {suggestion(str(unknown[0]), known)} "
                "Captions, masks and guides come from open_source's meta, masks and guides."
            )
        # Metadata often has a column called scale, and whoever stored one means that.
        of_the_plan = {name for name in OF_THE_PLAN if name != "scale" or name not in columns}
        self.kinds = {name: columns[name] for name in self.names if name not in of_the_plan}
        self.kernel_size = kernel_side(pipelines, kernel_size) if "kernel" in self.names else None
        self.params = ParamTable(pipelines) if "params" in self.names else None
        if self.params and not self.params.dtypes:
            raise ValueError('fields has "params", but no step has a label. Give one, as in T.JPEG(label="jpeg").')

    def of(
        self,
        plan: Callable[[], Plan],
        images: list[Any],
        lr: np.ndarray | None,
        column: Callable[[str], Any],
        flat_draws: int,
    ) -> dict[str, Any]:
        """The plan is read only if it is needed. Without `lr`, which a device has yet to make, there is no `lr_up`."""
        values: dict[str, Any] = {}
        for name in self.names:
            if name == "flat_draws":
                values[name] = flat_draws
            elif name in self.kinds:
                kind = self.kinds[name]
                values[name] = column(name) if kind == META else _layer(plan(), name, column(name), kind == MASK)
            elif self.params and name == "params":
                values[name] = self.params.row(plan())
            elif name == "kernel":
                values[name] = plan().kernel(self.kernel_size)
            elif name == "scale":
                values[name] = np.float32(plan().scale)
            elif name == "plan":
                values[name] = plan()
            elif name == "hr_plain":
                values[name] = _picture(plan(), _unsharpened(plan(), images))
            elif lr is not None:
                values[name] = _picture(plan(), _enlarged(lr, size_of(plan().hr_shape)))
        return values


def fields_of_elements(
    pipeline: Pipeline, fields: Any, masks: Any, guides: Any, kernel_size: int | None
) -> Fields | None:
    """For a user's own dataset, whose dicts hold the masks and guides under these keys."""
    kinds = {name: kind for name, (kind, _) in check_companions(masks, guides).items()}
    if fields is None and not kinds:
        return None
    return Fields([*(fields or ()), *kinds] if not isinstance(fields, str) else fields, kinds, [pipeline], kernel_size)


def is_scaled(guide: np.dtype) -> bool:
    """Whether a guide is an image, with a white of its own."""
    return guide in (UINT8, UINT16)


def _layer(plan: Plan, name: str, array: Any, is_mask: bool) -> Layer:
    pixels = follow(plan, name, array, is_mask)
    has_channels = pixels.ndim == 3 + isinstance(plan, ClipPlan)
    if is_mask:
        return Layer(pixels, None, has_channels)
    return Layer(
        pixels if has_channels else pixels[..., None],
        Levels(0, WHITE[pixels.dtype]) if is_scaled(pixels.dtype) else None,
    )


def _enlarged(lr: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return np.stack([resize(frame, size) for frame in lr]) if lr.ndim == 4 else resize(lr, size)


def _picture(plan: Plan, pixels: np.ndarray) -> Layer:
    return Layer(np.atleast_3d(pixels), ledger_of(plan).pixels.levels, is_picture=True)


def _unsharpened(plan: Plan, images: list[Any]) -> np.ndarray:
    if isinstance(plan, ClipPlan):
        return np.stack([_unsharpened(*frame) for frame in zip(plan.frames, plan.frames_in(images), strict=True)])
    ledger = copy.copy(ledger_of(plan))
    ledger.steps = [(target, step) for target, step in ledger.steps if target != LR and not isinstance(step, Sharpen)]
    hr = np.empty(plan.hr_shape, plan.dtype)
    with Rows() as rows:
        rows.fill([Plan(ledger, np.inf)]).run([images], [None], [(hr.ctypes.data, 0)], Form())
    return hr
