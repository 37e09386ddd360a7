"""Giving each image its place in the arena, and each job its row and its launch. It is compiled, for a whole batch."""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from srdata._base.arrays import Ints1, Ints2
from srdata._gpu import jobs as job
from srdata._gpu.pools import Pools, describe
from srdata._jit.linking import linked
from srdata._plan import ops
from srdata._plan.graph import Graph, Node
from srdata._plan.operation import SHIFT, TURN
from srdata._plan.pixels import PixelFormat

_ALIGNMENT = 32  # values, so that each image begins on a cache line
_TAILS = tuple(op.kind for op in job.TAILS)
_KINDS = 256  # jobs share a launch if they agree in kind + _KINDS · (a bit for each input that is a source)


@dataclass
class _Block:
    """A part of the arena that one image after another uses."""

    start: int
    size: int
    users: int  # the views that look into it
    writer: int | None  # the job that wrote it, until another has read it


@dataclass
class _View:
    """Where a node's box lies."""

    first: int = 0
    down: int = 0
    across: int = 0
    block: _Block | None = None  # sources, what the host has made, and results have none
    is_source: bool = False
    result: int | None = None  # where it is wanted as a result


class ArenaLayout(NamedTuple):
    jobs: Ints2  # in the order of their launches
    launches: Ints2  # a kind of operation, how many jobs it takes next, and their `from_sources`
    made_values: int
    arena_size: int


class _Chains:
    """Each sample's jobs, one sample after another."""

    channels: int
    white: float
    pools: Pools
    jobs: Ints2
    kinds: Ints1
    count: int
    arena_size: int
    views: list[_View]  # of the present sample's nodes
    blocks: list[_Block]  # samples run side by side, so each reuses only its own

    def __init__(self, pixels: PixelFormat, pools: Pools, most_jobs: int) -> None:
        self.channels, self.white, self.pools = pixels.channels, pixels.white, pools
        self.jobs, self.kinds = np.empty((most_jobs, job.FIELDS), np.int64), np.empty(most_jobs, np.int64)
        self.count = self.arena_size = 0

    def new_row(self) -> Ints1:
        """It becomes a job once it is counted."""
        row = self.jobs[self.count]
        for field in range(job.FIELDS):
            row[field] = 0
        return row

    def reserve(self, count: int) -> int:
        self.arena_size += count
        return self.arena_size - count

    @linked()
    def allocate(self, count: int) -> _Block:
        for block in self.blocks:
            if not block.users and block.size >= count:
                block.users = 1
                return block
        self.reserve(-self.arena_size % _ALIGNMENT)
        size = count + count // 6  # a little to spare lets the block serve again for an image that JPEG has padded
        self.blocks.append(_Block(self.reserve(size), size, 1, None))
        return self.blocks[-1]


def values_of(node: Node, channels: int) -> int:
    return (node.box[1] - node.box[0]) * (node.box[3] - node.box[2]) * channels


@linked()
def lay_out(graphs: list[Graph], pools: Pools) -> ArenaLayout:
    """For graphs that have been walked for a device."""
    channels, node_count = graphs[0].pixels.channels, 0
    for graph in graphs:
        node_count += len(graph.nodes)
    chains = _Chains(graphs[0].pixels, pools, 2 * (node_count + len(graphs)))
    views, made_values = _place_inputs(chains, graphs), chains.arena_size
    results = np.empty((2, len(graphs)), np.int64)
    for side in range(2):
        for sample, graph in enumerate(graphs):
            node = graph.lr if side else graph.hr
            results[side, sample] = views[sample][node.index].result = chains.reserve(values_of(node, channels))
    ends = np.empty(len(graphs), np.int64)
    for sample, graph in enumerate(graphs):
        chains.views = views[sample]
        chains.blocks = []
        for node in graph.nodes:
            if node.is_needed and node.index >= graph.source_count and not node.on_host:
                _add_node(chains, node)
        _copy_result(chains, graph.lr, results[1, sample])
        _copy_result(chains, graph.hr, results[0, sample])
        ends[sample] = chains.count
    return ArenaLayout(*_schedule(chains, ends), made_values, chains.arena_size)


