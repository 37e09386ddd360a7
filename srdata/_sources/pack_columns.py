"""The table through which a pack's items find their metadata (JSON), masks and guides (.npy)."""

import json
import struct
from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._images.labels import array_in
from srdata._sources.reader import GUIDE, MASK, META

CELL = struct.Struct("<QQ")  # where a value lies, and its size; 0 if the item has none
_LENGTH = struct.Struct("<Q")


def table_head(columns: dict[str, str]) -> bytes:
    text = json.dumps(columns).encode()
    return _LENGTH.pack(len(text)) + text


class ColumnTable:
    """Raises ValueError if the table is damaged."""

    def __init__(self, data: memoryview, start: int, stop: int, items: int) -> None:
        cells = start + _LENGTH.size + int.from_bytes(data[start : start + _LENGTH.size], "little")
        self.kinds = json.loads(bytes(data[start + _LENGTH.size : min(cells, stop)]))
        if not isinstance(self.kinds, dict) or any(kind not in (META, MASK, GUIDE) for kind in self.kinds.values()):
            raise ValueError(self.kinds)
        self._data, self._cells = data, np.frombuffer(data[cells:stop], "<u8").reshape(items, len(self.kinds), 2)
        self._places = {name: place for place, name in enumerate(self.kinds)}

    def value(self, index: int, column: str, label: str) -> Any:
        offset, size = self._cells[index, self._places[column]].tolist()
        if not size:
            return None
        stored = self._data[offset : offset + size]
        if self.kinds[column] != META:
            return array_in(stored, label)
        try:
            return json.loads(bytes(stored))
        except (ValueError, RecursionError):
            raise ImageError(f"{label} is damaged. Pack the images again.") from None
