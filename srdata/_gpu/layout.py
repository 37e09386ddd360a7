"""Giving each image its place in the arena, and each job its row and its launch. It is compiled, for a whole batch."""

from typing import Any

import numpy as np

from srdata._gpu import jobs as job
from srdata._jit.compiler import inlined, kernel, reads, writes
from srdata._jit.language import types
from srdata._plan import ops, walk

_ALIGNMENT = 32  # values, so that each image begins on a cache line
_EXTEND, _CORRELATE, _JPEG, _BLOCKS = (op.kind for op in (ops.Extend, ops.Correlate, ops.Jpeg, ops.JpegBlocks))
_CLIP, _IS_TAIL = ops.Clip.kind, np.array([op in job.TAILS for op in ops.OPS])
_INTEGER_COUNTS = np.array([len(op.integers) for op in ops.OPS])
# A node's view: its first pixel, the steps down and across, and its block; and where it is wanted as a result.
_FIRST, _DOWN, _ACROSS, _BLOCK, _RESULT = range(5)
_SOURCES = -2  # in place of a block. Other inputs, and results, have -1.
# A block of the arena: where it begins, its size, how many views use it, and the job that wrote it, or -1 once another
# has read it. The last row holds the arena's size, the first block of this sample, and the number of blocks.
_START, _SIZE, _USERS, _WRITER = range(4)
_KINDS = 256  # jobs share a launch if they agree in kind + _KINDS · (a bit for each input that is a source)


def lay_out(
    nodes: np.ndarray,
    found: np.ndarray,
    firsts: np.ndarray,
    given: np.ndarray,
    outputs: np.ndarray,
    places: np.ndarray,
    numbers: np.ndarray,
    channels: int,
) -> tuple[np.ndarray, list[tuple[int, int, int]], int]:
    """The jobs in the order of their launches, the launches, and the arena's size.

    `firsts` are the samples' first nodes, and `places` has a row for each node that is computed.
    """
    most, samples = 2 * len(nodes) + len(outputs), len(firsts) - 1
    views, heap = np.full((len(nodes), 5), -1), np.zeros((most + 1, 4), np.int64)
    jobs, kinds = np.zeros((most, job.FIELDS), np.int64), np.empty(most, np.int64)
    ends, results = np.zeros(samples + 1, np.int64), np.empty(len(outputs), np.int64)
    _place_ends()(nodes, found, given, outputs, views, results, heap, channels)
    _chains()(nodes, found, firsts, outputs, results, places, numbers, views, heap, jobs, kinds, ends, channels)
    order, launches = np.empty(ends[-1], np.int64), np.empty((ends[-1], 3), np.int64)
    count = _schedule()(kinds, ends[:-1].copy(), ends[1:], order, launches)
    return jobs[order], list(map(tuple, launches[:count].tolist())), int(heap[-1, 0])


_LIST, _ROWS = reads(np.int64, 1, "C"), reads(np.int64, 2, "C")
_NEW_LIST, _NEW_ROWS = writes(np.int64, 1), writes(np.int64)


@kernel(lambda: (_ROWS, _ROWS, _LIST, _LIST, _NEW_ROWS, _NEW_LIST, _NEW_ROWS, types.int64))
def _place_ends(
    nodes: Any, found: Any, given: Any, outputs: Any, views: Any, results: Any, heap: Any, channels: int
) -> None:
    """The sources in their buffer, and the other inputs and the results in the arena, one directly after another."""
    sources = 0
    for turn in range(len(given) + len(outputs)):
        index = given[turn] if turn < len(given) else outputs[turn - len(given)]
        box, view = found[index], views[index]
        count = (box[1] - box[0]) * (box[3] - box[2]) * channels
        if turn >= len(given):
            results[turn - len(given)] = view[_RESULT] = heap[-1, 0]
            heap[-1, 0] += count
            continue
        view[_DOWN], view[_ACROSS] = (box[3] - box[2]) * channels, channels
        if nodes[index, walk.INPUTS] == 0:
            view[_FIRST], view[_BLOCK] = sources, _SOURCES
            sources += count
        else:
            view[_FIRST] = heap[-1, 0]
            heap[-1, 0] += count


@inlined
def _allocate(heap: Any, count: int) -> int:
    """Samples run side by side, so each reuses only its own blocks."""
    size, first, blocks, _ = heap[-1]
    for block in range(first, blocks):
        if heap[block, _USERS] == 0 and heap[block, _SIZE] >= count:
            heap[block, _USERS] = 1
            return block
    # A little to spare lets the block serve again for an image that JPEG has padded.
    heap[blocks, _START], heap[blocks, _SIZE], heap[blocks, _USERS] = size + -size % _ALIGNMENT, count + count // 6, 1
    heap[-1, 0], heap[-1, 2] = heap[blocks, _START] + heap[blocks, _SIZE], blocks + 1
    return blocks


@inlined
def _set_result(row: Any, out: int, top: int, left: int, height: int, width: int) -> None:
    row[job.OUT], row[job.TOP], row[job.LEFT], row[job.HEIGHT], row[job.WIDTH] = out, top, left, height, width


