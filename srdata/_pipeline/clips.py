"""Clips through a pipeline: one plan for each frame, all drawn with the same key."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from srdata._base.errors import AlignmentError, ImageError
from srdata._base.limits import MAX_FRAMES
from srdata._base.telling import Tell
from srdata._cpu.clips import codec_nodes, run_together
from srdata._cpu.run import run_graph
from srdata._plan.geometry import Box, full_box
from srdata._plan.lowering import graph_of
from srdata._plan.plan import ClipPlan, Plan
from srdata.transforms._draft import Rehearsal, Variant
from srdata.transforms._video import FrameDraft

CheckWindow = Callable[[Plan, Any, Box, Tell], None]


def check_lengths(hr: tuple[int, ...], lr: tuple[int, ...] | None) -> None:
    """Of the shapes of a clip, and of its ready-made LR."""
    if not 0 < hr[0] <= MAX_FRAMES:
        raise ImageError(f"The clip has shape {hr}. Pass (T, H, W, C), with 1 to {MAX_FRAMES:,} frames.")
    if lr is not None and (len(hr), hr[0]) != (len(lr), lr[0]):
        raise AlignmentError(f"HR has shape {hr} and LR {lr}. Give both as (T, H, W, C), with the same frames.")


def draw_clip(
    draw: Callable[[Any, Variant], tuple[Any, Plan]], length: int, variant: Variant, *, rehearses: bool
) -> tuple[Any, ClipPlan]:
    """`draw(kind, variant)` gives a frame's draft, of that kind, and its plan. A rehearsal draws one frame."""
    first, plan = draw(Rehearsal if rehearses else partial(FrameDraft, first=None), variant)
    order, plans = list(range(length)), [plan]
    for move in first.time_moves:
        if len(order := move(order)) > MAX_FRAMES:
            raise ValueError(f"The clip would grow to over {MAX_FRAMES:,} frames. Use MirrorTime less often.")
    if not (rehearses or first.suits_every_frame):
        later = partial(FrameDraft, first=first)
        plans += [draw(later, variant._replace(frame=frame))[1] for frame in range(1, len(order))]
    return first, ClipPlan(length, order, plans)


def run_clip(plan: ClipPlan, clips: list[Any], check: CheckWindow, tell: Tell) -> tuple[np.ndarray, np.ndarray]:
    """HR and LR, from one clip or two that are known to fit the plan."""
    hr, lr = np.empty(plan.hr_shape, plan.dtype), np.empty(plan.lr_shape, plan.dtype)
    frames = plan.frames_in(clips)
    graphs, last = [], None
    for at, (own, sources) in enumerate(zip(plan.frames, frames, strict=True)):
        if own is not last:
            graph = graph_of(own)
            tasks, is_coded = graph.tasks(), bool(codec_nodes(graph))
        for source, task in zip(sources, tasks, strict=False):
            check(own, source, task.box, tell)
        if is_coded:
            graphs.append(graph)
        else:
            (hr[at], lr[at]), last = run_graph(graph, tasks, sources), own
    if graphs:
        wanted = [{node: full_box(node.size) for node in (graph.hr, graph.lr)} for graph in graphs]
        for at, made in enumerate(run_together(graphs, frames, wanted)):
            hr[at], lr[at] = made
    return hr, lr
