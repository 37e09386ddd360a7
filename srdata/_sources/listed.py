"""Places that name their images: list files, and tables in JSONL, CSV or Parquet."""

import contextlib
import glob
import os
import re
from collections import defaultdict
from pathlib import Path

from srdata._base.errors import suggestion
from srdata._base.urls import is_url, related
from srdata._sources.columns import attach_rows
from srdata._sources.containers.base import Listing
from srdata._sources.containers.folder import Folder
from srdata._sources.containers.parquet import Parquet
from srdata._sources.faults import refuse
from srdata._sources.finding import Found, Query, among_parts, table_of_files
from srdata._sources.folders import MEDIA_SUFFIXES, stem_of, suffix_of
from srdata._sources.listfile import Listed, locate, read_list
from srdata._sources.locator import container_kind
from srdata._sources.manifest import HR, refuse_unfinished
from srdata._sources.matching import Side, frame_numbers, frames_of
from srdata._sources.metadata import Row, read_rows
from srdata._sources.roles import is_neutral, role_of
from srdata._sources.table import Table

_TABLE = re.compile(r"(.*?\.(?:jsonl?|ndjson|csv|tsv|parquet))(?:/([^/]+))?", re.IGNORECASE | re.DOTALL)
_LISTS = ".txt", ".csv", ".tsv", ".lst"  # in a bucket or an archive, only the name can tell
_TELLING_ROWS = 10
_USUAL_ROOTS = "sequences", "target", "GT", HR  # beside the lists of Vimeo-90K and BasicSR
_COUNTER = re.compile(r"_[^\W\d_]*\d+$")  # that ends the key of a frame, as in 00001_0001_4


def find_table(query: Query) -> Found | None:
    """A table whose columns name images. Its other columns are fields."""
    if not (match := _TABLE.fullmatch(str(query.place).replace("\\", "/"))) or Path(match[1]).is_dir():
        return None
    place = related(query.place, match[1])
    column = match[2]
    if not (rows := _rows(query, place, column)):
        return None
    titles = _titles_of_files(rows)
    column, lr = (_as_titled(name, titles) for name in (column, query.lr))
    if column is not None and column not in titles:
        raise ValueError(f"{place} has no column of images called {column!r}. {suggestion(column, titles)}")
    if not titles:
        raise ValueError(f"{place} has no column that names image files, only {', '.join(rows[0])}. Add one.")

    def table_of(title: str) -> Table:
        names = [_path_in(row.get(title)).replace("\\", "/") for row in rows]
        empty = (f"row {number}" for number, name in enumerate(names, 1) if not name)
        refuse(f"These name no file as their {title}. Add it, or leave the row out:", empty, place)
        return _named_files(query, place, Listed(names, []), query.root)[0]

    found = among_parts(query._replace(place=place, lr=lr), titles, table_of, column)
    attach_rows(found.hr.table, [{key: cell for key, cell in row.items() if key not in titles} for row in rows])
    return found._replace(hr=found.hr._replace(is_list=True))


def find_listed(query: Query) -> Found | None:
    place, lr, root = query.place, query.lr, query.root
    if not (listed := _read_list(query)):
        return None
    tables_of = _named_sequences if listed.are_folders else _named_files
    if not listed.lr or lr is None:
        high, *low = tables_of(query, place, listed, root)
    elif root is None:
        raise ValueError(f"{place} already holds pairs. Open it alone, without `lr`; or give HR's folder as `root`.")
    else:
        (high,) = tables_of(query, place, Listed(listed.hr, []), root)
        low = tables_of(query, place, Listed(listed.lr, []), lr)
    if listed.is_titled and not listed.are_folders:
        with contextlib.suppress(ValueError):  # its other columns may hold anything
            _attach_other_columns(query, high)
    return Found(Side(high, is_list=True), low[0] if low else None, bool(low), listed.is_titled)


def _titles_of_files(rows: list[Row]) -> list[str]:
    cells = (cell for row in rows[:_TELLING_ROWS] for cell in row.items())
    return list(dict.fromkeys(title for title, cell in cells if suffix_of(_path_in(cell)) in MEDIA_SUFFIXES))


def _as_titled(name: str | None, titles: list[str]) -> str | None:
    """A column's name in the letter case that the table has."""
    alike = (title for title in titles if name and name not in titles and title.lower() == name.lower())
    return next(alike, name)


def _path_in(cell: object) -> str:
    """Hugging Face stores a path in a struct."""
    path = cell.get("path") if isinstance(cell, dict) else cell
    return path if isinstance(path, str) else ""


