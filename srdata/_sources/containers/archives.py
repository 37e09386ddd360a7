"""Zip files, and tar files such as WebDataset shards. Nothing is extracted, so a member's name never becomes a path."""

import abc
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
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.limits import max_pixels
from srdata._base.notices import Notice, NoticeCounts
from srdata._base.progress import shown_progress
from srdata._base.rng import text_key
from srdata._images.formats.stored import Unreadable
from srdata._sources.containers.base import Indexed, Listing
from srdata._sources.containers.cache import IndexFile
from srdata._sources.containers.remote import BLOCK, read_ahead
from srdata._sources.containers.storage import Disk, File, Replaced
from srdata._sources.folders import MEDIA_SUFFIXES, suffix_of, visible
from srdata._sources.match_names import shared_start
from srdata._sources.names import Names
from srdata._sources.roles import name_roles

_IN_TAR, _ENCRYPTED, _SPARSE = -1, -2, -3  # beside zip's own methods
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its signature, and the lengths of the name and the extras that follow it
_INFLATED_AT_ONCE = 2**28  # a larger member is read as a stream, so that its header is judged before memory is taken
_PART_BYTES = 8 * BLOCK
_WORTH_AN_INDEX = 0.1  # seconds
_REPLACED = Notice("An archive holds several versions, and the last is read, of", "Pack it anew.", noun="file")
_UTF8_NAMES = 0x800  # a flag of zip
_MOST_LINKS = 40  # in a row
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
Member = tuple[str, tuple[int, ...]]


