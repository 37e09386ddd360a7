"""`srdata.fit_recipe`."""

import logging
from collections.abc import Sequence
from os import PathLike

from srdata._base.levels import check_levels
from srdata._base.threads import Progress
from srdata._pipeline.pipeline import Pipeline
from srdata._quality.fit.coverage import report_on
from srdata._quality.fit.paired import fit_pairs
from srdata._quality.fit.readings import FitLevels, read_real
from srdata._quality.fit.report import Fitted
from srdata._quality.fit.simulation import Simulator
from srdata._quality.fit.unpaired import fit_groups, steps_of
from srdata._sources.open import as_source
from srdata._sources.source import Source, holds_pairs, label_of
from srdata.transforms._resample import check_scale

_log = logging.getLogger("srdata")


def fit_recipe(
    pairs: str | PathLike[str] | Sequence[object],
    *,
    hr: str | PathLike[str] | Sequence[object] | None = None,
    scale: float | None = None,
    white_level: float | None = None,
    black_level: float | None = None,
) -> Pipeline:
    """Learn the blur, the noise and the JPEG of real pictures, as a pipeline that makes more like them.

    With `hr` and `scale` it needs no pairs. It measures up to 100 low-quality pictures, and degrades clean photographs
    of other scenes until they measure the same. Otherwise it reads up to 32 aligned pairs, and holds a quarter of them
    out. How well the result explains the real pictures is logged at the level INFO. A damaged file is named, and
    passed over.

    Args:
        pairs: Give the real pictures, as a source, its path or a list: aligned (hr, lr) pairs, or with `hr` the
            low-quality pictures alone.
        hr: Clean photographs, best those that you will train on.
        scale: Give the pipeline this scale. Pairs bring their own.
        white_level, black_level: These are as for `Pipeline`. Beside deeper pictures, those of 8 bits keep their own.

    Raises:
        AlignmentError: A pair is not aligned.
        ValueError: There are too few pictures, or they are too flat.

    >>> photos = srdata.open_source("photos")
    >>> camera = srdata.Pipeline([T.GaussianBlur(1.5), T.Downscale(2), T.JPEG(70)])
    >>> real = [camera(photo).lr for photo in [*photos, *photos]]
    >>> srdata.fit_recipe(real, hr=photos, scale=2).transforms[-1]  # doctest: +SKIP
    JPEG(quality=70)
    """
    real = as_source(pairs, None, "skip")
    clean = None if hr is None else as_source(hr, None, "skip")
    fitted = fit(real, clean, scale, white_level, black_level, reports=_log.isEnabledFor(logging.INFO))
    _log.info("%s", fitted.report)
    return fitted.pipeline


def fit(
    real: Source,
    clean: Source | None,
    scale: float | None,
    white_level: float | None,
    black_level: float | None,
    progress: Progress | None = None,
    *,
    reports: bool = True,
) -> Fitted:
    """Without pairs the report takes about as long as the fit, so it is made only if `reports`."""
    depth = FitLevels(*check_levels(black_level, white_level))
    is_paired = len(real) > 0 and holds_pairs(real)
    if is_paired and (clean is not None or scale is not None):
        raise ValueError(f"{label_of(real)} holds pairs, which have their own HR and scale. Leave out hr and scale.")
    if is_paired:
        return fit_pairs(real, depth, progress)
    if clean is None:
        raise ValueError(
            f"{label_of(real)} holds no pairs. Give HR and LR, such as the output of `srdata align`. To learn from "
            "these pictures alone, give clean photographs as hr, and a scale: --hr photos/ --scale 2."
        )
    if scale is None:
        raise ValueError("scale is missing, and pictures without pairs do not show it. Give your network's, such as 2.")
    scale = check_scale("scale", scale)
    readings = read_real(real, depth, progress)
    simulator = Simulator.of(clean, scale, depth)
    groups = fit_groups(readings, simulator)
    of_clean = depth.of(simulator.scenes[0].dtype)
    pipeline = Pipeline(steps_of(groups), white_level=of_clean.white, black_level=of_clean.black)
    return Fitted(pipeline, *report_on(groups, simulator, len(real))) if reports else Fitted(pipeline, "", [])
