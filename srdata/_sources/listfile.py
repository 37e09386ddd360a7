"""List files: one image, video or folder of frames, or one pair of them, on each line."""

import contextlib
import functools
import io
import itertools
import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from srdata._base.wording import decode_text
from srdata._sources.csv_rows import find_titles, rows_under
from srdata._sources.faults import refuse
from srdata._sources.folders import MEDIA_SUFFIXES, suffix_of
from srdata._sources.manifest import DESCRIPTION, HR, refuse_unfinished
from srdata._sources.roles import LR, is_neutral, role_of

MAX_LINE = 10_000  # in characters
MAX_BYTES = 2**29
_BINARY = re.compile(rb"\0{8}|^\x1f\x8b")  # not even UTF-32 has such a run; gzip

_log = logging.getLogger("srdata")

_SUFFIX = rf"\.(?:{'|'.join(sorted(suffix[1:] for suffix in MEDIA_SUFFIXES))})"
_ANY_SUFFIX = re.compile(rf"(?:{_SUFFIX})\b", re.IGNORECASE)
_SEPARATORS = " \t\u00a0,;|"
# A name runs to its closing quote, or else to the first image extension, so spaces and commas in it need no quotes.
_NAME = re.compile(
    rf"""[{_SEPARATORS}]*(?![{_SEPARATORS}#])
    (?: "([^"]*(?:{_SUFFIX}))[ ]*" | '(.*?(?:{_SUFFIX}))' | ([^"].*?(?:{_SUFFIX})) )
    (?=[{_SEPARATORS}]|$)""",
    re.IGNORECASE | re.VERBOSE,
)
# What may follow the names: BasicSR's shape and compression level, a numeric label, a comment.
_REST = re.compile(rf'[{_SEPARATORS}()"\d.x-]*(?:#.*)?')
_SPACE_AFTER_QUOTE = re.compile(r'" +(?=[,;\t|]|$)')
_META_INFO = re.compile(rf"(.+(?:{_SUFFIX})) \(\d+,\d+,\d+\)", re.IGNORECASE)
# What may follow a folder's name: BasicSR's count of frames and their shape, and KAIR's first frame.
_AFTER_FOLDER = re.compile(r"(\s+\d+)?\s*\([\d, ]+\)(\s+\d+)*$")
_FORM = "Give one image's path on each line, or an HR and an LR path with a comma between; start other lines with #."


class Listed(NamedTuple):
    hr: list[str]
    lr: list[str]  # empty, or as long as `hr`
    is_titled: bool = False  # whether a first line says which column is which
    are_folders: bool = False  # of frames, or videos without their extension


Entry = tuple[int, list[str]]  # a line's number, and its names; none if it is not understood


def read_list(path: Path, data: bytes | None = None) -> Listed:
    """The names in a list file, or in its `data`, in its order and with its repeats."""
    hr: list[str] = []
    lr: list[str] = []
    lines = _lines(path, data)
    if folders := _folders(lines):
        return folders
    titled = _titled_entries(path, lines)
    for number, names in _plain_entries(path, lines) if titled is None else titled:
        line = lines[number - 1][:200]
        if len(names) not in (1, 2):
            raise ValueError(f"{path}, line {number}, is {line!r}, which is not one image or one pair. {_FORM}")
        if hr and (len(names) == 2) != bool(lr):
            raise ValueError(
                f"{path}, line {number}, is {line!r}, which has {len(names)} name(s) where the lines before it "
                f"have {3 - len(names)}. List only pairs, or only single images."
            )
        hr.append(names[0])
        lr += names[1:]
    if not hr:
        raise ValueError(f"{path} lists no images. {_FORM}")
    return Listed(hr, lr, titled is not None)


def _folders(lines: list[str]) -> Listed | None:
    """None unless the lines hold no file's name at all."""
    entries = []
    for line in lines:
        if line.strip(_SEPARATORS) and not _is_comment(line):
            if _ANY_SUFFIX.search(line):
                return None
            cells = re.split(r"[,;\t|]", _AFTER_FOLDER.sub("", line.strip(_SEPARATORS)))
            entries.append([cell.strip(' "').replace("\\", "/").rstrip("/") for cell in cells])
    if not entries or set(map(len, entries)) not in ({1}, {2}):
        return None
    titles = _columns(entries[0])
    columns = list(zip(*entries[bool(titles) :], strict=True))
    if not columns:
        return None
    hr, *lr = (list(columns[at]) for at in titles or range(len(columns)))
    return Listed(hr, lr[0] if lr else [], bool(titles), are_folders=True)


