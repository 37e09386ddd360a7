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
from srdata._plan.script import Origin
from srdata._plan.walk import SourceWindow

_ALIGNMENT = 32  # values, so that each image begins on a cache line
_TAILS = tuple(op.kind for op in job.TAILS)
# Jobs share a launch if they agree in a key: their kind, plus _KINDS times a bit for each input that is a source, plus
# _RESCALED if their white is 1 and not the source's, plus _CHANNELS times their channels.
_KINDS, _RESCALED, _CHANNELS = 2**8, 2**11, 2**12


@dataclass
class SampleGraphs:
    graphs: list[Graph]
    blocks: tuple[SourceWindow, SourceWindow]  # that the device reads of HR, and of a ready-made LR
    frames: tuple[int, int]  # that it makes of each


@dataclass
class _Room:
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
    block: _Room | None = None  # sources, what the host has made, and results have none
    is_source: bool = False
    result: int | None = None  # where it is wanted as a result


class ArenaLayout(NamedTuple):
    jobs: Ints2  # in the order of their launches
    launches: Ints2  # a kind of operation, how many jobs it takes next, their `from_sources`, channels and _RESCALED
    made_values: int
    arena_size: int


class _Chains:
    """Each graph's jobs, one graph after another."""

    white: float  # of the sources
    pools: Pools
    jobs: Ints2
    kinds: Ints1
    count: int
    arena_size: int
    views: list[_View]  # of the present sample's nodes
    blocks: list[_Room]  # samples run side by side, so each reuses only its own

    def __init__(self, white: float, pools: Pools, most_jobs: int) -> None:
        self.white = white
        self.pools = pools
        self.jobs = np.empty((most_jobs, job.FIELDS), np.int64)
        self.kinds = np.empty(most_jobs, np.int64)
        self.count = self.arena_size = 0

    def new_row(self) -> Ints1:
        """It becomes a job once it is counted."""
        row = self.jobs[self.count]
        for field in range(job.FIELDS):
            row[field] = 0
        return row

    def key_of(self, node: Node, kind: int, from_sources: int) -> int:
        pixels = node.pixels
        return kind + _KINDS * from_sources + _RESCALED * (pixels.white != self.white) + _CHANNELS * pixels.channels

    def reserve(self, count: int) -> int:
        self.arena_size += count
        return self.arena_size - count

    @linked()
    def allocate(self, count: int) -> _Room:
        for block in self.blocks:
            if not block.users and block.size >= count:
                block.users = 1
                return block
        self.reserve(-self.arena_size % _ALIGNMENT)
        size = count + count // 6  # a little to spare lets the block serve again for an image that JPEG has padded
        self.blocks.append(_Room(self.reserve(size), size, 1, None))
        return self.blocks[-1]


def values_of(node: Node) -> int:
    return (node.box[1] - node.box[0]) * (node.box[3] - node.box[2]) * node.pixels.channels


@linked()
def lay_out(samples: list[SampleGraphs], origin: Origin, pools: Pools) -> ArenaLayout:
    """For graphs that have been walked for a device."""
    graph_count = job_count = 0
    for sample in samples:
        for graph in sample.graphs:
            graph_count += 1
            job_count += 2 * len(graph.nodes) + len(graph.outputs)
    chains = _Chains(origin.pixels.white, pools, job_count)
    views = _place_inputs(chains, samples, origin)
    made_values = chains.arena_size
    results = _place_results(chains, samples)
    ends = np.empty(graph_count, np.int64)
    chain = 0
    for place, sample in enumerate(samples):
        for graph in sample.graphs:
            chains.views = views[chain]
            chains.blocks = []
            for node, side, frame in graph.outputs:
                chains.views[node.index].result = results[side, place] + frame * _all_values_of(node)
            for node in graph.nodes:
                if node.is_needed and not (node.is_source or node.on_host):
                    _add_node(chains, node)
            for node, side, frame in reversed(graph.outputs):
                _copy_result(chains, node, results[side, place] + frame * _all_values_of(node))
            ends[chain] = chains.count
            chain += 1
    return ArenaLayout(*_schedule(chains, ends), made_values, chains.arena_size)


