"""What every container has."""

import abc
import bisect
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from srdata._sources.names import Names


class Container(abc.ABC):
    """Files by their relative, slash-separated names. It can be pickled, and shared by threads and forked workers."""

    label: str  # what messages call it. It holds no credentials
    is_remote = False
    shards_at_once = 8  # how many shards an order may draw on together

    @abc.abstractmethod
    def find(self, glob: str) -> list[str]:
        """The sorted names of at least those files that match."""

    @abc.abstractmethod
    def has(self, name: str) -> bool: ...

    @abc.abstractmethod
    def read(self, name: str) -> bytes: ...

    @abc.abstractmethod
    def stamps(self, names: Sequence[str]) -> np.ndarray:
        """Two numbers for each name: which file it leads to, and one that changes with the content. 0 if not known."""

    def open(self, name: str, *, for_header: bool = False) -> BinaryIO:
        return io.BytesIO(self.read(name))

    def describe(self, name: str) -> str:
        return f"{name} in {self.label}"

    def paths(self, names: Sequence[str], place: str) -> Iterator[Path]:
        """What holds these files on the local disk. `place` is what the user gave to find them."""
        return iter(())

    def shards(self, names: Sequence[str]) -> np.ndarray | None:
        """For each name, the file that holds it and the part of that file, where it pays to read those together."""
        return None

    @property
    def location(self) -> str:
        """What tells it from others, from any working directory."""
        return self.label


class Indexed(Container):
    """A container that has listed all its files, with a row of numbers for each. The first two are its stamps."""

    def __init__(self, names: list[str], rows: np.ndarray) -> None:
        order = sorted(range(len(names)), key=names.__getitem__)
        self._names, self._rows = Names.of(names[at] for at in order), rows[order]

    def find(self, glob: str) -> list[str]:
        return list(self._names)

    def has(self, name: str) -> bool:
        place = bisect.bisect_left(self._names, name)
        return place < len(self._names) and self._names[place] == name

    def stamps(self, names: Sequence[str]) -> np.ndarray:
        return self._rows_of(names)[:, :2]

    def _row(self, name: str) -> list[int]:
        if not self.has(name):
            raise FileNotFoundError(f"{self.describe(name)} does not exist.")
        return self._rows[bisect.bisect_left(self._names, name)].tolist()

    def _rows_of(self, names: Sequence[str]) -> np.ndarray:
        if 20 * len(names) < len(self._names):
            return np.array(list(map(self._row, names)), np.int64).reshape(-1, self._rows.shape[1])
        places = {name: place for place, name in enumerate(self._names)}
        return self._rows[[places[name] for name in names]]
