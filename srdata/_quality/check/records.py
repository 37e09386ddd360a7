"""Holding a generated dataset against its own manifest."""

from collections.abc import Iterator
from pathlib import Path

from srdata._base.errors import ImageError
from srdata._quality.check.findings import Finding, about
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
            failed.append((record.source, record.error or "skipped"))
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
        "Copy the dataset again, or run the same `srdata generate` into a new folder.",
    )
    yield from about(
        "left-out",
        failed,
        "These sources gave no pair.",
        "If you need them, mend them and run `srdata generate` again.",
        fault=False,
    )
