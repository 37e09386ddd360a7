"""Holding a generated dataset against its own manifest."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from srdata._base.errors import ImageError
from srdata._quality.check.alignment import TOLERANCE, excess
from srdata._quality.check.examine import Examined
from srdata._quality.check.findings import Finding, about
from srdata._registration.measure import Shift
from srdata._registration.regions import LOCAL_TOLERANCE
from srdata._sources.generated import DatasetFiles
from srdata._sources.manifest import HR, MANIFEST, lines_of, parse_record


def record_findings(folder: Path, lr_names: list[str], lr_name: str) -> Iterator[Finding]:
    """The images of one scale whose bytes have changed, and the sources that gave no pair."""
    store = DatasetFiles(folder)
    changed = []
    failed = []
    for number, (_, line) in enumerate(lines_of(folder / MANIFEST), 1):
        record = parse_record(line, lr_names, f"{folder / MANIFEST}, line {number},")
        if record.error or record.skipped:
            failed.append((record.source, (record.error or "skipped").removeprefix(f"{record.source}: ")))
        for pair in record.pairs:
            for role in (HR, lr_name, *(pair.extras or ())):
                try:
                    store.read_verified(pair.images[role])
                except ImageError:
                    changed.append((pair.name + pair.suffix_of(role), f"in {role}"))
    yield from about(
        "changed",
        changed,
        "These images are missing, or do not match the checksums that were recorded when they were made.",
        "Copy the dataset again, or make it again in a new folder.",
    )
    yield from about(
        "left-out",
        failed,
        "These sources gave no pair.",
        "If you need them, mend them, and run the command that made the dataset again.",
        fault=False,
    )


def as_aligned(finding: Finding, settings: Mapping[str, Any], pairs: list[Examined], whole: Shift) -> Finding:
    """A finding about a dataset that `srdata align` made. What that command leaves by design is only a warning."""
    if finding.kind in ("brightness", "colour"):
        remedy = "Two shots differ so by nature. `srdata align --match colour` gives HR the colours of LR."
        return dataclasses.replace(finding, fault=False, remedy=remedy)
    if finding.kind not in TOLERANCE or not settings.get("tile"):
        return finding
    is_local = excess(whole, finding.kind, pairs[0].radius) < 0
    # A drift moves each edge by half its size.
    limit = (2 if finding.kind == "drift" else 1) * LOCAL_TOLERANCE - TOLERANCE[finding.kind]
    if is_local and all(excess(pair.shift, finding.kind, pair.radius) < limit for pair in pairs):
        remedy = "`srdata align` fits whole pictures, and a single tile may stay up to a pixel off."
        return dataclasses.replace(finding, fault=False, remedy=remedy)
    return finding
