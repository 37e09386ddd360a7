"""A source in which each page of a stack is an item."""

from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._images.decoding import Facts, Picture
from srdata._sources.faults import Faults
from srdata._sources.source import UNREADABLE, Derived, FactsTable, Source, table_of


class PageItems(Derived):
    """The pages of each file in turn. Opening reads every header, to count them."""

    def __init__(self, files: Source) -> None:
        super().__init__(files)
        distinct, which, errors, _ = table_of(files)
        counts, faults = np.array([(facts[0].pages, facts[-1].pages) for facts in distinct] + [(0, 0)])[which], Faults()
        faults.add(UNREADABLE, errors.values())
        faults.add(
            "In these pairs, HR and LR differ in their number of pages. Give both the same slices:",
            (f"{files.name(at)} ({hr} and {lr})" for at, (hr, lr) in enumerate(counts.tolist()) if hr != lr),
        )
        if faults:
            raise ImageError(faults.report(self._label))
        self._starts = np.cumsum([0, *counts[:, 0]])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def _in_parent(self, indices: Any) -> Any:
        return self._starts.searchsorted(indices, "right") - 1

    def _name(self, index: int) -> str:
        file, page = self._place(index)
        return page_name(self._parent._name(file), page)

    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        return tuple(facts._replace(pages=1) for facts in self._parent._facts(*self._place(index)))

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        return self._parent._pictures(*self._place(index))

    def _table(self, indices: np.ndarray) -> FactsTable:
        return Source._table(self, indices)  # pages may differ from the first

    def _place(self, index: int) -> tuple[int, int]:
        file = int(self._in_parent(index))
        return file, index - int(self._starts[file])


def page_name(name: str, page: int) -> str:
    """Pages are counted from 1, as ImageJ counts them."""
    return f"{name}#{page + 1}"
