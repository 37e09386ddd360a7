"""Naming the items of a source, and keeping the output away from them."""

import os
from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from srdata._base.files import real_path
from srdata._base.pairs import pair_scale
from srdata._base.telling import Notice
from srdata._base.urls import is_url
from srdata._sources.open import joined, opened_sides
from srdata._sources.pairs import Pairs, names_of
from srdata._sources.sides import Opening, holds_pairs
from srdata._sources.source import Source, folder_of, label_of

_REPEATED = Notice("Pairs are made only once for repeats of", "List each once; `copies` makes more draws of all.")


class Inputs(NamedTuple):
    source: Source  # a stack is one item
    indices: dict[str, int]  # by the names that the manifest gives them
    root: Path | None  # that those names start from, if they are loose files

    @property
    def scale(self) -> Fraction | None:
        """Of ready-made pairs."""
        if not holds_pairs(self.source):
            return None
        return pair_scale(*(header.shape[:2] for header in self.source.headers(0) if header))

    def is_behind_broken_link(self, name: str) -> bool:
        folders = [self.root / folder for folder in Path(name).parents] if self.root else []
        return any(folder.is_symlink() and not folder.exists() for folder in folders)


def find_inputs(src: Any, lr: Any, opening: Opening, out: Path, *, any_sizes: bool = False) -> Inputs:
    sides = opened_sides(src, lr, opening)
    for place, side in ((src, sides.hr), (lr, sides.lr)):
        is_local = isinstance(place, (str, os.PathLike)) and not is_url(place)
        is_walked = is_local and Path(place).is_dir()
        if is_walked:
            _check_apart(Path(place), [""], out, is_walked=True)
        if side is not None and (folder := folder_of(side)):
            _check_apart(folder, names_of(side), out, is_walked=is_walked)

    source = joined(sides, any_sizes=any_sizes)
    root, names = _normalised(folder_of(source), names_of(source))
    if len(set(names)) < len(names):
        if isinstance(source, Pairs):  # one HR may have several LR
            names = _normalised(None, [source.lr_name(index) for index in range(len(source))])[1]
        elif root is None:  # the rows of a table may share a name
            counts = Counter(names)
            names = [f"{index}-{name}" if counts[name] > 1 else name for index, name in enumerate(names)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        _REPEATED.warn(len(repeated), label_of(source), Path(repeated[0]).name)
    return Inputs(source, dict(sorted((name, index) for index, name in enumerate(names))), root)


def _normalised(root: Path | None, names: list[str]) -> tuple[Path | None, list[str]]:
    """A list may name files anywhere, and a manifest holds no path of this machine."""
    if root is None or not any(
        name.startswith((".", "/")) or "/." in name or "//" in name or ":" in name for name in names
    ):
        return root, names
    paths = [Path(os.path.normpath(root / name)) for name in names]
    if not all(path.is_relative_to(root) for path in paths):
        root = Path(os.path.commonpath([path.parent for path in paths]))
    return root, [path.relative_to(root).as_posix() for path in paths]


def _check_apart(root: Path, names: list[str], out: Path, *, is_walked: bool) -> None:
    """Links can put a source inside the output, or the output inside a folder of sources, under any name."""
    real_out = real_path(out)
    root, names = (_normalised(root, names)[0] or root), _normalised(root, names)[1]
    folders = {above for folder in {name.rpartition("/")[0] for name in names} for above in Path(folder, "x").parents}
    links = [name for name in names if (root / name).is_symlink()]
    for name in [*sorted(map(str, folders)), *links]:
        real = Path(os.path.realpath(root / name))
        if is_walked and real_out.is_relative_to(real):
            raise ValueError(
                f"The output {out} lies inside the sources in {root / name}, where its files would be taken for more "
                "sources. Write beside that folder instead."
            )
        if real.is_relative_to(real_out):
            raise ValueError(f"{root / name} is a source, and lies inside the output {out}. Write somewhere else.")
