"""The measures of a whole source: from the store where it has them, and otherwise from the pixels."""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srdata._base.errors import ImageError, Unreachable
from srdata._base.nodata import missing_in
from srdata._base.progress import shown_progress
from srdata._curate.store import Record, Store
from srdata._generate.on_ray import run_jobs
from srdata._images.decoding import in_memory
from srdata._quality.measures.fingerprints import LENGTH, fingerprint_of
from srdata._quality.measures.picture import Measures, measure
from srdata._quality.measures.planes import THUMBNAIL
from srdata._sources.source import Source, folder_of, in_reading_order, label_of, options_of_clips, rows_of, table_of
from srdata._version import VERSION

_MEASURES_VERSION = 1  # raise it when a measure changes
_KEY_BYTES = 16
_FRAMES = 5  # of a clip, between which its motion is measured
_IN_A_JOB, _IN_A_JOB_ON_RAY = 4, 32


class Measurements:
    """A row for each item. Thumbnails stay in the store, since a million of them would take a gigabyte."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.numbers = np.full((len(source), len(Measures._fields)), np.nan, np.float32)
        self.fingerprints = np.zeros((len(source), LENGTH), np.int8)
        self.errors: dict[int, str] = {}
        self._keys = np.zeros((len(source), _KEY_BYTES), np.uint8)
        self._store = Store(label_of(source) if len(source) and _is_stored(source, 0) else None)

    def close(self) -> None:
        self._store.close()

    def column(self, name: str) -> np.ndarray:
        if name == "side":
            return np.minimum(self.column("height"), self.column("width"))
        return self.numbers[:, Measures._fields.index(name)]

    def thumbnail(self, index: int) -> np.ndarray:
        record = self._store.get(self._keys[index].tobytes())
        assert record is not None
        return np.frombuffer(record.thumbnail, np.uint8).reshape(THUMBNAIL, THUMBNAIL)

    def fill(self, workers: int | None, ray: bool | str) -> None:
        label = label_of(self.source)
        missing = []
        for index in shown_progress(in_reading_order(self.source), f"Looking through {label}"):
            key = _key_of(self.source, index)
            self._keys[index] = np.frombuffer(key, np.uint8)
            if record := self._store.get(key):
                self._enter(index, record)
            else:
                missing.append(index)
        if not missing:
            return
        size = _IN_A_JOB_ON_RAY if ray else _IN_A_JOB
        jobs = (_Job(self.source.name(missing[at]), missing[at : at + size]) for at in range(0, len(missing), size))
        with contextlib.closing(run_jobs(_Measuring(self.source), jobs, workers, ray)) as outcomes:
            records = itertools.chain.from_iterable(outcomes)
            for index, record in shown_progress(records, f"Measuring {label}", len(missing)):
                self._store.put(self._keys[index].tobytes(), record)
                self._enter(index, record)
        self._store.save()

    def _enter(self, index: int, record: Record) -> None:
        if record.error:
            self.errors[index] = record.error
        else:
            self.numbers[index] = np.frombuffer(record.numbers, np.float32)
            self.fingerprints[index] = np.frombuffer(record.fingerprint, np.int8)


def _is_stored(source: Source, index: int) -> bool:
    reader, location = table_of(source).locate(rows_of(source, index)[0])
    return reader.is_stored(location.row)


def _key_of(source: Source, index: int) -> bytes:
    """It changes with an item's files, and with how they are read. Where nothing can say so, it is never the same."""
    if not _is_stored(source, index):
        return os.urandom(_KEY_BYTES)
    table = table_of(source)
    is_clip = bool(options_of_clips(source))
    key = hashlib.blake2b(repr((VERSION, _MEASURES_VERSION, is_clip)).encode(), digest_size=_KEY_BYTES)
    for row, side in itertools.product(rows_of(source, index), range(len(table.sides))):
        reader, at = table.locate(row, side)
        stamp = reader.stamp(at.row)
        key.update(repr((stamp, reader.reading, at.page, at.left, at.height, at.width)).encode())
        if not stamp:
            try:
                reader.digest(at.row, max(at.page, 0), key.update)
            except (ValueError, OSError):
                return os.urandom(_KEY_BYTES)
    return key.digest()


class _Job(NamedTuple):
    name: str  # of its first item
    indices: list[int]


class _Measuring(NamedTuple):
    source: Source

    def do(self, job: _Job) -> list[tuple[int, Record]]:
        if (folder := folder_of(self.source[job.indices])) and not folder.exists():
            raise FileNotFoundError(f"A worker cannot see {folder}. Every node needs the sources, under the same path.")
        return [(index, self._record(index)) for index in job.indices]

    def give_up(self, job: _Job, reason: str) -> list[tuple[int, Record]]:
        raise OSError(f"The job of {job.name} and the pictures after it {reason}")

    def _record(self, index: int) -> Record:
        try:
            measures, thumbnail = measure(*judged_pixels(self.source, index))
        except Unreachable:
            raise
        except (ValueError, OSError) as error:
            return Record(error=str(error) or type(error).__name__)
        numbers = np.array(measures, np.float32)
        return Record(numbers.tobytes(), fingerprint_of(thumbnail).tobytes(), "", thumbnail.tobytes())


def judged_pixels(source: Source, index: int) -> tuple[np.ndarray, bool]:
    """An item's HR image or a few frames of its clip, and whether that has alpha. All of the item is decoded."""
    frames = _frames(source, index)
    first, has_alpha = next(frames)
    if first.ndim == 4:  # a clip that is stored whole
        return first[_chosen(len(first))], has_alpha
    if not options_of_clips(source):
        return first, has_alpha
    chosen = _chosen(len(rows_of(source, index)))
    held = {0: first}
    for number, (frame, _) in enumerate(frames, 1):
        if frame.shape != first.shape:
            raise ImageError(f"Frame {number} has shape {frame.shape}, and the first has {first.shape}.")
        if number in chosen:
            held[number] = frame
    return np.stack([np.atleast_3d(held[number]) for number in chosen]), has_alpha


def _frames(source: Source, index: int) -> Iterator[tuple[np.ndarray, bool]]:
    for row in rows_of(source, index):
        pixels, facts = table_of(source).pictures(row)[0]
        image = in_memory(pixels)
        if image.ndim < 4 and not facts.keeps_alpha and (holes := missing_in(image, facts.nodata)).any():
            plain = np.asarray(image)  # the value in its holes would swamp the picture's range
            image = np.where(holes, plain.dtype.type(0 if holes.all() else plain[~holes].mean()), plain)
        yield np.asarray(image), facts.keeps_alpha


def _chosen(count: int) -> list[int]:
    """The first, the middle and the last are among them."""
    return [min(count - 1, step * count // (_FRAMES - 1)) for step in range(_FRAMES)]
