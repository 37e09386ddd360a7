"""From what a user gives as a place to the image files there."""

import itertools
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from srdata._base.errors import ImageError, suggestion
from srdata._base.telling import Notice
from srdata._base.urls import Credentials, Url, credentials_of, is_url
from srdata._images.images import IMAGE_SUFFIXES, as_path
from srdata._images.video import VIDEO_SUFFIXES
from srdata._sources.containers.archives import Archives
from srdata._sources.containers.base import Container
from srdata._sources.containers.folder import Bucket, Folder
from srdata._sources.containers.lmdb import DATA_FILE, Lmdb
from srdata._sources.containers.parquet import Parquet
from srdata._sources.containers.remote import Remote, storage_for
from srdata._sources.containers.storage import Access, Disk, File
from srdata._sources.faults import Faults
from srdata._sources.folders import images_among, list_images, no_images, suffix_of, visible
from srdata._sources.listfile import read_list
from srdata._sources.manifest import refuse_unfinished
from srdata._sources.match_names import shared_start
from srdata._sources.patterns import Pattern, expanded, is_pattern

KINDS = "a folder of images, a pattern, a list file, a zip, tar or Parquet file, an LMDB, a pack or a generated dataset"
CONTAINER_SUFFIXES = (".zip", ".tar", ".parquet")
_HR_ROLE = re.compile(r"(hr|hq|gt|high|target|clean)([-_](image|img|res))?|(image|img)[-_](hr|hq|gt)", re.IGNORECASE)
_LR_ROLE = re.compile(r"((image|img)[-_])?(lr|lq|low|input|noisy)([-_]?(image|img|res|x?[\d.]+))?", re.IGNORECASE)
_OTHER_MEMBERS = Notice(
    "Only one image of each sample is read from",
    "Give a pattern, or name the others in masks or guides.",
    noun="sample",
)


def as_place(name: str, value: object) -> str:
    """Every place enters here, and a URL leaves its credentials behind."""
    return Url.parse(value) if isinstance(value, str) and is_url(value) else str(as_path(name, value))


class Found(NamedTuple):
    """Image files in a container."""

    container: Container
    keys: list[str]
    label: str
    prefix: str = ""  # that the keys share, and the items' names leave out
    pattern: Pattern | None = None  # that those names match

    @property
    def names(self) -> list[str]:
        return [key[len(self.prefix) :] for key in self.keys] if self.prefix else self.keys


