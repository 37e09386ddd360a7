"""Two sources joined into pairs, with every fault named at once."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.errors import AlignmentError, ImageError
from srdata._base.pairs import pair_scale
from srdata._base.telling import Told
from srdata._images.decoding import Facts, Header, Picture
from srdata._sources.faults import Faults
from srdata._sources.match_names import Pairing, is_lr_name, pair_names, shared_start
from srdata._sources.roles import tell_of_reversed_roles
from srdata._sources.source import (
    Derived,
    FactsTable,
    Selection,
    Source,
    Survey,
    facts_of,
    label_of,
    survey,
    table_of,
    tell_surveyed,
)


class _RatioError(ImageError, AlignmentError):
    """Faults in a source, among them sizes that fit no scale."""


class Pairs(Derived):
    """Two sources of single images, already in matching order. Names and columns are those of HR."""

    def __init__(self, hr: Source, lr: Source) -> None:
        super().__init__(hr)
        self._label, self._told = " with ".join(dict.fromkeys([label_of(hr), label_of(lr)])), Told()
        self._hr, self._lr = hr, lr
        high, low = table_of(hr), table_of(lr)
        rows, which = np.unique(np.stack([high.which, low.which], 1), axis=0, return_inverse=True)
        is_read = (rows >= 0).all(1)
        # It is kept, so that the adapters' check need not look at every file again.
        self._opened = FactsTable(
            [high.distinct[a] + low.distinct[b] for a, b in rows[is_read].tolist()],
            np.where(is_read, is_read.cumsum() - 1, -1)[which.ravel()],
            low.errors | high.errors,
            np.stack([high.identities[:, 0], low.identities[:, 0]], 1),
        )

    def lr_name(self, index: int) -> str:
        return self._lr._name(index)

    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        return self._hr._facts(index, page) + self._lr._facts(index, page)

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        pictures = self._hr._pictures(index, page) + self._lr._pictures(index, page)
        at_opening = self._opened.distinct[self._opened.which[index]]
        for side, picture, (header, *_) in zip((self._hr, self._lr), pictures, at_opening, strict=True):
            if not page and picture.pixels.shape[:2] != header.shape[:2]:
                raise ImageError(
                    f"{side.name(index)} in {label_of(side)} is {_size(picture.facts.header)}, where the pair was "
                    f"opened with {_size(header)}. Put the file back, or open the source again."
                )
        return pictures

    def _table(self, indices: np.ndarray) -> FactsTable:
        return self._opened.take(indices)

    def _local_paths(self, indices: np.ndarray) -> Iterator[Path]:
        yield from self._hr._local_paths(indices)
        yield from self._lr._local_paths(indices)

    def _digest(self, index: int, update: Callable[[Any], None]) -> None:
        self._hr._digest(index, update)
        self._lr._digest(index, update)


def join_in_order(
    hr: Source, lr: Source, faults: Faults, *, is_titled: bool, advice: Callable[[], str], any_sizes: bool = False
) -> Source:
    """Pairs from sources whose order is already known to match. Raises if there are, or already were, faults."""
    pairs = Pairs(hr, lr)
    found = survey(pairs)
    faults.update(found.faults)
    scale = _usual_scale(found)
    misfits = [] if any_sizes else list(found.refusals(functools.partial(_check_scale, scale)))
    for index, reason in misfits:
        sizes = [_size(header) for header in found.distinct[found.which[index]] if header]
        reason = orientation_fault(*facts_of(pairs, index)) or reason
        faults.add(reason, [f"{hr.name(index)} ({sizes[0]}) with {lr.name(index)} ({sizes[1]})"])
    if faults:
        raise (_RatioError if misfits else ImageError)(faults.report(label_of(pairs)) + advice())
    if scale == 1 and not is_titled:
        starts = ["" if label_of(hr) == label_of(lr) else f"{label_of(side)}/" for side in (hr, lr)]
        named = ((starts[0] + hr.name(index), starts[1] + lr.name(index)) for index in range(len(pairs)))
        tell_of_reversed_roles(named, label_of(pairs))
    tell_surveyed(pairs, found)
    return pairs


def orientation_fault(hr: Facts, lr: Facts) -> str | None:
    """The reason for sizes that fit no scale, if they would fit one with a side turned back to how it is stored."""
    (height, width), (lr_height, lr_width) = hr.header.shape[:2], lr.header.shape[:2]
    is_turned = (hr.orientation > 4) != (lr.orientation > 4)
    if not is_turned or abs(height / lr_width - width / lr_height) >= abs(height / lr_height - width / lr_width):
        return None
    return (
        f"In these pairs, HR has the EXIF orientation {hr.orientation} and LR has {lr.orientation}, so only one "
        "is turned upright. LR was probably made by a reader that ignores it. Make LR again with `srdata generate`, or "
        "give both files the same orientation:"
    )


def match_by_name(
    hr: Source, lr: Source, *, hr_is_list: bool, lr_is_list: bool, repeats: bool
) -> tuple[Source, Source, Pairing]:
    """The images that have a partner, in matching order, and how the names paired.

    A list file picks its images, so that those it leaves out of a folder are no orphans. With `repeats`, an image
    comes as often as it is listed.
    """
    hr_names, lr_names = names_of(hr), names_of(lr)
    pairing = pair_names(hr_names, lr_names)
    if not pairing.pairs and (hr_is_list or lr_is_list):  # as with `train/0001.png` against the folder's `0001x4.png`
        hr_names = _without_shared_folder(hr_names) if hr_is_list else hr_names
        lr_names = _without_shared_folder(lr_names) if lr_is_list else lr_names
        pairing = pair_names(hr_names, lr_names)
    if hr_is_list and not lr_is_list:
        pairing = pairing._replace(lr_orphans=[])
    partners = dict(pairing.pairs)
    paired = [name for name in hr_names if name in partners] if repeats else list(partners)
    return select(hr, hr_names, paired), select(lr, lr_names, [partners[name] for name in paired]), pairing


def split_by_role(source: Source) -> tuple[Source, Source]:
    """The HR and the LR images of a source that holds both, as `1_HR.png` and `1_LR.png`; else the source twice."""
    is_lr = np.array([is_lr_name(name) for name in names_of(source)])
    if is_lr.all() or not is_lr.any():
        return source, source
    return Selection(source, np.flatnonzero(~is_lr)), Selection(source, np.flatnonzero(is_lr))


def names_of(source: Source) -> list[str]:
    return [source.name(index) for index in range(len(source))]


def select(source: Source, names: list[str], chosen: list[str]) -> Source:
    places = {name: index for index, name in enumerate(names)}
    return Selection(source, np.array([places[name] for name in chosen], np.int64))


def _without_shared_folder(names: list[str]) -> list[str]:
    start = shared_start(names).rfind("/") + 1
    return [name[start:] for name in names]


def pairing_faults(pairing: Pairing) -> Faults:
    faults = Faults()
    remedy = "Add, rename or remove them" + (
        "" if pairing.pairs else ", or give two patterns, or a list file of `hr, lr` lines"
    )
    faults.add(f"These HR images have no LR image of a matching name. {remedy}:", pairing.hr_orphans)
    faults.add(f"These LR images have no HR image of a matching name. {remedy}:", pairing.lr_orphans)
    faults.add(
        "These names match in more than one way. Keep one LR image for each HR image, such as the folder of one scale:",
        (f"{', '.join(hr)} with {', '.join(lr)}" for hr, lr in pairing.ambiguous),
    )
    return faults


def _size(header: Header) -> str:
    return f"{header.shape[0]}x{header.shape[1]}"


def _scale(hr: Header, lr: Header | None) -> Fraction | None:
    """HR size over LR size, if they fit a scale."""
    assert lr is not None
    try:
        return pair_scale(hr.shape[:2], lr.shape[:2])
    except AlignmentError:
        return None


def _usual_scale(found: Survey) -> Fraction | None:
    """The scale that most pairs have; on a tie, a whole one."""
    votes: Counter[Fraction] = Counter()
    counts = np.bincount(found.which + 1, minlength=len(found.distinct) + 1)[1:]
    for headers, count in zip(found.distinct, counts, strict=True):
        scale = _scale(*headers)
        if scale is not None:
            votes[scale] += int(count)
    return max(votes, key=lambda scale: (votes[scale], scale.denominator == 1), default=None)


def _check_scale(usual: Fraction | None, hr: Header, lr: Header | None) -> None:
    assert lr is not None
    if usual is not None and _scale(hr, lr) == usual:
        return
    if hr.shape[0] < lr.shape[0] and hr.shape[1] < lr.shape[1]:
        raise ValueError("In these pairs HR is smaller than LR. Give the HR images first, and the others as `lr`:")
    expected = "the same multiple of LR's along both axes" if usual is None else f"{float(usual):g} times LR's"
    raise ValueError(
        f"In these pairs HR's size is not {expected}. If LR was made from a trimmed HR, give trim=True to trim "
        "HR's bottom and right likewise; if not, make LR again with `srdata generate`, or run `srdata align`:"
    )
