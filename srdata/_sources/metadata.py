"""Tables with a row for each image: metadata.jsonl, as Hugging Face has it, and CSV."""

import csv
import io
import json
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from srdata._base import checks
from srdata._base.wording import decode_text, printable
from srdata._sources.folders import suffix_of

_NAME_TITLES = "file_name filename file path file_path image_path image img hr gt name key id".split()
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e[-+]?[0-9]+)?|nan|-?inf", re.IGNORECASE)

Row = dict[str, Any]

_log = logging.getLogger("srdata")


def rows_for(names: list[str], data: bytes, label: str) -> list[Row | None]:
    """Each image's row, without the column that names it. A row may leave out the folders or the extension."""
    text = decode_text(data, label).lstrip("\ufeff")
    table = _json_rows(text, label) if suffix_of(label) in (".jsonl", ".json", ".ndjson") else _csv_rows(text, label)
    rows: dict[str, Row] = {}
    for number, row in table:
        if (title := _name_title(row)) is None or not isinstance(row[title], (str, int)):
            raise ValueError(f"{label}, line {number}, does not name its image. Give it a `file_name`.")
        name = _composed(str(row.pop(title))).strip().replace("\\", "/").removeprefix("./")
        if rows.setdefault(name, row) != row:
            raise ValueError(f"{label}, line {number}, gives {name} other values than an earlier line. Keep one.")
    by_base = defaultdict(list)
    for name in rows:
        by_base[name.rpartition("/")[2]].append(name)

    def row_for(name: str) -> Row | None:
        stem, base = name[: len(name) - len(suffix_of(name))], name.rpartition("/")[2]
        longer = [each for each in by_base.get(base, ()) if each.endswith(f"/{name}")]
        return next((rows[key] for key in (name, stem, *longer[: len(longer) == 1]) if key in rows), None)

    return [row_for(_composed(name)) for name in names]


def _composed(name: str) -> str:
    """macOS spells an accented letter as two characters."""
    return unicodedata.normalize("NFC", name)


def _name_title(titles: Any) -> str | None:
    folded = {re.sub(r"[- ]", "_", title.strip().lower()): title for title in titles}
    return next((folded[title] for title in _NAME_TITLES if title in folded), None)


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


def _csv_rows(text: str, label: str) -> list[tuple[int, Row]]:
    """The titles are the first line in which one of the usual separators sets apart a title for the images' names."""
    lines = list(io.StringIO(text, newline=""))
    tries = ((at, mark) for at in range(min(len(lines), 20)) for mark in sorted(",;\t|", key=lines[at].count)[-1:])
    try:
        for at, delimiter in tries:
            reader = csv.reader(lines[at:], delimiter=delimiter, skipinitialspace=True, strict=True)
            titles = [title.strip() for title in next(csv.reader(lines[at : at + 1], delimiter=delimiter), [])]
            if len(titles) > 1 and _name_title(titles):
                next(reader)
                table = [(at + reader.line_num, cells) for cells in reader if any(map(str.strip, cells))]
                return _typed(titles, table, label, decimal="," if delimiter == ";" else ".")
    except csv.Error as error:
        raise ValueError(
            f"{label} is not valid CSV near line {at + reader.line_num} ({error}). Check its quotes."
        ) from None
    raise ValueError(f"{label} has no line of titles that names the images. Begin it as in: file_name,text")


def _typed(titles: list[str], table: list[tuple[int, list[str]]], label: str, decimal: str) -> list[tuple[int, Row]]:
    """A column of nothing but numbers gives numbers. Where semicolons part the cells, a comma may be the point."""
    if len(set(filter(None, titles))) < len(list(filter(None, titles))):
        raise ValueError(f"{label} has two columns of one title, among {checks.brief(titles)}. Rename one.")
    for number, cells in table:
        if any(map(str.strip, cells[len(titles) :])):
            raise ValueError(f"{label}, line {number}, has more cells than titles. Put text with commas in quotes.")
    rows: list[tuple[int, dict[str, Any]]] = [
        (number, {title: cell.strip() for title, cell in zip(titles, cells, strict=False) if title})
        for number, cells in table
    ]
    for title in [
        each for each in titles if each.lower() not in ("", "text", "caption") and each != _name_title(titles)
    ]:
        filled = {number: row[title].replace(decimal, ".") for number, row in rows if row.get(title)}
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
