"""The plans of a batch as rows in compiled code's memory, and running them. A single pair is a batch of one."""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from srdata._base.arrays import FLOAT32, channels_first_notice, may_be_stack
from srdata._base.limits import check_pixels, max_pixels
from srdata._base.notices import Tell
from srdata._cpu import run as cpu
from srdata._cpu.delivery import Form
from srdata._cpu.sources import words_of
from srdata._jit.layouts import BOOL, WORD, layout_of
from srdata._jit.linking import linked
from srdata._jit.transfer import Address, Flat, Marshalled, decode
from srdata._jit.workspace import GaveUp, workspace
from srdata._pipeline.drawing import ROW_LENGTH, Request, Setup, draw, draw_rows, row_of
from srdata._pipeline.percentiles import Percentiles
from srdata._plan.ledger import Ledger
from srdata._plan.pixels import PixelFormat
from srdata._plan.plan import Plan, ledger_of, ledgers_of, plan_from
from srdata._plan.script import HR, Drawn, Origin
from srdata._plan.step import Step
from srdata._plan.steps.levels import Normalize
from srdata.transforms._draft import Draft, Variant

Shape = tuple[int, ...]
_NO_REQUEST = 0, 0, 0, *Variant()
_DRAWN = layout_of(Drawn)
_DRAWN_AS_LEDGERS = layout_of(tuple[bool, list[int], list[Ledger]])


class Draw(NamedTuple):
    """A sample that is yet to be drawn: a `Request`, whose group and setup are kept in compiled code's form."""

    group: Marshalled
    setup: Marshalled
    key: int
    variant: Variant
    is_compiled: bool


def drawn_in_python(wanted: Draw, kind: type[Draft] = Draft) -> tuple[Any, Plan]:
    """The first frame's draft, and the plan."""
    setup: Setup = wanted.setup.value
    numbers, drafts = draw(Request(wanted.group.value, setup, wanted.key, wanted.variant), kind)
    return drafts[0], plan_from(dict(zip(numbers, drafts, strict=True)), setup.tolerance)


