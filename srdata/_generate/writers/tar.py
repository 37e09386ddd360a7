"""WebDataset: tar files in which `KEY.hr.png` and `KEY.lr_x4.png` follow each other."""

import contextlib
import tarfile
from collections.abc import Iterator

from srdata._generate.writers.base import Add, NumberedFiles, Target, key_of
from srdata._sources.manifest import PairRecord, Place


@contextlib.contextmanager
def write(target: Target) -> Iterator[Add]:
    with contextlib.closing(NumberedFiles(target, ".tar", ending=bytes(2 * tarfile.BLOCKSIZE))) as files:

        def add(pair: PairRecord, data: dict[str, bytes]) -> dict[str, Place]:
            files.begin_pair()
            places = {}
            for role, content in data.items():
                member = tarfile.TarInfo(f"{key_of(pair.name)}.{role}{pair.suffix}")  # with no date and no owner
                member.size = len(content)
                files.write(member.tobuf(tarfile.PAX_FORMAT))
                places[role] = files.write(content)
                files.write(bytes(-len(content) % tarfile.BLOCKSIZE))
            return places

        yield add
