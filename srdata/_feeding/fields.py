"""What a sample has beside HR and LR."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from srdata._base import checks
from srdata._base.arrays import FLOAT32, WHITE
from srdata._base.entries import OF_EVERY_BATCH, OF_THE_PLAN, UNLESS_STORED
from srdata._base.errors import suggestion
from srdata._base.frames import Pixels
from srdata._base.levels import Levels
from srdata._base.limits import STAND_IN_SIDE
from srdata._cpu.delivery import Form
from srdata._images.labels import is_scaled
from srdata._pipeline.following import follow
from srdata._pipeline.labels import ParamTable
from srdata._pipeline.pipeline import Pipeline, rehearse
from srdata._pipeline.rows import Rows
from srdata._pipeline.validity import stretched, valid_of
from srdata._pipeline.widest import kernel_side
from srdata._plan.ledger import Ledger
from srdata._plan.pixels import PixelFormat
from srdata._plan.plan import ClipPlan, Plan, carried_motion, has_motion, ledger_of, plan_from, rewritten
from srdata._plan.script import BOTH, LR, origin_of
from srdata._plan.step import Step
from srdata._plan.steps.blur import Sharpen
from srdata._plan.steps.frames import ResampleFrames
from srdata._sources.opening import check_companions
from srdata._sources.source import MASK, META, VALID
from srdata._tables import conventions
from srdata.transforms._resample import resample_step

_BICUBIC = conventions.resolve()


class Layer(NamedTuple):
    """An array that lies over the pair."""

    pixels: np.ndarray
    levels: Levels | None  # if it is scaled where floats are delivered
    has_channels: bool = True
    is_picture: bool = False  # so that it is delivered exactly as HR is
    nodata: float | None = None  # of a picture, in which that and NaN become black where floats are delivered


class Fields:
    """The checked `fields` of an adapter. `columns` has the kind of each name that a source or a caller supplies."""

    def __init__(
        self, names: Any, columns: Mapping[str, str], pipelines: list[Pipeline], kernel_size: int | None
    ) -> None:
        known = [*OF_THE_PLAN, *UNLESS_STORED, *columns]
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise TypeError(f"fields is {checks.brief(names)}. Give a list, such as ['name', 'params'].")
        self.names = [name for name in dict.fromkeys(names) if name not in OF_EVERY_BATCH]
        if unknown := [name for name in self.names if name not in known]:
            raise ValueError(
                f"fields has {unknown[0]!r}, which is not known here. {suggestion(str(unknown[0]), known)} "
                "Captions, masks and guides come from open_source's meta, masks and guides."
            )
        # Metadata often has a column called scale, and whoever stored one means that.
        of_the_plan = {*OF_THE_PLAN, *UNLESS_STORED} - ({"scale", *UNLESS_STORED} & {*columns})
        self.kinds = {name: columns[name] for name in self.names if name not in of_the_plan}
        self.valid_in_some = False  # whether only some sources of a mix have a mask of that name
        self.need_every_frame = bool({"plan", "motion", "hr_plain"} & {*self.names})
        self.kernel_size = kernel_side(pipelines, kernel_size) if "kernel" in self.names else None
        if "motion" in self.names and "motion" not in self.kinds and not all(map(_makes_bursts, pipelines)):
            raise ValueError('fields has "motion", which only T.Burst gives. Add that, or leave the field out.')
        self.params = ParamTable(pipelines) if "params" in self.names else None
        if self.params and not self.params.dtypes:
            raise ValueError('fields has "params", but no step has a label. Give one, as in T.JPEG(label="jpeg").')

    def check_shapes(self, hr: Iterable[tuple[int, ...]], lr: Iterable[tuple[int, ...]]) -> None:
        """Of all that one source and its pipeline make."""
        kinds = [{(len(shape), shape[-1]) for shape in shapes} for shapes in (hr, lr)]
        if "lr_up" in self.names and kinds[0] != kinds[1]:
            raise ValueError(
                f'fields has "lr_up", but no resize makes an LR of {min(lr)} like an HR of {min(hr)}. Leave it out.'
            )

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
            elif name == VALID and self.kinds.get(VALID, MASK) == MASK:
                stored = column(VALID) if VALID in self.kinds or self.valid_in_some else None
                valid = valid_field(plan(), images, stored)
                valid = _like_own_valid(plan(), valid) if self.valid_in_some else valid
                values[name] = Layer(valid, None, _has_channels(plan(), valid))
            elif name == "motion" and self.kinds.get(name) == META:
                moved = carried_motion(plan(), column(name))
                values[name] = column(name) if moved is None else moved.astype(np.float32)
            elif name in self.kinds:
                kind = self.kinds[name]
                values[name] = column(name) if kind == META else _layer(plan(), name, column(name), kind == MASK)
            elif self.params and name == "params":
                values[name] = self.params.row(plan())
            elif name == "kernel":
                values[name] = plan().kernel(self.kernel_size)
            elif name == "scale":
                values[name] = np.float32(plan().scale)
            elif name == "motion":
                values[name] = cast(ClipPlan, plan()).motion.astype(np.float32)
            elif name == "plan":
                values[name] = plan()
            elif name == "hr_plain":
                values[name] = picture(_unsharpened(plan(), images), ledger_of(plan()).pixels)
            elif lr is not None:
                values[name] = picture(_enlarged(plan(), lr), ledger_of(plan()).pixels)
        return values


def fields_of_elements(
    pipeline: Pipeline, fields: Any, masks: Any, guides: Any, kernel_size: int | None
) -> Fields | None:
    """For a user's own dataset, whose dicts hold the masks and guides under these keys."""
    kinds = {name: kind for name, (kind, _) in check_companions(masks, guides).items()}
    if fields is None and not kinds:
        return None
    return Fields([*(fields or ()), *kinds] if not isinstance(fields, str) else fields, kinds, [pipeline], kernel_size)


