"""A contact sheet of a pipeline's draws."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from srdata._base import checks
from srdata._base.files import real_path
from srdata._images import sheets
from srdata._images.saving import check_picture_path, save_marked
from srdata._pipeline.named import pipeline_named
from srdata._pipeline.pipeline import Pipeline, is_random, with_settings
from srdata._plan.plan import ClipPlan, Plan
from srdata._showcase.views import Panel, caption, view
from srdata._sources.clips import clips_for_command
from srdata._sources.open import open_source
from srdata._sources.source import Source, paths_of

MAX_DRAWS = 100
MAX_SIZE = 1024
MAX_SHOWN = 16 * MAX_SIZE**2  # HR pixels on one sheet, which viewers can still open
_SMALLEST_TILE = 192  # leaves room for a caption


class Example(NamedTuple):
    label: str
    plan: Plan
    view: Panel


def write_preview(
    src: str | Path,
    out: Path,
    *,
    recipe: str | None = None,
    scale: float | None = None,
    lr: str | Path | None = None,
    frames: str | None = None,
    mode: str | None = None,
    source_options: dict[str, Any] | None = None,
    count: int = 9,
    size: int = 192,
    **settings: Any,
) -> list[Example]:
    """Save a sheet of `count` draws, each cut to `size` HR pixels a side. `settings` are the pipeline's."""
    count = checks.integer("--draws", count, 1, MAX_DRAWS)
    size = checks.integer("--size", size, 1, MAX_SIZE)
    if count * size**2 > MAX_SHOWN:
        raise ValueError(
            f"--draws is {count} and --size is {size}, which make too large a sheet. "
            f"Ask for fewer draws, at most {MAX_SHOWN // size**2}, or for a smaller size."
        )
    source_options = (source_options or {}) | {"unreadable": "skip"}  # a sheet needs only a few
    if frames is None:
        source = open_source(src, lr, mode, **source_options)
    else:
        source = clips_for_command(src, lr, mode, frames, source_options)
        if (length := source.headers(0)[0].shape[0]) * count * size**2 > 2 * MAX_SHOWN:
            raise ValueError(f"{count} draws of {length} frames are too many to animate. Lower --frames or --draws.")
    _check_target(out, source, [Path(each) for each in (src, lr) if each])

    if recipe is None and scale is None and source.headers(0)[1] is not None:
        recipe = "Ready-made pairs"
        pipeline = Pipeline([], **settings)
    else:
        recipe = "bicubic" if recipe is None else recipe
        pipeline = pipeline_named(recipe, scale, **settings)
    if pipeline.seed is None:
        pipeline = with_settings(pipeline, seed=0)  # so that the sheet changes only when the recipe does

    draws = list(draw_samples(source, pipeline, count, size))
    seeded = f", seed {pipeline.seed}" if is_random(pipeline) else ""
    shown = _frame_by_frame(draws) if all(isinstance(draw.plan, ClipPlan) for draw in draws) else [draws]
    first, *others = (contact_sheet(each, f"{Path(recipe).name}{seeded}") for each in shown)
    save_marked(first, out, others)
    return draws


def draw_samples(source: Source, pipeline: Pipeline, count: int, size: int) -> Iterator[Example]:
    """The samples that training would get, from images spread over the source. Too few images go round again."""
    items = min(count, len(source))
    for place in range(items):
        index = place * len(source) // items
        item = source[index]
        name = source.name(index)
        images = item if isinstance(item, tuple) else (item,)
        lr_shape = images[1].shape if len(images) == 2 else None
        for epoch in range(len(range(place, count, items)) if is_random(pipeline) else 1):
            try:
                plan = pipeline.plan(images[0].shape, images[0].dtype, index=index, epoch=epoch, lr_shape=lr_shape)
                shown = view(plan, images, size)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
            yield Example(f"{name}, index {index}, epoch {epoch}", plan, shown)


def _frame_by_frame(draws: list[Example]) -> list[list[Example]]:
    """A clip that is shorter than the others starts again."""

    def at(view: Panel, frame: int) -> Panel:
        return view._replace(hr=view.hr[frame % len(view.hr)], lr=view.lr[frame % len(view.lr)])

    longest = max(len(draw.view.hr) for draw in draws)
    return [[draw._replace(view=at(draw.view, frame)) for draw in draws] for frame in range(longest)]


def contact_sheet(draws: Sequence[Example], title: str) -> Image.Image:
    tile = max(_SMALLEST_TILE, *(max(draw.view.hr.shape[:2]) for draw in draws))
    cards = [card(draw, tile) for draw in draws]
    subtitle = "The middle of each pair: HR on the left, and on the right LR, enlarged without smoothing."
    return sheets.page(sheets.grid(cards, math.ceil(math.sqrt(len(cards)))), title, subtitle)


def card(draw: Example, tile: int) -> Image.Image:
    """HR beside LR, each at most `tile` pixels a side, over what was drawn."""
    hr, lr, notes = draw.view
    zoom = tile // max(hr.shape[:2])
    gap = 4
    size = (zoom * hr.shape[0], zoom * hr.shape[1])
    width = 2 * tile + gap
    facts = [f"x{draw.plan.scale:.3g}", *notes, *([f"zoomed {zoom} times"] if zoom > 1 else [])]
    return sheets.column(
        [
            sheets.row([sheets.enlarged(hr, size), sheets.enlarged(lr, size)], gap),
            sheets.heading(f"{draw.label} ({', '.join(facts)})", width, size=14),
            sheets.text(caption(draw.plan), width),
        ]
    )


def _check_target(out: Path, source: Source, inputs: list[Path]) -> None:
    if out.suffix.lower() != ".png":
        raise ValueError(f"--out is {out}, but a sheet is a PNG, which adds no loss of its own. End the name in .png.")
    for path in map(Path.resolve, inputs):
        if real_path(out).is_relative_to(path):
            raise ValueError(
                f"--out is {out}, which would make the sheet part of the source {path}. Give an --out outside it."
            )
    check_picture_path(out, paths_of(source))  # even an earlier sheet is a source once a list names it
