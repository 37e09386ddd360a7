"""Drawing samples. Compiled code runs this for a batch. Python runs the same lines for users' own transforms, to
rehearse, and to word an error that compiled code has met.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from srdata._base.arrays import Ints2
from srdata._base.errors import AlignmentError, ImageError
from srdata._base.limits import MAX_FRAMES
from srdata._base.rng import Bits, Rng
from srdata._jit.linking import linked
from srdata._jit.memory import address_of
from srdata._plan import clip_form
from srdata._plan.ledger import Drawn, Origin
from srdata._plan.plan import ClipPlan, Plan
from srdata.transforms._base import Group
from srdata.transforms._draft import Draft, Variant
from srdata.transforms._video import frame_order


@dataclass(frozen=True)
class Setup:
    """What a pipeline's samples share on sources of one shape and dtype."""

    origin: Origin
    length: int | None  # of a clip
    multiple: int  # the trim to try first
    tolerance: float  # of a shift

    def plan_of(self, order: list[int], ledgers: list[Any]) -> Plan:
        plans = [Plan(ledger, self.tolerance) for ledger in ledgers]
        return plans[0] if self.length is None else ClipPlan(self.length, order, plans)


class Request(NamedTuple):
    group: Group
    setup: Setup
    key: Bits
    variant: Variant


def check_lengths(hr: tuple[int, ...], lr: tuple[int, ...] | None) -> None:
    """Of the shapes of a clip, and of its ready-made LR."""
    if not 0 < hr[0] <= MAX_FRAMES:
        raise ImageError(f"The clip has shape {hr}. Pass (T, H, W, C), with 1 to {MAX_FRAMES:,} frames.")
    if lr is not None and (len(hr), hr[0]) != (len(lr), lr[0]):
        raise AlignmentError(f"HR has shape {hr} and LR {lr}. Give both as (T, H, W, C), with the same frames.")


@linked()
def draw_rows(requests: list[Request], rows: Ints2) -> None:
    """Fill each empty row with a sample's address, its number of frames, and the sizes of its HR and its LR."""
    for place, request in enumerate(requests):
        row = rows[place]
        if not row[0]:
            order, drafts = draw(request, Draft)
            for column, value in enumerate((len(order), *drafts[0].hr.size, *drafts[0].lr.size)):
                row[1 + column] = value
            row[0] = address_of(Drawn(order, drafts))


def draw(request: Request, kind: type[Draft]) -> tuple[list[int], list[Any]]:
    """The source's frame for each that is made, and a draft for each, or one for all. A rehearsal draws one."""
    first, length = _draw_frame(request, kind, 0, None), request.setup.length
    drafts = [first]
    if length is None:
        return [0], drafts
    order = frame_order(length, first.time_moves)
    for frame in range(1, 1 if kind.rehearses or first.suits_every_frame else len(order)):
        draft = _draw_frame(request, kind, frame, first)
        moves = draft.hr != first.hr or draft.lr.size != first.lr.size
        if moves or draft.breaks_stream:
            raise clip_form.unlike_first(frame, moves=moves)
        drafts.append(draft)
    return order, drafts


def _draw_frame(request: Request, kind: type[Draft], frame: int, first: Draft | None) -> Draft:
    group, setup, key, variant = request
    multiple, least_factor = setup.multiple, 0.0
    while True:
        draft = kind(setup.origin, multiple, variant._replace(frame=frame), first)
        draft.least_factor = least_factor
        group.run(draft, Rng(key))
        if not draft.must_redraw:
            draft.finish(setup.tolerance)
            return draft
        multiple, least_factor = draft.needed_multiple, max(least_factor, draft.needed_factor)
