"""Sources whose images are parts of the stored ones: trimmed to fit a scale, or halves of one file."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._images.decoding import Facts, Header, Picture
from srdata._sources.source import META, Derived, FactsTable, Source, table_of

SPLITS = ("hr|lr", "lr|hr")


def trimmed(hr: Source, lr: Source) -> tuple[Source, Source]:
    """Both sides without the bottom rows and right columns that make up less than an LR pixel.

    Pairs that differ by more stay as they are, to be named as not fitting the scale.
    """
    hr_sizes, lr_sizes = _sizes(hr), _sizes(lr)
    scales = np.rint(hr_sizes.sum(1) / lr_sizes.sum(1).clip(1)).astype(np.int64)[hr_sizes.all(1) & lr_sizes.all(1)]
    scale = max(Counter(scales.tolist()).most_common(1)[0][0], 1) if len(scales) else 1
    fits = (np.abs(hr_sizes - scale * lr_sizes) < scale).all(1, keepdims=True) & (hr_sizes >= scale).all(
        1, keepdims=True
    )
    kept = hr_sizes // scale  # where LR was rounded up, its last row lies partly outside HR, and goes too
    return _Trimmed(hr, np.where(fits, scale * kept, hr_sizes)), _Trimmed(lr, np.where(fits, kept, lr_sizes))


def _sizes(source: Source) -> np.ndarray:
    table = table_of(source)
    return np.array([facts[0].header.shape[:2] for facts in table.distinct] + [(0, 0)])[table.which]


def _sized(facts: Facts, height: int, width: int) -> Facts:
    return facts._replace(header=Header((height, width, *facts.header.shape[2:]), facts.header.dtype))


class _Trimmed(Derived):
    def __init__(self, source: Source, sizes: np.ndarray) -> None:
        super().__init__(source)
        self._sizes = sizes

    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        (facts,) = super()._facts(index, page)
        return (_sized(facts, *np.minimum(self._sizes[index], facts.header.shape[:2]).tolist()),)

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        ((pixels, facts),), (height, width) = super()._pictures(index, page), self._sizes[index].tolist()
        return (Picture(pixels[:height, :width], _sized(facts, height, width)),)

    def _table(self, indices: np.ndarray) -> FactsTable:
        table = super()._table(indices)
        rows, which = np.unique(np.column_stack([table.which, self._sizes[indices]]), axis=0, return_inverse=True)
        distinct = [(_sized(table.distinct[place][0], *size),) for place, *size in rows.tolist() if table.distinct]
        return table._replace(distinct=distinct, which=np.where(table.which < 0, -1, which.ravel()))

    def _value(self, index: int, column: str) -> Any:
        value, (height, width) = super()._value(index, column), self._sizes[index].tolist()
        if self._columns[column] == META or value is None:
            return value
        scale = max(round(height / len(value)), 1)
        return value[: height // scale, : width // scale]


class Halves(Derived):
    """Pairs that lie side by side in one image."""

    def __init__(self, source: Source, split: str) -> None:
        super().__init__(source)
        self._step = 1 if split == SPLITS[0] else -1

    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        return (self._half(super()._facts(index, page)[0], index)._replace(identity=None),) * 2

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        ((pixels, facts),) = super()._pictures(index, page)
        half = self._half(facts, index)
        middle = half.header.shape[1]
        return (Picture(pixels[:, :middle], half), Picture(pixels[:, middle:], half))[:: self._step]

    def _table(self, indices: np.ndarray) -> FactsTable:
        table = super()._table(indices)
        sizes = [facts[0].header.shape[:2] for facts in table.distinct]
        for turn in np.flatnonzero(np.isin(table.which, [at for at, size in enumerate(sizes) if size[1] % 2])).tolist():
            table.errors[turn], table.which[turn] = self._odd(indices[turn], sizes[table.which[turn]][1]), -1
        distinct = [(_sized(facts[0], h, w // 2),) * 2 for facts, (h, w) in zip(table.distinct, sizes, strict=True)]
        return table._replace(distinct=distinct)

    def _digest(self, index: int, update: Callable[[Any], None]) -> None:
        update(b"split %d" % self._step)
        super()._digest(index, update)

    def _half(self, facts: Facts, index: int) -> Facts:
        height, width = facts.header.shape[:2]
        if width % 2:
            raise ImageError(self._odd(index, width))
        return _sized(facts, height, width // 2)

    def _odd(self, index: int, width: int) -> str:
        return f"{self._name(index)} is {width} wide, which makes no two equal halves. Crop it, or leave split out."
