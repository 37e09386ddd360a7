"""Drawing samples. Compiled code runs this for a batch. Python runs the same lines for users' own transforms, to
rehearse, and to word an error that compiled code has met.
"""

from dataclasses import dataclass
from typing import NamedTuple

from srdata._base.arrays import Ints2
from srdata._base.rng import Bits, Rng
from srdata._jit.linking import linked
from srdata._jit.memory import address_of
from srdata._plan import clip_form
from srdata._plan.ledger import Ledger
from srdata._plan.script import Drawn, Origin
from srdata._plan.timeline import Timeline
from srdata.transforms._base import Group
from srdata.transforms._draft import NO_TURN, Draft, Variant

ROW_LENGTH = 10


@dataclass(frozen=True)
class Setup:
    """What a pipeline's samples share on sources of one shape and dtype."""

    origin: Origin
    multiple: int  # the trim to try first
    tolerance: float  # of a shift


class Request(NamedTuple):
    group: Group
    setup: Setup
    key: Bits
    variant: Variant


def row_of(address: int, ledger: Ledger) -> tuple[int, ...]:
    """A sample's address, whether it is normalized, and the frames, height, width and channels of HR and then of LR."""
    hr, lr = ledger.result(0), ledger.result(1)
    return address, int(ledger.normalized_at >= 0), hr.length, *hr.size, hr.channels, lr.length, *lr.size, lr.channels


@linked()
def draw_rows(requests: list[Request], rows: Ints2) -> None:
    """Fill each empty row."""
    for place, request in enumerate(requests):
        row = rows[place]
        if not row[0]:
            numbers, drafts = draw(request, Draft)
            for column, value in enumerate(row_of(address_of(Drawn(numbers, drafts)), drafts[0])):  # type: ignore[arg-type]
                row[column] = value


def draw(request: Request, kind: type[Draft]) -> tuple[list[int], list[Draft]]:
    """The numbers of frames, and a draft for each. One may do for all, and a rehearsal draws only that."""
    first = _draw_frame(request, kind, 0, None)
    drafts = [first]
    if kind.rehearses or first.suits_every_frame or not first.is_clip:
        return [0], drafts
    numbers = Timeline(first).numbers(first.stretches_that_vary())
    for place in range(1, len(numbers)):
        draft = _draw_frame(request, kind, numbers[place], first)
        moves = draft.hr != first.hr or draft.lr.size != first.lr.size or draft.hr_frames != first.hr_frames
        if moves or draft.breaks_stream:
            raise clip_form.unlike_first(numbers[place], moves=moves)
        drafts.append(draft)
    return numbers, drafts


def _draw_frame(request: Request, kind: type[Draft], frame: int, first: Draft | None) -> Draft:
    group, setup, key, variant = request
    multiple = setup.multiple
    least_factor = 0.0
    turn = NO_TURN if first is None else first.turn
    while True:
        draft = kind(setup.origin, multiple, variant._replace(frame=frame), first)
        draft.least_factor = least_factor
        draft.turn = turn
        group.run(draft, Rng(key))
        if draft.must_redraw:
            multiple = draft.needed_multiple
            least_factor = max(least_factor, draft.needed_factor)
        elif draft.needed_turn != turn:
            turn = draft.needed_turn
        else:
            draft.finish(setup.tolerance)
            return draft
