"""Zip files, and tar files such as WebDataset shards. Nothing is extracted, so a member's name never becomes a path."""

import bz2
import contextlib
import io
import lzma
import posixpath
import struct
import tarfile
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.limits import max_pixels
from srdata._base.progress import shown_progress
from srdata._base.rng import text_key
from srdata._base.telling import Notice, Tally
from srdata._sources.containers.base import Indexed
from srdata._sources.containers.cache import IndexFile
from srdata._sources.containers.remote import BLOCK
from srdata._sources.containers.storage import Disk, File, Replaced
from srdata._sources.names import Names

_IN_TAR, _ENCRYPTED = -1, -2  # beside zip's own methods
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its signature, and the lengths of the name and the extras that follow it
_INFLATED_AT_ONCE = 2**28  # a larger member is read as a stream, so that its header is judged before memory is taken
_PART_BYTES = 8 * BLOCK
_WORTH_AN_INDEX = 0.1  # seconds
_REPLACED = Notice("An archive holds several versions, and the last is read, of", "Pack it anew.", noun="file")
_LINKED = Notice("Links in an archive are not followed, which leaves out", "Pack it with `tar -h`.", noun="link")
# zipfile's own bzip2 and LZMA readers may take far more memory than the size that a member declares.
_BOUNDED_INFLATERS: dict[int, Callable[[bytes, int], bytes]] = {
    zipfile.ZIP_BZIP2: lambda data, size: bz2.BZ2Decompressor().decompress(data, size),
    zipfile.ZIP_LZMA: lambda data, size: lzma.LZMADecompressor(lzma.FORMAT_ALONE, 2**30).decompress(
        data[4:9] + b"\xff" * 8 + data[9:],
        size,  # the properties, and "any length", make the head of an .lzma file
    ),
}

# The names, and a row for each: offset, stored size, size, method, CRC-32 (in tar, of the header).
Members = tuple[list[str], np.ndarray]


