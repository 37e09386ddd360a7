"""From what a user gives as a place to a container, and to the folder, file, pattern or column within it."""

import glob
import itertools
import os
import re
from collections import defaultdict
from pathlib import Path

from srdata._base.urls import Credentials, Url, credentials_of, is_url
from srdata._images.images import as_path
from srdata._sources.containers.archives import Tar, Zip
from srdata._sources.containers.base import Container, missing
from srdata._sources.containers.bucket import Bucket
from srdata._sources.containers.folder import Folder
from srdata._sources.containers.lmdb import Lmdb
from srdata._sources.containers.parquet import Parquet
from srdata._sources.containers.remote import Remote, storage_for
from srdata._sources.containers.storage import Access, Disk, File
from srdata._sources.faults import Faults
from srdata._sources.folders import suffix_of
from srdata._sources.manifest import refuse_unfinished
from srdata._sources.patterns import expanded, is_pattern

CONTAINERS: list[type[Container]] = [Zip, Tar, Parquet, Lmdb]  # beside folders and buckets, which hold the others


def as_place(name: str, value: object) -> str:
    """Every place enters here, and a URL leaves its credentials behind."""
    return Url.parse(value) if isinstance(value, str) and is_url(value) else str(as_path(name, value))


def container_kind(place: str) -> type[Container] | None:
    """That of a place which ends with a container's file. A link to a download may name the file in its query."""
    by_suffix = _by_suffix()
    return by_suffix.get(suffix_of(place)) or by_suffix.get(suffix_of(credentials_of(place).query))


class Locator:
    """Opens each container once, however many places lie in it."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._by_credentials: defaultdict[Credentials, dict[str, Container]] = defaultdict(dict)

    def locate(self, place: str) -> tuple[Container, str]:
        """A container, and what the place names within it. A path that exists is never a pattern."""
        storage = storage_for(place, self._access)
        path = Path(place)
        opened = self._by_credentials[credentials_of(place)]
        if not storage.is_remote:
            refuse_unfinished(path)
            for kind in CONTAINERS:
                if (container := kind.at(path)) is not None:
                    return container, ""
            if path.is_dir():
                return Folder(path), ""
            place = path.as_posix()
        for outer, inner, kind in _splits(place):
            if outer not in opened and (files := _files(outer, storage)):
                opened[outer] = kind.of_files(files, storage, outer)
            if outer in opened:
                return opened[outer], inner
            if outer == place:
                raise missing(place)
        if not storage.is_remote and path.exists():
            return Folder(path.parent), path.name
        base, inner = _before_pattern(place, storage)
        if isinstance(storage, Remote) and base not in opened:
            opened[base] = Bucket(base, storage)
        return opened[base] if base in opened else Folder(Path(base)), inner


def _by_suffix() -> dict[str, type[Container]]:
    return {kind.suffix: kind for kind in CONTAINERS if kind.suffix}


def _splits(place: str) -> list[tuple[str, str, type[Container]]]:
    """Each way to read a place as a container's file, and a name within it."""
    by_suffix = _by_suffix()
    ends = re.finditer(f"({'|'.join(map(re.escape, by_suffix))})(?=/|$)", place, re.IGNORECASE)
    splits = [(place[: end.end()], place[end.end() :].strip("/"), by_suffix[end[0].lower()]) for end in ends]
    kind = container_kind(place)
    return splits or ([(str(place), "", kind)] if kind else [])


def _before_pattern(place: str, storage: Disk) -> tuple[str, str]:
    """The folder above the first part that is a pattern, and the rest."""
    parts = place.split("/")
    patterns = (
        at for at, part in enumerate(parts) if is_pattern(part) and not os.path.lexists("/".join(parts[: at + 1]))
    )
    if (first := next(patterns, None)) is None:
        if not storage.is_remote:
            raise missing(place)
        first = len(parts) - (len(parts) > 3 and suffix_of(place) != "" and storage.file(place) is not None)
    base = "/".join(parts[:first])
    is_root = first and os.path.splitdrive(base)[1] == ""  # on Windows, D: is not D:/
    return f"{base}/" if is_root else base or ".", "/".join(parts[first:])


def _files(place: str, storage: Disk) -> list[File]:
    """One file, or the shards that a brace range or a glob names. Each of a range must be there."""
    if file := storage.file(place) if not storage.is_remote or not is_pattern(place) else None:
        return [file]
    if not is_pattern(place):
        return []
    found = {
        name: storage.glob(name.replace("[", glob.escape("["))) if is_pattern(name) else [storage.file(name)]
        for name in expanded(place)
    }
    faults = Faults()
    faults.add("These do not exist. Correct the range:", (name for name, files in found.items() if files == [None]))
    if faults and any(map(any, found.values())):
        raise FileNotFoundError(faults.report(place))
    return list(dict.fromkeys(filter(None, itertools.chain(*found.values()))))
