"""Text: files as any editor saves them, CSV for spreadsheets, and quantities as messages word them."""

import codecs
import csv
import io
from collections.abc import Iterable

_ENCODINGS = "utf-8", "cp1252", "utf-16le", "utf-16be", "utf-32le", "utf-32be"
_EMPTY = b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF32_LE
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def decode_text(data: bytes, name: str) -> str:
    """By its byte order mark, or else as UTF-8, or else as Windows-1252, which Excel and older Notepads save."""
    from bs4.dammit import UnicodeDammit  # detectors that go by statistics misread short UTF-8, such as "25°"

    if data in _EMPTY:  # it would log a warning
        return ""
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    if decoded.contains_replacement_characters or decoded.original_encoding not in _ENCODINGS or "\0" in text:
        raise ValueError(f"{name} is not text in an encoding that is known. Save it as UTF-8.")
    return text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_bytes(size: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} bytes"


def printable(text: str) -> str:
    """Text in which a file's name can neither start a line nor command the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """A text that would be run as a formula gets an apostrophe before it."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
