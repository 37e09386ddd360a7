"""Two tables joined into pairs, with every fault of names and sizes named at once."""

import functools
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from srdata._base.errors import AlignmentError, ImageError
from srdata._base.frames import size_of
from srdata._base.pairs import pair_scale
from srdata._images.decoding import Facts, Header
from srdata._sources.agreeing import OF_FILES, agreeing
from srdata._sources.faults import Faults, Misaligned
from srdata._sources.match_names import Pairing
from srdata._sources.measuring import was_trimmed
from srdata._sources.mixed_roles import refuse_reversed_roles
from srdata._sources.skipping import with_headers
from srdata._sources.source import Source, SourceHeaders, survey, tell_surveyed
from srdata._sources.table import WHOLE_FILE, Table, paired, size_text

SPLITS = ("hr|lr", "lr|hr")
_UNSURE = (
    "If LR was made from a trimmed HR, give trim=True to trim HR's bottom and right likewise; if not, make LR again "
    "with `srdata generate`, or run `srdata align`:"
)
_STRETCHED = (
    "By its pixels, LR was made from all of HR, so it is stretched, and trimming would not align it. Make LR again "
    "with `srdata generate`, or run `srdata align`:"
)


class UnequalStacks(ImageError):
    """The two sides differ in their number of pages, as volumes may."""


class PairedTables(NamedTuple):
    """The images that have a partner, in matching order. No fault of a name or a size has been raised yet."""

    hr: Table  # or pairs, if they were stored as such
    lr: Table | None = None
    pairing: Pairing = Pairing([], [], [], [])
    is_titled: bool = False  # whether the user has said in so many words which side is which


def joined(sides: PairedTables, *, trim: bool = False, any_sizes: bool = False, unreadable: str = "error") -> Table:
    """One table of the two sides. Raises if they have faults. Pairs that are yet to be aligned have `any_sizes`."""
    if sides.lr is None:
        return sides.hr
    hr, lr = agreeing(sides.hr, sides.lr, OF_FILES)
    if unreadable == "skip":
        rows = np.flatnonzero(with_headers(Source(paired(hr, lr))))
        hr = hr.take(rows)
        lr = lr.take(rows)
    pairs = paired(*trimmed(hr, lr)) if trim else paired(hr, lr)
    found = survey(Source(pairs))
    remedy = _UNSURE
    if not (trim or any_sizes) and any(_misfits(found)):
        pairs, remedy = _trimmed_as_measured(hr, lr, pairs)
        found = survey(Source(pairs))
    faults = _pairing_faults(sides.pairing)
    scale = _usual_scale(found)
    if not (unreadable == "keep" and found.faults.unreadable):
        faults.update(found.faults)
    misfits = [] if any_sizes else list(_misfits(found))
    for index, reason in misfits:
        sizes = [size_text(header) for header in found.distinct[found.which[index]] if header]
        reason = orientation_fault(*pairs.facts(index)) or reason.format(remedy=remedy)
        faults.add(reason, [f"{hr.name(index)} ({sizes[0]}) with {lr.name(index)} ({sizes[1]})"])
    if faults:
        raise (Misaligned if misfits else ImageError)(faults.report(pairs.label), files=faults.unreadable)
    if scale == 1 and not sides.is_titled:
        refuse_reversed_roles(pairs, hr.label, lr.label)
    tell_surveyed(Source(pairs), found)
    return pairs


def _trimmed_as_measured(hr: Table, lr: Table, untrimmed: Table) -> tuple[Table, str]:
    """Sizes cannot show whether LR was made from a trimmed HR or was stretched, and pixels can. Also gives a remedy."""
    high, low = trimmed(hr, lr)
    if not len(rows := np.flatnonzero(high.sides[0]["height"])):
        return untrimmed, _UNSURE
    pairs = paired(high, low)
    scale = _sizes(high)[rows[0], 0] // _sizes(low)[rows[0], 0]
    verdict = was_trimmed(pairs, rows, _sizes(hr) - scale * _sizes(lr))
    return pairs if verdict else untrimmed, _STRETCHED if verdict is False else _UNSURE


def _misfits(found: SourceHeaders) -> Iterator[tuple[int, str]]:
    return found.refusals(functools.partial(_check_scale, _usual_scale(found)))


def in_pages(table: Table, unreadable: str = "error") -> Table:
    """With each page of a stack as a row. Only the headers of files that may be stacks are read."""
    may_hold_pages = np.zeros(len(table), bool)
    for reader, turns, locations in table.by_reader():
        may_hold_pages[turns] = reader.may_hold_pages()[locations["row"]] & (locations["page"] == WHOLE_FILE)
    if not len(rows := np.flatnonzero(may_hold_pages)):
        return table
    reading = table.locate(0)[0].reading
    headers = table.headers(rows)
    counts = np.ones((len(table), 2), np.int64)
    faults = Faults()
    counts[rows] = headers.each(lambda facts: (facts[0].pages, facts[-1].pages), (1, 1))
    if reading.splits_files and unreadable == "error":  # or else they are named in their turn
        faults.add_unreadable({table.name(rows[turn]): error for turn, error in headers.errors.items()})
    faults.add(
        "In these pairs, HR and LR differ in their number of pages. Give both the same slices, or open them with "
        'pages="volume":',
        (f"{table.name(at)} ({counts[at, 0]} and {counts[at, 1]})" for at in np.flatnonzero(np.diff(counts)).tolist()),
    )
    if np.diff(counts).any() and not faults.unreadable:
        raise UnequalStacks(faults.report(table.label))
    faults.check(table.label)
    is_split = may_hold_pages if reading.pages == "items" else counts[:, 0] > 1
    return table.in_pages(counts[:, 0], is_split) if is_split.any() else table