def _all_values_of(node: Node) -> int:
    return node.size[0] * node.size[1] * node.pixels.channels


def _place_results(chains: _Chains, samples: list[SampleGraphs]) -> Ints2:
    """Where each sample's HR, and then each sample's LR, begins."""
    results = np.empty((2, len(samples)), np.int64)
    for side in range(2):
        for place, sample in enumerate(samples):
            frame_values = 0
            for graph in sample.graphs:
                for port in graph.outputs:
                    if port.side == side:
                        frame_values = _all_values_of(port.node)
            results[side, place] = chains.reserve(sample.frames[side] * frame_values)
    return results


def _place_inputs(chains: _Chains, samples: list[SampleGraphs], origin: Origin) -> list[list[_View]]:
    """The blocks of the sources in their buffer, and what the host makes in the arena, one directly after another."""
    views: list[list[_View]] = []
    source_values = 0
    for sample in samples:
        hr, lr = sample.blocks
        lr_channels = origin.extent(1).channels
        starts = source_values, source_values + (hr.frames[1] - hr.frames[0]) * hr.area * origin.hr.channels
        source_values = starts[1] + (lr.frames[1] - lr.frames[0]) * lr.area * lr_channels
        for graph in sample.graphs:
            for node, side, _ in graph.sources:
                node.box = lr.box if side else hr.box
            own: list[_View] = []
            for node in graph.nodes:
                own.append(_View(0, (node.box[3] - node.box[2]) * node.pixels.channels, node.pixels.channels))
                if node.on_host and not node.is_source:
                    own[-1].first = chains.reserve(values_of(node))
            for node, side, frame in graph.sources:
                own[node.index].first = starts[side] + (frame - (lr if side else hr).frames[0]) * values_of(node)
                own[node.index].is_source = True
            views.append(own)
    return views


@linked()
def _add_node(chains: _Chains, node: Node) -> None:
    row = chains.new_row()
    view = chains.views[node.index]
    parent = chains.views[node.inputs[0].index]
    from_sources = _set_inputs(row, chains, node)
    block = parent.block
    if node.reach[0] in (SHIFT, TURN):
        _see_through(view, row, node)
        view.block = block
        view.is_source = parent.is_source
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
    view = chains.views[node.index]
    top, bottom, left, right = node.box
    if view.result is None:
        view.block = chains.allocate(values_of(node))
    view.first = view.block.start if view.result is None else view.result  # type: ignore[union-attr]
    chains.kinds[chains.count] = chains.key_of(node, node.kind, from_sources)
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
    top, bottom, left, right = node.needs
    from_sources = 0
    row[job.IN_TOP], row[job.IN_HEIGHT], row[job.IN_LEFT], row[job.IN_WIDTH] = top, bottom - top, left, right - left
    row[job.FULL_HEIGHT], row[job.FULL_WIDTH] = node.inputs[0].size
    for slot, each in enumerate(node.inputs):
        if each is not None:
            view = chains.views[each.index]
            at = job.FIRST + 3 * slot
            row[at] = view.first + (top - each.box[0]) * view.down + (left - each.box[2]) * view.across
            row[at + 1], row[at + 2] = view.down, view.across
            from_sources |= view.is_source << slot
    return from_sources


