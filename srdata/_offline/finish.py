"""The last pass: the manifest, and the lists or containers, written in the order of the sources' names."""

import array
import bisect
import contextlib
import logging
import os
import shutil
from pathlib import Path

import numpy as np

from srdata._base.files import PARTIAL_SUFFIX
from srdata._base.rng import text_key
from srdata._io.generated import Store
from srdata._io.manifest import HR, MANIFEST, PairRecord, read_description
from srdata._offline.naming import stem_of
from srdata._offline.settings import Settings
from srdata._offline.workspace import MADE, NEXT, Records, describe, noticed_stems, publish, remove
from srdata._offline.writers.base import Add, Target

_log = logging.getLogger("srdata")


def finish(out: Path, settings: Settings, names: list[str], *, prune: bool) -> bool:
    """Finish the dataset, unless some source has no record yet. No other run may be at work on it."""
    publish(out)
    records = Records(out, settings)
    if not all(name in records.known for name in names):
        return False
    if not prune:  # a shard that started later may have found more sources
        names = sorted(names + records.orphans(names))
    stems = noticed_stems(out)
    if not (records.has_receipts or stems) and len(names) == len(records.known) and _is_whole(out):
        shutil.rmtree(out / MADE, ignore_errors=True)
        return True
    staged = out / NEXT
    staged.mkdir()
    try:
        kept = _write(out, settings, names, records)
        _sweep(out, settings, stems | {known.stem for known in records.known.values()}, kept)
        _seal(out, staged)
    finally:
        publish(out)  # after a failure, this gives the disk space back
    return True


def _is_whole(out: Path) -> bool:
    files = read_description(out).files
    return files is not None and all((out / n).is_file() and (out / n).stat().st_size == s for n, s in files.items())


def _write(out: Path, settings: Settings, names: list[str], records: Records) -> "array.array[int]":
    """Returns a key for the file name of each pair."""
    output, store, kept = settings.output, Store(out), array.array("q")
    if output.is_gathered:
        _log.info("Gathering the pairs as %s.", settings.format)

    def moved(add: Add, pair: PairRecord) -> PairRecord:
        kept.append(text_key(pair.name + pair.suffix))
        data = {role: store.read_verified(image) for role, image in pair.images.items() if output.is_gathered}
        places = add(pair, data)
        return pair._replace(images={role: image._replace(place=places[role]) for role, image in pair.images.items()})

    with contextlib.ExitStack() as stack:
        manifest = stack.enter_context((out / NEXT / MANIFEST).open("wb"))
        add = None
        for record in filter(None, map(records.get, names)):
            if record.pairs:
                target = Target(out / NEXT, list(settings.pipelines), settings.file_size * 1e6)
                add = add or stack.enter_context(output.writer(target))  # no writer has to cope with no pairs
                record = record._replace(pairs=tuple(moved(add, pair) for pair in record.pairs))
            manifest.write(record.to_bytes())
    return kept


def _sweep(out: Path, settings: Settings, stems: set[str], kept: "array.array[int]") -> None:
    """Remove what killed jobs, and sources that have since changed, left behind. Files of the user's own stay."""
    np.frombuffer(kept, np.int64).sort()
    for role in (HR, *settings.pipelines):
        for folder, _, files in os.walk(out / role):
            prefix = "".join(f"{part}/" for part in Path(folder).relative_to(out / role).parts)
            for file in files:
                key = text_key(prefix + file)
                is_kept = bisect.bisect_left(kept, key) < bisect.bisect_right(kept, key)
                is_partial = file.startswith(".") and file.endswith(PARTIAL_SUFFIX)
                if is_partial or (not is_kept and stem_of(settings, prefix + file) in stems):
                    remove(out, f"{role}/{prefix}{file}")


def _seal(out: Path, staged: Path) -> None:
    files = {}
    for path in staged.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())  # what it was made from is about to be deleted
            files[path.relative_to(staged).as_posix()] = path.stat().st_size
    describe(out, read_description(out)._replace(files=dict(sorted(files.items()))), staged)
