"""The plans of a batch as rows in compiled code's memory, and running them. A single pair is a batch of one."""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import channels_first_notice, looks_channels_first
from srdata._base.limits import check_pixels, max_pixels
from srdata._base.notices import Tell
from srdata._cpu import run as cpu
from srdata._cpu.delivery import Form
from srdata._jit.layouts import WORD, layout_of
from srdata._jit.transfer import Address, Flat, Marshalled, decode
from srdata._jit.workspace import GaveUp, workspace
from srdata._pipeline.drawing import Request, Setup, draw, draw_rows
from srdata._plan.ledger import Drawn, Ledger
from srdata._plan.pixels import PixelFormat
from srdata._plan.plan import ClipPlan, Plan, ledger_of
from srdata.transforms._draft import Draft, Variant

_NO_REQUEST = 0, 0, 0, *Variant()
_DRAWN = layout_of(Drawn)
_DRAWN_AS_LEDGERS = layout_of(tuple[list[int], list[Ledger]])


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
    order, drafts = draw(Request(wanted.group.value, setup, wanted.key, wanted.variant), kind)
    return drafts[0], setup.plan_of(order, drafts)


class Rows:
    """Use it in a `with` statement. If it raises, `place` is that of the sample at fault."""

    def __init__(self) -> None:
        self.space = workspace()
        self._done = np.zeros(1, np.int64)
        self._samples: list[Draw | Plan] = []
        self._setups: list[Setup] = []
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
        self._samples, table = list(samples), np.zeros((len(samples), 6), np.int64)
        self._setups = [each.setup.value if isinstance(each, Draw) else _setup_of(each) for each in samples]
        self.space.store.kept.append(list(samples))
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
        order, frames = (plan.order, plan.frames) if isinstance(plan, ClipPlan) else ((0,), (plan,))
        ledgers = [ledger_of(each) for each in (frames[:1] if frames[-1] is frames[0] else frames)]
        address = int.from_bytes(self.space.store.encode(Drawn(list(order), ledgers), _DRAWN), sys.byteorder)
        return address, len(order), *ledgers[0].hr.size, *ledgers[0].lr.size

    def __len__(self) -> int:
        return len(self._table)

    def drawn(self, place: int) -> Any:
        """For a compiled function that takes a `Drawn`."""
        return Address(self._table[place][0])

    def pixels(self, place: int) -> PixelFormat:
        return self._setups[place].origin.pixels

    def dtypes(self) -> list[np.dtype]:
        return [setup.origin.pixels.dtype for setup in self._setups]

    def length(self, place: int) -> int | None:
        """How many frames it makes, if it is a clip."""
        return self._setups[place].length and self._table[place][1]

    def order(self, place: int) -> list[int]:
        """The source's frame for each that it makes."""
        return decode(self._table[place][0] + WORD, layout_of(list[int]))

    def shapes(self) -> tuple[list[tuple[int, ...]], list[tuple[int, ...]]]:
        """Of each HR and of each LR, with an axis of channels. One that is above the limit on pixels is refused."""
        hr, lr, most = list[tuple[int, ...]](), list[tuple[int, ...]](), max_pixels()
        for setup, (_, frames, height, width, lr_height, lr_width) in zip(self._setups, self._table, strict=True):
            channels, time = setup.origin.pixels.channels, (frames,) if setup.length else ()
            if height * width * max(channels, 4) > 4 * most and height * width > math.prod(setup.origin.size):
                check_pixels("An image within the plan", height, width, channels)
            hr.append((*time, height, width, channels))
            lr.append((*time, lr_height, lr_width, channels))
        return hr, lr

    def plan(self, place: int) -> Plan:
        """A sample's rows as a plan, which outlives them."""
        sample = self._samples[place]
        if not isinstance(sample, Plan):
            order, ledgers = decode(self._table[place][0] + WORD, _DRAWN_AS_LEDGERS)
            sample = self._samples[place] = self._setups[place].plan_of(order, ledgers)
        return sample

    def run(
        self, sources: Sequence[list[Any]], tells: Sequence[Tell | None], targets: Sequence[tuple[int, int]], form: Form
    ) -> None:
        """Write each sample's HR and LR at two addresses, where there must be room. An address of 0 is left out."""
        jobs, listed = Flat(), Flat()
        for row, images, tell, addresses in zip(self._table, sources, tells, targets, strict=True):
            jobs.append((row[0], len(listed), tell is not None, *addresses))
            listed += self.sources_for(images, tell)
        self.place = 0
        self.space.call(cpu.run_jobs, jobs, listed, form, cpu.Limits(max_pixels(), cpu.STRIP_VALUES), self._done)

    def sources_for(self, images: Sequence[Any], tell: Tell | None) -> Flat:
        """Of an image or a clip, or of a pair."""
        if images[0].ndim == 4:
            images = [clip[number] for number in range(len(images[0])) for clip in images]
        self.space.store.kept.append(images)
        if images[0].shape[-1] > 4:
            tell_of_layout(images[0].shape, tell)
        return Flat(map(cpu.source_words, images))


def _setup_of(plan: Plan) -> Setup:
    return Setup(ledger_of(plan).origin, plan.length if isinstance(plan, ClipPlan) else None, 1, True)


def tell_of_layout(shape: tuple[int, ...], tell: Tell | None) -> None:
    if tell and looks_channels_first(shape):
        tell(channels_first_notice(shape))
