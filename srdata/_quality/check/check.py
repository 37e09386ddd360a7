"""`srdata.check`."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from typing import Any

from srdata._base.threads import Progress
from srdata._images.images import as_path
from srdata._quality.check.findings import Finding
from srdata._quality.check.page import write_page
from srdata._quality.check.report import SetReport, as_json, as_text
from srdata._quality.check.sets import check_dataset
from srdata._registration.measure import Shift
from srdata._sources.open import PathOrUrl


@dataclasses.dataclass(frozen=True, repr=False)
class CheckReport:
    """What `check` found. Printing it gives the report of the command `srdata check`."""

    _sets: list[SetReport]  # a generated dataset has one for each scale

    @property
    def ok(self) -> bool:
        """Whether there is no fault. Warnings and accepted findings do not count."""
        return all(each.ok for each in self._sets)

    @property
    def findings(self) -> list[Finding]:
        """The faults, the warnings and what was accepted."""
        return [finding for each in self._sets for finding in each.findings]

    @property
    def faults(self) -> list[Finding]:
        """The findings that are faults."""
        return [finding for finding in self.findings if finding.fault]

    @property
    def shifts(self) -> dict[float, Shift]:
        """For each scale, the shift of the set as a whole."""
        return {float(each.scale): each.shift for each in self._sets if each.scale}

    def to_json(self) -> str:
        """The report with every file of each finding, and the measurements of every pair."""
        return as_json(self._sets)

    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Write a page with the findings, plots, and overlays of the worst pairs."""
        write_page(as_path("path", path), self._sets)

    def __str__(self) -> str:
        return "\n\n".join(map(as_text, self._sets))

    def __repr__(self) -> str:
        return f"<CheckReport: {' '.join(each.headline for each in self._sets)}>"


def check(
    hr: PathOrUrl | Sequence[Any],
    lr: PathOrUrl | Sequence[PathOrUrl] | None = None,
    *,
    patch: int | None = None,
    accept: str | Iterable[str] = (),
    white_level: float | None = None,
    black_level: float | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **source_options: Any,
) -> CheckReport:
    """Find shifts, rotations, orphans, swapped colours and other faults in a paired dataset.

    A fault does not raise. Look at `.ok` and `.faults` of the result, or print it.

    Args:
        hr, lr: Give them as for `open_source`, whose options also apply. `hr` alone may be a generated dataset, a pack,
            an open source of pairs, or a sequence of (hr, lr).
        patch: Name the pairs that are too small for a patch of this side, in HR pixels.
        accept: Show findings of these kinds, such as "brightness", but do not count them as faults.
        white_level, black_level: The range of the values. By default, it is taken from twelve pairs.
        workers: Examine this many pairs at once.
        progress: It is called with the number of pairs that are done, and their total.

    >>> pairs = [(image, image[::4, ::4]) for image in srdata.open_source("photos")]
    >>> report = srdata.check(pairs)
    >>> report.ok, [fault.kind for fault in report.faults], report.shifts[4].dx
    (False, ['shift'], -1.5)
    """
    options: dict[str, Any] = {
        "white_level": white_level,
        "black_level": black_level,
        "workers": workers,
        "progress": progress,
    }
    return CheckReport(check_dataset(hr, lr, patch=patch, accept=accept, **options, **source_options))
