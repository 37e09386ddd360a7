"""The last pass: the manifest, and the lists or containers, written in the order of the sources' names."""

import array
import bisect
import contextlib
import filecmp
import itertools
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from srdata._base.files import PARTIAL_NAME
from srdata._base.ownership import claim, has_checksum
from srdata._base.rng import text_key
from srdata._generate.records import Records
from srdata._generate.report import GenerationReport
from srdata._generate.settings import Settings
from srdata._generate.workspace import (
    MADE,
    NEXT,
    OBSOLETE,
    Written,
    append_names,
    checksums_by_name,
    describe,
    publish,
    read_journal,
    staged_names,
)
from srdata._generate.writers.base import LIST, Add, Target
from srdata._sources.generated import DatasetFiles
from srdata._sources.manifest import HR, MANIFEST, PairRecord, read_description

_log = logging.getLogger("srdata")


def finish(out: Path, settings: Settings, names: list[str], report: GenerationReport, *, prune: bool) -> bool:
    """Finish the dataset, unless some source has no record yet. No other run may be at work on it.

    The report is told of changed files that are replaced, or left in place.
    """
    publish(out)
    records = Records(out, settings)
    if not all(name in records.known for name in names):
        return False
    if not prune:  # a shard that started later may have found more sources
        names = sorted(names + records.orphans(names))
    # These sources may have files that the new manifest will not list.
    changed = {name for name, known in records.known.items() if known.has_pending} | (records.known.keys() - names)
    journals = list((out / MADE).glob("*.names"))
    if not (changed or journals) and _is_intact(out):
        shutil.rmtree(out / MADE, ignore_errors=True)
        return True

    def written() -> Iterator[Written]:
        """The images that these sources have, or once had, as files of their own."""
        if not settings.output.is_gathered:
            for files in itertools.chain(map(records.files, changed), map(read_journal, journals)):
                yield from files

    staged = out / NEXT
    staged.mkdir()
    try:
        kept = _write(out, settings, names, records)
        report.replaced |= _claim_names(out, written())
        obsolete, left = _spare_files(out, _unlisted(written(), kept))
        report._left_in_place |= left
        append_names(out / OBSOLETE, itertools.chain(obsolete, _partial_files(out, settings)))
        _seal(out, settings)
    finally:
        publish(out)  # after a failure, this gives the disk space back
    return True


def _is_intact(out: Path) -> bool:
    files = read_description(out).files
    return files is not None and all(_has_size(out / name, size) for name, size in files.items())


def _has_size(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size


def _write(out: Path, settings: Settings, names: list[str], records: Records) -> "array.array[int]":
    """Returns a key for each file that the new manifest names."""
    output = settings.output
    store = DatasetFiles(out)
    kept = array.array("q")
    if output.is_gathered:
        _log.info("Gathering the pairs as %s.", settings.format)

    def moved(add: Add, pair: PairRecord) -> PairRecord:
        is_moved = output.is_gathered or pair.images[HR].file.startswith(MADE)
        places = add(pair, {role: store.read_verified(image) for role, image in pair.images.items() if is_moved})
        if not output.is_gathered:
            kept.extend(text_key(place.file) for place in places.values())
        images = {role: replace(image, **places[role]._asdict()) for role, image in pair.images.items()}
        return replace(pair, images=images)

    with contextlib.ExitStack() as stack:
        manifest = stack.enter_context((out / NEXT / MANIFEST).open("wb"))
        add = None
        for record in filter(None, map(records.latest, names)):
            if record.pairs:
                target = Target(out / NEXT, list(settings.pipelines), settings.file_size * 1e6, settings.columns or {})
                add = add or stack.enter_context(output.writer(target))  # no writer has to cope with no pairs
                record = replace(record, pairs=tuple(moved(add, pair) for pair in record.pairs))
            manifest.write(record.to_bytes())
    return kept


def _claim_names(out: Path, written: Iterable[Written]) -> set[str]:
    """Refuse to go on unless all that makes way for the new files is srdata's own. Returns what is damaged."""
    staged = set(staged_names(out))
    sizes = read_description(out).files or {}
    has_images = not staged <= {MANIFEST, LIST}  # unlike a first run, which need not read its records again
    checksums = checksums_by_name(file for file in written if file.name in staged) if has_images else {}

    def is_damaged(name: str) -> bool:
        def is_as_written(path: Path) -> bool:
            if name in sizes:
                return _has_size(path, sizes[name])
            is_earlier = has_checksum(path, checksums.get(name, ()))
            return is_earlier or (path.is_file() and filecmp.cmp(path, out / NEXT / name, shallow=False))

        return claim(out, name, is_as_written, is_listed=name in sizes or name in checksums)

    return set(filter(is_damaged, sorted({*sizes, *staged})))


def _unlisted(written: Iterable[Written], kept: "array.array[int]") -> Iterator[Written]:
    np.frombuffer(kept, np.int64).sort()
    for file in written:
        key = text_key(file.name)
        if not file.name.startswith(MADE) and bisect.bisect_left(kept, key) == bisect.bisect(kept, key):
            yield file


def _spare_files(out: Path, files: Iterable[Written]) -> tuple[list[str], set[str]]:
    """Those that are still as srdata wrote them, and may be removed; and those that someone has changed."""
    own = []
    changed = set()
    for name, checksums in checksums_by_name(files).items():
        if has_checksum(out / name, checksums) or not os.path.lexists(out / name):
            own.append(name)
        else:
            changed.add(name)
    return own, changed


def _partial_files(out: Path, settings: Settings) -> Iterator[str]:
    for role in settings.roles:
        for folder, _, files in os.walk(out / role):
            yield from (
                Path(folder, file).relative_to(out).as_posix() for file in files if PARTIAL_NAME.fullmatch(file)
            )


def _seal(out: Path, settings: Settings) -> None:
    sizes = {}
    for name in staged_names(out):
        with (out / NEXT / name).open("r+b") as file:
            os.fsync(file.fileno())  # what it was made from is about to be deleted
            if name.partition("/")[0] not in settings.roles:  # the manifest has the sizes of images
                sizes[name] = os.fstat(file.fileno()).st_size
    describe(out, read_description(out)._replace(files=sizes), out / NEXT)