def locate(path: Path, listed: Listed, root: Path | None = None) -> tuple[Path, Listed]:
    """The folder that a list's names start from, and the names as its files spell them. Raises if any are missing."""
    names = listed.hr + listed.lr
    root = root or _find_root(path, names[:: max(1, len(names) // 8)])
    refuse_unfinished(root / names[0])
    respelled = {name: _spelling(root, name) for name in _not_seen(root, names)}
    refuse(
        f"These are not in {root}. Give the folder that they start from as `root`, or correct them:",
        (name for name, spelling in respelled.items() if spelling is None),
        path,
    )
    hr, lr = ([respelled.get(name) or name for name in side] for side in (listed.hr, listed.lr))
    return root, listed._replace(hr=hr, lr=lr)


def _lines(path: Path, data: bytes | None) -> list[str]:
    if data is None:
        with path.open("rb") as file:
            data = file.read(2**16)
            data += b"" if _BINARY.search(data) else file.read(min(MAX_BYTES, path.stat().st_size))
    lines = None
    if len(data) <= MAX_BYTES and not _BINARY.search(data[: 2**16]):
        with contextlib.suppress(ValueError):
            lines = [line.strip("\ufeff\x1a\n") for line in io.StringIO(decode_text(data, str(path)), newline=None)]
    if lines is None or any(len(line) > MAX_LINE for line in lines):
        remedy = "Save a list as UTF-8 text. Of archives, .zip and plain .tar are read."
        if ".tfrec" in path.name.lower():
            remedy = (
                "If `srdata generate` wrote this TFRecord file, give the dataset's folder. Read any other with "
                "tf.data, and map srdata.tf.map_fn over it."
            )
        raise ValueError(
            f"{path} is not an image, a pack or a list: it is binary, or has a line longer than {MAX_LINE:,} "
            f"characters. {remedy}"
        )
    return lines


def _plain_entries(path: Path, lines: list[str]) -> Iterator[Entry]:
    nearby = functools.cache(lambda: [folder for folder in (path.absolute().parent, *_nearby(path)) if folder.is_dir()])
    has_pairs = False
    for number, line in enumerate(lines, 1):
        if not line.strip(f'{_SEPARATORS}"'):
            continue
        names = [] if _is_comment(line) else _names(line)
        # BasicSR's lists have no quotes, so a name may look like a comment or a pair. Its file settles that.
        if not has_pairs and (whole := _META_INFO.fullmatch(line)) and names != [whole[1]]:
            names = [whole[1]] if any(os.path.lexists(folder / whole[1]) for folder in nearby()) else names
        has_pairs |= len(names) == 2
        if names or not (_is_comment(line) or line.startswith("sep=")):  # "sep=" is Excel's
            yield number, names


def _titled_entries(path: Path, lines: list[str]) -> list[Entry] | None:
    """None unless a row of titles comes before the first name."""
    heading = itertools.takewhile(lambda line: not _names(line), lines)
    if not (head := find_titles(("" if _is_comment(line) else line for line in heading), _columns)):
        return None
    entries = []
    columns = _columns(head.titles)
    uncommented = ["\n" if _is_comment(line) else _SPACE_AFTER_QUOTE.sub('"', line) + "\n" for line in lines]
    for number, cells in rows_under(head, uncommented, path):
        names = [cells[column].replace("\\", "/") if column < len(cells) else "" for column in columns]
        entries.append((number, names if all(suffix_of(name) in MEDIA_SUFFIXES for name in names) else []))
    return entries


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _names(line: str) -> list[str]:
    """The names on a line, or none if it also holds something else."""
    names = []
    position = 0
    while position < len(line) and (match := _NAME.match(line, position)):
        names.append((match[1] or match[2] or match[3]).lstrip(" ").replace("\\", "/"))
        position = match.end()
    return names if position == len(line) or _REST.fullmatch(line, position) else []


def _columns(titles: list[str]) -> list[int]:
    """That of HR, then that of LR if there is one. Empty if these are no titles."""
    roles = list(map(role_of, titles))
    hr, lr = ([column for column, role in enumerate(roles) if role == side] for side in (HR, LR))
    hr = hr or [column for column, title in enumerate(titles) if title and is_neutral(title)]
    return hr + lr if len(hr) == 1 and len(lr) <= 1 else []


def _find_root(path: Path, sample: list[str]) -> Path:
    """The list's own folder, or else the one nearby that holds the names: BasicSR keeps lists apart from images."""

    def holds(folder: Path) -> bool:
        return any(_spelling(folder, name) for name in sample)

    root = path.absolute().parent
    if holds(root):
        return root
    if (root / DESCRIPTION).exists() and holds(root / HR):  # its LR folders have the same names
        return root / HR
    found = list(dict.fromkeys(folder.resolve() for folder in _nearby(path) if holds(folder)))
    if len(found) > 1:
        raise ValueError(
            f"{path} lists names such as {sample[0]}, which are not beside it but are in each of "
            f"{', '.join(map(str, found))}. Give the one that it describes as `root`."
        )
    if found:
        _log.info("The names in %s start from %s.", path, found[0])
    return found[0] if found else root


def _nearby(path: Path) -> list[Path]:
    beside = path.absolute().parent
    return [beside.parent, Path.cwd(), *sorted(beside.iterdir() if beside.is_dir() else ())]


def _spelling(folder: Path, name: str) -> str | None:
    """The name under which a listed file exists. macOS and Windows programs each write accents their own way."""
    spellings = [name]
    if not name.isascii():
        spellings += [unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]
        spellings.append(os.fsdecode(name.encode("cp1252", "replace")))  # a name that is not UTF-8 on the disk
    # Unlike Path.exists, lexists takes a name that is too long for a missing one.
    return next((spelling for spelling in spellings if os.path.lexists(folder / spelling)), None)


def _not_seen(root: Path, names: list[str]) -> Iterator[str]:
    """The names that need a look-up of their own. Where a folder has many, one listing settles most for less."""
    by_folder = defaultdict(list)
    for name in dict.fromkeys(names):
        by_folder[name[: name.rfind("/") + 1]].append(name)
    for folder, group in by_folder.items():
        listing = set()
        if len(group) > 100:
            with contextlib.suppress(OSError), os.scandir(root / folder) as entries:
                listing = {entry.name for entry in entries}
        yield from (name for name in group if name[len(folder) :] not in listing)