@inlined
def _set_inputs(row: Any, nodes: Any, found: Any, views: Any, index: int) -> int:
    """The views of a node's inputs, from the first pixel that it needs. Returns a bit for each that is a source."""
    needs, first, from_sources = found[index, walk.NEEDS :], nodes[index - nodes[index, walk.INPUTS]], 0
    row[job.IN_TOP], row[job.IN_HEIGHT], row[job.FULL_HEIGHT] = needs[0], needs[1] - needs[0], first[walk.HEIGHT]
    row[job.IN_LEFT], row[job.IN_WIDTH], row[job.FULL_WIDTH] = needs[2], needs[3] - needs[2], first[walk.WIDTH]
    for slot in range(walk.MAX_INPUTS):
        above = nodes[index, walk.INPUTS + slot]
        if above:
            view, have, at = views[index - above], found[index - above], job.FIRST + 3 * slot
            row[at] = view[_FIRST] + (needs[0] - have[0]) * view[_DOWN] + (needs[2] - have[2]) * view[_ACROSS]
            row[at + 1], row[at + 2] = view[_DOWN], view[_ACROSS]
            from_sources |= (view[_BLOCK] == _SOURCES) << slot
    return from_sources


@inlined
def _set_numbers(row: Any, kind: int, numbers: Any, start: int) -> None:
    for own in range(_INTEGER_COUNTS[kind]):
        row[job.INTEGERS + own] = numbers[start + own]
    row[job.FLOATS] = start + _INTEGER_COUNTS[kind]


@inlined
def _can_be_tail(jobs: Any, row: Any, node: Any, box: Any, heap: Any, block: int, channels: int) -> bool:
    """Whether a node takes just what a job writes to `block`, and nothing else has read that, or will."""
    if not _IS_TAIL[node[walk.KIND]] or block < 0 or heap[block, _WRITER] < 0:
        return False
    writer, height, width = jobs[heap[block, _WRITER]], box[1] - box[0], box[3] - box[2]
    written = writer[job.OUT], writer[job.WIDTH] * channels, channels, writer[job.HEIGHT], writer[job.WIDTH]
    is_whole = written == (row[job.FIRST], row[job.FIRST + 1], row[job.FIRST + 2], height, width)
    is_last = heap[block, _USERS] == 1 and box[walk.RELEASES] == 1
    return is_whole and is_last and (writer[job.TAIL] == 0 or writer[job.TAIL] == _CLIP)


@inlined
def _see_through(view: Any, row: Any, node: Any, height: int, width: int) -> None:
    """A window or a flip is only another view of its input, which `row` holds."""
    first, down, across, reach = row[job.FIRST], row[job.FIRST + 1], row[job.FIRST + 2], node[walk.REACH :]
    if node[walk.FORM] == ops.TURN:
        down, across = (across, down) if reach[0] else (down, across)
        first, down = (first + (height - 1) * down, -down) if reach[1] else (first, down)
        first, across = (first + (width - 1) * across, -across) if reach[2] else (first, across)
    view[_FIRST], view[_DOWN], view[_ACROSS] = first, down, across


@inlined
def _prepare(jobs: Any, kinds: Any, at: int, node: Any, heap: Any, channels: int) -> int:
    """If the job at `at` needs another before it, move it on by one. Returns the block between the two, or -1."""
    first, row, kind = jobs[at], jobs[at + 1], kinds[at] % _KINDS
    rows, columns = node[walk.REACH], node[walk.REACH + 1]
    if kind == _CORRELATE and (rows >= first[job.FULL_HEIGHT] or columns >= first[job.FULL_WIDTH]):
        # A correlation reflects at the borders as it reads, but only once.
        top, left = first[job.TOP] - rows, first[job.LEFT] - columns
        height, width = first[job.HEIGHT] + 2 * rows, first[job.WIDTH] + 2 * columns
    elif kind == _JPEG:
        top, left, height, width = first[job.IN_TOP], first[job.IN_LEFT], first[job.IN_HEIGHT], first[job.IN_WIDTH]
        height, width = height + -height % job.JPEG_GRID, width + -width % job.JPEG_GRID
    else:
        return -1
    for field in range(job.FIELDS):
        row[field] = first[field]
    block, view = _allocate(heap, height * width * channels), job.SECOND if kind == _JPEG else job.FIRST
    _set_result(first, heap[block, _START], top, left, height, width)
    row[view], row[view + 1], row[view + 2] = heap[block, _START], width * channels, channels
    if kind == _JPEG:
        kinds[at], kinds[at + 1] = kinds[at] - kind + _BLOCKS, kinds[at]
    else:
        kinds[at], kinds[at + 1] = kinds[at] - kind + _EXTEND, kind
        row[job.TOP], row[job.LEFT], row[job.IN_TOP], row[job.IN_LEFT] = rows, columns, 0, 0
        row[job.FULL_HEIGHT], row[job.FULL_WIDTH] = height, width
    return block