def _can_be_tail(chains: _Chains, row: Ints1, node: Node, block: _Room) -> bool:
    """Whether a node takes just what a job writes to `block`, and nothing else has read that, or will."""
    writer = chains.jobs[block.writer]
    top, bottom, left, right = node.box
    written = (
        writer[job.OUT],
        writer[job.WIDTH] * node.pixels.channels,
        node.pixels.channels,
        writer[job.HEIGHT],
        writer[job.WIDTH],
    )
    is_whole = written == (row[job.FIRST], row[job.FIRST + 1], row[job.FIRST + 2], bottom - top, right - left)
    is_wider = node.kind == ops.Quantize.kind and cast(ops.Quantize, node.op).top != node.pixels.white
    clips_less = writer[job.TAIL] != 0 and is_wider
    is_last = block.users == 1 and node.inputs[0].readers == 1
    return node.kind in _TAILS and is_whole and is_last and writer[job.TAIL] in (0, ops.Clip.kind) and not clips_less


def _see_through(view: _View, row: Ints1, node: Node) -> None:
    """A window or a flip is only another view of its input, which `row` holds."""
    first, down, across = row[job.FIRST], row[job.FIRST + 1], row[job.FIRST + 2]
    form, transpose, flip_rows, flip_columns = node.reach[:4]
    top, bottom, left, right = node.box
    if form == TURN:
        down, across = (across, down) if transpose else (down, across)
        first, down = (first + (bottom - top - 1) * down, -down) if flip_rows else (first, down)
        first, across = (first + (right - left - 1) * across, -across) if flip_columns else (first, across)
    view.first = first
    view.down = down
    view.across = across


def _add_preparation(chains: _Chains, node: Node) -> None:
    """If the job that is being written needs another before it, add that, and move this one on."""
    first = chains.jobs[chains.count]
    kind = chains.kinds[chains.count]
    rows, columns = node.reach[1:3]
    is_jpeg = node.kind == ops.Jpeg.kind
    if is_jpeg:
        top, left = first[job.IN_TOP], first[job.IN_LEFT]
        height, width = (first[side] + -first[side] % job.JPEG_GRID for side in (job.IN_HEIGHT, job.IN_WIDTH))
    elif node.kind == ops.Correlate.kind and (rows >= first[job.FULL_HEIGHT] or columns >= first[job.FULL_WIDTH]):
        # A correlation reflects at the borders as it reads, but only once.
        top, left = first[job.TOP] - rows, first[job.LEFT] - columns
        height = first[job.HEIGHT] + 2 * rows
        width = first[job.WIDTH] + 2 * columns
    else:
        return
    chains.kinds[chains.count] = kind - node.kind + (ops.JpegBlocks.kind if is_jpeg else ops.Extend.kind)
    chains.count += 1
    chains.kinds[chains.count] = kind if is_jpeg else chains.key_of(node, node.kind, 0)
    row = chains.jobs[chains.count]
    for field in range(job.FIELDS):
        row[field] = first[field]
    between = chains.allocate(height * width * node.pixels.channels)
    at = job.SECOND if is_jpeg else job.FIRST
    between.users = 0
    _set_result(first, between.start, top, left, height, width)
    row[at], row[at + 1], row[at + 2] = between.start, width * node.pixels.channels, node.pixels.channels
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
        chains.kinds[chains.count] = chains.key_of(node, ops.Extend.kind, view.is_source)
        chains.count += 1


@linked(is_hot=True)
def _schedule(chains: _Chains, ends: Ints1) -> tuple[Ints2, Ints2]:
    """Merge the samples' chains into launches.

    The sample with the most left to do names each launch's kind, and all that wait for that kind come along. So
    the count follows the length of the chains, and not how many there are.
    """
    jobs = np.empty((chains.count, job.FIELDS), np.int64)
    launches = np.empty((chains.count, 5), np.int64)
    heads = np.zeros(len(ends), np.int64)
    for sample in range(1, len(ends)):
        heads[sample] = ends[sample - 1]
    done = count = 0
    while done < len(jobs):
        longest = 0
        before = done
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
        launch = kind % _KINDS, done - before, kind % _RESCALED // _KINDS, kind // _CHANNELS, kind & _RESCALED
        for column, value in enumerate(launch):
            launches[count, column] = value
        count += 1
    return jobs, launches[:count]
