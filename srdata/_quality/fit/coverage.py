"""How well a recipe that was fitted without pairs covers the real pictures, and what it leaves unexplained."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from srdata import recipes
from srdata import transforms as T
from srdata._base.wording import counted, printable
from srdata._quality.fit.blur import stride_for
from srdata._quality.fit.readings import STRIDES, MeasuredPicture, listed
from srdata._quality.fit.report import TitledImage
from srdata._quality.fit.simulation import Simulator
from srdata._quality.fit.unpaired import Cluster, steps_of
from srdata._quality.measures.jpeg import NO_JPEG
from srdata._quality.measures.planes import sampled_steps
from srdata._quality.measures.sharpness import ripple

_MADE = 40  # pictures of each recipe
_SHOWN = 4
_RIPPLE = 10  # percent, from which `curate` too takes a picture for enlarged
_FITTED = "This recipe"


class _Measure(NamedTuple):
    """Two pictures are alike in it if they differ by no more than `margin`, and `share` of the real one's value."""

    margin: float
    share: float
    less: str
    more: str


_MEASURES = (
    _Measure(0.05, 0.1, "Sharper edges", "Softer edges"),
    _Measure(0.15, 0, "Edges that fade out more slowly", "Stronger halos"),
    _Measure(0.12, 0, "Blur that is more even in all directions", "Blur that is stronger in one direction"),
    _Measure(0.7, 0.2, "Less noise", "More noise, or fine texture all over"),
    _Measure(0.7, 0.3, "Less colour noise", "More colour noise"),
    _Measure(6, 0, "Stronger JPEG", "Weaker JPEG"),
)


def report_on(groups: Sequence[Cluster], simulator: Simulator, count: int) -> tuple[str, list[list[TitledImage]]]:
    """The text, and some real pictures beside the likest that each recipe made."""
    readings = [reading for group in groups for reading in group.readings]
    rivals: dict[str, list[T.Transform]] = {_FITTED: steps_of(groups), "Bicubic": [T.Downscale(simulator.scale)]}
    if simulator.scale % 1 == 0:
        rivals["Real-ESRGAN"] = [recipes.realesrgan(int(simulator.scale), sharpen=False)]
    made = {name: simulator.readings(steps, _MADE) for name, steps in rivals.items()}
    gaps = {name: np.concatenate([_gaps(group, each) for group in groups]) for name, each in made.items()}
    lines = [f"{counted(count, 'picture')} without pairs: fitted to {len(readings)}, at scale {simulator.scale:g}."]
    for group in groups:
        lines.append(f"For {counted(len(group.readings), 'picture')}: {', '.join(map(repr, group.steps))}.")
    lines.append(f"Each recipe made {_MADE} pictures. Two are alike if their edges, halos, noise and JPEG all are.")
    for name, gap in gaps.items():
        is_alike = ~(np.abs(gap) > 1).any(axis=2)
        covered = is_alike.any(axis=1).mean()
        apt = is_alike.any(axis=0).mean()
        lines.append(
            f"  {name} covers {covered:.0%} of the real pictures, and {apt:.0%} of its own are like a real one."
        )
    notes = [*_beyond_reach(readings, gaps[_FITTED]), *_left_out(groups, readings)]
    lines.append("Unexplained:" if notes else "In no single measure does a real picture lie beyond the recipe's.")
    lines += [f"  {note}" for note in notes]
    lines.append("Denoisers, and codecs other than JPEG, are not measured. They pass for blur or halos.")

    comparisons = []
    for at in np.linspace(0, len(readings) - 1, _SHOWN).round().astype(int):
        likest = [
            TitledImage(name, made[name][np.nansum(gaps[name][at] ** 2, axis=1).argmin()].window) for name in made
        ]
        comparisons.append([TitledImage(f"Real: {printable(readings[at].name)}", readings[at].window), *likest])
    return "\n".join(lines), comparisons


def _gaps(group: Cluster, made: Sequence[MeasuredPicture]) -> np.ndarray:
    """By real picture, made picture and measure: how far the real one lies above the made, in tolerances, or NaN."""
    stride = stride_for(group.readings)
    ours, theirs = (np.array([_values(each, group, stride) for each in side]) for side in (group.readings, made))
    margins, shares = np.array([measure[:2] for measure in _MEASURES]).T
    return (ours[:, None] - theirs) / (margins + shares * np.abs(ours[:, None]))


def _values(reading: MeasuredPicture, group: Cluster, stride: int) -> list[float]:
    """Of `_MEASURES`, with NaN for what a picture does not show. JPEG leaves too little of the colour noise."""
    edges = next(filter(None, map(reading.edges, STRIDES[STRIDES.index(stride) :])), [np.nan] * 3)
    noise = reading.noise
    model = group.noise
    luma = noise.luma.sigma(model.grain) if noise else np.nan
    colour_grain = model.colour_grain if model.colour else model.grain
    chroma = noise.chroma.sigma(colour_grain) if noise and noise.chroma and not reading.jpeg else np.nan
    return [*edges, luma, chroma, reading.jpeg.quality if reading.jpeg else NO_JPEG]


def _beyond_reach(readings: Sequence[MeasuredPicture], gaps: np.ndarray) -> Iterator[str]:
    for measure, gap in zip(_MEASURES, gaps.transpose(2, 0, 1), strict=True):
        is_shown = ~np.isnan(gap)
        for words, sign in (measure.less, -1), (measure.more, 1):
            is_beyond = is_shown.any(axis=1) & ((sign * gap > 1) | ~is_shown).all(axis=1)
            if names := [reading.name for reading, beyond in zip(readings, is_beyond, strict=True) if beyond]:
                yield f"{words}, beyond all that the recipe made: {listed(names)}."


def _left_out(groups: Sequence[Cluster], readings: Sequence[MeasuredPicture]) -> Iterator[str]:
    """What was seen, and no step of the recipe stands for."""
    if any(group.noise.growth < 0 and group.noise.transforms() for group in groups):
        yield "The noise is strongest in the shadows, and the recipe's is even."
    rippled = [each.name for each in readings if ripple(*sampled_steps(each.luma.astype(np.uint8))) > _RIPPLE]
    if len(rippled) > len(readings) / 4:
        yield f"Traces of enlarging, of which the recipe has only the blur and the grain: {listed(rippled)}."
