"""The HR and the LR images of whatever a user names, in matching order. No fault of a name or size is raised yet."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata._base.urls import credentials_of, is_url, related
from srdata._images.decoding import Reading, check_reading
from srdata._images.images import IMAGE_SUFFIXES, as_path
from srdata._images.video import VIDEO_SUFFIXES
from srdata._sources.arrays import Arrays, is_array_store
from srdata._sources.columns import check_companions, with_columns
from srdata._sources.containers.folder import Bucket, Folder
from srdata._sources.containers.lmdb import DATA_FILE, Lmdb
from srdata._sources.containers.parquet import Parquet
from srdata._sources.containers.storage import Access
from srdata._sources.cutting import SPLITS, Halves, trimmed
from srdata._sources.encoded import Encoded
from srdata._sources.faults import Faults
from srdata._sources.folders import suffix_of
from srdata._sources.generated import chosen_lr, open_generated
from srdata._sources.listfile import Listed, locate, read_list
from srdata._sources.manifest import DESCRIPTION, HR, check_finished, parse_description, refuse_unfinished
from srdata._sources.match_names import Pairing
from srdata._sources.pack import Pack, is_pack
from srdata._sources.pairs import match_by_name, names_of, select, split_by_role
from srdata._sources.patterns import pair_by_fields
from srdata._sources.places import (
    CONTAINER_SUFFIXES,
    Found,
    Places,
    choose_roles,
    container_suffix,
    is_image_file,
    parts_of_samples,
)
from srdata._sources.places import as_place as as_place
from srdata._sources.proposing import propose
from srdata._sources.roles import tell_of_mixed_roles
from srdata._sources.source import Source
from srdata._sources.videos import VideoFrames

_NO_LISTS = (*IMAGE_SUFFIXES, *CONTAINER_SUFFIXES, ".pack")
_LISTS = (".txt", ".csv", ".tsv", ".lst")  # in a bucket or an archive, only the name can tell


class Opening(NamedTuple):
    """The checked options of `open_source`."""

    reading: Reading
    root: str | None
    trim: bool
    split: str | None
    meta: str | dict[str, Any] | None
    companions: dict[str, tuple[str, str]]  # the kind and the place of each mask and guide
    access: Access


def check_opening(
    mode: str | None = None,
    pages: str | None = None,
    *,
    root: Any = None,
    trim: bool = False,
    split: str | None = None,
    meta: Any = None,
    masks: Any = None,
    guides: Any = None,
    storage_options: Mapping[str, Any] | None = None,
    cache: Any = None,
    cache_size: float = 20_000,
) -> Opening:
    if not isinstance(storage_options, (Mapping, type(None))):
        raise TypeError(f"storage_options is of type {type(storage_options).__name__}. Give a dict for fsspec.")
    size = int(checks.number("cache_size", cache_size, 0, above=True) * 1e6)
    return Opening(
        check_reading(mode, pages),
        None if root is None else as_place("root", root),
        checks.flag("trim", trim),
        None if split is None else checks.one_of("split", split, SPLITS),
        dict(meta) if isinstance(meta, Mapping) else None if meta is None else as_place("meta", meta),
        check_companions(masks, guides),
        Access(storage_options, None if cache is None else as_path("cache", cache).absolute(), size),
    )


class Sides(NamedTuple):
    hr: Source  # or pairs, if they were stored as such
    lr: Source | None = None
    pairing: Pairing = Pairing([], [], [], [])
    is_titled: bool = False  # whether the user has said in so many words which side is which
    unpaired: tuple[Any, ...] = ()  # the two places and their names, from which patterns may be proposed

    def advice(self) -> str:
        if not self.unpaired or not (patterns := propose(*self.unpaired[2:])):
            return ""
        hr, lr = (json.dumps(f"{place}/{text}") for place, text in zip(self.unpaired, patterns, strict=False))
        return f"\nThese two patterns pair them all: {hr}, lr={lr}"


def open_sides(place: str, lr: str | None, opening: Opening, *, repeats: bool = True) -> Sides:
    """With `repeats`, an image comes as often as a list names it."""
    sides = _Opener(opening, repeats).sides(place, lr)
    is_single = sides.lr is None and not holds_pairs(sides.hr) if opening.split or opening.trim else False
    if opening.split:
        if not is_single:
            raise ValueError(f"split is {opening.split!r}, but the images are pairs already. Leave `lr` or split out.")
        return sides._replace(hr=Halves(sides.hr, opening.split))
    if opening.trim and is_single:
        raise ValueError("trim fits HR to ready-made LR images, and there are none. Give `lr`, or leave trim out.")
    if opening.trim and sides.lr is not None:
        return Sides(*trimmed(sides.hr, sides.lr), sides.pairing, sides.is_titled, sides.unpaired)
    return sides


def holds_pairs(source: Source) -> bool:
    try:
        return source.headers(0)[1] is not None
    except (ValueError, OSError):  # sources of pairs vouch for their headers on opening, so this is a single file
        return False


def is_generated(place: str | Path) -> bool:
    return not is_url(place) and os.path.lexists(Path(place, DESCRIPTION))


class _Side(NamedTuple):
    source: Source
    found: Found | None = None
    is_list: bool = False


class _Opener:
    def __init__(self, opening: Opening, repeats: bool) -> None:
        self._opening, self._repeats, self._places = opening, repeats, Places(opening.access)

    def sides(self, place: str, lr: str | None) -> Sides:
        self._is_paired = lr is not None
        if is_generated(place):
            source = open_generated(Path(place), lr=lr, mode=self._opening.reading.mode)
            return Sides(self._annotated(_Side(source)))
        if is_url(place) and (inside := self._generated_in_bucket(place, lr)):
            place, lr = inside
        if (listed := self._list(place)) and listed.lr:
            return self._listed_pairs(place, listed, lr)
        hr = self._single(place, listed, self._opening.root)
        parts = parts_of_samples(hr.found) if hr.found and container_suffix(place) else {}
        if len(parts) > 1 and (lr is None or lr in parts):
            high, low = choose_roles(
                parts, lr, {place.strip(".").removesuffix(".png") for _, place in self._opening.companions.values()}
            )
            source = self._annotated(_Side(self._encoded(high), high), parts)
            return Sides(source, low and self._encoded(low), is_titled=True)
        if lr is not None:
            return self._paired(place, hr._replace(source=self._annotated(hr, parts)), lr)
        if hr.found and not (hr.found.pattern or self._opening.split or isinstance(hr.found.container, Parquet)):
            tell_of_mixed_roles(hr.found.names, hr.found.label)
        return Sides(self._annotated(hr, parts))

    def _paired(self, place: str, hr: _Side, lr_place: str) -> Sides:
        is_same = (place, credentials_of(place)) == (lr_place, credentials_of(lr_place)) or (
            not is_url(place) and Path(lr_place).exists() and Path(place).exists() and Path(place).samefile(lr_place)
        )
        if is_same:
            high, low = split_by_role(hr.source)
            lr = hr._replace(source=low)
        else:
            if is_generated(lr_place):
                check_finished(Path(lr_place))
                raise ValueError(
                    f"{lr_place} holds pairs. Give a set of single images here, such as one folder of them."
                )
            high, lr = hr.source, self._single(lr_place, self._list(lr_place), None)
        for name, side in ((place, high), (lr_place, lr.source)):
            if isinstance(side, Pack) and holds_pairs(side):
                raise ValueError(f"{name} already holds pairs. Open it alone, without `lr`.")
        if is_image_file(place) and is_image_file(lr_place):  # the caller has paired these
            return Sides(high, lr.source, Pairing([(high.name(0), lr.source.name(0))], [], [], []))
        if (
            hr.found
            and lr.found
            and hr.found.container is lr.found.container
            and isinstance(hr.found.container, Parquet)
        ):
            return Sides(high, lr.source, is_titled=True)  # two columns of the same rows
        patterns = [side.found and side.found.pattern for side in (hr, lr)]
        if patterns[0] and patterns[1] and patterns[0].fields and patterns[1].fields:
            if not set(patterns[0].fields) & set(patterns[1].fields):
                raise ValueError(f"{patterns[0].text} and {patterns[1].text} share no field. Name equal parts alike.")
            names = names_of(high), names_of(lr.source)
            pairing = pair_by_fields(patterns[0], names[0], patterns[1], names[1])
            chosen = [[pair[side] for pair in pairing.pairs] for side in (0, 1)]
            return Sides(select(high, names[0], chosen[0]), select(lr.source, names[1], chosen[1]), pairing)
        matched = match_by_name(high, lr.source, hr_is_list=hr.is_list, lr_is_list=lr.is_list, repeats=self._repeats)
        may_advise = hr.found and lr.found and not any(patterns) and (any(matched[2][1:]) or high is lr.source)
        if not may_advise:
            return Sides(*matched)
        bases = [_base_of(each, side.found) for each, side in ((place, hr), (lr_place, lr))]
        return Sides(*matched, unpaired=(*bases, hr.found.names, lr.found.names))  # type: ignore[union-attr]

    def _single(self, place: str, listed: Listed | None, root: str | None) -> _Side:
        if listed and listed.lr:
            raise ValueError(f"{place} already holds pairs. Open it alone, without `lr`.")
        if listed:
            return _Side(self._listed(place, listed, root)[0], is_list=True)
        if root is not None:
            raise ValueError(
                f"root is the folder that a list's names start from, and {place} is no list. Leave it out."
            )
        if is_array_store(place):
            return _Side(Arrays(place, self._opening.reading, self._opening.access))
        if not is_url(place) and Path(place).is_file() and (Path(place).suffix == ".pack" or is_pack(Path(place))):
            refuse_unfinished(Path(place))
            return _Side(Pack(Path(place), self._opening.reading.mode))
        if is_url(place) and suffix_of(place.rstrip("/")) in (".pack", ".lmdb"):
            raise ValueError(f"{place} is mapped into memory, so it must be local. Copy it first.")
        found = self._places.images(place)
        if suffix_of(found.keys[0]) in VIDEO_SUFFIXES and not isinstance(found.container, (Lmdb, Parquet)):
            is_partner = self._is_paired and place.endswith(found.keys[0])
            return _Side(VideoFrames(found, self._opening.reading, is_partner=is_partner))
        return _Side(self._encoded(found), found)

    def _list(self, place: str) -> Listed | None:
        path = Path(place)
        if is_url(place) or not path.exists():
            if suffix_of(place) not in _LISTS:
                return None
            container, name = self._places.locate(place)
            return read_list(Path(place), container.read(name))
        if path.is_dir() or suffix_of(path.name) in _NO_LISTS or path.name == DATA_FILE:
            return None
        if path.is_file() and suffix_of(path.name) in VIDEO_SUFFIXES:
            return None
        if not path.is_file():
            raise ValueError(f"{path} is a pipe or a device, which can be read only once. Save its content to a file.")
        refuse_unfinished(path)
        return None if is_pack(path) or is_array_store(place) else read_list(path)

    def _listed_pairs(self, place: str, listed: Listed, lr: str | None) -> Sides:
        if lr is None:
            hr_source, lr_source = self._listed(place, listed, self._opening.root)
        elif self._opening.root is None:
            raise ValueError(
                f"{place} already holds pairs. Open it alone, without `lr`; or give HR's folder as `root`."
            )
        else:
            (hr_source,) = self._listed(place, Listed(listed.hr, []), self._opening.root)
            (lr_source,) = self._listed(place, Listed(listed.lr, []), lr)
        return Sides(self._annotated(_Side(hr_source)), lr_source, is_titled=listed.is_titled)

    def _listed(self, place: str, listed: Listed, root: str | None) -> list[Source]:
        """A source for each column of a list."""
        label, prefix = str(place), ""
        if root is None and (is_url(place) or not Path(place).exists()):
            root = related(place, place.rpartition("/")[0])
        container, inner = (None, "") if root is None else self._places.locate(root)
        if container is None or isinstance(container, Folder):
            folder, listed = locate(Path(place), listed, container.root if container else None)
            container = Folder(folder)
        else:
            prefix, faults = f"{inner}/" if inner else "", Faults()
            absent = (name for name in dict.fromkeys(listed.hr + listed.lr) if not container.has(prefix + name))
            faults.add(f"These are not in {root}. Correct them, or give another `root`:", absent)
            if faults:
                raise ImageError(faults.report(label))
        columns = [names for names in (listed.hr, listed.lr) if names]
        return [self._encoded(Found(container, [prefix + name for name in names], label, prefix)) for names in columns]

    def _encoded(self, found: Found) -> Source:
        container, keys, label, prefix, _ = found
        names = container.file_names(keys[0].rpartition("/")[0]) if isinstance(container, Parquet) else None
        options = {"cache": self._opening.access.cache, "prefix": prefix, "names": names}
        return Encoded(container, keys, self._opening.reading, label, **options)  # type: ignore[arg-type]

    def _annotated(self, side: _Side, parts: dict[str, Found] | None = None) -> Source:
        return with_columns(side.source, self._opening.meta, self._opening.companions, self._places, parts or {})

    def _generated_in_bucket(self, url: str, lr: str | None) -> tuple[str, str] | None:
        """The places of the two sides, if a generated dataset lies at the URL."""
        if container_suffix(url) or suffix_of(url.rstrip("/")) in (*_LISTS, ".pack") or is_array_store(url):
            return None
        container, inner = self._places.locate(url)
        if inner or not isinstance(container, Bucket) or not container.has(DESCRIPTION):
            return None
        description = parse_description(container.read(DESCRIPTION), container.describe(DESCRIPTION))
        role, format = chosen_lr(Path(container.label), description.lr_names, lr), description.settings["format"]
        if description.files is None or format not in ("png", "webp", "tiff", "webdataset"):
            raise ImageError(
                f"{container.label} is a dataset that is unfinished, or whose format, {format}, must be local. Copy it "
                "here, or generate it as webdataset."
            )
        folder = url.rstrip("/")
        if format == "webdataset":
            return related(url, f"{folder}/shards/*.tar"), role
        return related(url, f"{folder}/{HR}"), related(url, f"{folder}/{role}")


def _base_of(place: str, found: Any) -> str:
    """The place to which the items' names are relative."""
    is_implied = found.prefix and not f"{place}/".endswith(found.prefix)
    return f"{place}/{found.prefix[:-1]}" if is_implied else place.rstrip("/").replace(os.sep, "/")
