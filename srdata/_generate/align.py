"""`srdata align`: a generated dataset whose plans come from `align`."""

import contextlib
import dataclasses
import statistics
from fractions import Fraction
from pathlib import Path
from typing import Any

from srdata._base.errors import AlignmentError
from srdata._base.files import PARTIAL_NAME
from srdata._base.threads import worker_count
from srdata._generate.generate import UnusableSources, write_dataset
from srdata._generate.inputs import SourceInputs, find_inputs
from srdata._generate.report import GenerationReport
from srdata._generate.settings import check_settings
from srdata._generate.shards import alone_in
from srdata._generate.workspace import PRIVATE, check_output, stored_records
from srdata._pipeline.pipeline import Pipeline
from srdata._plan.geometry import Box
from srdata._quality.align.align import AlignOptions, align
from srdata._quality.align.page import PAGE, write_page
from srdata._quality.align.sequences import sequence_windows
from srdata._quality.pages import check_own_page
from srdata._sources.carrying import carried_columns
from srdata._sources.manifest import DESCRIPTION, read_description
from srdata._sources.opening import Opening
from srdata._sources.source import MASK, META, VALID, holds_pairs, label_of

_VOTES, _MOST_ASKED = 3, 12  # pairs that settle the scale
_NEARLY_ALL = 0.98


def align_dataset(
    hr: str, lr: str, out: Path, opening: Opening, options: AlignOptions, levels: Pipeline, content: Any, **running: Any
) -> GenerationReport:
    """`content` and `running` are options of `generate`: those that decide the dataset, and those that do not."""
    check_own_page(out / PAGE, "srdata align")
    inputs = find_inputs(hr, lr, opening, out, any_sizes=True)
    columns = carried_columns(inputs.source)
    if not holds_pairs(inputs.source) or set(columns.values()) - {META}:
        raise ValueError(f"{label_of(inputs.source)} is not plain pairs. Give HR and LR, without masks or guides.")
    options = options._replace(scale=options.scale or _earlier_scale(out) or _usual_scale(inputs, options))
    reading: dict[str, Any] = {"mode": opening.reading.mode, "pages": opening.reading.pages}
    columns[VALID] = MASK
    settings = check_settings(levels, Fraction(options.scale or 1), columns, copies=1, **reading, **content)
    settings = dataclasses.replace(settings, align=options._asdict())
    check_output(out, settings)
    threads = worker_count(running["workers"])
    windows = sequence_windows(inputs.source, inputs.indices, _earlier_windows(out), options.scale, threads)
    try:
        report = write_dataset(inputs, out, dataclasses.replace(settings, windows=windows), **running)
    except UnusableSources as faults:
        raise UnusableSources("\n".join([str(faults), *_show(inputs, out)])) from None
    report._notes += _show(inputs, out)
    return report


def _show(inputs: SourceInputs, out: Path) -> list[str]:
    if read_description(out).files is None:  # other shards are still at work
        return []
    with alone_in(out / PRIVATE):
        for path in out.iterdir():
            if PARTIAL_NAME.fullmatch(path.name):  # the page of a run that was killed
                path.unlink()
        write_page(out, inputs.source, inputs.indices)
    return [*_advice_on_valid(out), f"Before and after: {out / PAGE}"]


def _advice_on_valid(out: Path) -> list[str]:
    alignments = [pair.alignment for record in stored_records(out) for pair in record.pairs[:1] if pair.alignment]
    if not alignments or (share := statistics.fmean(each["valid"] for each in alignments)) > _NEARLY_ALL:
        return []
    return [
        f"On average, {1 - share:.0%} of a pair differs between its two shots. To keep crops away from that, give the "
        'loader min_valid=0.9, or mask the loss with fields=["valid"].'
    ]


def _earlier_scale(out: Path) -> int | None:
    """A dataset keeps its scale, whatever pairs are added."""
    return (read_description(out).settings.get("align") or {}).get("scale") if (out / DESCRIPTION).exists() else None


def _earlier_windows(out: Path) -> dict[str, Box]:
    alignments = ((record.source, pair.alignment) for record in stored_records(out) for pair in record.pairs[:1])
    return {name: tuple(alignment["window"]) for name, alignment in alignments if alignment}


def _usual_scale(inputs: SourceInputs, options: AlignOptions) -> int:
    """Every shard asks the same pairs, and so gets the same answer."""
    indices = list(inputs.indices.values())
    scales = []
    reason = ""
    for index in indices[:: -(-len(indices) // _MOST_ASKED)]:
        with contextlib.suppress(ValueError, OSError):  # it is named when its turn comes
            found = align(*inputs.source[index], model=options.model)
            reason = f"{inputs.source.name(index)} gives {found}. "
            if found.error < float("inf"):
                scales.append(len(found.hr) // len(found.lr))
        if len(scales) == _VOTES:
            break
    if not scales:
        raise AlignmentError(
            f"No zoom was found in {label_of(inputs.source)}. {reason}With --scale, every pair is tried."
        )
    return statistics.median_low(scales)
