"""A dataset that `srdata generate` made, as a reader."""

import hashlib
import io
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.errors import ImageError, require
from srdata._images.decoding import Facts, Header, Picture, Reading, decode, facts_in_mode
from srdata._images.formats.stored import Bands
from srdata._images.images import as_path
from srdata._images.labels import decode_labels
from srdata._images.modes import usual_bands
from srdata._sources.containers.lmdb import DATA_FILE, connect
from srdata._sources.manifest import (
    HR,
    MANIFEST,
    ImageRecord,
    Location,
    PairRecord,
    check_finished,
    lines_of,
    parse_record,
)
from srdata._sources.names import Names
from srdata._sources.pack import Pack
from srdata._sources.reader import META, Reader

_REMEDY = "Run the same `srdata generate` again, or copy the dataset again."
_CLOCK_TICK = 0.02  # seconds


def open_generated(path: Path, *, lr: str | os.PathLike[str] | None = None, mode: str | None = "rgb") -> Reader:
    """The pairs of one scale. Where there are several, `lr` names one, as "lr_x2" or as that folder's path."""
    description = check_finished(path)
    role = chosen_lr(path, description.lr_names, lr)
    manifest = path / MANIFEST
    if not manifest.is_file() or manifest.stat().st_size != (description.files or {}).get(MANIFEST):
        raise ImageError(f"{manifest} is missing, cut short or edited. {_REMEDY}")
    pairs = (
        pair
        for number, (_, line) in enumerate(lines_of(manifest), 1)
        for pair in parse_record(line, description.lr_names, f"{manifest}, line {number},").pairs
    )
    if description.settings["format"] == "pack" and (first := next(pairs, None)):
        if not (pack := path / first.images[role].place.file).is_file():
            raise ImageError(f"{pack} is missing. {_REMEDY}")
        packed = Pack(pack, mode)
        packed.is_generated = True
        return packed
    source = Generated(path, pairs, role, mode, description.columns)
    if len(source) == 0:
        raise ImageError(f"{path} holds no pairs, since every source or tile was left out. {MANIFEST} says why.")
    return source


def folders_of_version_1_clips(path: Path, lr: str | None) -> tuple[str, str]:
    """HR and LR of a dataset of clips that has no manifest."""
    lr_names = sorted(folder.name for folder in path.glob("lr_x*") if folder.is_dir())
    if (path / ".unfinished").exists() or not lr_names:
        raise ImageError(
            f"{path} is not finished. Generate it again, into a new folder; or take the clips that it has, by giving "
            f"{path / HR} with its LR folder as `lr`."
        )
    return str(path / HR), str(path / chosen_lr(path, lr_names, lr))


def chosen_lr(path: Path, lr_names: list[str], lr: Any) -> str:
    if lr is None and len(lr_names) == 1:
        return lr_names[0]
    if lr is not None:
        given = as_path("lr", lr)
        name = given.name.removesuffix(".lmdb").removesuffix(".pack")
        if name in lr_names and (len(given.parts) == 1 or given.parent.resolve() == path.resolve()):
            return name
    choices = " or ".join(f"lr={name!r}" for name in lr_names)
    raise ValueError(
        f"{path} is a generated dataset, and lr is {lr and str(lr)!r}. Choose its scale with {choices}; "
        f"on the command line, as in --lr {lr_names[0]}."
    )