class Archives(Indexed):
    """The members of one or more archives. Where several have one name, each gets its archive's name as a folder."""

    def __init__(self, files: list[File], storage: Disk, label: str, *, is_tar: bool) -> None:
        self.label, self.is_remote, self._files, self._storage = label, storage.is_remote, files, storage
        self.is_tar = is_tar
        tally, names, rows = Tally(), [], []
        for number, file in enumerate(shown_progress(files, f"Listing {label}")):
            own, table = self._members(file, tally)
            stamps = table[:, :1] + np.array([storage.identity(file) // 2, text_key(repr(file)) // 2])
            names.append(own)
            rows.append(np.hstack([stamps, np.full((len(own), 1), number), table]))
        tally.warn(label)
        if len(files) > 1 and max(Counter(name for own in names for name in own).values(), default=0) > 1:
            start = len(posixpath.commonpath([file.path.replace("\\", "/") for file in files])) + 1
            names = [[f"{file.path[start:]}/{name}" for name in own] for file, own in zip(files, names, strict=True)]
        super().__init__([name for own in names for name in own], np.vstack(rows))

    @property
    def location(self) -> str:
        return f"{self._files[0].path} {len(self._files)}"

    def paths(self, names: Sequence[str], place: str) -> Iterator[Path]:
        return (Path(file.path) for file in self._files if not self.is_remote)

    def shards(self, names: Sequence[str]) -> np.ndarray | None:
        if len(self._files) == 1 and not self.is_remote:
            return None
        return self._rows_of(names)[:, 2:4] // (1, _PART_BYTES if len(self._files) == 1 else 2**62)

    def read(self, name: str) -> bytes:
        with self._blaming(name), self.open(name) as file:
            return file.read()

    def open(self, name: str, *, for_header: bool = False) -> BinaryIO:
        number, offset, stored, size, method, checksum = self._row(name)[2:]
        # Each member is checked as it is read, so a new ctime alone, as after chmod, need not end a run.
        file, storage = self._files[number]._replace(changed=0), self._storage
        self._check_readable(name, stored, size, method)
        if method != _IN_TAR:
            signature, *skipped = _LOCAL_HEADER.unpack(storage.read(file, offset, 30).ljust(30))
            if signature != b"PK\3\4":
                raise self._damaged(name)
            offset += _LOCAL_HEADER.size + sum(skipped)
        if for_header and method in (_IN_TAR, zipfile.ZIP_STORED):
            return storage.open(file, offset, stored, 2**16 if self.is_remote else 2**13)
        if method == _IN_TAR:
            data = storage.read(file, offset - tarfile.BLOCKSIZE, tarfile.BLOCKSIZE + size)
            if zlib.crc32(data[: tarfile.BLOCKSIZE]) != checksum:
                self._index(self._files[number]).discard()  # a server may give a new file the old one's ETag
                raise Replaced.named(file.path)
            return io.BytesIO(data[tarfile.BLOCKSIZE :])
        info = zipfile.ZipInfo(name)
        info.compress_size, info.file_size, info.compress_type, info.CRC = stored, size, method, checksum
        if method == zipfile.ZIP_DEFLATED and size > max(_INFLATED_AT_ONCE, stored):
            return cast(BinaryIO, zipfile.ZipExtFile(storage.open(file, offset, stored, BLOCK), "r", info))
        data = storage.read(file, offset, stored)
        with self._blaming(name):
            return io.BytesIO(_inflated(data, info))

    def _check_readable(self, name: str, stored: int, size: int, method: int) -> None:
        if method == _ENCRYPTED:
            raise ImageError(f"{self.describe(name)} is encrypted. Unpack the archive, and give its folder.")
        if size > max(4 * max_pixels() + 2**20, stored):
            raise ImageError(
                f"{self.describe(name)} would inflate to {size:,} bytes, above what the limit of {max_pixels():,} "
                "pixels allows. If that size is intended, raise it with the environment variable SRDATA_MAX_PIXELS."
            )
        if method not in (_IN_TAR, zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, *_BOUNDED_INFLATERS):
            raise ImageError(f"{self.describe(name)} has the rare zip method {method}. Unpack the archive.")

    @contextlib.contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except (zlib.error, zipfile.BadZipFile, EOFError):
            raise self._damaged(name) from None

    def _damaged(self, name: str) -> ImageError:
        return ImageError(f"{self.describe(name)} is damaged or cut short. Download or copy the archive again.")

    def _index(self, file: File) -> IndexFile:
        return IndexFile(self._storage.cache, ("members", file))

    def _members(self, file: File, tally: Tally) -> Members:
        stored = self._index(file)
        if index := stored.load():
            return list(Names(index["names"].tobytes(), index["ends"])), index["rows"]
        start, notices = time.perf_counter(), Tally()
        try:
            with self._storage.open(file, ahead=BLOCK if self.is_remote and self.is_tar else 2**13) as opened:
                found = _tar_members(opened, file.size, notices) if self.is_tar else _zip_members(opened)
        except Replaced:
            raise
        except (
            tarfile.TarError,
            zipfile.BadZipFile,
            EOFError,
            NotImplementedError,
            ValueError,
            OverflowError,
        ) as error:
            raise ImageError(
                f"{file.path} is damaged, cut short or compressed as a whole ({error}). "
                "Download it again; a .tar.gz has to be unzipped to a .tar first."
            ) from None
        members: dict[str, tuple[int, ...]] = {}
        for name, row in found:
            if (name := name.replace("\\", "/").removeprefix("./").lstrip("/")) in members:
                notices.add(_REPLACED, name)
            members[name] = tuple(min(each, 2**62) for each in row)
        names, rows = list(members), np.array(list(members.values()), np.int64).reshape(-1, 5)
        if not notices and (self.is_remote or time.perf_counter() - start > _WORTH_AN_INDEX):
            block, ends = Names.of(names).parts()
            stored.save(names=np.frombuffer(block, np.uint8), ends=ends, rows=rows)
        tally.update(notices)
        return names, rows


def _inflated(data: bytes, info: zipfile.ZipInfo) -> bytes:
    """The index holds all that zipfile needs of a member, so no worker has to read the archive's directory."""
    if info.file_size and info.compress_type in _BOUNDED_INFLATERS:
        try:
            data = _BOUNDED_INFLATERS[info.compress_type](data, info.file_size)
        except (lzma.LZMAError, OSError) as error:
            raise zipfile.BadZipFile from error
        info.compress_type, info.compress_size = zipfile.ZIP_STORED, len(data)
    return zipfile.ZipExtFile(io.BytesIO(data), "r", info).read(info.file_size) if info.file_size else b""


def _zip_members(file: BinaryIO) -> list[tuple[str, tuple[int, ...]]]:
    def row(info: zipfile.ZipInfo) -> tuple[int, ...]:
        method = _ENCRYPTED if info.flag_bits & 1 else info.compress_type
        return max(info.header_offset, 0), info.compress_size, info.file_size, method, info.CRC

    return [(info.filename, row(info)) for info in zipfile.ZipFile(file).infolist() if info.filename[-1:] not in "/"]


def _tar_members(file: BinaryIO, size: int, notices: Tally) -> list[tuple[str, tuple[int, ...]]]:
    rows: dict[str, tuple[int, ...]] = {}
    members = []
    with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as archive:
        for info in archive:
            if info.isreg() and not info.issparse() and info.size >= 0:
                file.seek(info.offset_data - tarfile.BLOCKSIZE)
                checksum = zlib.crc32(file.read(tarfile.BLOCKSIZE))
                rows[info.name] = info.offset_data, info.size, info.size, _IN_TAR, checksum
            elif info.islnk() and info.linkname in rows:  # how tar stores a file that it has met before
                rows[info.name] = rows[info.linkname]
            elif not info.isdir():
                notices.add(_LINKED, info.name)
            members += [(info.name, rows[info.name])] if info.name in rows else []
        file.seek(archive.offset)  # tarfile takes a damaged or missing header for the end
        if archive.offset > size or file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError(f"it breaks off after {len(members):,} files")
    return members
