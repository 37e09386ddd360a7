"""Naming the items of a source, and keeping the output away from them."""

import functools
import os
from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from srdata._base.frames import size_of
from srdata._base.notices import Notice
from srdata._base.ownership import check_apart, with_linked_places
from srdata._base.pairs import pair_scale
from srdata._generate.settings import Settings
from srdata._generate.workspace import PRIVATE, stored_records
from srdata._generate.writers.base import LIST, SHARDS
from srdata._sources.items import Items
from srdata._sources.manifest import MANIFEST
from srdata._sources.open import is_open, open_table
from srdata._sources.opening import Opening
from srdata._sources.portable_names import portable_names
from srdata._sources.source import Source, holds_pairs, label_of, options_of_clips, paths_of, table_of

_REPEATED = Notice("Pairs are made only once for repeats of", "List each once; `copies` makes more draws of all.")


class SourceInputs(NamedTuple):
    source: Source  # a stack is one item
    indices: dict[str, int]  # by the names that the manifest gives them
    root: Path | None  # that those names start from, if they are loose files
    given: list[Path]  # the local places that the user named

    @property
    def scale(self) -> Fraction | None:
        """Of ready-made pairs."""
        if not holds_pairs(self.source):
            return None
        return pair_scale(*(size_of(header.shape) for header in self.source.headers(0) if header))

    @property
    def holds_clips(self) -> bool:
        """Whether its items become folders of frames."""
        reader = table_of(self.source).readers[0]
        is_in_memory = isinstance(reader, Items) and reader.reading.pages != "volume"
        return bool(options_of_clips(self.source)) or (is_in_memory and self._axes()[:1] == [4])

    @property
    def holds_volumes(self) -> bool:
        return not self.holds_clips and (
            table_of(self.source).readers[0].reading.pages == "volume" or 4 in self._axes()
        )

    def _axes(self) -> list[int]:
        """How many each side of the first item has."""
        try:
            return [len(header.shape) for header in self.source.headers(0) if header]
        except (ValueError, OSError):  # it is named when its turn comes
            return []

    def is_behind_broken_link(self, name: str) -> bool:
        folders = [self.root / folder for folder in Path(name).parents] if self.root else []
        return any(folder.is_symlink() and not folder.exists() for folder in folders)


def find_inputs(src: Any, lr: Any, opening: Opening, out: Path, *, any_sizes: bool = False) -> SourceInputs:
    places = [place for place in (src, lr, opening.meta) if isinstance(place, (str, os.PathLike))]
    given = list(map(Path, filter(os.path.exists, places)))
    folders = [path for path in given if path.is_dir()]
    check_apart(out, [out], folders)  # before files of the output can cause other complaints
    source = src if is_open(src, lr, opening) else Source(open_table(src, lr, opening, any_sizes=any_sizes))

    @functools.cache
    def earlier() -> set[str]:
        return {record.source for record in stored_records(out)}

    names, root = portable_names(source, earlier=earlier)
    if len(set(names)) < len(names):
        if len(table_of(source).sides) == 2 and not options_of_clips(source):  # one HR may have several LR
            names = portable_names(source, table_of(source).names(1), earlier).names
        elif root is None:  # the rows of a table may share a name
            counts = Counter(names)
            names = [f"{index}-{name}" if counts[name] > 1 else name for index, name in enumerate(names)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        _REPEATED.warn(len(repeated), label_of(source), Path(repeated[0]).name)
    indices = dict(sorted((name, index) for index, name in enumerate(names)))
    return SourceInputs(source, indices, root, given)


def check_links(out: Path, settings: Settings, inputs: SourceInputs) -> None:
    """Links can put a source inside the output, or a part of the output among the sources, under any name."""
    names = [PRIVATE, MANIFEST, LIST, SHARDS, *settings.roles]
    names += [role + ending for role in settings.roles for ending in (".lmdb", ".pack")]
    written = [path for path in with_linked_places(out / name for name in names) if path.exists()]
    check_apart(out, [out, *written], paths_of(inputs.source))
    check_apart(out, written, inputs.given)  # a list of the user's own may lie beside the dataset's files