def trimmed(hr: Table, lr: Table) -> tuple[Table, Table]:
    """Both sides without the bottom rows and right columns that make up less than an LR pixel.

    Pairs that differ by more stay as they are, to be named as not fitting the scale.
    """
    hr = hr.with_headers()
    lr = lr.with_headers()
    hr_sizes, lr_sizes = _sizes(hr), _sizes(lr)
    scales = np.rint(hr_sizes.sum(1) / lr_sizes.sum(1).clip(1)).astype(np.int64)[hr_sizes.all(1) & lr_sizes.all(1)]
    scale = max(Counter(scales.tolist()).most_common(1)[0][0], 1) if len(scales) else 1
    excess = np.abs(hr_sizes - scale * lr_sizes)
    is_cut = (excess < scale).all(1) & excess.any(1) & (hr_sizes >= scale).all(1)
    kept = hr_sizes // scale * is_cut[:, None]  # where LR was rounded up, its last row lies partly outside HR
    return hr.cut_to(*(scale * kept).T), lr.cut_to(*kept.T)


def halves(table: Table, split: str) -> PairedTables:
    """Pairs that lie side by side in one image."""
    table = table.with_headers()
    faults = Faults()
    heights, widths = _sizes(table).T
    faults.add(
        "These make no two equal halves. Crop them, or leave split out:",
        (f"{table.name(at)} is {widths[at]} wide" for at in np.flatnonzero(widths % 2).tolist()),
    )
    faults.check(table.label)
    left, right = (table.cut_to(heights, widths // 2, start) for start in (0, widths // 2))
    return (
        PairedTables(left, right, is_titled=True) if split == SPLITS[0] else PairedTables(right, left, is_titled=True)
    )


def orientation_fault(hr: Facts, lr: Facts) -> str | None:
    """The reason for sizes that fit no scale, if they would fit one with a side turned back to how it is stored."""
    height, width = size_of(hr.header.shape)
    lr_height, lr_width = size_of(lr.header.shape)
    is_turned = (hr.orientation > 4) != (lr.orientation > 4)
    if not is_turned or abs(height / lr_width - width / lr_height) >= abs(height / lr_height - width / lr_width):
        return None
    return (
        f"In these pairs, HR has the EXIF orientation {hr.orientation} and LR has {lr.orientation}, so only one "
        "is turned upright. LR was probably made by a reader that ignores it. Make LR again with `srdata generate`, or "
        "give both files the same orientation:"
    )


def _sizes(table: Table) -> np.ndarray:
    return table.headers(np.arange(len(table))).each(lambda facts: size_of(facts[0].header.shape), (0, 0))


def check_pairing(pairing: Pairing, label: str) -> None:
    _pairing_faults(pairing).check(label)


def _pairing_faults(pairing: Pairing) -> Faults:
    faults = Faults()
    others = ', or give a list file of `hr, lr` lines, or two patterns such as "{id}_a.png", lr="{id}_b.png"'
    remedy = "Add, rename or remove them" + ("" if pairing.pairs else others)
    faults.add(f"These HR images have no LR image of a matching name. {remedy}:", pairing.hr_orphans)
    faults.add(f"These LR images have no HR image of a matching name. {remedy}:", pairing.lr_orphans)
    faults.add(
        "These names match in more than one way. Keep one LR image for each HR image, such as the folder of one scale:",
        (f"{', '.join(hr)} with {', '.join(lr)}" for hr, lr in pairing.ambiguous),
    )
    return faults


def _scale(hr: Header, lr: Header | None) -> Fraction | None:
    """HR size over LR size, if they fit a scale."""
    assert lr is not None
    try:
        return pair_scale(size_of(hr.shape), size_of(lr.shape))
    except AlignmentError:
        return None


def _usual_scale(found: SourceHeaders) -> Fraction | None:
    """The scale that most pairs have; on a tie, a whole one."""
    votes: Counter[Fraction] = Counter()
    counts = np.bincount(found.which + 1, minlength=len(found.distinct) + 1)[1:]
    for headers, count in zip(found.distinct, counts, strict=True):
        scale = _scale(*headers)
        if scale is not None:
            votes[scale] += int(count)
    return max(votes, key=lambda scale: (votes[scale], scale.denominator == 1), default=None)


def _check_scale(usual: Fraction | None, sides: tuple[Facts, ...]) -> None:
    hr, lr = (facts.header for facts in sides)
    if len(hr.shape) == len(lr.shape) == 4 and hr.shape[0] % lr.shape[0]:
        raise ValueError(
            "In these pairs HR's depth is no whole multiple of LR's. Give HR first, and cut off the slices of either "
            "side that the other does not cover:"
        )
    if usual is not None and _scale(hr, lr) == usual:
        return
    if all(high < low for high, low in zip(size_of(hr.shape), size_of(lr.shape), strict=True)):
        raise ValueError("In these pairs HR is smaller than LR. Give the HR images first, and the others as `lr`:")
    expected = "the same multiple of LR's along both axes" if usual is None else f"{float(usual):g} times LR's"
    raise ValueError(f"In these pairs HR's size is not {expected}. {{remedy}}")
