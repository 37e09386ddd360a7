"""The graph of operations behind a plan, and the backward walk that finds the pixels each has to compute."""

import functools
from typing import NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.levels import Levels, levels_of
from srdata._base.limits import check_pixels
from srdata._plan.geometry import Box, Size, union

ALPHAS = ("premultiply", "band")


class Pixels(NamedTuple):
    """What the values of a plan's images are like. Operations keep their units, but see black at 0."""

    dtype: np.dtype
    channels: int
    levels: Levels
    has_alpha: bool  # whether the last channel is alpha, and not a band like the others

    @property
    def white(self) -> float:
        """As operations see it."""
        return self.levels.span

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind != "f"


@functools.lru_cache(maxsize=64, typed=True)
def pixels_of(
    channels: int, dtype: np.dtype, black_level: float | None, white_level: float | None, alpha: str | None
) -> Pixels:
    """Gray and RGB have no alpha, so one pipeline serves a folder in which only some images do."""
    has_alpha = alpha == "premultiply" and channels not in (1, 3)
    return Pixels(dtype, channels, levels_of(dtype, black_level, white_level), has_alpha)


def check_alpha(alpha: object) -> str | None:
    return None if alpha is None else checks.one_of("alpha", alpha, ALPHAS)


class Op:
    """What a backend implements. Unless it says otherwise, each output pixel needs the same pixel of its inputs."""

    __slots__ = ()
    is_local = True

    def needs(self, box: Box, size: Size) -> Box:
        """The part of an input of `size` that this part of the output is made from."""
        return box


class Source(Op):
    __slots__ = ()


SOURCE = Source()


class Node:
    """An image on the way from a source to an output."""

    __slots__ = ("inputs", "op", "size")

    def __init__(self, op: Op, size: Size, *inputs: "Node") -> None:
        self.op, self.size, self.inputs = op, size, inputs


class Task(NamedTuple):
    """Compute `box` of `node` from the part `needs` of each of its inputs."""

    node: Node
    box: Box
    needs: Box
    releases: tuple[Node, ...]  # inputs that no later task reads


class Graph:
    """Nodes in an order in which they can be computed."""

    def __init__(self, pixels: Pixels, sizes: list[Size]) -> None:
        self.pixels = pixels
        self.sources = [Node(SOURCE, size) for size in sizes]
        self.nodes = list(self.sources)
        self.hr, self.lr = self.sources[0], self.sources[-1]

    def add(self, op: Op, *inputs: Node, size: Size | None = None) -> Node:
        node = Node(op, size or inputs[0].size, *inputs)
        self.nodes.append(node)
        return node

    def check_growth(self, image: Node, size: Size) -> None:
        """Refuse to enlarge an image beyond the pixel limit, before any table or array of that size is made."""
        if size[0] > image.size[0] or size[1] > image.size[1]:
            height, width = map(max, size, image.size)  # between a resize's passes, it may have the larger of each
            check_pixels("An image within the plan", height, width, self.pixels.channels)

    def tasks(self, hr_box: Box | None = None, lr_box: Box | None = None) -> list[Task]:
        """The work for these parts of the two outputs, by default the whole of them."""
        boxes = {self.hr: hr_box or whole(self.hr.size), self.lr: lr_box or whole(self.lr.size)}
        tasks = []
        for node in reversed(self.nodes):
            box = needs = boxes[node]
            releases: tuple[Node, ...] = ()
            if node.inputs:
                needs = node.op.needs(box, node.inputs[0].size)
                for parent in node.inputs:
                    if parent in boxes:
                        boxes[parent] = union(boxes[parent], needs)
                    else:
                        boxes[parent] = needs
                        releases += (parent,)
            tasks.append(Task(node, box, needs, releases))
        tasks.reverse()
        return tasks


def whole(size: Size) -> Box:
    return 0, size[0], 0, size[1]
