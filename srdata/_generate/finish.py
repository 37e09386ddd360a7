"""The last pass: the manifest, and the lists or containers, written in the order of the sources' names."""

import array
import bisect
import contextlib
import itertools
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from srdata._base.files import PARTIAL_NAME
from srdata._base.rng import text_key
from srdata._generate.records import Records
from srdata._generate.settings import Settings
from srdata._generate.workspace import MADE, NEXT, OBSOLETE, append_names, describe, publish, read_names, staged_names
from srdata._generate.writers.base import Add, Target
from srdata._sources.generated import Store
from srdata._sources.manifest import HR, MANIFEST, PairRecord, read_description

_log = logging.getLogger("srdata")


def finish(out: Path, settings: Settings, names: list[str], *, prune: bool) -> bool:
    """Finish the dataset, unless some source has no record yet. No other run may be at work on it."""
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
    staged = out / NEXT
    staged.mkdir()
    try:
        kept = _write(out, settings, names, records)
        if not settings.output.is_gathered:
            written = itertools.chain.from_iterable(
                itertools.chain(map(records.files, changed), map(read_names, journals))
            )
            append_names(out / OBSOLETE, itertools.chain(_unlisted(written, kept), _partial_files(out, settings)))
        _seal(out, settings)
    finally:
        publish(out)  # after a failure, this gives the disk space back
    return True


def _is_intact(out: Path) -> bool:
    files = read_description(out).files
    return files is not None and all((out / n).is_file() and (out / n).stat().st_size == s for n, s in files.items())


def _write(out: Path, settings: Settings, names: list[str], records: Records) -> "array.array[int]":
    """Returns a key for each file that the new manifest names."""
    output, store, kept = settings.output, Store(out), array.array("q")
    if output.is_gathered:
        _log.info("Gathering the pairs as %s.", settings.format)

    def moved(add: Add, pair: PairRecord) -> PairRecord:
        is_moved = output.is_gathered or pair.images[HR].place.file.startswith(MADE)
        places = add(pair, {role: store.read_verified(image) for role, image in pair.images.items() if is_moved})
        if not output.is_gathered:
            kept.extend(text_key(place.file) for place in places.values())
        return pair._replace(images={role: image._replace(place=places[role]) for role, image in pair.images.items()})

    with contextlib.ExitStack() as stack:
        manifest = stack.enter_context((out / NEXT / MANIFEST).open("wb"))
        add = None
        for record in filter(None, map(records.latest, names)):
            if record.pairs:
                target = Target(out / NEXT, list(settings.pipelines), settings.file_size * 1e6, settings.columns or {})
                add = add or stack.enter_context(output.writer(target))  # no writer has to cope with no pairs
                record = record._replace(pairs=tuple(moved(add, pair) for pair in record.pairs))
            manifest.write(record.to_bytes())
    return kept


def _unlisted(written: Iterable[str], kept: "array.array[int]") -> Iterator[str]:
    """Only files that srdata is known to have written are ever removed."""
    np.frombuffer(kept, np.int64).sort()
    for name in written:
        if not name.startswith(MADE) and bisect.bisect_left(kept, key := text_key(name)) == bisect.bisect(kept, key):
            yield name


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
