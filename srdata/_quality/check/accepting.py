"""`--accept`: the kinds of finding that the user expects."""

import dataclasses
from collections.abc import Collection, Iterable

from srdata._base import checks
from srdata._quality.check.findings import FAULTS, WARNINGS, Finding

# One measurement gives either, and in dark or hazy pairs it is the scene's colours that decide which.
_OFFSETS = {"brightness", "colour"}
_NO_PAIR = "same-file"  # nothing was compared, so there is nothing to accept


def accepted_kinds(given: str | Iterable[str]) -> frozenset[str]:
    """The kinds that these values of the option name. Each may hold several, between commas."""
    words = (word.strip().lower() for word in (given if isinstance(given, str) else ",".join(given)).split(","))
    known = [kind for kind in (*FAULTS, *WARNINGS) if kind != _NO_PAIR]
    kinds = {checks.one_of("--accept", "colour" if word == "color" else word, known) for word in words if word}
    return frozenset(kinds | _OFFSETS if kinds & _OFFSETS else kinds)


def judged(finding: Finding, accepted: Collection[str]) -> Finding:
    """The finding marked as accepted, or a fault with the option that would accept it."""
    if finding.kind in accepted:
        return dataclasses.replace(finding, fault=False, accepted=True)
    if finding.fault and finding.kind != _NO_PAIR:
        hint = f"If this is expected, add `--accept {finding.kind}`."
        return dataclasses.replace(finding, remedy=f"{finding.remedy} {hint}")
    return finding
