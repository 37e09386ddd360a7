"""List files: one image, or one pair, on each line."""

import codecs
import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from srdata._base.errors import ImageError
from srdata._io.faults import Faults
from srdata._io.images import IMAGE_SUFFIXES

MAX_LINE = 10_000  # characters

_SUFFIX = "|".join(sorted(re.escape(suffix) for suffix in IMAGE_SUFFIXES))
_SEPARATORS = " \t\u00a0,;|"
# A name runs to its closing quote, or else to the first image extension, so spaces and commas in it need no quotes.
_NAME = re.compile(
    rf"""[{_SEPARATORS}]*(?![{_SEPARATORS}#])
    (?: "([^"]*(?:{_SUFFIX}))[ ]*" | '(.*?(?:{_SUFFIX}))' | (.+?(?:{_SUFFIX})) )
    (?=[{_SEPARATORS}]|$)""",
    re.IGNORECASE | re.VERBOSE,
)
# What may follow the names: BasicSR's shape and compression level, a numeric label, a comment.
_REST = re.compile(rf'[{_SEPARATORS}()"\d.x-]*(?:#.*)?')
_TITLES = {
    "hr": re.compile(r"(hr|hq|gt|high|target)([-_ ]?(path|file|name|image|res))*"),
    "lr": re.compile(r"(lr|lq|low|input)([-_ ]?(path|file|name|image|res))*"),
    "image": re.compile(r"([-_ ]?(path|file|name|image|img)s?)+"),
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_FORM = "Give one image's path on each line, or an HR and an LR path with a comma between; start other lines with #."


class Listed(NamedTuple):
    hr: list[str]
    lr: list[str]  # empty, or as long as `hr`


def read_list(path: Path) -> Listed:
    """The names in a list file, in its order and with its repeats."""
    hr: list[str] = []
    lr: list[str] = []
    titles: list[str] = []
    for number, line in _lines(path):
        names = _names(line)
        if not names and not hr and not titles and (titles := _titles(line)):
            continue
        if len(names) not in (1, 2):
            raise ValueError(f"{path}, line {number}, is {line[:200]!r}, which is not one image or one pair. {_FORM}")
        if hr and (len(names) == 2) != bool(lr):
            raise ValueError(
                f"{path}, line {number}, is {line[:200]!r}, which has {len(names)} name(s) where the lines before it "
                f"have {3 - len(names)}. List only pairs, or only single images."
            )
        hr.append(names[0])
        lr += names[1:]
    if not hr:
        raise ValueError(f"{path} lists no images. {_FORM}")
    return Listed(lr, hr) if lr and titles[:2] == ["lr", "hr"] else Listed(hr, lr)


def find_root(path: Path, names: list[str]) -> Path:
    """The folder that a list's names are relative to. Every name that is not in it is reported at once.

    That is the list's own folder. BasicSR keeps its lists beside or below the images, so failing that it is the one
    nearby folder that holds them.
    """
    root, sample = path.absolute().parent, names[:: max(1, len(names) // 8)]
    if not _holds_any(root, sample):
        nearby = [root.parent, Path.cwd(), *sorted(root.iterdir())]
        found = list(dict.fromkeys(folder.resolve() for folder in nearby if _holds_any(folder, sample)))
        if len(found) > 1:
            raise ValueError(
                f"{path} lists names such as {names[0]}, which are not beside it but are in each of "
                f"{', '.join(map(str, found))}. Move the list into the folder that it describes."
            )
        root = found[0] if found else root
    faults = Faults()
    faults.add(
        f"These are not in {root}. Move the list into the folder that its names start from, or correct them:",
        _missing(root, names),
    )
    if faults:
        raise ImageError(faults.report(path))
    return root


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines that are not blank or comments."""
    with path.open("rb") as file:
        start = file.read(4)
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)
    # Bytes that are not UTF-8 are kept, as they are in the names of files.
    with path.open(encoding=encoding or "utf-8", errors="replace" if encoding else "surrogateescape") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if "\0" in line or len(line) > MAX_LINE:
                raise ValueError(
                    f"{path} is not an image, a pack or a list: line {number} is binary or longer than {MAX_LINE:,} "
                    "characters. Unpack an archive first, and save a list as UTF-8 text."
                )
            line = line.strip(f"{_SEPARATORS}\n\ufeff\x1a")
            if line.strip(f'{_SEPARATORS}"') and not line.startswith("#"):
                yield number, line


def _names(line: str) -> list[str]:
    """The names on a line, or none if it also holds something else."""
    names, position = [], 0
    while position < len(line) and (match := _NAME.match(line, position)):
        names.append((match[1] or match[2] or match[3]).replace("\\", "/"))
        position = match.end()
    return names if position == len(line) or _REST.fullmatch(line, position) else []


def _titles(line: str) -> list[str]:
    """The role of each column, if the line is a spreadsheet's row of titles."""
    words = [word.strip(" \"'") for word in re.split(r"[,;|\t]", line[:200].lower())]
    roles = [next((role for role, title in _TITLES.items() if title.fullmatch(word)), "") for word in words]
    return roles if roles[0] else []


def _holds_any(folder: Path, names: list[str]) -> bool:
    return any(_exists(folder, name) for name in names)


def _exists(folder: Path, name: str) -> bool:
    return os.path.lexists(folder / name)  # unlike Path.exists, it takes a name that is too long for a missing one


def _missing(root: Path, names: list[str]) -> Iterator[str]:
    by_folder = defaultdict(list)
    for name in dict.fromkeys(names):
        by_folder[name[: name.rfind("/") + 1]].append(name)
    for folder, group in by_folder.items():
        listing = set()
        if len(group) > 100:  # one listing then costs less than a look-up for each
            with contextlib.suppress(OSError), os.scandir(root / folder) as entries:
                listing = {entry.name for entry in entries}
        yield from (name for name in group if name[len(folder) :] not in listing and not _exists(root, name))
