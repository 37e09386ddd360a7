"""The kinds of place that hold images. Each is a function that gives what it finds there, or None for another kind."""

import os
from collections.abc import Callable
from pathlib import Path

from srdata._base.errors import ImageError
from srdata._base.urls import is_url, related
from srdata._images.pages import AS_GENERATED
from srdata._sources.arrays import find_arrays, is_array_store
from srdata._sources.columns import attach_own_fields
from srdata._sources.finding import Found, Query, among_parts, table_of_files
from srdata._sources.folders import suffix_of
from srdata._sources.generated import chosen_lr, folders_of_version_1_clips, open_generated
from srdata._sources.listed import find_listed, find_table
from srdata._sources.locator import container_kind
from srdata._sources.manifest import CLIPS_OF_VERSION_1, DESCRIPTION, HR, parse_description, refuse_unfinished
from srdata._sources.matching import Side, matched
from srdata._sources.pack import Pack, is_pack
from srdata._sources.pairs import check_pairing
from srdata._sources.table import Table


def is_generated(place: str | Path) -> bool:
    return not is_url(place) and os.path.lexists(Path(place, DESCRIPTION))


def _find_generated(query: Query) -> Found | None:
    place = query.place
    if is_generated(place):
        reader = open_generated(Path(place), lr=query.lr, mode=query.opening.reading.mode)
        return Found(Side(Table.of(reader)), has_used_lr=True)
    if not is_url(place) and Path(place, CLIPS_OF_VERSION_1).is_file() and Path(place, HR).is_dir():
        return _in_two_folders(query, *folders_of_version_1_clips(Path(place), query.lr))
    return None


def _find_generated_in_bucket(query: Query) -> Found | None:
    url = query.place
    if not is_url(url) or container_kind(url) or is_array_store(url):
        return None
    container, inner = query.locator.locate(url)
    if inner or not container.has(DESCRIPTION):
        return None
    description = parse_description(container.read(DESCRIPTION), container.describe(DESCRIPTION))
    role = chosen_lr(Path(container.label), description.lr_names, query.lr)
    format = description.settings["format"]
    if description.files is None or format not in ("png", "webp", "tiff", "webdataset"):
        raise ImageError(
            f"{container.label} is a dataset that is unfinished, or whose format, {format}, must be local. Copy it "
            "here, or generate it as webdataset."
        )
    folder = url.rstrip("/")
    reading = query.opening.reading._replace(pages=AS_GENERATED)
    query = query._replace(opening=query.opening._replace(reading=reading))
    if format != "webdataset":
        return _in_two_folders(query, related(url, f"{folder}/{HR}"), related(url, f"{folder}/{role}"))
    found = query.at(related(url, f"{folder}/shards/*.tar"), role)
    found.hr.table.readers[0].is_generated = True
    return found


def _in_two_folders(query: Query, hr: str, lr: str) -> Found:
    sides = matched(query.at(hr).hr, query.at(lr).hr)
    check_pairing(sides.pairing, query.place)
    sides.hr.readers[0].is_generated = True
    return Found(Side(sides.hr), sides.lr, has_used_lr=True)


def _find_pack(query: Query) -> Found | None:
    place = query.place
    path = Path(query.place)
    if is_url(place) and suffix_of(place.rstrip("/")) in (".pack", ".lmdb"):
        raise ValueError(f"{place} is mapped into memory, so it must be local. Copy it first.")
    if is_url(place) or not path.is_file() or not (path.suffix == ".pack" or is_pack(path)):
        return None
    refuse_unfinished(path)
    return Found(Side(Table.of(Pack(path, query.opening.reading.mode))))


def _find_files(query: Query) -> Found:
    container, inner = query.locator.locate(query.place)
    files = container.listing(inner, str(query.place), query.opening.as_footage)
    parts = container.parts(files, query.named | {query.lr or ""})
    if len(parts) > 1 and (not inner or inner in parts):
        found = among_parts(
            query, list(parts), lambda title: table_of_files(parts[title], query.opening), inner or None
        )
    else:
        is_one_file = len(files.keys) == 1 and files.keys[0] == inner
        side = Side(table_of_files(files, query.opening), files.pattern, is_one_file=is_one_file)
        found = Found(side, is_folder=files.is_folder)
    attach_own_fields(found.hr.table)
    return found


_LISTS: tuple[Callable[[Query], Found | None], ...] = find_table, find_listed  # which take `root`
# A place is of the first kind that finds something there.
KINDS = _find_generated, _find_pack, find_arrays, *_LISTS, _find_generated_in_bucket, _find_files


def find(query: Query) -> Found:
    kind, found = next((kind, found) for kind in KINDS if (found := kind(query)) is not None)
    if query.root is not None and kind not in _LISTS:
        raise ValueError(
            f"root is the folder that a list's names start from, and {query.place} is no list. Leave it out."
        )
    return found
