"""The backward walk, which finds the pixels that each operation has to compute."""

from typing import NamedTuple

from srdata._base.limits import MAX_SIDE, check_pixels
from srdata._jit.linking import in_python, linked
from srdata._plan.geometry import Box, Interval, Size
from srdata._plan.graph import Graph, Node
from srdata._plan.operation import (
    AFFINE,
    BLOCKS,
    FIXED_ONE,
    GIVEN,
    MARGIN,
    SCALED,
    SHIFT,
    TAPS,
    TILED,
    TURN,
    WHOLE,
    Reach,
)

Wanted = list[tuple[Node, Box]]


class SourceWindow(NamedTuple):
    """The frames, and the box of each, that a sample reads of one source."""

    frames: Interval
    box: Box

    @property
    def slices(self) -> tuple[slice, slice, slice]:
        return slice(*self.frames), slice(*self.box[:2]), slice(*self.box[2:])

    @property
    def area(self) -> int:
        """Of one frame."""
        return (self.box[1] - self.box[0]) * (self.box[3] - self.box[2])


NO_BLOCK = SourceWindow((0, 0), (0, 0, 0, 0))


@linked()
def widened(block: SourceWindow, graph: Graph, side: int) -> SourceWindow:
    """So that it also holds what a walked graph reads of that side's source."""
    for node, own_side, frame in graph.sources:
        if own_side == side and node.is_needed:
            (first, end), (top, bottom, left, right) = (
                block if block.frames[1] else SourceWindow((frame, frame), node.box)
            )
            box = min(top, node.box[0]), max(bottom, node.box[1]), min(left, node.box[2]), max(right, node.box[3])
            block = SourceWindow((min(first, frame), max(end, frame + 1)), box)
    return block


@linked()
def walk(graph: Graph, wanted: Wanted, most_pixels: int, on_device: bool) -> None:
    """Give each node its box, for these parts of these nodes. A device's walk ends at what the host makes."""
    for node in graph.nodes:
        node.box = (0, 0, 0, 0)
        node.readers = 0
    for node, box in wanted:
        _include(node, box)
    source = graph.nodes[0].size
    for node in reversed(graph.nodes):
        if not node.is_needed or node.reach[0] == GIVEN or (on_device and node.on_host):
            continue
        top, bottom, left, right = node.box
        area = (bottom - top) * (right - left)
        channels = node.pixels.channels
        if area > source[0] * source[1] and (area * max(channels, 4) > 4 * most_pixels or max(node.size) > MAX_SIDE):
            _check_size(bottom - top, right - left, channels)
        node.needs = _needs(node.reach, node.box, node.inputs[0].size)
        for each in node.inputs:
            if each is not None:
                _include(each, node.needs)


@in_python
def _check_size(height: int, width: int, channels: int) -> None:
    check_pixels("An image within the plan", height, width, channels)


def _include(node: Node, box: Box) -> None:
    top, bottom, left, right = node.box if node.is_needed else box
    node.box = min(top, box[0]), max(bottom, box[1]), min(left, box[2]), max(right, box[3])
    node.readers += 1


def _folded(low: int, high: int, length: int) -> Interval:
    """A range inside the image that holds every pixel standing in for low..high-1, under any border."""
    return max(0, min(low, 2 * length - 1 - high)), min(length, max(high, 1 - low))


def _tiled(low: int, high: int, length: int) -> Interval:
    """A range that crosses an edge needs both ends, and so all that lies between them."""
    first = low % length
    return (first, first + high - low) if first + high - low <= length else (0, length)


def _needs(reach: Reach, box: Box, size: Size) -> Box:
    form = reach[0]
    top, bottom, left, right = box
    height, width = size
    if form == SHIFT:
        return top + reach[1], bottom + reach[1], left + reach[2], right + reach[2]
    if form == TURN:
        rows, columns = (width, height) if reach[1] else (height, width)
        down = (rows - bottom, rows - top) if reach[2] else (top, bottom)
        across = (columns - right, columns - left) if reach[3] else (left, right)
        return across + down if reach[1] else down + across
    if form == MARGIN:
        return _folded(top - reach[1], bottom + reach[1], height) + _folded(left - reach[2], right + reach[2], width)
    if form == TILED:
        return _tiled(top, bottom, height) + _tiled(left, right, width)
    if form == TAPS:
        return _needs_of_taps(reach, box, size)
    if form == BLOCKS:
        return _needs_of_blocks(reach, box, size)
    if form == SCALED:
        times, per = reach[1:3]
        return top * times // per, -(-bottom * times // per), left * times // per, -(-right * times // per)
    if form == AFFINE:
        return _needs_of_row(reach[4:7], box, height) + _needs_of_row(reach[1:4], box, width)
    return (0, height, 0, width) if form == WHOLE else box


def _needs_of_taps(reach: Reach, box: Box, size: Size) -> Box:
    _, axis, slope, offset, divisor, span, least = reach
    first, end = box[2:] if axis else box[:2]
    length = size[axis]
    low, high = _folded((slope * first + offset) // divisor, (slope * (end - 1) + offset) // divisor + span, length)
    needed = min(low, length - least), max(high, least)
    return box[:2] + needed if axis else needed + box[2:]


def _needs_of_row(row: tuple[int, int, int], box: Box, length: int) -> Interval:
    """Along one axis of the input. A cubic reads two pixels to either side, and one more allows for rounding."""
    by_x, by_y, offset = row
    top, bottom, left, right = box
    least = offset + min(by_x * left, by_x * right) + min(by_y * top, by_y * bottom)
    most = offset + max(by_x * left, by_x * right) + max(by_y * top, by_y * bottom)
    return _folded(least // FIXED_ONE - 3, most // FIXED_ONE + 4, length)


def _needs_of_blocks(reach: Reach, box: Box, size: Size) -> Box:
    side, margin, narrowest = reach[1:4]
    top, left = (max(0, (edge - margin) // side * side) for edge in box[::2])
    bottom, right = (min(size[axis], -((-box[2 * axis + 1] - margin) // side) * side) for axis in (0, 1))
    return top, bottom, max(0, left - side) if right - left < narrowest else left, right
