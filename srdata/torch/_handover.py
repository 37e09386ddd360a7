"""Passing arrays from a worker to its parent through shared memory that is used again and again.

A DataLoader maps new shared memory for every batch, and the page faults cost more than making bicubic pairs does.
"""

import contextlib
import io
import os
import pickle
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from srdata._base.arrays import UINT8
from srdata._feeding.staging import Windows

_ALIGNMENT = 64
_HEADROOM = 1.25  # where batches vary in size, a slot is seldom outgrown
# A slot's first byte says whose it is: the worker sets it, and the parent clears it.
_FREE, _FULL = 0, 1


class Message(NamedTuple):
    """What goes through the DataLoader's pipe."""

    slot: tuple[int, int]  # the worker's process, and its number for the slot
    memory: torch.Tensor | None  # sent only when the slot is new
    pickled: bytes  # the value, without the content of its arrays
    spans: list[slice]  # where in the slot each array lies


class _Pickler(pickle.Pickler):
    """Leaves out the content of arrays and of windows, and lists it."""

    def __init__(self, file: io.BytesIO, contents: list[Windows]) -> None:
        held: list[Windows] = []  # the windows whose stand-in comes next; a method here would make a cycle

        def note(buffer: pickle.PickleBuffer) -> None:
            contents.append(held.pop() if held else Windows([np.frombuffer(buffer.raw(), UINT8)], UINT8))

        super().__init__(file, 5, buffer_callback=note)
        self._held = held

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Windows):
            return NotImplemented
        self._held.append(value)
        return _joined, (pickle.PickleBuffer(bytearray(1)), value.dtype)


def _joined(content: memoryview, dtype: np.dtype) -> Windows:
    return Windows([np.frombuffer(content, dtype)], dtype)


class Outbox:
    """A worker's slots. It comes to have as many as it has batches under way."""

    def __init__(self) -> None:
        self._slots: dict[int, np.ndarray] = {}

    def __call__(self, value: Any) -> Message:
        contents: list[Windows] = []
        _Pickler(file := io.BytesIO(), contents).dump(value)
        spans, end = [], _ALIGNMENT
        for content in contents:
            spans.append(slice(end, end + (size := content.size * content.dtype.itemsize)))
            end += size + -size % _ALIGNMENT

        number = next((number for number, slot in self._slots.items() if slot[0] == _FREE), len(self._slots))
        memory = None
        if number not in self._slots or self._slots[number].size < end:
            memory = torch.empty(int(end * _HEADROOM), dtype=torch.uint8, device="cpu").share_memory_()
            self._slots[number] = memory.numpy()
        slot = self._slots[number]
        slot[0] = _FULL
        for span, content in zip(spans, contents, strict=True):
            content.copy_to(slot[span].view(content.dtype))
        return Message((os.getpid(), number), memory, file.getvalue(), spans)


class Inbox:
    """The parent's view of all workers' slots."""

    def __init__(self) -> None:
        self._slots: dict[tuple[int, int], np.ndarray] = {}

    @contextlib.contextmanager
    def opened(self, parcel: Message) -> Iterator[Any]:
        """The value that a worker sent. Its arrays are views of the slot, and are overwritten after the block."""
        if parcel.memory is not None:
            self._slots[parcel.slot] = parcel.memory.numpy()
        slot = self._slots[parcel.slot]
        yield pickle.loads(parcel.pickled, buffers=[slot[span].data for span in parcel.spans])
        slot[0] = _FREE
