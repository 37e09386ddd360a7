"""Holding many names in little memory."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

ENDS = np.dtype("<u8")


class Names(Sequence[str]):
    """Strings in one block of bytes.

    Reading a list writes to the reference count of each string, so every forked worker ends up with its own copy.
    """

    def __init__(self, block: bytes | memoryview, ends: np.ndarray) -> None:
        self._block = block
        self._ends = ends

    @classmethod
    def of(cls, names: Iterable[str]) -> "Names":
        if isinstance(names, Names):
            return names
        names = list(names)
        if (text := "".join(names)).isascii():
            return cls(text.encode(), np.fromiter(map(len, names), ENDS, len(names)).cumsum(dtype=ENDS))
        encoded = list(map(encode_name, names))
        return cls(b"".join(encoded), np.fromiter(itertools.accumulate(map(len, encoded)), ENDS, len(encoded)))

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, index: int) -> str:  # type: ignore[override]
        name = self._block[self._ends[index - 1] if index else 0 : self._ends[index]]
        return _decoded(name)

    def __iter__(self) -> Iterator[str]:
        block = self._block
        return (_decoded(block[start:end]) for start, end in itertools.pairwise([0, *self._ends.tolist()]))

    def place_of(self, name: str) -> int | None:
        """Among sorted names."""
        place = bisect.bisect_left(self, name)
        return place if place < len(self) and self[place] == name else None

    def may_end_in(self, suffixes: Iterable[str]) -> bool:
        """Whether any name has the last three letters of one of these, in any case. It decodes no name."""
        if not len(self._block):
            return False
        letters = np.frombuffer(self._block, np.uint8)
        ends = self._ends.astype(np.int64)
        codes = sum((letters.take(ends - 3 + at, mode="clip") | 0x20).astype(np.int32) << 8 * at for at in range(3))
        return bool(np.isin(codes, [int.from_bytes(suffix[-3:].encode(), "little") for suffix in suffixes]).any())

    def parts(self) -> tuple[bytes | memoryview, np.ndarray]:
        return self._block, self._ends


def _decoded(name: bytes | memoryview) -> str:
    try:
        return str(name, "utf-8", "surrogatepass")
    except UnicodeDecodeError:  # not written by encode_name
        return str(name, "utf-8", "replace")


def encode_name(name: str) -> bytes:
    # Surrogates are how Python holds file names that are not UTF-8.
    return name.encode("utf-8", "surrogatepass")
