"""Telling the user when crops and flips would change the Bayer pattern of ready-made raw data."""

import contextlib

from srdata._base.frames import size_of
from srdata._base.notices import Notice
from srdata._images.formats.stored import channels_of
from srdata._pipeline.pipeline import Pipeline, rehearse
from srdata._plan.plan import Plan, ledger_of
from srdata._plan.steps.raw import Mosaic
from srdata._sources.bayer import is_bayer
from srdata._sources.source import Source, holds_pairs, is_news, label_of, read_item

_PATTERN_CHANGES = Notice(
    "LR looks like a Bayer mosaic, and crops or flips change its pattern in",
    'To keep it, begin the pipeline with T.Mosaic("RGGB"), or with its own pattern. If HR is raw too, add on="both".',
    noun="pair",
)


def tell_of_lost_pattern(source: Source, pipeline: Pipeline) -> None:
    """Such a pair is still aligned, and many trainers flip raw data that way, so it is no error."""
    if not len(source) or not holds_pairs(source):
        return
    with contextlib.suppress(ValueError, OSError):  # it is named when its turn comes
        hr, lr = source.headers(0)
        if lr is None or channels_of(lr.shape) not in (1, 4) or min(size_of(lr.shape)) < 2:
            return
        plans = rehearse(pipeline, hr.shape, max(hr.dtype, lr.dtype), lr.shape)
        is_lost = any(_changes_pattern(plan, is_packed=channels_of(lr.shape) == 4) for plan in plans)
        if is_lost and is_bayer(read_item(source, 0)[1].pixels) and is_news(source, _PATTERN_CHANGES):
            _PATTERN_CHANGES.warn(len(source), label_of(source), source.name(0))


def _changes_pattern(plan: Plan, *, is_packed: bool) -> bool:
    ledger = ledger_of(plan)
    if any(isinstance(step, Mosaic) for _, step in ledger.steps):
        return False
    lr = ledger.lr
    if is_packed:
        return lr.transposed or lr.rows.first > lr.rows.last or lr.columns.first > lr.columns.last
    return lr.transposed or lr.phase() != (0, 0)
