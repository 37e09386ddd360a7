"""A dataset that `srdata generate` made, as a reader."""

import hashlib
import io
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srdata._base.errors import ImageError, require
from srdata._images.decoding import Facts, Header, Picture, ReadOptions, Reopening, decode, facts_in_mode
from srdata._images.formats.stored import Bands, declared_nodata
from srdata._images.images import as_path
from srdata._images.labels import decode_labels
from srdata._images.modes import usual_bands
from srdata._sources.containers.lmdb import DATA_FILE, connect
from srdata._sources.containers.storage import Access, Disk
from srdata._sources.large_files import FETCHED_WHOLE, LargeFiles
from srdata._sources.manifest import (
    HR,
    MANIFEST,
    ImageRecord,
    Location,
    PairRecord,
    bands_beside,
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
        self._disk = Disk(Access())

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

    def reopening(self, place: Location, size: int) -> Reopening | None:
        """None if its file is missing, which reading it will say."""
        file = self._disk.file(str(self._folder / place.file))
        return file and Reopening(lambda: self._disk.open(file, place.offset, size), file)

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


class _Image(NamedTuple):
    place: Location
    size: int
    checksum: str  # its beginning
    shape: tuple[int, ...]


class _Pair(NamedTuple):
    name: str
    dtype: np.dtype
    bands: Bands | None  # of HR
    nodata: float | None
    values: dict[str, Any]  # of each column
    images: list[_Image]  # HR and LR

    def bands_of(self, image: _Image) -> Bands | None:
        return bands_beside(self.bands, self.images[0].shape, image.shape)


class Generated(Reader):
    """Pairs in the manifest's order. It gives their headers too, so no image is opened before it is needed."""

    is_generated = True

    def __init__(
        self, folder: Path, pairs: Iterator[PairRecord], role: str, mode: str | None, columns: dict[str, str]
    ) -> None:
        super().__init__(folder, ReadOptions(mode))
        self._folder_read = folder.absolute()
        self._store = DatasetFiles(folder)
        self._opened = time.time()
        self._columns = columns
        self._large = LargeFiles()
        self._rows = Names.of(_row(pair, role) for pair in pairs)

    def __len__(self) -> int:
        return len(self._rows)

    def columns(self) -> dict[str, str]:
        return self._columns

    def name(self, row: int) -> str:
        return self._pair(row).name

    def paths(self, rows: np.ndarray) -> Iterator[Path]:
        yield self._folder_read
        for row in rows.tolist():
            yield from (self._folder_read / image.place.file for image in self._pair(row).images)

    def facts(self, row: int, page: int) -> tuple[Facts, ...]:
        pair = self._pair(row)
        return tuple(self._facts(pair, image) for image in pair.images)

    def pictures(self, row: int, page: int) -> tuple[Picture, ...]:
        pair = self._pair(row)
        return tuple(self._picture(pair, image) for image in pair.images)

    def value(self, row: int, column: str) -> Any:
        pair = self._pair(row)
        if column not in pair.values or self._columns[column] == META:
            return pair.values.get(column)
        image = _image(*pair.values[column])
        reading = ReadOptions(labels=self._columns[column])
        return decode_labels(self._read(pair, image), self._label(pair, image), reading).pixels

    def has(self, row: int, column: str) -> bool:
        return column in self._pair(row).values

    def _pair(self, row: int) -> _Pair:
        name, dtype, bands, nodata, values, *images = json.loads(self._rows[row])
        nodata = declared_nodata(nodata, np.dtype(dtype))
        return _Pair(name, np.dtype(dtype), bands and Bands(*bands), nodata, values, [_image(*each) for each in images])

    def _facts(self, pair: _Pair, image: _Image) -> Facts:
        facts = facts_in_mode(Header(image.shape, pair.dtype), pair.bands_of(image), self.reading.mode, pair.name)
        return facts._replace(nodata=pair.nodata)

    def _picture(self, pair: _Pair, image: _Image) -> Picture:
        label = self._label(pair, image)
        facts = self._facts(pair, image)
        reading = self.reading._replace(pages="volume" if len(image.shape) == 4 else None)
        bands = pair.bands_of(image) or usual_bands(image.shape)
        may_be_large = image.place.key is None and pair.name.endswith(".tif")
        reopening = self._store.reopening(image.place, image.size) if may_be_large else None

        def decoded() -> Picture:
            if reopening and image.size > FETCHED_WHOLE and not self._store.changed_since(image.place, self._opened):
                with reopening.open() as file:
                    return decode(file, label, reading, 0, bands, reopening)
            with self._read(pair, image) as file:
                return decode(file, label, reading, 0, bands, reopening)

        pixels, found = self._large.picture((image.place, reading, reopening and reopening.version), decoded)
        if found.header != facts.header:
            shape, dtype = found.header
            raise ImageError(f"{label} is {dtype} of shape {shape}, unlike its record. {_REMEDY}")
        return Picture(pixels, found._replace(bands=facts.bands))

    def _label(self, pair: _Pair, image: _Image) -> str:
        return f"{pair.name} in {Path(self.label, image.place.file.partition('/')[0])}"

    def _read(self, pair: _Pair, image: _Image) -> io.BytesIO:
        data = self._store.read(image.place, image.size)
        # An update may have come between HR and LR. Only then is the checksum worth its time.
        is_suspect = self._store.changed_since(image.place, self._opened)
        if is_suspect and not hashlib.sha256(data).hexdigest().startswith(image.checksum):
            raise ImageError(f"{self._label(pair, image)} has changed since the dataset was opened. Open it again.")
        return io.BytesIO(data)


def _image(place: list[Any], size: int, checksum: str, shape: list[int]) -> _Image:
    return _Image(Location(*place), size, checksum, tuple(shape))


def _row(pair: PairRecord, role: str) -> str:
    """What reading a pair needs of its record, which is mostly plans and checksums."""
    images = {name: (each.place, each.size, each.sha256[:12], each.shape) for name, each in pair.images.items()}
    values = (pair.fields or {}) | {name: images[name] for name in pair.extras or ()}
    row = [pair.name + pair.suffix, pair.dtype, pair.bands, pair.nodata, values, images[HR], images[role]]
    return json.dumps(row, separators=(",", ":"))
