"""Running a plan on NumPy arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64, INT16, UINT16, as_image, channels_first_notice, looks_channels_first
from srdata._base.errors import ImageError
from srdata._base.levels import check_values
from srdata._base.telling import Tell, Told
from srdata._cpu import codecs, moves, pointwise
from srdata._cpu.correlate import correlate
from srdata._cpu.noise import add_noise
from srdata._cpu.resample import resample
from srdata._plan import ops, values
from srdata._plan.codecs import Codec, Function
from srdata._plan.geometry import Box
from srdata._plan.graph import Graph, Node, Pixels, Task, whole
from srdata._plan.lowering import graph_of
from srdata._plan.moves import Orient, Pad, Window
from srdata._plan.plan import Plan, clips_lr_alone, ledger_of

# A larger source is worked through in strips of about this many values, so that memory does not grow with it.
STRIP_VALUES = 2**25
_TAKE_ANY_DTYPE = (Window, ops.Sum, Orient, Pad, Codec, Function, values.Clip, ops.Offset)  # the others take float32
_told = Told()


@dataclass(frozen=True, eq=False)
class Pair:
    """An HR image, the LR image that goes with it, and the plan that made them. Both arrays are the caller's own."""

    hr: np.ndarray
    lr: np.ndarray
    plan: Plan

    def __repr__(self) -> str:
        return f"<Pair of {self.hr.dtype}: hr {self.hr.shape}, lr {self.lr.shape}>"


def apply(plan: Plan, image: Any, lr: Any = None) -> Pair:
    """Run a plan on the image, or ready-made pair, that it was drawn for. Only the pixels that it needs are read."""
    if not isinstance(plan, Plan):
        raise TypeError(f"plan is of type {type(plan).__name__}. Pass a Plan, such as Plan.from_json(text).")
    sources = [as_image(image)] if lr is None else [as_image(image), as_image(lr, "lr")]
    ledger = ledger_of(plan)
    expected = [(shape, plan.dtype.name) for shape in (ledger.shape, ledger.lr_shape) if shape]
    if (given := [(source.shape, source.dtype.name) for source in sources]) != expected:
        raise ImageError(f"The plan was drawn for {expected}, and got {given}. Pass the same source, or draw again.")
    return run(plan, sources, _told)


def check_window(plan: Plan, source: np.ndarray, box: Box, tell: Tell) -> None:
    """Refuse, or tell of, what the plan would ruin in this part of a source."""
    pixels = ledger_of(plan).pixels
    if looks_channels_first(source.shape):
        tell(channels_first_notice(source.shape))
    beyond = check_values(source[box[0] : box[1], box[2] : box[3]], pixels.dtype, pixels.levels)
    if beyond and clips_lr_alone(plan):
        tell(beyond)


def run(plan: Plan, sources: list[np.ndarray], tell: Tell) -> Pair:
    """`apply`, for sources that are known to fit the plan."""
    graph = graph_of(plan)
    tasks = graph.tasks()
    for source, task in zip(sources, tasks, strict=False):
        check_window(plan, source, task.box, tell)
    hr, lr = run_graph(graph, tasks, sources)
    return Pair(hr, lr, plan) if sources[0].ndim == 3 else Pair(hr[..., 0], lr[..., 0], plan)


def run_graph(graph: Graph, tasks: list[Task], sources: list[np.ndarray]) -> list[np.ndarray]:
    """The two outputs, with three axes each. `tasks` are those for the whole of them."""
    top, bottom, left, right = tasks[0].box
    strips = (bottom - top) * (right - left) * graph.pixels.channels // STRIP_VALUES + 1
    if strips > 1 and all(node.op.is_local for node in graph.nodes):
        return _run_in_strips(graph, sources, min(strips, graph.hr.size[0], graph.lr.size[0]))
    hr, lr = _run_tasks(graph, tasks, sources, whole(graph.hr.size), whole(graph.lr.size))
    hr = _owned(hr, graph.pixels.dtype, sources)
    return [hr, _owned(lr, graph.pixels.dtype, [*sources, hr])]