class DatasetFiles:
    """Reads the bytes of a dataset's images, whatever holds them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._databases: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return DatasetFiles, (self._folder,)

    def read(self, place: Location, size: int) -> bytes:
        path = self._folder / place.file
        try:
            data = _read_range(path, place.offset, size) if place.key is None else self._look_up(place.file, place.key)
        except (OSError, UnicodeError) as error:
            raise ImageError(f"{path} cannot be read ({getattr(error, 'strerror', error)}). {_REMEDY}") from None
        if len(data) != size:
            raise ImageError(f"{path} is cut short or has been changed. {_REMEDY}")
        return data

    def read_verified(self, image: ImageRecord) -> bytes:
        data = self.read(image.place, image.size)
        if hashlib.sha256(data).hexdigest() != image.sha256:
            raise ImageError(f"{self._folder / image.place.file} does not match its checksum. {_REMEDY}")
        return data

    def changed_since(self, place: Location, moment: float) -> bool:
        path = self._folder / place.file
        # A file's clock runs in ticks, and moving it into place counts as a change.
        return (path if place.key is None else path / DATA_FILE).stat().st_ctime > moment - _CLOCK_TICK

    def _look_up(self, file: str, key: str) -> bytes:
        lmdb = require("lmdb", extra="lmdb", purpose=f"Reading {self._folder / file}")
        if file not in self._databases:
            self._databases[file] = connect((self._folder / file).resolve())
        try:
            with self._databases[file].begin() as transaction:
                return transaction.get(key.encode(), b"")
        except lmdb.Error as error:
            raise ImageError(f"{self._folder / file} is damaged ({error}). {_REMEDY}") from None


def _read_range(path: Path, offset: int, size: int) -> bytes:
    if offset + size > path.stat().st_size:  # a read takes all the memory that it is asked for
        return b""
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


class Generated(Reader):
    """Pairs in the manifest's order. It gives their headers too, so no image is opened before it is needed."""

    is_generated = True

    def __init__(
        self, folder: Path, pairs: Iterator[PairRecord], role: str, mode: str | None, columns: dict[str, str]
    ) -> None:
        super().__init__(folder, Reading(mode))
        self._folder_read = folder.absolute()
        self._store, self._opened = DatasetFiles(folder), time.time()
        self._columns = columns
        self._rows = Names.of(_row(pair, role) for pair in pairs)

    def __len__(self) -> int:
        return len(self._rows)

    def columns(self) -> dict[str, str]:
        return self._columns

    def name(self, row: int) -> str:
        return json.loads(self._rows[row])[0]

    def paths(self, rows: np.ndarray) -> Iterator[Path]:
        yield self._folder_read
        for row in rows.tolist():
            *_, hr, lr = json.loads(self._rows[row])
            yield from (self._folder_read / Location(*image[0]).file for image in (hr, lr))

    def facts(self, row: int, page: int) -> tuple[Facts, ...]:
        name, dtype, bands, _, *images = json.loads(self._rows[row])
        headers = (Header(tuple(shape), np.dtype(dtype)) for *_, shape in images)
        return tuple(facts_in_mode(header, bands and Bands(*bands), self.reading.mode, name) for header in headers)

    def pictures(self, row: int, page: int) -> tuple[Picture, ...]:
        name, _, bands, _, *images = json.loads(self._rows[row])
        pictures = []
        for image, facts in zip(images, self.facts(row, 0), strict=True):
            file, label = self._read(name, *image[:3])
            picture = decode(file, label, self.reading, bands=Bands(*bands) if bands else usual_bands(image[3]))
            if (found := picture.facts.header) != facts.header:
                raise ImageError(f"{label} is {found.dtype} of shape {found.shape}, unlike its record. {_REMEDY}")
            pictures.append(Picture(picture.pixels, picture.facts._replace(bands=facts.bands)))
        return tuple(pictures)

    def value(self, row: int, column: str) -> Any:
        name, _, _, values, *_ = json.loads(self._rows[row])
        if column not in values or self._columns[column] == META:
            return values.get(column)
        return decode_labels(*self._read(name, *values[column][:3]), Reading(labels=self._columns[column])).pixels

    def has(self, row: int, column: str) -> bool:
        return column in json.loads(self._rows[row])[3]

    def _read(self, name: str, where: list[Any], size: int, checksum: str) -> tuple[io.BytesIO, str]:
        label = f"{name} in {Path(self.label, where[0].partition('/')[0])}"
        data = self._store.read(place := Location(*where), size)
        # An update may have come between HR and LR. Only then is the checksum worth its time.
        if self._store.changed_since(place, self._opened) and not hashlib.sha256(data).hexdigest().startswith(checksum):
            raise ImageError(f"{label} has changed since the dataset was opened. Open it again.")
        return io.BytesIO(data), label


def _row(pair: PairRecord, role: str) -> str:
    """What reading a pair needs of its record, which is mostly plans and checksums."""
    images = {name: (each.place, each.size, each.sha256[:12], each.shape) for name, each in pair.images.items()}
    values = (pair.fields or {}) | {name: images[name] for name in pair.extras or ()}
    row = [pair.name + pair.suffix, pair.dtype, pair.bands, values, images[HR], images[role]]
    return json.dumps(row, separators=(",", ":"))
