"""The result of `srdata check`, and its forms as text and JSON."""

import dataclasses
import json
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from srdata._base.text import counted
from srdata._quality.examine import Examined
from srdata._quality.findings import FAULTS, Finding
from srdata._quality.matching import Matched
from srdata._quality.resizers import KNOWN, resize_call
from srdata._quality.shift import Shift

_JSON_VERSION = 1
_FILES_SHOWN = 20


class Origin(NamedTuple):
    """A resizer that reproduces some of the pairs."""

    names: list[str]  # the first, and those that give the same pixels
    pairs: int
    differing: float  # the share of values that are not reproduced exactly
    edges: bool  # whether it fits at the edges too


@dataclasses.dataclass(frozen=True)
class Report:
    """What was found in one set of pairs."""

    label: str
    matched: Matched | None  # None if the set cannot be opened
    pairs: list[Examined]  # those that can be read
    scale: Fraction | None
    shift: Shift
    origins: list[Origin]
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return not any(finding.fault for finding in self.findings)

    @property
    def verdict(self) -> str:
        if not self.ok:
            kinds = dict.fromkeys(FAULTS[finding.kind] for finding in self.findings if finding.fault)
            return f"Faults found: {', '.join(kinds)}."
        if not self.shift.reliable:
            return "No faults found, but these pictures cannot show whether LR is aligned with HR."
        return "No faults found. LR is aligned with HR."

    def summary(self) -> Iterator[tuple[str, str]]:
        """The facts about the set, each with a title."""
        yield "Pairs", f"{len(self.pairs):,}" + (f" at scale {float(self.scale):g}" if self.scale else "")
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


def as_text(report: Report) -> str:
    lines = [report.label, *(f"  {title + ':':<13}{text}" for title, text in report.summary())]
    for finding in report.findings:
        lines += ["", f"{'FAULT' if finding.fault else 'Warning'}: {finding.message}"]
        lines += [f"    {name}  {detail}".rstrip() for name, detail in finding.files[:_FILES_SHOWN]]
        if len(finding.files) > _FILES_SHOWN:
            lines.append(f"    and {len(finding.files) - _FILES_SHOWN:,} more, which --json lists")
        lines.append(f"  {finding.remedy}")
    return "\n".join(map(printable, [*lines, "", report.verdict]))


def printable(text: str) -> str:
    """Text in which a file's name can neither start a line nor command the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def as_json(reports: list[Report]) -> str:
    document = {"version": _JSON_VERSION, "ok": all(r.ok for r in reports), "sets": list(map(_set_entry, reports))}
    return json.dumps(document, indent=1, allow_nan=False)


def json_number(value: float) -> float | None:
    """JSON has no NaN and no infinity."""
    return value if math.isfinite(value) else None


def _set_entry(report: Report) -> dict[str, Any]:
    return {
        "label": report.label,
        "ok": report.ok,
        "verdict": report.verdict,
        "scale": report.scale and float(report.scale),
        "shift": _shift_entry(report.shift),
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
                "offsets": pair.colours and [round(offset, 2) for offset in pair.colours.offsets],
            }
            for pair in report.pairs
        ],
    }


def _shift_entry(shift: Shift) -> dict[str, Any]:
    return {name: json_number(round(value, 4)) for name, value in vars(shift).items()} | {"reliable": shift.reliable}
