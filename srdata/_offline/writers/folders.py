"""Folders of image files. The jobs have written those, which leaves only the list."""

import contextlib
from collections.abc import Iterator

from srdata._io.manifest import HR, PairRecord, Place
from srdata._offline.writers.base import Add, Target, meta_info


@contextlib.contextmanager
def write(target: Target) -> Iterator[Add]:
    with (target.folder / "meta_info.txt").open("w", encoding="utf-8", errors="surrogateescape", newline="\n") as file:

        def add(pair: PairRecord, data: dict[str, bytes]) -> dict[str, Place]:
            print(meta_info(pair.name + pair.suffix, pair.images[HR].shape), file=file)
            return {role: image.place for role, image in pair.images.items()}

        yield add
