"""WebDataset: tar files in which `KEY.hr.png` and `KEY.lr_x4.png` follow each other."""

import contextlib
import tarfile
from collections.abc import Iterator

from srdata._generate.writers.base import Add, NumberedFiles, Target, key_of
from srdata._sources.manifest import Location, PairRecord, strict_json
from srdata._sources.names import encode_name


@contextlib.contextmanager
def write(target: Target) -> Iterator[Add]:
    with contextlib.closing(NumberedFiles(target, ".tar", ending=bytes(2 * tarfile.BLOCKSIZE))) as files:

        def write_member(name: str, content: bytes) -> Location:
            member = tarfile.TarInfo(name)  # with no date and no owner
            member.size = len(content)
            files.write(member.tobuf(tarfile.PAX_FORMAT))
            place = files.write(content)
            files.write(bytes(-len(content) % tarfile.BLOCKSIZE))
            return place

        def add(pair: PairRecord, data: dict[str, bytes]) -> dict[str, Location]:
            files.begin_pair()
            key = key_of(pair.name)
            places = {role: write_member(f"{key}.{role}{pair.suffix_of(role)}", data[role]) for role in data}
            if pair.fields:
                write_member(f"{key}.json", strict_json(pair.fields))
                if isinstance(text := pair.fields.get("text"), str):
                    write_member(f"{key}.txt", encode_name(text))
            return places

        yield add