def _place_inputs(chains: _Chains, graphs: list[Graph]) -> list[list[_View]]:
    """The sources in their buffer, and what the host makes in the arena, one directly after another."""
    views: list[list[_View]] = []
    source_values = 0
    for graph in graphs:
        own: list[_View] = []
        for node in graph.nodes:
            view = _View(0, (node.box[3] - node.box[2]) * chains.channels, chains.channels)
            if node.index < graph.source_count:
                view.first, view.is_source = source_values, True
                source_values += values_of(node, chains.channels)
            elif node.on_host:
                view.first = chains.reserve(values_of(node, chains.channels))
            own.append(view)
        views.append(own)
    return views


@linked()
def _add_node(chains: _Chains, node: Node) -> None:
    row, view, parent = chains.new_row(), chains.views[node.index], chains.views[node.inputs[0].index]
    from_sources, block = _set_inputs(row, chains, node), parent.block
    if node.reach[0] in (SHIFT, TURN):
        _see_through(view, row, node)
        view.block, view.is_source = block, parent.is_source
    elif block is not None and block.writer is not None and _can_be_tail(chains, row, node, block):
        writer = chains.jobs[block.writer]
        writer[job.TAIL] = node.kind
        describe(node.op, node, chains.pools, writer[job.TAIL_SHIFT :])
        if view.result is None:
            view.block = block
        else:
            writer[job.OUT] = view.result
        view.first = writer[job.OUT]
    else:
        _add_job(chains, row, node, from_sources)
    if block is not None and view.block is block:
        block.users += 1
    for each in node.inputs:
        if each is not None:
            each.readers -= 1
            if not each.readers and (released := chains.views[each.index].block) is not None:
                released.users -= 1


def _add_job(chains: _Chains, row: Ints1, node: Node, from_sources: int) -> None:
    view, (top, bottom, left, right) = chains.views[node.index], node.box
    if view.result is None:
        view.block = chains.allocate(values_of(node, chains.channels))
    view.first = view.block.start if view.result is None else view.result  # type: ignore[union-attr]
    chains.kinds[chains.count] = node.kind + _KINDS * from_sources
    _set_result(row, view.first, top, left, bottom - top, right - left)
    describe(node.op, node, chains.pools, row)
    _add_preparation(chains, node)
    for each in node.inputs:
        if each is not None and (read := chains.views[each.index].block) is not None:
            read.writer = None
    if view.block is not None:
        view.block.writer = chains.count
    chains.count += 1


def _set_result(row: Ints1, out: int, top: int, left: int, height: int, width: int) -> None:
    row[job.OUT], row[job.TOP], row[job.LEFT], row[job.HEIGHT], row[job.WIDTH] = out, top, left, height, width


def _set_inputs(row: Ints1, chains: _Chains, node: Node) -> int:
    """The views of a node's inputs, from the first pixel that it needs. Returns a bit for each that is a source."""
    (top, bottom, left, right), from_sources = node.needs, 0
    row[job.IN_TOP], row[job.IN_HEIGHT], row[job.IN_LEFT], row[job.IN_WIDTH] = top, bottom - top, left, right - left
    row[job.FULL_HEIGHT], row[job.FULL_WIDTH] = node.inputs[0].size
    for slot, each in enumerate(node.inputs):
        if each is not None:
            view, at = chains.views[each.index], job.FIRST + 3 * slot
            row[at] = view.first + (top - each.box[0]) * view.down + (left - each.box[2]) * view.across
            row[at + 1], row[at + 2] = view.down, view.across
            from_sources |= view.is_source << slot
    return from_sources


def _can_be_tail(chains: _Chains, row: Ints1, node: Node, block: _Block) -> bool:
    """Whether a node takes just what a job writes to `block`, and nothing else has read that, or will."""
    writer, (top, bottom, left, right) = chains.jobs[block.writer], node.box
    written = (
        writer[job.OUT],
        writer[job.WIDTH] * chains.channels,
        chains.channels,
        writer[job.HEIGHT],
        writer[job.WIDTH],
    )
    is_whole = written == (row[job.FIRST], row[job.FIRST + 1], row[job.FIRST + 2], bottom - top, right - left)
    is_wider = node.kind == ops.Quantize.kind and cast(ops.Quantize, node.op).top != chains.white
    clips_less = writer[job.TAIL] != 0 and is_wider
    is_last = block.users == 1 and node.inputs[0].readers == 1
    return node.kind in _TAILS and is_whole and is_last and writer[job.TAIL] in (0, ops.Clip.kind) and not clips_less


