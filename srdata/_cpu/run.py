"""Running a graph on NumPy arrays."""

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._cpu import operations
from srdata._cpu.operations import TAKE_ANY_DTYPE, cut
from srdata._cpu.pointwise import to_floats
from srdata._plan.geometry import Box, full_box
from srdata._plan.graph import Graph, Node, Task

# A larger source is worked through in strips of about this many values, so that memory does not grow with it.
STRIP_VALUES = 2**25

# glibc hands free memory back to the system beyond twice the largest block yet freed, and each pair would fault its
# pages in again. Freeing one large block, which is never touched, raises that bar for good.
np.empty(2**24, np.uint8)


def run_graph(graph: Graph, tasks: list[Task], sources: list[np.ndarray]) -> list[np.ndarray]:
    """The two outputs, with three axes each. `tasks` are those for the whole of them."""
    top, bottom, left, right = tasks[0].box
    strips = (bottom - top) * (right - left) * graph.pixels.channels // STRIP_VALUES + 1
    if strips > 1 and not graph.has_host_op:
        return _run_in_strips(graph, sources, min(strips, graph.hr.size[0], graph.lr.size[0]))
    made = run_tasks(graph, tasks, sources, {graph.hr: full_box(graph.hr.size), graph.lr: full_box(graph.lr.size)})
    hr = _owned(made[graph.hr], graph.pixels.dtype, sources)
    return [hr, _owned(made[graph.lr], graph.pixels.dtype, [*sources, hr])]


def run_tasks(
    graph: Graph, tasks: list[Task], sources: list[np.ndarray], wanted: dict[Node, Box]
) -> dict[Node, np.ndarray]:
    """The `wanted` parts, for which `tasks` were found. They may be views, and float32 for any source."""
    done: dict[Node, tuple[np.ndarray, Box]] = {}
    floats: dict[Node, np.ndarray] = {}  # converted once, however many operations read them
    for task in tasks:
        node, box, needs, releases = task
        if not node.inputs:
            window = sources[node.index][box[0] : box[1], box[2] : box[3]]
            done[node] = window if window.ndim == 3 else window[..., None], box
            continue
        inputs, function = [], getattr(operations, node.op.name)
        for parent in node.inputs:
            image, have = done[parent]
            if function not in TAKE_ANY_DTYPE and image.dtype != FLOAT32:
                if parent not in floats:
                    floats[parent] = to_floats(image)
                image = floats[parent]
            inputs.append(image if have == needs else cut(image, have, needs))
        done[node] = function(node.op, task, graph.pixels, *inputs), box
        for parent in node.inputs:
            if releases & 1:
                del done[parent]
                floats.pop(parent, None)
            releases >>= 1
    return {node: cut(*done[node], box) for node, box in wanted.items()}


def _run_in_strips(graph: Graph, sources: list[np.ndarray], strips: int) -> list[np.ndarray]:
    outputs = graph.hr, graph.lr
    results = [np.empty((*node.size, graph.pixels.channels), graph.pixels.dtype) for node in outputs]
    for strip in range(strips):
        wanted = {
            node: (node.size[0] * strip // strips, node.size[0] * (strip + 1) // strips, 0, node.size[1])
            for node in outputs
        }
        made = run_tasks(graph, graph.tasks(wanted), sources, wanted)
        for result, node in zip(results, outputs, strict=True):
            result[wanted[node][0] : wanted[node][1]] = made[node]
    return results


def _owned(image: np.ndarray, dtype: np.dtype, others: list[np.ndarray]) -> np.ndarray:
    """A contiguous, writable array that shares no memory with the others."""
    if image.dtype == dtype and image.flags.c_contiguous:
        for other in others:
            if type(other) is not np.ndarray or np.may_share_memory(image, other):
                break
        else:
            return image
    return np.array(image, dtype, order="C")
