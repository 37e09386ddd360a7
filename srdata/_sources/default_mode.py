"""The mode "auto": pictures are read as RGB, and measurements with the channels that they have."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from srdata._base.arrays import UINT8, WHITE
from srdata._base.windowed import middle_of
from srdata._images.decoding import Facts
from srdata._images.formats.stored import channels_of
from srdata._sources.bayer import is_bayer
from srdata._sources.pairs import PairedTables
from srdata._sources.table import Table

_LOOKED_AT = 12  # items. The first ordinary picture ends the search
_MOST_DECODED = 4
_SAMPLED_SIDE = 256


def in_fitting_mode(sides: PairedTables) -> PairedTables:
    """Tables that were opened as RGB, read as stored if RGB would spoil them."""
    tables = [table for table in (sides.hr, sides.lr) if table is not None]
    readers = [reader for table in tables for reader in table.readers]
    if not len(sides.hr) or any(reader.holds_videos or reader.runs_users_code for reader in readers):
        return sides
    stored = [_read_with(table, mode=None) for table in tables]
    rows = np.unique(np.linspace(0, len(sides.hr) - 1, _LOOKED_AT).astype(int)).tolist()
    as_stored = sides._replace(hr=stored[0], lr=sides.lr and stored[1])
    if readers[0].reading.pages == "volume":
        return as_stored
    with contextlib.suppress(ValueError, OSError):  # it is named when its turn comes
        if sides.lr is not None and all(_is_packed_raw(stored, row) for row in rows):
            return sides._replace(lr=_read_with(sides.lr, alpha_is_band=True))
        if all(_are_measurements(_facts(stored, row)) for row in rows):
            return as_stored
        if sides.lr is not None and _is_raw_plane(stored, rows):
            return as_stored
    return sides


def _read_with(table: Table, **options: Any) -> Table:
    readers = (reader.with_reading(reader.reading._replace(**options)) for reader in table.readers)
    return dataclasses.replace(table, readers=tuple(readers), known=None)


def _facts(tables: Sequence[Table], row: int) -> list[Facts]:
    return [facts for table in tables for facts in table.facts(row)]


def _are_measurements(sides: Sequence[Facts]) -> bool:
    if any(len(facts.header.shape) == 4 for facts in sides):
        return True
    if len({channels_of(facts.header.shape) for facts in sides}) == 1:
        return all(map(_is_deep_gray, sides))
    return any(_is_deep_gray(facts) or _has_further_bands(facts) for facts in sides)


def _is_deep_gray(facts: Facts) -> bool:
    return channels_of(facts.header.shape) == 1 and facts.header.dtype != UINT8


def _has_further_bands(facts: Facts) -> bool:
    return facts.bands is not None and sum(facts.bands) < channels_of(facts.header.shape)


def _is_raw_plane(tables: Sequence[Table], rows: list[int]) -> bool:
    """Whether LR is a mosaic of 8 bits, and not a gray picture. A gray scene shows none, so any pair decides."""
    kinds = {tuple(channels_of(facts.header.shape) for facts in _facts(tables, row)) for row in rows}
    if kinds not in ({(3, 1)}, {(1, 1)}):
        return False
    return any(is_bayer(tables[1].pictures(row)[0].pixels) for row in rows[:: len(rows) // _MOST_DECODED + 1])


def _is_packed_raw(tables: Sequence[Table], row: int) -> bool:
    """A PNG can hold a fourth band only as alpha. True alpha is mostly opaque or clear, and HR would have it too."""
    hr, lr = _facts(tables, row)
    if hr.has_alpha or not lr.has_alpha:
        return False
    alpha = middle_of(tables[1].pictures(row)[0].pixels, _SAMPLED_SIDE)[..., -1]
    return bool(((alpha > 0) & (alpha < WHITE[alpha.dtype])).mean() > 0.5)
