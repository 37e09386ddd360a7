"""Everything that decides a dataset's content, checked before any file is touched."""

import hashlib
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property
from typing import Any

from srdata._base import checks
from srdata._base.arrays import FLOAT32
from srdata._base.errors import AlignmentError
from srdata._base.frames import size_of
from srdata._base.limits import MAX_PAIRS_OF_A_SOURCE, STAND_IN_SIDE
from srdata._feeding.levels import check_nodata_of, declared_nodata
from srdata._generate.writers import FORMATS, OutputFormat
from srdata._images.decoding import Facts, check_read_options
from srdata._images.formats.stored import Bands, channels_of
from srdata._pipeline.file.writing import to_text
from srdata._pipeline.pipeline import Pipeline, arguments, is_random, rehearse, with_settings
from srdata._pipeline.pipeline import settings as settings_of
from srdata._plan.geometry import Box, Size, format_size
from srdata._plan.plan import Plan, has_motion, ledgers_of
from srdata._plan.script import LR
from srdata._sources.manifest import HR
from srdata._sources.source import META, VALID
from srdata.transforms import ModCrop

MOTION = "motion"  # the field that has a matrix for each frame of a burst
_DEFAULTS: dict[str, Any] = {"seed": 0}  # a run that is resumed or shared must draw the same again


@dataclass(frozen=True)
class ByKind:
    """The command line's default pipelines: those for single images, and that for ready-made pairs."""

    images: Sequence[Pipeline]
    pairs: Pipeline


@dataclass(frozen=True)
class Settings:
    pipelines: dict[str, Pipeline]  # by the name of the LR that each makes
    copies: int
    tile: Size | None
    stride: Size | None
    skip_flat: float | None
    small: str
    mode: str | None
    format: str
    file_size: float
    pages: str | None
    channels: str = "declared"  # marks a dataset that tells alpha from bands
    source_scale: str | None = None  # of ready-made pairs
    columns: dict[str, str] | None = None  # the kind of each field, mask and guide
    align: dict[str, Any] | None = None  # the options of `align`, where it makes the plans
    frames: int | str | None = None  # of each clip, or "all"; None for stills
    interval: int | list[int] | None = None
    volumes: bool | None = None  # True where a side of the sources is a volume, or a clip that is stored whole
    windows: dict[str, Box] | None = None  # of LR, by name, which `align` keeps of a sequence's frames

    @property
    def source_columns(self) -> dict[str, str]:
        """Those that the source has. `align` adds a mask of its own."""
        return {name: kind for name, kind in (self.columns or {}).items() if not (self.align and name == VALID)}

    @property
    def noun(self) -> str:
        """What reports call a source."""
        return "clip" if self.frames else "volume" if self.volumes and not self.source_scale else "image"

    @property
    def roles(self) -> list[str]:
        """What a pair has an image for."""
        return [HR, *self.pipelines, *(name for name, kind in (self.columns or {}).items() if kind != META)]

    @property
    def output(self) -> OutputFormat:
        return FORMATS[self.format]

    def plain(self) -> dict[str, Any]:
        """As the dataset's description holds them."""
        pipelines = {name: _plain_pipeline(pipeline, self.source_scale) for name, pipeline in self.pipelines.items()}
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "windows"}
        return json.loads(json.dumps(values | {"pipelines": pipelines}))

    def for_source(self, sides: Sequence[Facts]) -> tuple[dict[str, Pipeline], Bands | None]:
        """The pipelines for an item, and what its HR's channels are. A pipeline's own `alpha` and `nodata` decide."""
        alpha = next(iter(self.pipelines.values())).alpha
        declared = sides[0].bands
        channels = channels_of(sides[0].header.shape)
        bands: Bands | None = declared or Bands(channels, False)
        if channels in (1, 3):
            bands = None
        elif alpha == "premultiply":
            bands = Bands(channels - 1, True)
        elif alpha == "band":
            bands = Bands(3 if declared and declared.colours == 3 else channels, False)
        if bands == (channels - 1, True):
            return self._adapted("alpha", "premultiply"), bands
        check_nodata_of(sides, next(iter(self.pipelines.values())))
        return self._adapted("nodata", declared_nodata(sides)), bands

    def _adapted(self, setting: str, value: str | float | None) -> dict[str, Pipeline]:
        if value is None or getattr(next(iter(self.pipelines.values())), setting) is not None:
            return self.pipelines
        if (key := repr(value)) not in self._adaptations:
            adapted = {name: with_settings(pipeline, **{setting: value}) for name, pipeline in self.pipelines.items()}
            self._adaptations[key] = adapted
        return self._adaptations[key]

    @cached_property
    def _adaptations(self) -> dict[str, dict[str, Pipeline]]:
        return {}


