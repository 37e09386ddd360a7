"""CSV as spreadsheets save it: with any of the usual separators, and perhaps a heading above the titles."""

import csv
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

_MOST_HEADING_LINES = 20


class Head(NamedTuple):
    """A table's row of titles."""

    titles: list[str]
    line: int  # counted from 1
    delimiter: str


def find_titles(lines: Iterable[str], are_titles: Callable[[list[str]], object]) -> Head | None:
    """The first line whose cells `are_titles`."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(",;| \t\r\n"))
    for number, line in itertools.islice(filled, _MOST_HEADING_LINES):
        delimiter = max(",;\t|", key=line.count)
        titles = _cells(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
        if are_titles(titles):
            return Head(titles, number, delimiter)
    return None


def rows_under(head: Head, lines: list[str], label: object) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that is not empty, with the number of its first line. The `lines` keep their endings."""
    # Unless it is strict, the reader lets a stray quote swallow the rows that follow.
    reader = csv.reader(lines[head.line :], delimiter=head.delimiter, skipinitialspace=True, strict=True)
    while (number := head.line + reader.line_num + 1) <= len(lines):
        try:
            cells = _cells(reader)
        except csv.Error as error:
            raise ValueError(f"{label}, line {number}, is not valid CSV ({error}). Check its quotes.") from None
        if any(cells):
            yield number, cells


def _cells(reader: Iterator[list[str]]) -> list[str]:
    return [cell.strip() for cell in next(reader, [])]
