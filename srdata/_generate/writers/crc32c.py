"""CRC-32C (Castagnoli), which TFRecord needs and the standard library lacks."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from srdata._jit.compiler import kernel, reads, writes

_POLYNOMIAL = 0x82F63B78  # with its bits reversed


def crc32c(parts: Iterable[bytes]) -> int:
    """The checksum of the parts, end to end."""
    state = np.array([0xFFFFFFFF], np.uint32)
    for part in parts:
        _update()(np.frombuffer(part, np.uint8), _tables(), state)
    return int(state[0]) ^ 0xFFFFFFFF


@functools.cache
def _tables() -> np.ndarray:
    """Row k holds the remainder of each byte followed by k zero bytes, so that eight bytes are taken at a time."""
    tables = np.empty((8, 256), np.uint32)
    remainders = np.arange(256, dtype=np.uint32)
    for row in tables:
        for _ in range(8):
            remainders = (remainders >> 1) ^ (remainders & 1) * np.uint32(_POLYNOMIAL)
        row[:] = remainders
    return tables


@kernel(lambda: (reads(np.uint8, 1, "C"), reads(np.uint32, 2, "C"), writes(np.uint32, 1)))
def _update(data: Any, tables: Any, state: Any) -> None:
    crc, whole = np.int64(state[0]), len(data) // 8 * 8
    for start in range(0, whole, 8):
        total = np.int64(0)
        for byte in range(8):
            total ^= tables[7 - byte, (data[np.uint64(start + byte)] ^ (crc >> 8 * byte if byte < 4 else 0)) & 0xFF]
        crc = total
    for position in range(whole, len(data)):
        crc = tables[0, (data[position] ^ crc) & 0xFF] ^ (crc >> 8)
    state[0] = crc