class _Archives(Indexed):
    """The members of one or more archives. Where several have one name, each gets its archive's name as a folder."""

    _reads_ahead = 2**13  # bytes, while a remote one is listed

    @classmethod
    def of_files(cls, files: list[File], storage: Disk, label: str) -> "_Archives":
        return cls(files, storage, label)

    @abc.abstractmethod
    def _list(self, file: BinaryIO, size: int) -> list[Member]: ...

    def __init__(self, files: list[File], storage: Disk, label: str) -> None:
        self.label = label
        self.is_remote = storage.is_remote
        self._files = files
        self._storage = storage
        notice_counts = NoticeCounts()
        names = []
        rows = []
        for number, file in enumerate(shown_progress(files, f"Listing {label}")):
            own, table = self._members(file, notice_counts)
            stamps = table[:, :1] + np.array([storage.identity(file) // 2, text_key(repr(file)) // 2])
            names.append(own)
            rows.append(np.hstack([stamps, np.full((len(own), 1), number), table]))
        notice_counts.warn(label)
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

    def listing(self, inner: str, label: str, as_footage: bool) -> Listing:
        """An archive of one folder gives the names that the folder would."""
        listing = super().listing(inner, label, as_footage)
        start = "" if inner else shared_start(list(listing.keys))
        return listing._replace(prefix=listing.prefix or start[: start.rfind("/") + 1])

    def size_in_parts(self, name: str) -> int:
        _, size, method, _ = self._row(name)[4:]
        return size if method in (_IN_TAR, zipfile.ZIP_STORED) else 0

    def stream(self, name: str) -> BinaryIO:
        return self._open(name, read_ahead(self._row(name)[4]))

    def read(self, name: str) -> bytes:
        with self._blaming(name), self.open(name) as file:
            return file.read()

    def open(self, name: str, *, in_parts: bool = False) -> BinaryIO:
        return self._open(name, (2**16 if self.is_remote else 2**13) * in_parts)

    def _open(self, name: str, ahead: int) -> BinaryIO:
        """With bytes to read `ahead`, a member that is not compressed is read in parts."""
        number, offset, stored, size, method, checksum = self._row(name)[2:]
        # Each member is checked as it is read, so a new ctime alone, as after chmod, need not end a run.
        file = self._files[number]._replace(changed=0)
        storage = self._storage
        self._check_readable(name, stored, size, method)
        if method == _SPARSE:  # its offset is that of its header
            with self._blaming(name), tarfile.open(fileobj=storage.open(file, offset), mode="r:") as archive:
                return io.BytesIO(cast(BinaryIO, archive.extractfile(next(iter(archive)))).read())
        if method != _IN_TAR:
            signature, *skipped = _LOCAL_HEADER.unpack(storage.read(file, offset, 30).ljust(30))
            if signature != b"PK\3\4":
                raise self._damaged(name)
            offset += _LOCAL_HEADER.size + sum(skipped)
        if ahead and method in (_IN_TAR, zipfile.ZIP_STORED):
            return storage.open(file, offset, stored, ahead)
        if method == _IN_TAR:
            data = storage.read(file, offset - tarfile.BLOCKSIZE, tarfile.BLOCKSIZE + size)
            if zlib.crc32(data[: tarfile.BLOCKSIZE]) != checksum:
                self._index(self._files[number]).discard()  # a server may give a new file the old one's ETag
                raise Replaced.named(file.path)
            return io.BytesIO(data[tarfile.BLOCKSIZE :])
        info = zipfile.ZipInfo(name)
        info.compress_size = stored
        info.file_size = size
        info.compress_type = method
        info.CRC = checksum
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
        if method not in (_IN_TAR, _SPARSE, zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, *_BOUNDED_INFLATERS):
            raise ImageError(f"{self.describe(name)} has the rare zip method {method}. Unpack the archive.")

    @contextlib.contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except (zlib.error, zipfile.BadZipFile, tarfile.TarError, EOFError):
            raise self._damaged(name) from None

    def _damaged(self, name: str) -> ImageError:
        return ImageError(f"{self.describe(name)} is damaged or cut short. Download or copy the archive again.")

    def _index(self, file: File) -> IndexFile:
        return IndexFile(self._storage.cache, ("members", file))

    def _members(self, file: File, notice_counts: NoticeCounts) -> Members:
        stored = self._index(file)
        if index := stored.load():
            return list(Names(index["names"].tobytes(), index["ends"])), index["rows"]
        start = time.perf_counter()
        notices = NoticeCounts()
        try:
            with self._storage.open(file, ahead=self._reads_ahead if self.is_remote else 2**13) as opened:
                found = self._list(opened, file.size)
        except Replaced:
            raise
        except Unreadable as reason:
            raise ImageError(f"{file.path} {reason}") from None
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
        names = list(members)
        rows = np.array(list(members.values()), np.int64).reshape(-1, 5)
        if not notices and (self.is_remote or time.perf_counter() - start > _WORTH_AN_INDEX):
            block, ends = Names.of(names).parts()
            stored.save(names=np.frombuffer(block, np.uint8), ends=ends, rows=rows)
        notice_counts.update(notices)
        return names, rows


def _inflated(data: bytes, info: zipfile.ZipInfo) -> bytes:
    """The index holds all that zipfile needs of a member, so no worker has to read the archive's directory."""
    if info.file_size and info.compress_type in _BOUNDED_INFLATERS:
        try:
            data = _BOUNDED_INFLATERS[info.compress_type](data, info.file_size)
        except (lzma.LZMAError, OSError) as error:
            raise zipfile.BadZipFile from error
        info.compress_type = zipfile.ZIP_STORED
        info.compress_size = len(data)
    return zipfile.ZipExtFile(io.BytesIO(data), "r", info).read(info.file_size) if info.file_size else b""


class Zip(_Archives):
    suffix = ".zip"

    def _list(self, file: BinaryIO, size: int) -> list[Member]:
        def row(info: zipfile.ZipInfo) -> tuple[int, ...]:
            method = _ENCRYPTED if info.flag_bits & 1 else info.compress_type
            return max(info.header_offset, 0), info.compress_size, info.file_size, method, info.CRC

        file.seek(max(0, size - 2**16))
        _, has_end, record = file.read().rpartition(b"PK\5\6")
        if has_end and record[:2] not in (b"\0\0", b"\xff\xff") and len(record) >= 18:  # the number of its disk
            raise Unreadable("is the last part of a split zip. Unpack it, and give its folder.")
        return [
            (_zip_name(info), row(info)) for info in zipfile.ZipFile(file).infolist() if info.filename[-1:] not in "/"
        ]


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 without saying so."""
    if not info.flag_bits & _UTF8_NAMES:
        with contextlib.suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


class Tar(_Archives):
    suffix = ".tar"
    sidecars = ".txt", ".caption", ".json", ".cls"
    _reads_ahead = BLOCK

    def parts(self, listing: Listing, named: set[str]) -> dict[str, Listing]:
        """WebDataset's `0001.hr.png` and `0001.lr.png`. Dots in other names, as in `frame.0001.png`, mean nothing."""
        by_title = defaultdict(list)
        for key in () if listing.pattern else listing.keys:
            by_title[key[len(sample_key(key)) + 1 :].rpartition(".")[0] or "." * (suffix_of(key) == ".npy")].append(key)
        if len(by_title) < 2 or not (name_roles(by_title) or (named | {""}) & set(by_title)):
            return {}
        samples = [sorted(map(sample_key, keys)) for keys in by_title.values()]
        if any(each != samples[0] or len(set(each)) < len(each) for each in samples):
            return {}
        order = {key: place for place, key in enumerate(map(sample_key, next(iter(by_title.values()))))}
        return {
            title: listing._replace(keys=sorted(keys, key=lambda key: order[sample_key(key)]), is_folder=False)
            for title, keys in by_title.items()
        }

    def _list(self, file: BinaryIO, size: int) -> list[Member]:
        members: list[Member] = []
        rows: dict[str, tuple[int, ...]] = {}
        links: dict[str, str] = {}
        for info in _tar_entries(file, size):
            name = posixpath.normpath(info.name)
            if info.issparse():
                rows[name] = info.offset, 0, info.size, _SPARSE, 0
            elif info.isreg() and info.size >= 0:
                file.seek(info.offset_data - tarfile.BLOCKSIZE)
                rows[name] = info.offset_data, info.size, info.size, _IN_TAR, zlib.crc32(file.read(tarfile.BLOCKSIZE))
            elif info.islnk() and posixpath.normpath(info.linkname) in rows:  # a file that tar has met before
                rows[name] = rows[posixpath.normpath(info.linkname)]
            else:
                if info.issym() or info.islnk():
                    links[name] = posixpath.normpath(posixpath.join(posixpath.dirname(name), info.linkname))
                continue
            members.append((info.name, rows[name]))
        return members + list(_linked(links, rows))


def sample_key(name: str) -> str:
    """WebDataset ends a key at the first dot of the file's name."""
    folder, slash, base = name.rpartition("/")
    return folder + slash + base.partition(".")[0]


def _tar_entries(file: BinaryIO, size: int) -> Iterator[tarfile.TarInfo]:
    """Of a tar, and of those that `cat` has joined to it."""
    start = count = 0
    while start < size:
        file.seek(start)
        with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as archive:
            for info in archive:
                count += 1
                yield info
        file.seek(start := archive.offset)  # tarfile takes a damaged or missing header for the end
        if start > size or file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError(f"it breaks off after {count:,} files")
        while (block := file.read(tarfile.BLOCKSIZE)) == bytes(tarfile.BLOCKSIZE):
            pass
        start = file.tell() - len(block) if block[257:262] == b"ustar" else size
    if not size:
        raise EOFError("it is empty")


def _linked(links: dict[str, str], rows: dict[str, tuple[int, ...]]) -> Iterator[Member]:
    """The members that symbolic links stand for. As in a folder, one to a folder adds nothing, as that is read."""
    folders = {str(folder) for name in rows for folder in PurePosixPath(name).parents} if links else set()
    for name, target in links.items():
        for _ in range(_MOST_LINKS):
            target = links.get(target, target)
        if target in rows:
            yield name, rows[target]
        elif target not in folders and suffix_of(name) in ("", *MEDIA_SUFFIXES) and visible([name]):
            raise Unreadable(f"holds {name} as a link to {target}, which is not in it. Pack it with `tar -h`.")
