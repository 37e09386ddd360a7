"""The names under which items are stored. They hold no path of this machine, and ignore the working directory."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from srdata._sources.items import SEQUENCE
from srdata._sources.source import Source, folder_of, label_of, names_of

_ROUNDABOUT = re.compile(r"^[./]|/\.|//|:")  # may be absolute, or not the plainest name of its file
_WITHOUT_PATH = re.compile(r"item \d+")


class Named(NamedTuple):
    names: list[str]
    root: Path | None  # that the names start from, if they are those of loose files


def portable_names(
    source: Source, names: list[str] | None = None, earlier: Callable[[], Collection[str]] = set
) -> Named:
    """The source's own names, or those given. Where they are paths, they start below the folder that all share.

    That folder changes as a list grows or shrinks, so a file keeps the name that it has among the `earlier` ones.
    """
    names = names_of(source) if names is None else list(names)
    root = folder_of(source)
    is_python_list = label_of(source) == SEQUENCE
    if is_python_list:
        loose = [index for index, name in enumerate(names) if not _WITHOUT_PATH.fullmatch(name)]
    elif root is None:  # a table or an archive may remember where its files once lay
        loose = [index for index, name in enumerate(names) if name.startswith("/")]
    else:
        loose = list(range(len(names))) if any(map(_ROUNDABOUT.search, names)) else []
    if not loose:
        return Named(names, root)

    paths = [Path(os.path.normpath(Path(root or "", names[index]).absolute())) for index in loose]
    if root and not is_python_list and all(path.is_relative_to(root) for path in paths):
        start = root
    else:
        start = Path(os.path.commonpath([path.parent for path in paths]))
    for index, name in zip(loose, _names_below(start, paths, earlier()), strict=True):
        names[index] = name
    return Named(names, root and start)


def _names_below(start: Path, paths: list[Path], earlier: Collection[str]) -> list[str]:
    usual = [path.relative_to(start).as_posix() for path in paths]
    if set(earlier) <= set(usual):
        return usual

    # Earlier names started from the folders that explain most of them.
    votes = Counter(folder for path in paths for folder in path.parents if _name(path, folder) in earlier)
    folders = sorted(votes, key=lambda folder: (-votes[folder], len(folder.parts), folder))
    ranks = {folder: rank for rank, folder in enumerate(folders)}
    claims = [(ranks[up], path, _name(path, up)) for path in paths for up in path.parents if up in ranks]
    chosen: dict[Path, str] = {}
    taken: set[str] = set()

    def claim(path: Path, name: str) -> None:
        if path not in chosen and name not in taken:
            chosen[path] = name
            taken.add(name)

    for _, path, name in sorted(claims):
        if name in earlier:
            claim(path, name)
    for path, name in zip(paths, usual, strict=True):
        if folders and len(folders[0].parts) > 1 and path.is_relative_to(folders[0]):
            claim(path, _name(path, folders[0]))
        while path not in chosen:
            claim(path, name)
            name = f"_{name}"
    return [chosen[path] for path in paths]


def _name(path: Path, folder: Path) -> str:
    return "/".join(path.parts[len(folder.parts) :])