def _makes_bursts(pipeline: Pipeline) -> bool:
    return all(map(has_motion, rehearse(pipeline, (STAND_IN_SIDE, STAND_IN_SIDE, 3), FLOAT32)))


def _has_channels(plan: Plan, companion: np.ndarray) -> bool:
    return companion.ndim == 3 + bool(ledger_of(plan).hr_frames.length)


def _layer(plan: Plan, name: str, array: Pixels, is_mask: bool) -> Layer:
    pixels = follow(plan, name, array, is_mask)
    has_channels = _has_channels(plan, pixels)
    if is_mask:
        return Layer(pixels, None, has_channels)
    return Layer(
        pixels if has_channels else pixels[..., None],
        Levels(0, WHITE[pixels.dtype]) if is_scaled(pixels.dtype) else None,
    )


def valid_field(plan: Plan, images: list[Pixels], stored: Pixels | None) -> np.ndarray:
    """True where the pair has data. A source's own mask of that name keeps its size and dtype, and gets 0 elsewhere."""
    valid = valid_of(plan, images)
    if stored is None:
        return valid
    mask = follow(plan, VALID, stored, True)
    if not valid.all():
        mask[stretched(~valid, mask.shape[: valid.ndim])] = 0
    return mask


def _like_own_valid(plan: Plan, mask: np.ndarray) -> np.ndarray:
    """A stored mask as bool at HR's size, so that it shares a batch with sources that have none."""
    invalid = mask == 0
    invalid = np.asarray(invalid.any(axis=-1)) if _has_channels(plan, mask) else invalid
    return ~stretched(invalid, plan.hr_shape[: invalid.ndim])


def picture(image: np.ndarray, pixels: PixelFormat) -> Layer:
    return Layer(np.atleast_3d(image), pixels.levels, is_picture=True, nodata=pixels.nodata)


def _enlarged(plan: Plan, lr: np.ndarray) -> np.ndarray:
    """LR at HR's size, and with HR's frames. Its no-data is weighed, as in any resize."""
    made = ledger_of(plan)
    pixels = ledger_of(plan).pixels._replace(has_alpha=False)
    ledger = Ledger(origin_of(lr.shape, pixels._replace(levels=_full_range(pixels))))
    ledger.add(resample_step(made.hr.size, _BICUBIC, pixels.is_integer), BOTH)
    if made.hr_frames.length > made.lr_frames.length:
        ledger.add(ResampleFrames(made.hr_frames.length, *_BICUBIC[:5], pixels.is_integer), BOTH)
    return _hr_of(plan_from({0: ledger}, 0), [lr])


def _full_range(pixels: PixelFormat) -> Levels:
    return Levels(pixels.lowest, WHITE[pixels.dtype])


def _unsharpened(plan: Plan, images: list[Pixels]) -> np.ndarray:
    """LR keeps only those steps without which the two would not be a pair."""

    def kept(target: str, step: Step) -> Step | None:
        is_needed = target != LR or step.may_move or step.across_frames or step.may_convert
        return step if is_needed and not isinstance(step, Sharpen) else None

    return _hr_of(rewritten(plan, kept, np.inf), images)


def _hr_of(plan: Plan, images: list[Pixels]) -> np.ndarray:
    hr = np.empty(plan.hr_shape, plan.dtype)
    with Rows() as rows:
        rows.fill([plan]).run([images], [None], [(hr.ctypes.data, 0)], Form())
    return hr