@kernel(
    lambda: (
        _ROWS,
        _ROWS,
        *[_LIST] * 3,
        _ROWS,
        reads(np.float64, 1, "C"),
        *[_NEW_ROWS] * 3,
        *[_NEW_LIST] * 2,
        types.int64,
    )
)
def _chains(
    nodes: Any,
    found: Any,
    firsts: Any,
    outputs: Any,
    results: Any,
    places: Any,
    numbers: Any,
    views: Any,
    heap: Any,
    jobs: Any,
    kinds: Any,
    ends: Any,
    channels: int,
) -> None:
    """Each sample's jobs, in order."""
    count = computed = 0
    samples = len(firsts) - 1
    for sample in range(samples):
        heap[-1, 1] = heap[-1, 2]
        for index in range(firsts[sample], firsts[sample + 1]):
            node, box, view, row = nodes[index], found[index], views[index], jobs[count]
            if box[1] == 0 or node[walk.FORM] == ops.GIVEN:
                continue
            height, width, place = box[1] - box[0], box[3] - box[2], places[computed]
            computed += 1
            from_sources = _set_inputs(row, nodes, found, views, index)
            block = views[index - node[walk.INPUTS], _BLOCK]
            if node[walk.FORM] == ops.SHIFT or node[walk.FORM] == ops.TURN:
                _see_through(view, row, node, height, width)
                view[_BLOCK] = block
                if block >= 0:
                    heap[block, _USERS] += 1
            elif _can_be_tail(jobs, row, node, box, heap, block, channels):
                writer = jobs[heap[block, _WRITER]]
                writer[job.TAIL] = node[walk.KIND]
                _set_numbers(writer[job.TAIL_SHIFT :], node[walk.KIND], numbers, place[0])
                if view[_RESULT] >= 0:
                    writer[job.OUT] = view[_RESULT]
                else:
                    view[_BLOCK] = block
                    heap[block, _USERS] += 1
                view[_FIRST], view[_DOWN], view[_ACROSS] = writer[job.OUT], width * channels, channels
            else:
                view[_BLOCK] = -1 if view[_RESULT] >= 0 else _allocate(heap, height * width * channels)
                view[_FIRST] = view[_RESULT] if view[_RESULT] >= 0 else heap[view[_BLOCK], _START]
                view[_DOWN], view[_ACROSS] = width * channels, channels
                kinds[count] = node[walk.KIND] + _KINDS * from_sources
                _set_result(row, view[_FIRST], box[0], box[2], height, width)
                _set_numbers(row, node[walk.KIND], numbers, place[0])
                row[job.TABLE], row[job.WEIGHTS], row[job.TAPS] = place[1], place[2], place[3]
                between = _prepare(jobs, kinds, count, node, heap, channels)
                if between >= 0:
                    heap[between, _USERS] = 0
                count += 2 if between >= 0 else 1
                for slot in range(walk.MAX_INPUTS):  # an unused slot names the node itself
                    block = views[index - node[walk.INPUTS + slot], _BLOCK]
                    if block >= 0:
                        heap[block, _WRITER] = -1
                if view[_BLOCK] >= 0:
                    heap[view[_BLOCK], _WRITER] = count - 1
            for slot in range(walk.MAX_INPUTS):
                block = views[index - node[walk.INPUTS + slot], _BLOCK]
                if box[walk.RELEASES] >> slot & 1 and block >= 0:
                    heap[block, _USERS] -= 1
        for turn in (samples + sample, sample):  # a result that no job has written in its place is copied there
            view, row, (height, width) = (
                views[outputs[turn]],
                jobs[count],
                nodes[outputs[turn], walk.HEIGHT : walk.FORM],
            )
            if view[_FIRST] != results[turn] or view[_BLOCK] == _SOURCES:
                _set_result(row, results[turn], 0, 0, height, width)
                row[job.FIRST], row[job.FIRST + 1], row[job.FIRST + 2] = view[_FIRST], view[_DOWN], view[_ACROSS]
                row[job.IN_TOP], row[job.IN_LEFT], row[job.FULL_HEIGHT], row[job.FULL_WIDTH] = 0, 0, height, width
                kinds[count] = _EXTEND + _KINDS * (view[_BLOCK] == _SOURCES)
                count += 1
        ends[sample + 1] = count


@kernel(lambda: (_LIST, _NEW_LIST, _LIST, _NEW_LIST, _NEW_ROWS))
def _schedule(kinds: Any, heads: Any, ends: Any, order: Any, launches: Any) -> int:
    """Merge the samples' chains into launches.

    The sample with the most left to do names each launch's kind, and all that wait for that kind come along. So
    the count follows the length of the chains, and not how many there are.
    """
    done = count = 0
    while done < len(order):
        longest, before = 0, done
        for sample in range(len(heads)):
            if ends[sample] - heads[sample] > ends[longest] - heads[longest]:
                longest = sample
        kind = kinds[heads[longest]]
        for sample in range(len(heads)):
            if heads[sample] < ends[sample] and kinds[heads[sample]] == kind:
                order[done] = heads[sample]
                heads[sample] += 1
                done += 1
        launches[count, 0], launches[count, 1], launches[count, 2] = kind % _KINDS, done - before, kind // _KINDS
        count += 1
    return count