class Rows:
    """Use it in a `with` statement. If it raises, `place` is that of the sample at fault."""

    def __init__(self) -> None:
        self.space = workspace()
        self._done = np.zeros(1, np.int64)
        self._samples: list[Draw | Plan] = []
        self._origins: list[Origin] = []
        self._table: list[list[int]] = []

    def __enter__(self) -> "Rows":
        self.space.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.space.__exit__()

    @property
    def place(self) -> int:
        return min(int(self._done[0]), len(self._samples) - 1)

    @place.setter
    def place(self, place: int) -> None:
        self._done[0] = place

    def fill(self, samples: Sequence[Draw | Plan]) -> "Rows":
        """Draw those samples that have no plan yet."""
        self._samples = list(samples)
        self._origins = [each.setup.value.origin if type(each) is Draw else ledger_of(each).origin for each in samples]  # type: ignore[arg-type]
        self.space.store.kept.append(list(samples))
        table = np.zeros((len(samples), ROW_LENGTH), np.int64)
        requests = Flat()
        for place, sample in enumerate(samples):
            if type(sample) is Draw and sample.is_compiled:
                requests.append((sample.group.address, sample.setup.address, sample.key, *sample.variant))
            else:
                requests.append(_NO_REQUEST)
                table[place] = self._row_from_python(place)
        while requests.count(_NO_REQUEST) < len(requests):
            try:
                self.space.call(draw_rows, requests, table)
                break
            except GaveUp:  # Python raises the error, unless only its long integers were wanted
                place = int(table[:, 0].astype(bool).argmin())
                table[place] = self._row_from_python(place)
        self._table = table.tolist()
        return self

    def _row_from_python(self, place: int) -> tuple[int, ...]:
        self.place, sample = place, self._samples[place]
        plan = self._samples[place] = sample if isinstance(sample, Plan) else drawn_in_python(sample)[1]
        ledgers = ledgers_of(plan)
        encoded = self.space.store.encode(Drawn(list(ledgers), list(ledgers.values())), _DRAWN)
        return row_of(int.from_bytes(encoded, sys.byteorder), ledgers[0])

    def __len__(self) -> int:
        return len(self._table)

    def drawn(self, place: int) -> Address:
        """For a compiled function that takes a `Drawn`."""
        return Address(self._table[place][0])

    def origin(self, place: int) -> Origin:
        return self._origins[place]

    def pixels(self, place: int) -> PixelFormat:
        """Of the results, apart from their channels."""
        pixels = self._origins[place].pixels
        return pixels.normalized(False) if self._table[place][1] else pixels

    def dtypes(self) -> list[np.dtype]:
        """Of the results."""
        return [FLOAT32 if row[1] else each.pixels.dtype for each, row in zip(self._origins, self._table, strict=True)]

    def has_missing(self, place: int) -> bool:
        """Whether its graphs weigh no-data. On the CPU they do once they have met some."""
        return bool(decode(self._table[place][0] + WORD, BOOL))

    def expect_missing(self, place: int) -> None:
        self.space.call(_expect_missing, self.drawn(place))

    def shapes(self) -> tuple[list[Shape], list[Shape]]:
        """Of each HR and of each LR, with an axis of channels. One that is above the limit on pixels is refused."""
        hr = list[Shape]()
        lr = list[Shape]()
        most = max_pixels()
        for origin, row in zip(self._origins, self._table, strict=True):
            _, _, frames, height, width, channels, lr_frames, lr_height, lr_width, lr_channels = row
            if height * width * max(channels, 4) > 4 * most and height * width > math.prod(origin.hr.size):
                check_pixels("An image within the plan", height, width, channels)
            hr.append((frames, height, width, channels) if frames else (height, width, channels))
            lr.append(
                (lr_frames, lr_height, lr_width, lr_channels) if lr_frames else (lr_height, lr_width, lr_channels)
            )
        return hr, lr

    def plan(self, place: int) -> Plan:
        """A sample's rows as a plan, which outlives them."""
        sample = self._samples[place]
        if not isinstance(sample, Plan):
            _, numbers, ledgers = decode(self._table[place][0] + WORD, _DRAWN_AS_LEDGERS)
            by_number = dict(zip(numbers, ledgers, strict=True))
            sample = self._samples[place] = plan_from(by_number, sample.setup.value.tolerance)
        return sample

    def outline(self, place: int) -> Plan:
        """As `plan`, but all frames take the steps of the first. It has the same crops, and is far quicker to read."""
        if isinstance(self._samples[place], Plan) or not self._table[place][6]:
            return self.plan(place)
        return plan_from({0: self.space.call(_first_ledger, self.drawn(place))}, math.inf)

    def measure(self, place: int, images: Sequence[Any], percentiles: Percentiles) -> None:
        """Give a sample's Normalize its levels, if it has one."""
        sample = self._samples[place]
        if isinstance(sample, Plan):
            self._samples[place] = percentiles.put_in(sample, images)
            if self._samples[place] is not sample:
                self._table[place] = list(self._row_from_python(place))
        elif self._table[place][1]:
            entries = self.space.call(_normalizing_steps, self.drawn(place))
            steps = [percentiles.measured(self._origins[place], images, *entry) for entry in entries]
            self.space.call(_set_normalizing_steps, self.drawn(place), steps)

    def run(
        self, sources: Sequence[list[Any]], tells: Sequence[Tell | None], targets: Sequence[tuple[int, int]], form: Form
    ) -> None:
        """Write each sample's HR and LR at two addresses, where there must be room. An address of 0 is left out."""
        jobs, listed = Flat(), Flat()
        for row, images, tell, addresses in zip(self._table, sources, tells, targets, strict=True):
            jobs.append((row[0], *self.list_sources(images, tell, listed), tell is not None, *addresses))
        self.place = 0
        self.space.call(cpu.run_jobs, jobs, listed, form, cpu.Limits(max_pixels(), cpu.STRIP_VALUES), self._done)

    def list_sources(self, images: Sequence[Any], tell: Tell | None, listed: Flat) -> tuple[int, int]:
        """Add an image or a clip, or a pair, to a list of `SourcePixels`. Returns where HR and LR begin in it."""
        self.space.store.kept.append(images)
        if images[0].shape[-1] > 4:
            tell_of_layout(images[0].shape, tell)
        hr = lr = len(listed)
        for image in images:
            lr = len(listed)
            listed += words_of(image)
        return hr, lr


@linked()
def _expect_missing(drawn: Drawn) -> None:
    drawn.has_missing = True


@linked()
def _first_ledger(drawn: Drawn) -> Ledger:
    return cast(Ledger, drawn.scripts[0])


@linked()
def _normalizing_steps(drawn: Drawn) -> list[tuple[str, Step]]:
    """The first, and that of a ready-made LR, which follows it."""
    script = drawn.scripts[0]
    steps = [script.steps[script.normalized_at]]
    if steps[0][0] == HR:
        steps.append(script.steps[script.normalized_at + 1])
    return steps


@linked()
def _set_normalizing_steps(drawn: Drawn, steps: list[Step]) -> None:
    for script in drawn.scripts:
        for after, step in enumerate(steps):
            place = script.normalized_at + after
            if isinstance(step, Normalize):
                script.steps[place] = script.steps[place][0], step


def tell_of_layout(shape: Shape, tell: Tell | None) -> None:
    if tell and may_be_stack(shape[-3:]):
        tell(channels_first_notice(shape[-3:]))
