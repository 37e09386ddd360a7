"""The HR and the LR images of whatever a user names, in matching order."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from srdata._base.errors import ImageError
from srdata._base.notices import WarnOnce
from srdata._base.urls import credentials_of, is_url
from srdata._images.formats import SIGNATURE_BYTES, recognise
from srdata._images.images import IMAGE_SUFFIXES
from srdata._sources.agreeing import OF_VIDEOS, agreeing
from srdata._sources.arrays import array_beside, store_name, stores_in
from srdata._sources.columns import attach_columns
from srdata._sources.containers.base import Listing
from srdata._sources.containers.folder import Folder
from srdata._sources.faults import refuse
from srdata._sources.finding import Found, Query, table_of_files
from srdata._sources.folders import suffix_of
from srdata._sources.items import SEQUENCE, Items
from srdata._sources.kinds import find, is_generated
from srdata._sources.locator import Locator, as_place
from srdata._sources.manifest import check_finished
from srdata._sources.match_names import Pairing
from srdata._sources.matching import Side, in_frames, matched, split_by_role
from srdata._sources.mixed_roles import refuse_mixed_roles
from srdata._sources.opening import Opening
from srdata._sources.pairs import PairedTables, halves, in_pages
from srdata._sources.selection import entries_of, is_selection, read_selection
from srdata._sources.skipping import tell_skipped
from srdata._sources.source import Source, holds_pairs
from srdata._sources.table import Table, concatenated

_PATHS = str, os.PathLike


def open_paired_tables(path: Any, lr: Any, opening: Opening) -> PairedTables:
    """Of a place, a list of places, or a sequence of images."""
    if isinstance(path, (*_PATHS, bytes)) or not (hasattr(path, "__getitem__") or hasattr(path, "__iter__")):
        place = as_place("path", path)
        low = None if lr is None else as_place("lr", lr)
        stores = stores_in(place)
        sides = _of_stores(stores, low, opening) if stores else _of_place(place, low, opening)
    elif _are_paths(path) and not (_are_image_files(path) and (not _are_paths(lr) or _are_image_files(lr))):
        sides = _of_places(path, lr, opening)
    else:
        sides = _of_sequence(path, lr, opening)
    if not (opening.split or opening.trim):
        return sides
    is_single = sides.lr is None and not holds_pairs(Source(sides.hr))
    if opening.split and not is_single:
        raise ValueError(f"split is {opening.split!r}, but the images are pairs already. Leave `lr` or split out.")
    if is_single and not opening.split:
        raise ValueError("trim fits HR to ready-made LR images, and there are none. Give `lr`, or leave trim out.")
    return halves(sides.hr, opening.split) if opening.split else sides


def _of_place(place: str, lr: str | None, opening: Opening) -> PairedTables:
    if not is_url(place) and is_selection(Path(place)):
        return _of_selection(place, lr, opening)
    query = Query(place, lr, opening.root, opening, Locator(opening.access), find)
    found = find(query)
    if found.lr is not None and (lr is None or found.has_used_lr):
        sides = PairedTables(found.hr.table, found.lr, is_titled=found.is_titled)
    elif lr is None or found.has_used_lr:
        sides = PairedTables(found.hr.table)
        if found.is_folder and not (opening.split or opening.is_judged):
            refuse_mixed_roles(found.hr.table)
    else:
        sides = matched(*_two_sides(query, found, lr), repeats=not opening.is_judged, as_footage=opening.as_footage)
    sides = in_frames(sides)
    attach_columns(sides.hr, query, found.parts)
    if sides.lr is not None and any(reader.holds_videos for reader in sides.hr.readers + sides.lr.readers):
        hr, low = agreeing(sides.hr, sides.lr, OF_VIDEOS)
        return sides._replace(hr=hr, lr=low)
    return sides


def _of_stores(stores: list[str], lr: str | None, opening: Opening) -> PairedTables:
    """zarr or HDF5 files. `lr`, a mask or a guide names an array in each, or as many files of the same names."""
    companions = {name: (kind, _beside_each(stores, place)) for name, (kind, place) in opening.companions.items()}
    lows = [lr] * len(stores) if lr is None or not (os.path.isdir(lr) or stores_in(lr)) else _beside_each(stores, lr)  # noqa: PTH112
    parts = {}
    for at, store in enumerate(stores):
        own = opening._replace(companions={name: (kind, places[at]) for name, (kind, places) in companions.items()})
        try:
            parts[store] = _of_place(store, lows[at], own)
        except ImageError as error:
            if opening.unreadable == "error" or (at == len(stores) - 1 and not parts):
                raise
            tell_skipped(store, error, WarnOnce())
    return _one_after_another(list(parts), list(parts.values()))


def _beside_each(stores: list[str], place: str) -> list[str]:
    others = stores_in(place)
    if not others and "/" not in place and not Path(place).exists():
        return [array_beside(store, place) for store in stores]
    names = Counter(map(store_name, stores))
    other_names = Counter(map(store_name, others))
    unpaired = sorted((names - other_names) | (other_names - names))
    refuse("These zarr or HDF5 files have no partner of that name and kind. Add it, or remove them:", unpaired, place)
    by_name = iter(sorted(others, key=store_name))
    partners = {store: next(by_name) for store in sorted(stores, key=store_name)}
    return [partners[store] for store in stores]


def _of_selection(place: str, lr: str | None, opening: Opening) -> PairedTables:
    origin, entries = read_selection(Path(place))
    if not is_url(origin.path) and is_selection(Path(origin.path)):
        raise ValueError(f"{place} chooses from another selection. Run `srdata curate` on the images themselves.")
    reading = opening.reading._replace(pages=origin.pages)
    opening = opening._replace(reading=reading, root=origin.root, split=origin.split, as_footage=origin.as_footage)
    sides = open_paired_tables(origin.path, lr or origin.lr, opening._replace(trim=False, unreadable="skip"))
    hr = in_pages(sides.hr, "skip")
    low = sides.lr and in_pages(sides.lr, "skip")  # what is not chosen may be damaged
    rows = {entry: row for row, entry in enumerate(entries_of(hr.names()))}
    missing = (entry[0] for entry in entries if entry not in rows)
    refuse(f"These are not in {hr.label}, or have no partner there. Correct them, or leave them out:", missing, place)
    chosen = [rows[entry] for entry in entries]
    return PairedTables(hr.take(chosen), low and low.take(chosen), is_titled=True)


def _two_sides(query: Query, found: Found, lr: str) -> tuple[Side, Side]:
    place = query.place
    if _is_same(place, lr):
        high, low = split_by_role(found.hr.table)
        return found.hr._replace(table=high), found.hr._replace(table=low)
    if is_generated(lr):
        check_finished(Path(lr))
        raise ValueError(f"{lr} holds pairs. Give a set of single images here, such as one folder of them.")
    other = query.at(lr)
    for name, each in ((place, found), (lr, other)):
        if each.lr is not None or holds_pairs(Source(each.hr.table)):
            raise ValueError(f"{name} already holds pairs. Open it alone, without `lr`.")
    return found.hr, other.hr


def _is_same(place: str, other: str) -> bool:
    if (place, credentials_of(place)) == (other, credentials_of(other)):
        return True
    return not is_url(place) and Path(other).exists() and Path(place).exists() and Path(place).samefile(other)


def _of_places(paths: Sequence[Any], lr: Any, opening: Opening) -> PairedTables:
    """One after the other. Each name begins with that of its place."""
    places = [as_place("path", path) for path in paths]
    lrs = list(lr) if isinstance(lr, (list, tuple)) else [lr] * len(places)
    if len(lrs) != len(places):
        raise ValueError(f"path has {len(places)} places and lr has {len(lrs)}. Give one place of LR for each of HR.")
    parts = [
        _of_place(place, None if low is None else as_place("lr", low), opening)
        for place, low in zip(places, lrs, strict=True)
    ]
    return _one_after_another(places, parts)


def _one_after_another(places: list[str], parts: list[PairedTables]) -> PairedTables:
    kinds = {(part.lr is None, part.lr is None and holds_pairs(Source(part.hr))) for part in parts}
    if len(kinds) > 1:
        raise ValueError(
            f"{', '.join(places)} are not all single images, all pairs of two places, or all stored pairs. "
            "Open them apart, and give them to `srdata.mix`."
        )
    for part, start in zip(parts, _name_starts(places), strict=True):
        for reader in part.hr.readers + (part.lr.readers if part.lr else ()):
            reader.name_start = start
    label = ", ".join(places[:3]) + ", ..." * (len(places) > 3)
    lows = [part.lr for part in parts if part.lr is not None]
    pairing = Pairing._make([each for part in parts for each in part.pairing[field]] for field in range(4))
    low = concatenated(lows, ", ".join(table.label for table in lows[:3])) if lows else None
    return PairedTables(
        concatenated([part.hr for part in parts], label), low, pairing, all(part.is_titled for part in parts)
    )


def _name_starts(places: list[str]) -> list[str]:
    """The fewest last parts that tell the places apart. They hold no more of a path than that."""
    fixed = [place.replace("\\", "/").partition("*")[0].partition("{")[0].rpartition("://")[2] for place in places]
    parts = [[part for part in each.split("/") if part.strip(".")] for each in fixed]
    for count in range(1, max(map(len, parts)) + 1):
        starts = ["".join(f"{part}/" for part in own[-count:]) for own in parts]
        if max(Counter(starts).values()) == 1:
            return starts
    return [f"{number}/" for number in range(len(places))]


def _of_sequence(items: Any, lr: Any, opening: Opening) -> PairedTables:
    if opening.root or (lr is not None and not (isinstance(lr, str) or _are_paths(items))):
        raise TypeError(
            "The source is a sequence, which takes no root, and as `lr` only the name of a column. "
            "For pairs, give a sequence of (hr, lr)."
        )
    query = Query(SEQUENCE, None, None, opening, Locator(opening.access), find)
    if not _are_paths(items) or not len(items):
        table = Table.of(Items(items, opening.reading, opening.companions, lr))
        attach_columns(table, query._replace(opening=opening._replace(companions={})))
        return PairedTables(table)

    def table_of(paths: Sequence[Any]) -> Table:
        return table_of_files(Listing(Folder(Path()), list(map(os.fspath, paths)), SEQUENCE), opening)

    attach_columns(hr := table_of(items), query)
    if lr is None:
        return PairedTables(hr)
    if not _are_paths(lr):
        return matched(Side(hr, is_list=True), query.at(as_place("lr", lr)).hr)
    if len(lr) != len(items):
        raise ValueError(f"path has {len(items)} images and lr has {len(lr)}. Give one LR image for each HR image.")
    return PairedTables(hr, table_of(lr))


def _are_paths(items: object) -> bool:
    return isinstance(items, (list, tuple)) and all(isinstance(item, _PATHS) for item in items)


def _are_image_files(items: Any) -> bool:
    """As against places that hold many images."""
    if not _are_paths(items):
        return False
    names = list(map(os.fspath, items))
    odd = (
        name for name in names if suffix_of(name) not in IMAGE_SUFFIXES or "*" in name or "{" in name or "://" in name
    )
    return all(os.path.isfile(name) and _is_image(name) for name in odd)  # noqa: PTH113


def _is_image(path: str) -> bool:
    with Path(path).open("rb") as file:
        return recognise(file.read(SIGNATURE_BYTES)) is not None
