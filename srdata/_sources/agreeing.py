"""Choosing the read options under which HR and LR agree.

The program that made LR may have ignored HR's orientation, alpha or colour profile, and a small video gets another
guess of its matrix than a large one. Where the headers of two sides differ so, a few pairs are read both ways.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._images.decoding import Facts
from srdata._sources.likeness import comparable, difference
from srdata._sources.table import Table

_TRIED = 4  # pairs of each kind
_CLEARLY = 0.75  # a reading must leave this share of another's difference to beat it
_NOTICEABLE = 0.003  # a smaller gain, in standard deviations, is rounding


class _Change(NamedTuple):
    """Another way to read one side."""

    side: int
    options: tuple[tuple[str, Any], ...]  # of a Reading
    is_presumed: bool = False  # unless the pixels speak against it


def _orientation(hr: Facts, lr: Facts) -> _Change | None:
    if hr.orientation == lr.orientation or 1 not in (hr.orientation, lr.orientation):
        return None
    return _Change(int(lr.orientation == 1), (("orientation", max(hr.orientation, lr.orientation)),))


def _alpha(hr: Facts, lr: Facts) -> _Change | None:
    if hr.may_change_on_white == lr.may_change_on_white:
        return None
    return _Change(int(lr.may_change_on_white), (("ignores_alpha", True),))


def _profile(hr: Facts, lr: Facts) -> _Change | None:
    return None if hr.profile == lr.profile else _Change(int(not hr.profile), (("swaps_profile", True),))


def _matrix(hr: Facts, lr: Facts) -> _Change | None:
    if hr.matrix == lr.matrix or not (hr.is_matrix_guessed or lr.is_matrix_guessed):
        return None
    side = int(lr.is_matrix_guessed)
    own, partners = (lr.matrix, hr.matrix) if side else (hr.matrix, lr.matrix)
    # Extracted frames have no matrix, and FFmpeg makes them with BT.601 whatever their size.
    other = partners or ("bt601" if own == "bt709" else "bt709")
    return _Change(side, (("matrix", other),), is_presumed=partners is not None)


Aspect = Callable[[Facts, Facts], _Change | None]
OF_FILES = _orientation, _alpha, _profile
OF_VIDEOS = (_matrix,)


def agreeing(hr: Table, lr: Table, aspects: Sequence[Aspect]) -> tuple[Table, Table]:
    """Both sides with their headers, each read in the way that makes it agree with the other."""
    sides = [hr.with_headers(), lr.with_headers()]
    for aspect in aspects:
        for change, rows in _rows_by_change(sides, aspect):
            changed = list(sides)
            changed[change.side] = _read_otherwise(sides[change.side], rows, change)
            tried = rows[np.unique(np.linspace(0, len(rows) - 1, _TRIED).astype(int))].tolist()
            votes = {row: _vote(sides, changed, row) for row in tried}
            if {True, False} <= set(votes.values()):  # this kind is of both sorts, so each pair speaks for itself
                rows = np.array([row for row in rows.tolist() if _is_for(_vote(sides, changed, row), change)])
                changed[change.side] = _read_otherwise(sides[change.side], rows, change)
            elif not _is_for(next((vote for vote in votes.values() if vote is not None), None), change):
                continue
            sides = [side.with_headers() for side in changed]
    return sides[0], sides[1]


def _is_for(vote: bool | None, change: _Change) -> bool:
    return change.is_presumed if vote is None else vote


def _rows_by_change(sides: list[Table], aspect: Aspect) -> list[tuple[_Change, np.ndarray]]:
    high, low = (side.headers(np.arange(len(side))) for side in sides)
    both = high._replace(which=np.where(low.which < 0, -1, high.which))
    both = both.combined(low.which, lambda facts, place: facts + low.distinct[place])
    places: defaultdict[tuple[_Change, Hashable], list[int]] = defaultdict(list)
    for place, facts in enumerate(both.distinct):
        if change := aspect(*facts):
            places[change, facts[change.side].profile].append(place)
    return [(change, np.flatnonzero(np.isin(both.which, own))) for (change, _), own in places.items()]


def _read_otherwise(table: Table, rows: np.ndarray, change: _Change) -> Table:
    readers = list(table.readers)
    numbers = table.sides[0]["reader"].copy()
    for reader, turns, _ in table.by_reader(rows):
        numbers[rows[turns]] = len(readers)
        readers.append(reader.with_reading(reader.reading._replace(**dict(change.options))))
    return dataclasses.replace(table, readers=tuple(readers)).with_locations(reader=numbers)


def _vote(sides: list[Table], changed: list[Table], row: int) -> bool | None:
    """Whether the change makes this pair agree better. None if it hardly matters."""
    try:
        before, after = _difference(sides, row), _difference(changed, row)
    except (ValueError, OSError):  # it is named when its turn comes
        return None
    if abs(before - after) < _NOTICEABLE or min(before, after) > _CLEARLY * max(before, after):
        return None
    return after < before


def _difference(sides: list[Table], row: int) -> float:
    return difference(*comparable(*(side.pictures(row)[0].pixels for side in sides)))
