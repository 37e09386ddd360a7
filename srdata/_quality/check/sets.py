"""Opening the sets of pairs that `check` is given, and examining each."""

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata._base.levels import check_levels
from srdata._base.threads import Progress, in_threads, worker_count
from srdata._quality.check import findings
from srdata._quality.check.alignment import TOLERANCE, alignment_findings, bound, is_sampled_top_left, pooled
from srdata._quality.check.examine import Examined, examine
from srdata._quality.check.findings import accepted_kinds, judged
from srdata._quality.check.ranges import Ranges, ranges_of
from srdata._quality.check.records import as_aligned, record_findings
from srdata._quality.check.report import ResizerMatch, SetReport
from srdata._quality.check.timing import timing_findings
from srdata._quality.matching import Matched, lr_names_of, match, match_any
from srdata._quality.resizers import KNOWN
from srdata._registration.measure import Shift
from srdata._sources.kinds import is_generated
from srdata._sources.locator import as_place
from srdata._sources.manifest import read_description
from srdata._sources.open import PathOrUrl
from srdata._sources.opening import Opening, check_opening
from srdata._sources.source import Source, label_of

_SAMPLED_PAIRS = 12  # are tried against every known resizer, and the rest against those that fit one of them
_NEARLY_EXACT = 0.02  # the share of values that differ


class _Set(NamedTuple):
    label: str
    matched: Matched
    known: list[findings.Finding]  # before any pair is decoded
    settings: dict[str, Any] | None = None  # of a generated dataset


def check_dataset(
    hr: PathOrUrl | Sequence[Any],
    lr: PathOrUrl | Sequence[PathOrUrl] | None,
    *,
    patch: int | None = None,
    accept: str | Iterable[str] = (),
    white_level: float | None = None,
    black_level: float | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **source_options: Any,
) -> list[SetReport]:
    """A report for each set of pairs. Only a generated dataset can hold several."""
    accepted = accepted_kinds(accept)
    patch = None if patch is None else checks.integer("patch", patch, 1)
    threads = worker_count(workers)
    levels = check_levels(black_level, white_level)
    hr = _place("HR", hr)
    lr = None if lr is None else _place("LR", lr)
    try:
        sets = _open_sets(hr, lr, check_opening(**source_options))
    except ImageError as error:  # a list with missing files, a damaged pack, an unfinished dataset
        first, *rest = str(error).splitlines()
        fault = findings.Finding("unreadable", first, "Mend this, and check again.", [(line, "") for line in rest])
        # Nothing was checked, so this one cannot be accepted.
        return [SetReport(_label(hr, lr), None, [], None, Shift(), {}, [], [fault])]
    return [
        _report(opened, ranges_of(opened.matched, _sample(opened.matched), *levels), patch, accepted, threads, progress)
        for opened in sets
    ]


def _place(name: str, given: object) -> Any:
    """A path as text. A list of places, or a sequence of pairs, stays as it is."""
    return given if hasattr(given, "__getitem__") and not isinstance(given, (str, bytes)) else as_place(name, given)


def _label(hr: Any, lr: Any) -> str:
    if isinstance(hr, Source):
        return label_of(hr)
    return " with ".join(place for place in (hr, lr) if isinstance(place, str)) or "The given pairs"


def _open_sets(hr: Any, lr: Any, opening: Opening) -> list[_Set]:
    if not (isinstance(hr, str) and is_generated(hr)):
        matched = match_any(hr, lr, opening)
        return [_Set(_label(hr, lr), matched, list(findings.name_findings(matched.pairing)))]
    names = lr_names_of(hr)
    settings = read_description(Path(hr)).settings
    if lr is not None:
        raise ValueError(f"{hr} is a generated dataset, which holds its LR images. Give it alone, without {lr}.")
    return [
        _Set(f"{hr}, {name}", match(hr, name, opening), list(record_findings(Path(hr), names, name)), settings)
        for name in names
    ]


def _report(
    opened: _Set, ranges: Ranges, patch: int | None, accepted: Collection[str], workers: int, progress: Progress | None
) -> SetReport:
    label, matched, known, settings = opened
    generated = settings is not None
    pairs, unreadable = [], []
    for done, (index, result) in enumerate(_examine_all(matched, ranges, workers), 1):
        if isinstance(result, str):
            unreadable.append((matched.names(index)[0], result))
        else:
            pairs.append(result)
        if progress:
            progress(done, len(matched.hr))
    pairs.sort(key=lambda pair: pair.index)
    votes = Counter(pair.scale for pair in pairs if pair.scale)
    scale = max(votes, key=votes.__getitem__, default=None)
    comparable = [pair for pair in pairs if scale and pair.scale == scale and not pair.unrelated]
    shift = pooled(comparable)
    found = [
        *known,
        *findings.about("unreadable", sorted(unreadable), "These pairs cannot be read.", "Replace or remove them."),
        *findings.size_findings(pairs, scale, patch),
        *findings.format_findings(pairs, generated=generated),
        *findings.gap_findings(pairs),
        *findings.copy_findings(pairs, generated=generated),
        *findings.colour_findings(pairs),
        *(() if generated or is_sampled_top_left(shift, float(scale or 1)) else timing_findings(matched, pairs)),
        *alignment_findings(comparable, shift, float(scale or 1)),
    ]
    if settings and settings.get("align"):
        found = [as_aligned(finding, settings, comparable, shift) for finding in found]
    found = sorted((judged(finding, accepted) for finding in found), key=lambda f: (not f.fault, f.accepted))
    bounds = {kind: bound(comparable, kind) for kind in TOLERANCE}
    return SetReport(label, matched, pairs, scale, shift, bounds, list(_origins(pairs)), found)


def _sample(matched: Matched) -> list[int]:
    count = len(matched.hr)
    return np.linspace(0, count - 1, min(count, _SAMPLED_PAIRS)).round().astype(int).tolist()


def _examine_all(matched: Matched, ranges: Ranges, workers: int) -> Iterator[tuple[int, Examined | str]]:
    count = len(matched.hr)
    sample = _sample(matched)
    seen: set[str] = set()
    results = in_threads(functools.partial(examine, matched, ranges=ranges, resizers=KNOWN), sample, workers)
    for index, result in zip(sample, results, strict=True):
        if isinstance(result, Examined) and result.match:
            seen.update(result.match.names)
        yield index, result
    rest = [index for index in range(count) if index not in sample]
    work = functools.partial(examine, matched, ranges=ranges, resizers=[name for name in KNOWN if name in seen])
    yield from zip(rest, in_threads(work, rest, workers), strict=True)


def _origins(pairs: list[Examined]) -> Iterator[ResizerMatch]:
    """The fewest resizers that account for every pair that one reproduces, the commonest first."""
    matches = [pair.match for pair in pairs if pair.match]
    # The edges of a plain tile can fit some border rule by chance, so edges count only if most of them fit.
    edges = sum(bool(found.with_edges) for found in matches) > 0.8 * len(matches)
    if edges:
        matches = [found._replace(names=found.with_edges or found.names) for found in matches]
    while matches:
        votes = Counter(name for found in matches for name in found.names)
        winner = max(KNOWN, key=votes.__getitem__)
        explained = [found for found in matches if winner in found.names]
        alike = [name for name in KNOWN if all(name in found.names for found in explained)]
        differing = float(np.mean([found.differing for found in explained]))
        if differing < _NEARLY_EXACT or len(explained) > len(pairs) / 2:  # a similar kernel fits the smoothest pairs
            yield ResizerMatch(alike, len(explained), differing, edges)
        matches = [found for found in matches if winner not in found.names]
