"""Running the graphs of a clip's frames, which meet at each video codec."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from srdata._cpu import codecs
from srdata._cpu.run import run_tasks
from srdata._plan import ops, walk
from srdata._plan.geometry import Box, full_box
from srdata._plan.graph import Graph, Node, as_table


def codec_nodes(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if isinstance(node.op, ops.VideoCodec)] if graph.has_host_op else []


def run_together(
    graphs: Sequence[Graph], sources: Sequence[Sequence[Any]], wanted: Sequence[dict[Node, Box]]
) -> list[list[np.ndarray]]:
    """For each frame, the wanted parts in their order, as `run_tasks` gives them.

    Each frame needs a graph of its own, and it is used up.
    """
    frames = [_Frame(*each) for each in zip(graphs, sources, wanted, strict=True)]
    for nodes in zip(*map(codec_nodes, graphs), strict=True):
        images = [frame.run_up_to(node) for frame, node in zip(frames, nodes, strict=True)]
        op: Any = nodes[0].op
        coded = codecs.round_trip(np.concatenate(images), dataclasses.replace(op, frames=len(images)), graphs[0].pixels)
        for frame, node, image in zip(frames, nodes, np.split(coded, len(images)), strict=True):
            frame.take(node, image)
    return [frame.finish() for frame in frames]


class _Frame:
    """A graph in which each codec becomes a source once it has run."""

    def __init__(self, graph: Graph, sources: Sequence[Any], wanted: dict[Node, Box]) -> None:
        self._graph, self._wanted = graph, wanted
        self._sources: Any = dict(enumerate(sources))
        self._made: dict[Node, np.ndarray] = {}
        after = set(codec_nodes(graph))
        for node in graph.nodes:
            if not after.isdisjoint(node.inputs):
                after.add(node)
        # HR is made on the way to the first codec, since it may share costly steps with LR.
        self._early = {node: box for node, box in wanted.items() if node not in after}

    def run_up_to(self, codec: Node) -> np.ndarray:
        (image,) = codec.inputs
        made = self._run(self._early | {image: full_box(image.size)})
        self._made |= {node: made[node] for node in self._early if node is not image}
        self._early = {}
        return made[image]

    def take(self, codec: Node, image: np.ndarray) -> None:
        as_table(self._graph.rows)[codec.index, walk.FORM] = ops.GIVEN
        codec.inputs, self._sources[codec.index] = (), image

    def finish(self) -> list[np.ndarray]:
        made = self._made | self._run({node: box for node, box in self._wanted.items() if node not in self._made})
        return [made[node] for node in self._wanted]

    def _run(self, wanted: dict[Node, Box]) -> dict[Node, np.ndarray]:
        return run_tasks(self._graph, self._graph.tasks(wanted), self._sources, wanted) if wanted else {}
