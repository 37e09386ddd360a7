"""Passing arrays from a worker to its parent through shared memory that is used again and again.

A DataLoader maps new shared memory for every batch, and the page faults cost more than making bicubic pairs does.
"""

import os
import pickle
import weakref
from typing import Any, NamedTuple

import numpy as np
import torch

from srdata._base.arrays import UINT8
from srdata._feeding.batch_memory import fresh_array
from srdata._feeding.delivery import Allocate
from srdata._feeding.shared_memory import CAN_SHARE, SharedMemory

_ALIGNMENT = 64
_HEADROOM = 1.25  # where batches vary in size, a slot is seldom outgrown
# A slot's first byte says whose it is: the worker sets it, and the parent clears it.
_FREE, _FULL = 0, 1
_MOST_LENT = 4  # slots. A user who holds on to more batches gets copies, so that slots do not multiply


class Message(NamedTuple):
    """What goes through the DataLoader's pipe."""

    slot: tuple[int, int]  # the worker's process, and its number for the slot
    memory: SharedMemory | torch.Tensor | None  # sent only when the slot is new
    pickled: bytes  # the value, without the content of its arrays
    spans: list[slice]  # where in the slot each array lies


def _new_slot(size: int) -> SharedMemory | torch.Tensor:
    return SharedMemory(size) if CAN_SHARE else torch.zeros(size, dtype=torch.uint8, device="cpu").share_memory_()


class Outbox:
    """A worker's slots. It comes to have as many as it has batches under way."""

    def __init__(self) -> None:
        self._slots: dict[int, np.ndarray] = {}

    def __call__(self, value: object) -> Message:
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
        contents = [np.frombuffer(buffer.raw(), UINT8) for buffer in buffers]
        spans = []
        end = _ALIGNMENT
        for content in contents:
            spans.append(slice(end, end + content.size))
            end += content.size + -content.size % _ALIGNMENT

        number = next((number for number, slot in self._slots.items() if slot[0] == _FREE), len(self._slots))
        memory = None
        if number not in self._slots or self._slots[number].size < end:
            memory = _new_slot(int(end * _HEADROOM))
            self._slots[number] = memory.numpy()
        slot = self._slots[number]
        slot[0] = _FULL
        for span, content in zip(spans, contents, strict=True):
            slot[span] = content
        return Message((os.getpid(), number), memory, pickled, spans)


class Inbox:
    """The parent's view of all workers' slots."""

    def __init__(self) -> None:
        self._slots: dict[tuple[int, int], np.ndarray] = {}
        self._lent: weakref.WeakValueDictionary[tuple[int, int], np.ndarray] = weakref.WeakValueDictionary()

    def open(self, message: Message, allocate: Allocate | None = None) -> Any:
        """The value that a worker sent. Its arrays lie in memory from `allocate`, or else in the slot itself.

        The worker has the slot back once the last of those is gone.
        """
        if message.memory is not None:
            self._slots[message.slot] = message.memory.numpy()
        slot = self._slots[message.slot]
        lease = np.frombuffer(slot.data, UINT8)
        weakref.finalize(lease, _give_back, slot, os.getpid()).atexit = False
        contents = [lease[span] for span in message.spans]
        if allocate or len(self._lent) >= _MOST_LENT:
            contents = [_copied(content, allocate or fresh_array) for content in contents]
        self._lent[message.slot] = lease
        return pickle.loads(message.pickled, buffers=contents)


def _copied(content: np.ndarray, allocate: Allocate) -> np.ndarray:
    place = allocate(content.shape, content.dtype)
    place[...] = content
    return place


def _give_back(slot: np.ndarray, parent: int) -> None:
    if os.getpid() == parent:  # a later fork drops its copy of a batch that the parent may still hold
        slot[0] = _FREE