def _run_in_strips(graph: Graph, sources: list[np.ndarray], strips: int) -> list[np.ndarray]:
    sizes = graph.hr.size, graph.lr.size
    results = [np.empty((*size, graph.pixels.channels), graph.pixels.dtype) for size in sizes]
    for strip in range(strips):
        boxes = [(height * strip // strips, height * (strip + 1) // strips, 0, width) for height, width in sizes]
        parts = _run_tasks(graph, graph.tasks(*boxes), sources, *boxes)
        for result, box, part in zip(results, boxes, parts, strict=True):
            result[box[0] : box[1]] = part
    return results


def _run_tasks(
    graph: Graph, tasks: list[Task], sources: list[np.ndarray], hr_box: Box, lr_box: Box
) -> tuple[np.ndarray, np.ndarray]:
    done: dict[Node, tuple[np.ndarray, Box]] = {}
    floats: dict[Node, np.ndarray] = {}  # converted once, however many operations read them
    for source, (node, box, _, _) in zip(sources, tasks, strict=False):
        window = source[box[0] : box[1], box[2] : box[3]]
        done[node] = window if window.ndim == 3 else window[..., None], box
    for task in tasks[len(sources) :]:
        inputs = []
        for parent in task.node.inputs:
            image, have = done[parent]
            if image.dtype != FLOAT32 and not isinstance(task.node.op, _TAKE_ANY_DTYPE):
                if parent not in floats:
                    floats[parent] = image.astype(FLOAT32, order="C")
                image = floats[parent]
            inputs.append(_cut(image, have, task.needs))
        done[task.node] = compute(task, inputs, graph.pixels, sources[0].ndim), task.box
        for parent in task.releases:
            del done[parent]
            floats.pop(parent, None)
    return _cut(*done[graph.hr], hr_box), _cut(*done[graph.lr], lr_box)


def compute(task: Task, inputs: list[np.ndarray], pixels: Pixels, ndim: int) -> np.ndarray:
    """One operation. Most take float32. Those that round give integers of the plan's depth."""
    node, box, needs, _ = task
    op, image, white = node.op, inputs[0], pixels.white
    dtype = UINT16 if pixels.dtype == INT16 else pixels.dtype  # with black at 0, no value is negative
    match op:
        case Window():
            return image
        case ops.Sum(step):
            return resample(image, step, *(box[2:] if step.axis else box[:2]), dtype, white)
        case Orient(transpose, flip_rows, flip_columns):
            return moves.orient(image, transpose, flip_rows, flip_columns)
        case Pad():
            rows, columns = moves.extended_indices(box, needs, node.inputs[0].size, op.border)
            return image[rows].take(columns, axis=1)
        case Codec():
            return _cut(codecs.round_trip(image, op, pixels), needs, box)
        case Function():
            return _cut(codecs.call_function(image, op, pixels, ndim), needs, box)
        case values.Clip():
            return image if image.dtype.kind == "u" else image.clip(0, white)
        case ops.Correlate(kernel, border):
            return correlate(image, kernel, *moves.extended_indices(op.reach(box), needs, node.size, border))
        case values.Noise():
            return add_noise(image, op, box[0], box[2], white)
        case values.Quantize(levels):
            return pointwise.quantize(image, white, levels, white, dtype if dtype.kind == "u" else FLOAT32)
        case values.Tone():
            return pointwise.tone(image, op, white)
        case ops.MarkEdges(threshold):
            return pointwise.mark_edges(image, inputs[1], threshold)
        case ops.BoostEdges(amount):
            return pointwise.boost_edges(image, inputs[1], inputs[2], amount, white)
        case ops.SwapChroma():
            return pointwise.swap_chroma(image, inputs[1], white)
        case ops.Offset(amount):
            return np.add(image, amount, dtype=FLOAT64 if image.dtype == FLOAT64 else FLOAT32)
        case ops.Premultiply(rounds):
            return pointwise.premultiply(image, rounds, white)
        case ops.Unpremultiply(bias):
            return pointwise.unpremultiply(image, bias, white)
        case ops.KeepAlpha():
            return pointwise.keep_alpha(image, inputs[1])
    raise NotImplementedError(op)


def _cut(image: np.ndarray, have: Box, want: Box) -> np.ndarray:
    if have == want:
        return image
    return image[want[0] - have[0] : want[1] - have[0], want[2] - have[2] : want[3] - have[2]]


def _owned(image: np.ndarray, dtype: np.dtype, others: list[np.ndarray]) -> np.ndarray:
    """A contiguous, writable array that shares no memory with the others."""
    if image.dtype == dtype and image.flags.c_contiguous and not any(np.may_share_memory(image, o) for o in others):
        return image
    return np.array(image, dtype, order="C")
