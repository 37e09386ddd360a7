"""The rule that every command keeps: it replaces or removes only files that srdata wrote, and none of its inputs.

A single file, such as a pack or a page, shows by its first bytes that srdata wrote it. A dataset lists its files.
Paths are compared by what they lead to, so that no link, mount or letter case can disguise one.
"""

import functools
import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from srdata._base.files import real_path

_Identity = tuple[int, int] | Path


def check_replaceable(path: Path, kind: str, is_own: Callable[[Path], bool], inputs: Iterable[Path] = ()) -> None:
    """Refuse to write a single file, unless its name is free or `is_own` finds an earlier one of its `kind` there."""
    real_path(path)  # refuses a loop of links
    if not os.path.lexists(path):
        return
    if path.is_symlink():
        raise FileExistsError(f"{path} is a link, so it will not be replaced. Remove it, or give another name.")
    if not (path.is_file() and is_own(path)):
        raise FileExistsError(
            f"{path} exists and is not {kind}, so it will not be replaced. Move it away, or give another name."
        )
    if _identity(path) in map(_identity, inputs):
        raise FileExistsError(f"{path} is one of the inputs, so it will not be replaced. Give another name.")


def check_apart(out: Path, written: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to go on if an input lies in a place that is `written`, or such a place in a folder that is read whole.

    `out` is what the user calls the output.
    """
    places = {_identity(path): path for path in written}
    around = {_identity(folder): path for path in places.values() for folder in (path, *real_path(path).parents)}

    @functools.cache
    def place_holding(folder: Path) -> Path | None:
        real = Path(os.path.realpath(folder))
        return next(filter(None, (places.get(_identity(each)) for each in (real, *real.parents))), None)

    for path in inputs:
        identity = _identity(path)
        if identity in around and path.is_dir():
            raise _among_sources(around[identity], out, path)
        is_link = path.is_symlink()
        if place := places.get(identity) or place_holding(path if is_link else path.parent):
            raise ValueError(
                f"{path} is a source, and lies inside the output {out}"
                f"{'' if place == out else f', by way of {place}'}. Write somewhere else."
            )


def with_linked_places(paths: Iterable[Path]) -> Iterator[Path]:
    """The paths, and every link to a folder that lies below them, at any depth. Writing follows such links."""
    waiting = list(paths)
    seen = set()
    while waiting:
        yield (path := waiting.pop())
        if (identity := _identity(path)) in seen:
            continue
        seen.add(identity)
        for folder, subfolders, _ in os.walk(path):
            waiting += filter(Path.is_symlink, (Path(folder, name) for name in subfolders))


def has_checksum(path: Path, checksums: Collection[str]) -> bool:
    """Whether a file of a dataset is still as srdata wrote it."""
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() in checksums


def claim(out: Path, name: str, is_as_written: Callable[[Path], bool], *, is_listed: bool) -> bool:
    """Refuse a name in a dataset, unless it is free or srdata's own. Returns whether a damaged file has it.

    In the dataset's own folders, a listed file that has changed is damaged. Behind a link, it may as well be
    someone's original.
    """
    if _is_free(out, name) or is_as_written(path := out / name):
        return False
    if is_listed and any((out / part).is_symlink() for part in (Path(name), *Path(name).parents[:-1])):
        raise FileExistsError(
            f"{name} is not as srdata wrote it, and lies behind a link, so it will not be replaced. "
            "Remove the link, or delete the file if it is damaged."
        )
    if not (is_listed and path.is_file()):
        raise _taken(name)
    return True


def _is_free(out: Path, name: str) -> bool:
    """Raises if what lies in the way is no folder. It runs for every image, and so makes no Path."""
    nearest = name
    while nearest and not os.path.lexists(f"{out}/{nearest}"):
        nearest = nearest.rpartition("/")[0]
    if nearest == name:
        return False
    if os.path.isdir(f"{out}/{nearest}"):  # noqa: PTH112
        return True
    if not (out / nearest).exists():
        raise FileExistsError(f"{nearest} in the output is a link to nothing. Mount its disk, or remove the link.")
    raise _taken(nearest)


def _taken(name: str) -> FileExistsError:
    return FileExistsError(f"The name {name} is needed, and the output has a file of your own there. Move that.")


def _among_sources(place: Path, out: Path, sources: Path) -> ValueError:
    subject = f"The output {out}" if place == out else f"{place}, in the output,"
    remedy = "Remove that link" if place != out and place.is_symlink() else "Write beside that folder instead"
    return ValueError(
        f"{subject} lies inside the sources in {sources}, where its files would replace sources or be taken for more. "
        f"{remedy}."
    )


def _identity(path: Path) -> _Identity:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return path.absolute()
    # Some network drives number no file.
    return (status.st_dev, status.st_ino) if status.st_ino else Path(os.path.realpath(path))


def check_file_name(path: Path, argument: str, *suffixes: str) -> None:
    """Refuse a path that cannot take such a file, before the work is done."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise ValueError(f"{argument} is {path}. Give the name of a file to write, ending in {suffixes[0]}.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written: there is no folder {path.parent}. Create it first.")