def _rows(query: Query, place: str, column: str | None) -> list[Row]:
    """Nothing for Parquet that embeds its images, and for a CSV file that is a plain list."""
    is_csv = suffix_of(place) in _LISTS
    if is_csv and column is None and (query.lr is None or "/" in query.lr or Path(query.lr).exists()):
        return []
    container, name = query.locator.locate(place)
    if isinstance(container, Parquet):
        return [] if container.images else container.rows()
    wanted = column or query.lr
    rows = read_rows(
        container.read(name), str(place), lambda titles: _as_titled(wanted, titles) in titles or _are_titles(titles)
    )
    if not rows:
        raise ValueError(f"{place} has no rows. Add one for each image or pair.")
    return [row for _, row in rows]


def _are_titles(titles: list[str]) -> bool:
    return len(titles) > 1 and any(role_of(title) or (title and is_neutral(title)) for title in titles)


def _attach_other_columns(query: Query, table: Table) -> None:
    container, name = query.locator.locate(query.place)
    rows = [row for _, row in read_rows(container.read(name), str(query.place), _are_titles)]
    if len(rows) == len(table):
        titles = [title for title in rows[0] if title not in _titles_of_files(rows)]
        attach_rows(table, [{title: row.get(title) for title in titles} for row in rows])


def _read_list(query: Query) -> Listed | None:
    place = query.place
    path = Path(query.place)
    if is_url(place) or not path.exists():
        if suffix_of(place) not in _LISTS:
            return None
        container, name = query.locator.locate(place)
        return read_list(path, container.read(name))
    if path.is_dir() or suffix_of(path.name) in MEDIA_SUFFIXES or container_kind(place):
        return None
    if not path.is_file():
        raise ValueError(f"{path} is a pipe or a device, which can be read only once. Save its content to a file.")
    refuse_unfinished(path)
    return read_list(path) if query.locator.locate(place)[0].root else None


def _named_files(query: Query, place: str, listed: Listed, root: str | None) -> list[Table]:
    """A table for each column of a list."""
    label = str(place)
    prefix = ""
    if root is None and (is_url(place) or not Path(place).parent.is_dir()):
        root = related(place, place.rpartition("/")[0])
    container, inner = (None, "") if root is None else query.locator.locate(root)
    if container is None or container.root:
        folder, listed = locate(Path(place), listed, container.root if container else None)
        container = Folder(folder)
    else:
        prefix = f"{inner}/" if inner else ""
        # BasicSR lists the keys of an LMDB with an extension added.
        keys = {
            name: next(filter(container.has, (prefix + name, prefix + stem_of(name))), "")[len(prefix) :]
            for name in dict.fromkeys(listed.hr + listed.lr)
        }
        refuse(
            f"These are not in {root}. Correct them, or give another `root`:", (n for n in keys if not keys[n]), label
        )
        listed = Listed([keys[name] for name in listed.hr], [keys[name] for name in listed.lr])
    columns = ([prefix + name for name in names] for names in (listed.hr, listed.lr) if names)
    return [table_of_files(Listing(container, keys, label, prefix), query.opening) for keys in columns]


def _named_sequences(query: Query, place: str, listed: Listed, root: str | None) -> list[Table]:
    """The frames of the folders, or of the videos, that each column names."""
    if root is None:
        root = related(place, place.rpartition("/")[0]) if is_url(place) else str(Path(place).parent)
        root = next((f"{root}/{each}" for each in _USUAL_ROOTS if os.path.isdir(f"{root}/{each}/{listed.hr[0]}")), root)  # noqa: PTH112
    remedy = f"These are no images, and have no frames in {root}. Give the place that they start from as `root`:"
    container, _ = query.locator.locate(root)
    if container.root and not any(container.find(glob.escape(name.lstrip("/")) + "*") for name in listed.hr[:100]):
        refuse(remedy, listed.hr, place)  # before all that lies under the root is walked
    try:
        frames = frames_of(query._replace(opening=query.opening._replace(as_footage=True)).at(root).hr.table)
    except ValueError as error:
        raise type(error)(
            f"{place} names no image files, so its lines are taken for folders of frames. {error}"
        ) from None
    names = frames.names()
    rows_in = defaultdict(list)
    for row, name in enumerate(names):
        rows_in[name.rpartition("/")[0] or _COUNTER.sub("", stem_of(name))].append(row)
    groups = [[rows_in[name] or rows_in[name.replace("/", "_")] for name in side] for side in (listed.hr, listed.lr)]
    absent = (name for name, rows in zip(listed.hr + listed.lr, groups[0] + groups[1], strict=True) if not rows)
    refuse(remedy, absent, place)
    if not listed.lr:
        return [frames.take(sorted({row for rows in groups[0] for row in rows}))]
    lines = zip(listed.hr, listed.lr, *groups, strict=True)
    uneven = (f"{hr} ({len(high)}) with {lr} ({len(low)})" for hr, lr, high, low in lines if len(high) != len(low))
    refuse("These differ in their number of frames. Give both sides the same frames:", uneven, place)
    numbers = frame_numbers(names, [""] * len(names))
    return [frames.take([row for rows in side for row in sorted(rows, key=numbers.__getitem__)]) for side in groups]
