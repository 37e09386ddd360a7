"""Tables with a row for each image: metadata.jsonl, as Hugging Face has it, and CSV."""

import functools
import io
import itertools
import json
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from srdata._base import checks
from srdata._base.wording import decode_text, printable
from srdata._images.video import VIDEO_SUFFIXES
from srdata._sources.csv_rows import Head, find_titles, rows_under
from srdata._sources.folders import stem_of, suffix_of
from srdata._sources.roles import HR, role_of

_JSON_SUFFIXES = ".jsonl", ".json", ".ndjson"
_NAME_TITLES = "file_name filename file path file_path image_path image img video name key id".split()
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e[-+]?[0-9]+)?|nan|-?inf", re.IGNORECASE)
_MISSING = re.compile(r"#?n/?a|null|none|-", re.IGNORECASE)  # as R, Excel, SQL and Python write it
_MOST_FOLDERS = 32  # that a row may have before an image's name

Row = dict[str, Any]

_log = logging.getLogger("srdata")


def read_rows(data: bytes, label: str, are_titles: Callable[[list[str]], object]) -> list[tuple[int, Row]]:
    """Each row with the number of its line."""
    text = decode_text(data, label)
    return list(_json_rows(text, label)) if suffix_of(label) in _JSON_SUFFIXES else _csv_rows(text, label, are_titles)


def rows_for(names: list[str], data: bytes, label: str) -> list[Row | None]:
    """Each image's row, without the column that names it.

    A row may leave out the folders or the extension. Frames may have the row of their folder, or of their video.
    """
    table = read_rows(data, label, lambda titles: len(titles) > 1 and _name_title(titles))
    rows: dict[str, Row] = {}
    for number, row in table:
        if (title := _name_title(row)) is None or not isinstance(row[title], (str, int)):
            raise ValueError(f"{label}, line {number}, does not name its image. Give it a `file_name`.")
        name = _composed(str(row.pop(title))).strip().replace("\\", "/").removeprefix("./")
        if rows.setdefault(name, row) != row:
            raise ValueError(f"{label}, line {number}, gives {name} other values than an earlier line. Keep one.")
    by_ending = defaultdict(list)
    for name in rows:
        for slash in itertools.islice(re.finditer("/", name), _MOST_FOLDERS):
            by_ending[name[slash.end() :]].append(name)

    videos = {stem_of(name): row for name, row in rows.items() if suffix_of(name) in VIDEO_SUFFIXES}

    def row_for(name: str) -> Row | None:
        stem = name[: len(name) - len(suffix_of(name))]
        longer = by_ending.get(name, [])
        folder = name.rpartition("/")[0]
        keys = name, stem, *longer[: len(longer) == 1], folder
        return next((rows[key] for key in keys if key in rows), videos.get(folder))

    return [row_for(_composed(name)) for name in names]


def _composed(name: str) -> str:
    """macOS spells an accented letter as two characters."""
    return unicodedata.normalize("NFC", name)


def _name_title(titles: Iterable[str]) -> str | None:
    return _name_among(tuple(titles))


@functools.lru_cache(64)
def _name_among(titles: tuple[str, ...]) -> str | None:
    folded = {re.sub(r"[- ]", "_", title.strip().lower()): title for title in titles}
    of_hr = [title for title in folded if role_of(title) == HR]
    order = *_NAME_TITLES[:-3], *of_hr, *_NAME_TITLES[-3:]  # an `id` may be anything
    return next((folded[title] for title in order if title in folded), None)


def _json_rows(text: str, label: str) -> Iterator[tuple[int, Row]]:
    is_array = text.lstrip().startswith("[")
    for number, line in enumerate([text] if is_array else re.split("\r\n|\r|\n", text), 1):
        try:
            parsed = json.loads(line) if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{label}, line {number}, is not JSON ({error}). Put one object on each line.") from None
        for row in parsed if isinstance(parsed, list) else [parsed]:
            if not isinstance(row, dict):
                raise ValueError(f"{label}, line {number}, is {checks.brief(row)}. Put one object on each line.")
            yield number, row


def _csv_rows(text: str, label: str, are_titles: Callable[[list[str]], object]) -> list[tuple[int, Row]]:
    lines = list(io.StringIO(text, newline=""))
    if not (head := find_titles(lines, are_titles)):
        raise ValueError(f"{label} has no line of titles that names the images. Begin it as in: file_name,text")
    return _typed(head, list(rows_under(head, lines, label)), label)


def _typed(head: Head, table: list[tuple[int, list[str]]], label: str) -> list[tuple[int, Row]]:
    """A column of nothing but numbers gives numbers. Where semicolons part the cells, a comma may be the point."""
    titles = head.titles
    decimal = "," if head.delimiter == ";" else "."
    if len(set(filter(None, titles))) < len(list(filter(None, titles))):
        raise ValueError(f"{label} has two columns of one title, among {checks.brief(titles)}. Rename one.")
    for number, cells in table:
        if any(cells[len(titles) :]):
            raise ValueError(f"{label}, line {number}, has more cells than titles. Put text with commas in quotes.")
    rows: list[tuple[int, dict[str, Any]]] = [
        (number, {title: cell for title, cell in zip(titles, cells, strict=False) if title}) for number, cells in table
    ]
    for title in [
        each for each in titles if each.lower() not in ("", "text", "caption") and each != _name_title(titles)
    ]:
        filled = {number: row[title].replace(decimal, ".") for number, row in rows if row.get(title)}
        if not all(map(_MISSING.fullmatch, filled.values())):
            filled = {number: "nan" if _MISSING.fullmatch(cell) else cell for number, cell in filled.items()}
        words = [number for number, cell in filled.items() if not _NUMBER.fullmatch(cell)]
        if filled and not words:
            kind = int if all(cell.lstrip("-").isdigit() for cell in filled.values()) else float
            for number, row in rows:
                row[title] = kind(filled[number]) if number in filled else None
        elif 0 < len(words) <= len(filled) / 2:
            cell = checks.brief(dict(rows)[words[0]][title])
            problem = f"The column {title} in {label} is read as text, since line {words[0]} has {cell}."
            _log.warning("%s For numbers, write each as in 1234.5.", printable(problem))
    return rows