def _see_through(view: _View, row: Ints1, node: Node) -> None:
    """A window or a flip is only another view of its input, which `row` holds."""
    first, down, across = row[job.FIRST], row[job.FIRST + 1], row[job.FIRST + 2]
    (form, transpose, flip_rows, flip_columns), (top, bottom, left, right) = node.reach[:4], node.box
    if form == TURN:
        down, across = (across, down) if transpose else (down, across)
        first, down = (first + (bottom - top - 1) * down, -down) if flip_rows else (first, down)
        first, across = (first + (right - left - 1) * across, -across) if flip_columns else (first, across)
    view.first, view.down, view.across = first, down, across


def _add_preparation(chains: _Chains, node: Node) -> None:
    """If the job that is being written needs another before it, add that, and move this one on."""
    first, kind, (rows, columns) = chains.jobs[chains.count], chains.kinds[chains.count], node.reach[1:3]
    is_jpeg = node.kind == ops.Jpeg.kind
    if is_jpeg:
        top, left = first[job.IN_TOP], first[job.IN_LEFT]
        height, width = (first[side] + -first[side] % job.JPEG_GRID for side in (job.IN_HEIGHT, job.IN_WIDTH))
    elif node.kind == ops.Correlate.kind and (rows >= first[job.FULL_HEIGHT] or columns >= first[job.FULL_WIDTH]):
        # A correlation reflects at the borders as it reads, but only once.
        top, left = first[job.TOP] - rows, first[job.LEFT] - columns
        height, width = first[job.HEIGHT] + 2 * rows, first[job.WIDTH] + 2 * columns
    else:
        return
    chains.kinds[chains.count] = kind - node.kind + (ops.JpegBlocks.kind if is_jpeg else ops.Extend.kind)
    chains.count += 1
    chains.kinds[chains.count] = kind if is_jpeg else node.kind
    row = chains.jobs[chains.count]
    for field in range(job.FIELDS):
        row[field] = first[field]
    between, at = chains.allocate(height * width * chains.channels), job.SECOND if is_jpeg else job.FIRST
    between.users = 0
    _set_result(first, between.start, top, left, height, width)
    row[at], row[at + 1], row[at + 2] = between.start, width * chains.channels, chains.channels
    if not is_jpeg:
        row[job.TOP], row[job.LEFT], row[job.IN_TOP], row[job.IN_LEFT] = rows, columns, 0, 0
        row[job.FULL_HEIGHT], row[job.FULL_WIDTH] = height, width


@linked()
def _copy_result(chains: _Chains, node: Node, result: int) -> None:
    """Unless a job has written it in its place."""
    view = chains.views[node.index]
    if view.first != result or view.is_source:
        row = chains.new_row()
        _set_result(row, result, 0, 0, *node.size)
        row[job.FIRST], row[job.FIRST + 1], row[job.FIRST + 2] = view.first, view.down, view.across
        row[job.FULL_HEIGHT], row[job.FULL_WIDTH] = node.size
        chains.kinds[chains.count] = ops.Extend.kind + _KINDS * view.is_source
        chains.count += 1


@linked(is_hot=True)
def _schedule(chains: _Chains, ends: Ints1) -> tuple[Ints2, Ints2]:
    """Merge the samples' chains into launches.

    The sample with the most left to do names each launch's kind, and all that wait for that kind come along. So
    the count follows the length of the chains, and not how many there are.
    """
    jobs, launches = np.empty((chains.count, job.FIELDS), np.int64), np.empty((chains.count, 3), np.int64)
    heads = np.zeros(len(ends), np.int64)
    for sample in range(1, len(ends)):
        heads[sample] = ends[sample - 1]
    done = count = 0
    while done < len(jobs):
        longest, before = 0, done
        for sample in range(len(heads)):
            if ends[sample] - heads[sample] > ends[longest] - heads[longest]:
                longest = sample
        kind = chains.kinds[heads[longest]]
        for sample in range(len(heads)):
            if heads[sample] < ends[sample] and chains.kinds[heads[sample]] == kind:
                for field, value in enumerate(chains.jobs[heads[sample]]):
                    jobs[done, field] = value
                heads[sample] += 1
                done += 1
        launches[count, 0], launches[count, 1], launches[count, 2] = kind % _KINDS, done - before, kind // _KINDS
        count += 1
    return jobs, launches[:count]