class Places:
    """Opens each container once, however many places lie in it."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._by_credentials: defaultdict[Credentials, dict[str, Container]] = defaultdict(dict)

    def locate(self, place: str) -> tuple[Container, str]:
        """A container, and the folder, file, pattern or column within it. A path that exists is never a pattern."""
        storage, path = storage_for(place, self._access), Path(place)
        opened = self._by_credentials[credentials_of(place)]
        if not storage.is_remote:
            refuse_unfinished(path)
            if (path / DATA_FILE).is_file() or (path.name == DATA_FILE and path.is_file()):
                return Lmdb(path if path.is_dir() else path.parent), ""
            if path.is_dir():
                return Folder(path), ""
            place = path.as_posix()
        if suffix_of(place) not in CONTAINER_SUFFIXES and (suffix := container_suffix(place)):
            if not (files := _files(place, storage)):
                raise _missing(place)
            return _container(suffix, files, storage, str(place)), ""
        for split in re.finditer(r"\.(zip|tar|parquet)(?=/|$)", place, re.IGNORECASE):
            outer, inner = place[: split.end()], place[split.end() + 1 :]
            if outer not in opened and (files := _files(outer, storage)):
                opened[outer] = _container(split[0].lower(), files, storage, outer)
            if outer in opened:
                return opened[outer], inner.strip("/")
            if split.end() == len(place):
                raise _missing(place)
        parts = place.split("/")
        if not storage.is_remote and path.exists():
            return Folder(path.parent), path.name
        first = next(
            (
                at
                for at, part in enumerate(parts)
                if is_pattern(part) and not os.path.lexists("/".join(parts[: at + 1]))
            ),
            None,
        )
        if first is None and storage.is_remote:
            first = len(parts) - (suffix_of(place) != "" and storage.file(place) is not None)
        if first is None:
            raise _missing(place)
        base = "/".join(parts[:first]) or ("/" if first else ".")
        if isinstance(storage, Remote) and base not in opened:
            opened[base] = Bucket(base, storage)
        return opened.get(base) or Folder(Path(base)), "/".join(parts[first:])

    def images(self, place: str) -> Found:
        container, inner = self.locate(place)
        label = str(place)
        if isinstance(container, Lmdb):
            return Found(container, _keys_of(container), container.label)
        if isinstance(container, Parquet):
            return column_of(container, inner or _only_column(container))
        if isinstance(container, Folder) and not inner:
            if not (names := list_images(container.label)):
                raise no_images(label, container.find("*") + container.find("*/*"))
            return Found(container, names, label)
        if inner and container.has(inner) and not (isinstance(container, Folder) and (container.root / inner).is_dir()):
            return Found(container, [inner], label, inner[: inner.rfind("/") + 1])
        if is_pattern(inner):
            return _matching(container, inner, label)
        under = [name for name in container.find("**") if name.startswith(f"{inner}/" if inner else "")]
        if not under:
            raise _missing(place)
        if not (keys := images_among(under, label)):
            raise no_images(label, under)
        # An archive of one folder gives the names that the folder would.
        prefix = shared_start(keys)[: shared_start(keys).rfind("/") + 1] if isinstance(container, Archives) else ""
        return Found(container, keys, label, f"{inner}/" if inner else prefix)


def parts_of_samples(found: Found) -> dict[str, Found]:
    """The images by their role, if each sample of a WebDataset has several, or by their column."""
    if isinstance(found.container, Parquet):
        return {column: column_of(found.container, column) for column in found.container.images}
    if found.pattern or not (isinstance(found.container, Archives) and found.container.is_tar):
        return {}
    by_role = defaultdict(list)
    for key in found.keys:
        by_role[key[len(sample_key(key)) + 1 :].rpartition(".")[0] or "." * (suffix_of(key) == ".npy")].append(key)
    samples = [sorted(map(sample_key, keys)) for keys in by_role.values()]
    if len(by_role) < 2 or any(each != samples[0] or len(set(each)) < len(each) for each in samples):
        return {}
    order = {key: place for place, key in enumerate(map(sample_key, next(iter(by_role.values()))))}
    return {
        role: found._replace(keys=sorted(keys, key=lambda key: order[sample_key(key)]))
        for role, keys in by_role.items()
    }


def choose_roles(parts: dict[str, Found], lr: str | None, taken: set[str]) -> tuple[Found, Found | None]:
    """HR, and LR if there is one, among the parts of samples that no mask or guide has `taken`."""
    roles, label = [role for role in parts if role not in taken and role != lr], next(iter(parts.values())).label
    lows = [lr] if lr else list(filter(_LR_ROLE.fullmatch, roles))
    others = [role for role in roles if role not in lows]
    highs = list(filter(_HR_ROLE.fullmatch, others)) or [role for role in others if role in ("", "image")] or others
    if len(highs) != 1 or len(lows) > 1:
        raise ValueError(
            f"Each sample of {label} has the images {', '.join(map(repr, parts))}. Say which to read: LR as in "
            f"lr={(lows or roles)[-1]!r}, and HR as a column or a pattern after the file's name, such as /{{key}}.jpg."
        )
    if len(others) > 1:
        _OTHER_MEMBERS._replace(detail=f"not {next(role for role in others if role not in highs)}").warn(
            len(parts[highs[0]].keys), label
        )
    return parts[highs[0]], parts[lows[0]] if lows else None


def sample_key(name: str) -> str:
    """WebDataset ends a key at the first dot of the file's name."""
    folder, slash, base = name.rpartition("/")
    return folder + slash + base.partition(".")[0]


