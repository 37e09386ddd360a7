"""The backward walk, which finds the pixels that each operation has to compute."""

import struct
from typing import Any

import numpy as np

from srdata._jit.compiler import inlined, kernel, reads, writes
from srdata._plan.ops import BLOCKS, GIVEN, MARGIN, SHIFT, TAPS, TURN, WHOLE

# A node's row: its operation's kind; how many rows above it its inputs stand, or 0; its size; the operation's `reach`.
KIND, INPUTS, HEIGHT, WIDTH, FORM, REACH, COLUMNS = 0, 1, 4, 5, 6, 7, 13
MAX_INPUTS = HEIGHT - INPUTS
ROW = struct.Struct(f"{COLUMNS}q")
# What the walk finds for a node: the box to compute, the box of its inputs that this needs, and a bit for each input
# that no later node reads. A node that nothing reads keeps an empty box.
BOX, NEEDS, RELEASES, FOUND = 0, 4, 8, 9


def walk(nodes: np.ndarray, wanted: dict[int, tuple[int, int, int, int]]) -> tuple[np.ndarray, int]:
    """What is found for each node, given the boxes wanted of some. Also, the computed node with the largest box."""
    found = np.zeros((len(nodes), FOUND), np.int64)
    for index, box in wanted.items():
        found[index, :NEEDS] = box
    return found, _walk()(nodes, found)


@inlined
def _folded(low: int, high: int, length: int) -> Any:
    """A range inside the image that holds every pixel standing in for low..high-1, under any border."""
    return max(0, min(low, 2 * length - 1 - high)), min(length, max(high, 1 - low))


@inlined
def _needs(form: int, reach: Any, top: int, bottom: int, left: int, right: int, height: int, width: int) -> Any:
    if form == SHIFT:
        return top + reach[0], bottom + reach[0], left + reach[1], right + reach[1]
    if form == TURN:
        rows, columns = (width, height) if reach[0] else (height, width)
        top, bottom = (rows - bottom, rows - top) if reach[1] else (top, bottom)
        left, right = (columns - right, columns - left) if reach[2] else (left, right)
        return (left, right, top, bottom) if reach[0] else (top, bottom, left, right)
    if form == MARGIN:
        return _folded(top - reach[0], bottom + reach[0], height) + _folded(left - reach[1], right + reach[1], width)
    if form == TAPS:
        axis, slope, offset, divisor, span, least = reach[0], reach[1], reach[2], reach[3], reach[4], reach[5]
        low, high, length = (left, right, width) if axis else (top, bottom, height)
        low, high = _folded((slope * low + offset) // divisor, (slope * (high - 1) + offset) // divisor + span, length)
        low, high = min(low, length - least), max(high, least)
        return (top, bottom, low, high) if axis else (low, high, left, right)
    if form == BLOCKS:
        side, margin = reach[0], reach[1]
        top, left = max(0, (top - margin) // side * side), max(0, (left - margin) // side * side)
        bottom, right = (
            min(height, -((-bottom - margin) // side) * side),
            min(width, -((-right - margin) // side) * side),
        )
        return top, bottom, max(0, left - side) if right - left < reach[2] else left, right
    return (0, height, 0, width) if form == WHOLE else (top, bottom, left, right)


@kernel(lambda: (reads(np.int64, 2, "C"), writes(np.int64)))
def _walk(nodes: Any, found: Any) -> int:
    largest = most = 0
    for index in range(len(nodes) - 1, -1, -1):
        node, own = nodes[index], found[index]
        if own[BOX + 1] == 0 or node[FORM] == GIVEN:
            continue
        area = (own[1] - own[0]) * (own[3] - own[2])
        largest = index if area > most else largest
        most = max(most, area)
        first = nodes[index - node[INPUTS]]
        needs = _needs(node[FORM], node[REACH:], own[0], own[1], own[2], own[3], first[HEIGHT], first[WIDTH])
        own[NEEDS], own[NEEDS + 1], own[NEEDS + 2], own[NEEDS + 3] = needs
        for slot in range(MAX_INPUTS):
            if node[INPUTS + slot]:
                box = found[index - node[INPUTS + slot]]
                if box[1] == 0:
                    box[0], box[1], box[2], box[3] = needs
                    own[RELEASES] |= 1 << slot
                else:
                    box[0], box[1] = min(box[0], needs[0]), max(box[1], needs[1])
                    box[2], box[3] = min(box[2], needs[2]), max(box[3], needs[3])
    return largest
