"""A source in which each page of a stack is an item."""

import numpy as np

from srdata._base.errors import ImageError
from srdata._images.decoding import Facts, Picture
from srdata._sources.faults import Faults
from srdata._sources.source import UNREADABLE, Source


class PageItems(Source):
    """The pages of each file in turn. Opening reads every header, to count them."""

    def __init__(self, files: Source) -> None:
        super().__init__(files._label, files._told)
        self._files, counts, faults = files, [], Faults()
        for index in range(len(files)):
            try:
                hr, *lr = (facts.pages for facts in files._facts(index))
            except (ValueError, OSError) as error:
                faults.add(UNREADABLE, [str(error)])
                continue
            if lr and lr[0] != hr:
                reason = "In these pairs, HR and LR differ in their number of pages. Give both the same slices:"
                faults.add(reason, [f"{files.name(index)} ({hr} and {lr[0]})"])
            counts.append(hr)
        if faults:
            raise ImageError(faults.report(self._label))
        self._starts = np.cumsum([0, *counts])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def _name(self, index: int) -> str:
        file, page = self._place(index)
        return page_name(self._files._name(file), page)

    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        return self._files._facts(*self._place(index))

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        return self._files._pictures(*self._place(index))

    def _place(self, index: int) -> tuple[int, int]:
        file = int(self._starts.searchsorted(index, "right")) - 1
        return file, index - int(self._starts[file])


def page_name(name: str, page: int) -> str:
    """Pages are counted from 1, as ImageJ counts them."""
    return f"{name}#{page + 1}"