def column_of(parquet: Parquet, column: str) -> Found:
    if column not in parquet.images:
        raise ValueError(
            f"{parquet.label} has no column of images called {column!r}. {suggestion(column, parquet.images)}"
        )
    if not (keys := parquet.column(column)):
        raise ValueError(f"{parquet.label} has no rows. Give files that hold images.")
    return Found(parquet, keys, parquet.label)


def is_image_file(place: str) -> bool:
    return suffix_of(place) in IMAGE_SUFFIXES and not is_url(place) and Path(place).is_file()


def _only_column(parquet: Parquet) -> str:
    if not parquet.images:
        raise ValueError(
            f"{parquet.label} has no column of image files, only {', '.join(parquet.others)}. Embed the images."
        )
    return parquet.images[0]


def _matching(container: Container, text: str, label: str) -> Found:
    fixed = "".join(f"{part}/" for part in itertools.takewhile(lambda part: not is_pattern(part), text.split("/")[:-1]))
    pattern = Pattern(text[len(fixed) :])
    names = visible(name[len(fixed) :] for name in container.find(Pattern(text).glob) if name.startswith(fixed))
    keys = [fixed + name for name in names if suffix_of(name) in IMAGE_SUFFIXES and pattern.readings(name)]
    keys = keys or [fixed + name for name in names if suffix_of(name) in VIDEO_SUFFIXES and pattern.readings(name)]
    if not keys:
        example = next((f", which has files such as {name}" for name in container.find(f"{fixed}*")[:1]), "")
        raise FileNotFoundError(
            f"{label} does not exist, and as a pattern it matches no image in {container.label}{example}."
        )
    return Found(container, keys, label, fixed, pattern)


def container_suffix(place: str) -> str:
    """That of a zip, tar or Parquet file. A link to a download may name its file in the query."""
    suffixes = suffix_of(place), suffix_of(credentials_of(place).query)
    return next((suffix for suffix in suffixes if suffix in CONTAINER_SUFFIXES), "")


def _container(suffix: str, files: list[File], storage: Disk, label: str) -> Container:
    if suffix == ".parquet":
        return Parquet(files, storage, label)
    return Archives(files, storage, label, is_tar=suffix == ".tar")


def _files(place: str, storage: Disk) -> list[File]:
    """One file, or the shards that a brace range or a glob names. Each of a range must be there."""
    if file := storage.file(place) if not storage.is_remote or not is_pattern(place) else None:
        return [file]
    if not is_pattern(place):
        return []
    found = {name: storage.glob(name) if is_pattern(name) else [storage.file(name)] for name in expanded(place)}
    faults = Faults()
    faults.add("These do not exist. Correct the range:", (n for n, f in found.items() if f == [None]))
    if faults and any(map(any, found.values())):
        raise FileNotFoundError(faults.report(place))
    return list(dict.fromkeys(filter(None, itertools.chain(*found.values()))))


def _missing(place: str) -> FileNotFoundError:
    return FileNotFoundError(f"{place} does not exist. Give {KINDS}.")


def _keys_of(database: Lmdb) -> list[str]:
    """BasicSR lists each key with an extension added. A build that was stopped lists more than it stored."""
    keys, listing, faults = database.find("*"), Path(database.label, "meta_info.txt"), Faults()
    if not keys:
        raise ValueError(f"{database.label} is an empty LMDB. Build it again.")
    if listing.exists():
        held = set(keys)
        faults.add(
            f"These are in {listing.name} but not in the database. Build it again:",
            (name for name in read_list(listing).hr if not {name, name[: -len(suffix_of(name))]} & held),
        )
    if faults:
        raise ImageError(faults.report(database.label))
    return keys