def check_settings(
    pipeline: Pipeline | Sequence[Pipeline] | ByKind | None,
    source_scale: Fraction | None = None,
    columns: dict[str, str] | None = None,
    *,
    copies: int,
    tile: int | Sequence[int] | None,
    stride: int | Sequence[int] | None,
    skip_flat: float | None,
    small: str,
    mode: str | None,
    format: str,
    file_size: float,
    pages: str | None,
) -> Settings:
    if isinstance(pipeline, ByKind):
        pipeline = pipeline.pairs if source_scale else pipeline.images
    by_scale = _by_scale(Pipeline([]) if pipeline is None and source_scale else pipeline, source_scale)
    unit = math.lcm(*(scale.numerator for scale in by_scale))
    trim = [ModCrop(unit)] if len(by_scale) > 1 else []
    pipelines = {
        f"lr_x{float(scale):g}": Pipeline([*trim, *each.transforms], **_DEFAULTS | settings_of(each))
        for scale, each in sorted(by_scale.items())
    }
    if trim:
        for index in range(8):
            shape, dtype, lr_shape = _stand_in(source_scale)
            check_one_hr(
                {name: each.plan(shape, dtype, index=index, lr_shape=lr_shape) for name, each in pipelines.items()}
            )
    if len({(each.alpha, each.black_level, repr(each.nodata)) for each in pipelines.values()}) > 1:
        raise ValueError("The pipelines differ in alpha, black_level or nodata, and share one HR. Give all the same.")
    if checks.integer("copies", copies, 1, MAX_PAIRS_OF_A_SOURCE) > 1 and not any(map(is_random, pipelines.values())):
        raise ValueError(f"copies is {copies}, but the pipeline is not random, so all would be alike. Leave it out.")

    checks.one_of("small", small, ("error", "pad", "skip"))
    if tile is None:
        for name, value in (("stride", stride), ("skip_flat", skip_flat), ("small", "pad" if small == "pad" else None)):
            if value is not None:
                raise ValueError(f"{name} is {checks.brief(value)}, which applies only to tiles. Give tile too.")
        size = step = None
    else:
        size = _on_grid("tile", tile, unit)
        step = size if stride is None else _on_grid("stride", stride, unit)
        if step[0] > size[0] or step[1] > size[1]:
            raise ValueError(
                f"stride is {format_size(step)}, which leaves gaps between tiles. Give at most {format_size(size)}."
            )
    if any(has_motion(plan) for each in pipelines.values() for plan in rehearse(each, *_stand_in(source_scale))):
        columns = (columns or {}) | {MOTION: META}
    return Settings(
        pipelines,
        int(copies),
        size,
        step,
        None if skip_flat is None else float(checks.number("skip_flat", skip_flat, 0, 255, above=True)),
        small,
        check_read_options(mode).mode,
        checks.one_of("format", format, FORMATS),
        float(checks.number("file_size", file_size, 0, above=True)),
        check_read_options(None, pages).pages,
        source_scale=None if source_scale is None else str(source_scale),
        columns=columns or None,
    )


def hr_steps(plan: Plan) -> list[object]:
    """Two plans with the same such steps make the same HR of a source. With none, HR is the source."""
    distinct = {tuple(step for target, step in each.steps if target != LR): None for each in ledgers_of(plan).values()}
    return [step for steps in distinct for step in steps]


def check_one_hr(plans: dict[str, Plan]) -> None:
    first, *others = plans
    for other in others:
        if hr_steps(plans[other]) != hr_steps(plans[first]):
            raise ValueError(
                f"The pipelines for {first} and {other} make different HR images, and a dataset has one for all its "
                "scales. Give them one seed and the same crops and flips, listed first, or generate them apart."
            )


def _stand_in(source_scale: Fraction | str | None) -> tuple[Any, ...]:
    """The shape, dtype and LR shape of a source, on which to try a pipeline."""
    scale = Fraction(source_scale or 1)
    side = STAND_IN_SIDE - STAND_IN_SIDE % scale.numerator
    return (side, side, 3), FLOAT32, (side // scale, side // scale, 3) if source_scale else None


def _by_scale(pipeline: Any, source_scale: Fraction | None) -> dict[Fraction, Pipeline]:
    given = pipeline if isinstance(pipeline, (list, tuple)) else [pipeline]
    if not given or not all(isinstance(each, Pipeline) for each in given):
        raise TypeError(
            f"pipeline is {checks.brief(pipeline)}. Give a Pipeline, such as srdata.Pipeline(recipes.bicubic(4)), "
            "or a list with one for each scale."
        )
    by_scale = {}
    for each in given:
        scale, *others = sorted(
            {
                Fraction(size_of(plan.hr_shape)[0], size_of(plan.lr_shape)[0])
                for plan in rehearse(each, *_stand_in(source_scale))
            }
        )
        if others:
            raise ValueError(
                f"The pipeline's scale varies, from {float(scale):g} to {float(others[-1]):g}, and a dataset keeps "
                "each scale apart. Give a list of pipelines, with one fixed scale each."
            )
        if scale in by_scale:
            raise ValueError(f"The scale {float(scale):g} is given twice. Give each once; copies makes more draws.")
        by_scale[scale] = each
    return by_scale


def _on_grid(name: str, value: Any, unit: int) -> Size:
    size = checks.size(name, value)
    for side in size:
        if side % unit:
            below = side - side % unit
            nearest = f"{below} or {below + unit}" if below else unit
            raise AlignmentError(
                f"{name} is {format_size(size)}, but HR and LR can be cut together only at multiples of {unit}. "
                f"Use {nearest} in place of {side}."
            )
    return size


def _plain_pipeline(pipeline: Pipeline, source_scale: str | None) -> dict[str, Any]:
    plain = {"seed": pipeline.seed, "summary": re.sub(r" at 0x[0-9a-fA-F]+", "", repr(pipeline))}
    try:
        return plain | {"yaml": to_text(arguments(pipeline))}
    except ValueError:
        # It holds the user's code, which cannot be stored. What it draws still tells it from most other pipelines.
        draws = "".join(plan.to_json() for plan in rehearse(pipeline, *_stand_in(source_scale)))
        return plain | {"yaml": None, "draws_sha256": hashlib.sha256(draws.encode()).hexdigest()}
