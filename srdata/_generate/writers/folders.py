"""Folders of image files. In a first run the jobs have written those, which leaves only the list."""

import contextlib
from collections.abc import Iterator

from srdata._generate.writers.base import LIST, Add, Target, meta_info
from srdata._sources.manifest import HR, Location, PairRecord


@contextlib.contextmanager
def write(target: Target) -> Iterator[Add]:
    with (target.folder / LIST).open("w", encoding="utf-8", errors="surrogateescape", newline="\n") as file:

        def add(pair: PairRecord, data: dict[str, bytes]) -> dict[str, Location]:
            if pair.frame is None:
                print(meta_info(pair.name + pair.suffix, pair.images[HR].shape), file=file)
            elif pair.frame.number == 0:  # BasicSR lists a clip as its folder and its length
                print(meta_info(f"{pair.name.rpartition('/')[0]} {pair.frame.count}", pair.images[HR].shape), file=file)
            places = {role: Location(pair.file_of(role)) for role in data}
            for role, place in places.items():
                (target.folder / place.file).parent.mkdir(parents=True, exist_ok=True)
                (target.folder / place.file).write_bytes(data[role])
            return places or {role: image.place for role, image in pair.images.items()}

        yield add
