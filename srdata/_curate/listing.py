"""The kept pictures as a list file, and all the measures as CSV."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from srdata._base.ownership import check_file_name, check_replaceable
from srdata._base.wording import as_csv
from srdata._curate.thresholds import LIKENESS, LIMITS
from srdata._curate.verdicts import Verdicts
from srdata._sources.containers.folder import Folder
from srdata._sources.encoded import ImageFileReader
from srdata._sources.listfile import read_list
from srdata._sources.selection import SelectionOrigin, entries_of, is_selection, relative_path, selection_text
from srdata._sources.source import Source, all_rows_of, options_of_clips, table_of
from srdata._sources.table import WHOLE_FILE, Table

_LIST_START = "# Kept by srdata curate\n"
_MEASURES = "height", "width", *(limit.measure for limit in LIMITS[1:])
_TITLES = "name", "reason", *_MEASURES, LIKENESS.measure, "twin", "error"


def check_list_path(path: Path, inputs: Iterable[Path] = ()) -> None:
    check_file_name(path, "The list", ".txt")
    check_replaceable(
        path, "a list of `srdata curate`", lambda own: is_selection(own) or _begins(own, _LIST_START), inputs
    )


def check_csv_path(path: Path) -> None:
    check_file_name(path, "The CSV file", ".csv")
    check_replaceable(path, "a CSV file of `srdata curate`", lambda own: _begins(own, "\ufeff" + ",".join(_TITLES)))


def _begins(path: Path, start: str) -> bool:
    with path.open("rb") as file:
        return file.read(len(start.encode())) == start.encode()


def list_text(source: Source, is_kept: np.ndarray, origin: SelectionOrigin | None, path: Path) -> str:
    """Paths from the list's own folder, as other tools read them too; or else a selection. Clips give their frames."""
    table = table_of(source)
    rows = (all_rows_of(source[is_kept]) if options_of_clips(source) else np.flatnonzero(is_kept)).tolist()
    listed = [_files(table, row, path.parent) for row in rows]
    if all(listed):
        titles = "hr,lr\n" if len(table.sides) == 2 else ""
        text = _LIST_START + titles + "".join(",".join(map(_cell, files)) + "\n" for files in listed)
        if not rows or _reads_back(text, listed, path):
            return text
    if origin is None:
        raise ValueError(
            "These pictures are not files of their own, so a list must name the place that holds them. Give curate "
            "that one place in place of an open source, or use `kept` as it is."
        )
    entries = list(entries_of(table.names()))
    return selection_text(origin, (entries[row] for row in rows), path.parent)


def file_of(table: Table, row: int, side: int = 0) -> Path | None:
    """If the image is one whole file on the disk."""
    reader, at = table.locate(row, side)
    if isinstance(reader, ImageFileReader) and isinstance(reader.container, Folder) and at.page == WHOLE_FILE:
        return reader.container.root / reader.keys[at.row]
    return None


def _files(table: Table, row: int, folder: Path) -> list[str]:
    files = [file_of(table, row, side) for side in range(len(table.sides))]
    if len(set(files)) < len(files):  # the two halves of one file
        return []
    return [relative_path(file, folder) for file in files if file] if all(files) else []


def _cell(name: str) -> str:
    return f'"{name}"' if "," in name or name.startswith(("#", "'")) else name


def _reads_back(text: str, listed: list[list[str]], path: Path) -> bool:
    try:
        hr, lr, *_ = read_list(path, text.encode())
    except ValueError:
        return False
    return [list(files) for files in zip(*filter(None, (hr, lr)), strict=True)] == listed


def csv_text(verdicts: Verdicts) -> str:
    """It begins with the mark by which spreadsheets know UTF-8."""
    return "\ufeff" + as_csv(itertools.chain([_TITLES], _rows(verdicts)))


def _rows(verdicts: Verdicts) -> Iterator[list[object]]:
    measured = verdicts.measured
    columns = np.column_stack([*map(measured.column, _MEASURES), verdicts.values(LIKENESS)])
    for index, values in enumerate(columns):
        numbers = [
            "" if np.isnan(value) else int(value) if value % 1 == 0 else round(float(value), 3) for value in values
        ]
        twin = verdicts.twins.get(index)
        name = measured.source.name(index)
        error = measured.errors.get(index, "")
        yield [name, verdicts.reason(index), *numbers, twin.name if twin else "", error]
