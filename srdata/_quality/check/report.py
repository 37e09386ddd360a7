"""The result of `srdata check`, and its forms as text and JSON."""

import dataclasses
import json
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from srdata._base.levels import full_range
from srdata._base.wording import counted, printable
from srdata._quality.check.alignment import ANGLES, Bound, in_pixels
from srdata._quality.check.examine import Examined
from srdata._quality.check.findings import FAULTS, Finding
from srdata._quality.matching import Matched
from srdata._quality.resizers import KNOWN, resize_call
from srdata._registration.measure import Shift

_JSON_VERSION = 1
_FILES_SHOWN = 20


class ResizerMatch(NamedTuple):
    """A resizer that reproduces some of the pairs."""

    names: list[str]  # the first, and those that give the same pixels
    pairs: int
    differing: float  # the share of values that are not reproduced exactly
    edges: bool  # whether it fits at the edges too


@dataclasses.dataclass(frozen=True)
class SetReport:
    """What was found in one set of pairs."""

    label: str
    matched: Matched | None  # None if the set cannot be opened
    pairs: list[Examined]  # those that can be read
    scale: Fraction | None
    shift: Shift
    bounds: dict[str, Bound]  # for each kind of misalignment
    origins: list[ResizerMatch]
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return not any(finding.fault for finding in self.findings)

    @property
    def verdict(self) -> str:
        return " ".join([self.headline, *self.qualifications()])

    @property
    def headline(self) -> str:
        if not self.ok:
            return f"Faults found: {_listed(finding for finding in self.findings if finding.fault)}."
        if self.bounds["shift"].pairs:
            return "No faults found."
        pictures = "these pairs, taken one by one," if self.shift.reliable else "these pictures"
        return f"No faults found, but {pictures} cannot show whether LR is aligned with HR."

    def qualifications(self) -> Iterator[str]:
        """What was accepted, and how far a verdict of no faults reaches."""
        if accepted := _listed(finding for finding in self.findings if finding.accepted):
            yield f"Accepted: {accepted}."
        if not (self.ok and self.bounds["shift"].pairs):
            return
        assert self.matched is not None
        total = len(self.matched.hr)
        for count in sorted({bound.pairs for bound in self.bounds.values()}, reverse=True):
            kinds = [kind for kind, bound in self.bounds.items() if bound.pairs == count]
            if not count:
                yield f"Could not be pinned down: {', '.join(kinds)}."
                continue
            amounts = ", ".join(f"{kind} within {self.bounds[kind].within:.2f}" for kind in kinds)
            share = f"{'only ' if count < total else ''}{count:,} of {counted(total, 'pair')}"
            corners = " (angles at the corners)" if ANGLES.keys() & kinds else ""
            yield f"Measured on {share}: {amounts} HR px{corners}."
        yield "Lens distortion and local warps were not measured."

    def summary(self) -> Iterator[tuple[str, str]]:
        """The facts about the set, each with a title."""
        yield "Pairs", f"{len(self.pairs):,}" + (f" at scale {float(self.scale):g}" if self.scale else "")
        for dtype, (black, white) in {pair.hr.dtype: pair.levels for pair in self.pairs}.items():
            if (black, white) != full_range(dtype):
                yield "Levels", f"{dtype} is taken to run from {black:g} to {white:g} (--black-level, --white-level)"
        if self.scale:
            yield "Alignment", str(self.shift)
        for (name, *alike), pairs, differing, edges in self.origins:
            how = f"but for rounding in {differing * 100:.2g}% of values" if differing else "exactly"
            where = "" if edges else ", away from the edges (as in tiles that were cut after resizing)"
            yield "Made by", f"{name}: reproduces {counted(pairs, 'pair')} {how}{where}"
            if alike:
                yield "Same pixels", "; ".join(alike)
            yield "Reproduce", resize_call("hr", "lr.shape[:2]", **KNOWN[name])
        if self.pairs and not self.origins:
            yield "Made by", "no known resizer alone"


def _listed(findings: Iterable[Finding]) -> str:
    return ", ".join(dict.fromkeys(FAULTS[finding.kind] for finding in findings if finding.kind in FAULTS))


def as_text(report: SetReport) -> str:
    lines = [report.label, *(f"  {title + ':':<13}{text}" for title, text in report.summary())]
    for finding in report.findings:
        title = "FAULT" if finding.fault else "Accepted" if finding.accepted else "Warning"
        lines += ["", f"{title}: {finding.message}"]
        lines += [f"    {name}  {detail}".rstrip() for name, detail in finding.files[:_FILES_SHOWN]]
        if len(finding.files) > _FILES_SHOWN:
            lines.append(f"    and {len(finding.files) - _FILES_SHOWN:,} more, which --json lists")
        lines.append(f"  {finding.remedy}")
    return "\n".join(map(printable, [*lines, "", report.verdict]))


def as_json(reports: list[SetReport]) -> str:
    document = {"version": _JSON_VERSION, "ok": all(r.ok for r in reports), "sets": list(map(_set_entry, reports))}
    return json.dumps(document, indent=1, allow_nan=False)


def json_number(value: float) -> float | None:
    """JSON has no NaN and no infinity."""
    return value if math.isfinite(value) else None


def _set_entry(report: SetReport) -> dict[str, Any]:
    return {
        "label": report.label,
        "ok": report.ok,
        "verdict": report.verdict,
        "scale": report.scale and float(report.scale),
        "shift": _shift_entry(report.shift),
        "measured": {
            kind: {"pairs": bound.pairs, "within": json_number(bound.within)} for kind, bound in report.bounds.items()
        },
        "resizers": [
            {"name": origin.names[0], **origin._asdict(), "options": KNOWN[origin.names[0]]}
            for origin in report.origins
        ],
        "findings": [
            {**vars(finding), "files": [{"name": name, "detail": detail} for name, detail in finding.files]}
            for finding in report.findings
        ],
        "pairs": [
            {
                "hr": pair.name,
                "lr": pair.lr_name,
                "hr_shape": pair.hr.shape,
                "lr_shape": pair.lr.shape,
                "shift": _shift_entry(pair.shift),
                "corners": {
                    kind: json_number(round(abs(in_pixels(pair.shift, kind, pair.radius)[0][0]), 4)) for kind in ANGLES
                },
                "offsets": pair.colours and [round(offset, 2) for offset in pair.colours.offsets],
            }
            for pair in report.pairs
        ],
    }


def _shift_entry(shift: Shift) -> dict[str, Any]:
    return {name: json_number(round(value, 4)) for name, value in vars(shift).items()} | {"reliable": shift.reliable}
