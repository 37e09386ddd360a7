"""Noticing, before training, that crops and flips would change the Bayer pattern of ready-made raw data."""

import numpy as np

from srdata._base.errors import AlignmentError
from srdata._base.notices import Notice
from srdata._images.formats.stored import channels_of
from srdata._pipeline.pipeline import Pipeline, rehearse
from srdata._plan.plan import Plan, ledger_of
from srdata._plan.steps.raw import Mosaic
from srdata._sources.bayer import is_bayer
from srdata._sources.source import Source, holds_pairs, is_news, label_of, read_item

_LOOKED_AT = 3  # pairs, of which most must show a mosaic
_REMEDY = 'begin the pipeline with T.Mosaic("RGGB"), or with its own pattern. If HR is raw too, add on="both".'
_MIRRORED = Notice("LR looks like a packed Bayer mosaic, which flips mirror in", f"To keep it, {_REMEDY}", noun="pair")


def check_pattern_of(source: Source, pipeline: Pipeline) -> None:
    """One plane would have its colours exchanged, and is refused. Packed channels keep theirs, and stay aligned."""
    channels = _channels_of_changed_mosaic(source, pipeline)
    if channels == 1:
        raise AlignmentError(
            f"In {label_of(source)}, LR is a Bayer mosaic, and crops or flips would put other colours in its places. "
            f"To keep them, {_REMEDY} If it is no mosaic, give the loader check=False."
        )
    if channels == 4 and is_news(source, _MIRRORED):
        _MIRRORED.warn(len(source), label_of(source), source.name(0))


def _channels_of_changed_mosaic(source: Source, pipeline: Pipeline) -> int | None:
    """Those of LR, if it is a mosaic whose pattern some draw changes."""
    if not len(source) or not holds_pairs(source):
        return None
    try:
        hr, lr = source.headers(0)
        if lr is None or (channels := channels_of(lr.shape)) not in (1, 4):
            return None
        plans = rehearse(pipeline, hr.shape, max(hr.dtype, lr.dtype), lr.shape)
        if not any(_changes_pattern(plan, is_packed=channels == 4) for plan in plans):
            return None
        items = np.unique(np.linspace(0, len(source) - 1, _LOOKED_AT).astype(int)).tolist()
        mosaics = sum(is_bayer(read_item(source, item)[1].pixels) for item in items)
    except (ValueError, OSError):  # it is named when its turn comes
        return None
    return channels if 2 * mosaics > len(items) else None


def _changes_pattern(plan: Plan, *, is_packed: bool) -> bool:
    ledger = ledger_of(plan)
    if any(isinstance(step, Mosaic) for _, step in ledger.steps):
        return False
    lr = ledger.lr
    if is_packed:
        return lr.transposed or lr.rows.first > lr.rows.last or lr.columns.first > lr.columns.last
    return lr.transposed or lr.phase() != (0, 0)
