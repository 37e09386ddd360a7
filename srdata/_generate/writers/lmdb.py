"""LMDB as BasicSR reads it: a database for HR and for each LR, with the same keys, and a list inside each."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

from srdata._generate.writers.base import LIST, Add, Target, key_of, meta_info
from srdata._sources.manifest import Location, PairRecord

# Small, because on Windows the file is as large as its map.
_FIRST_MAP_BYTES = 2**20
_BATCH_BYTES = 2**23
_COMPRESSION_LEVEL = 1  # the last column of BasicSR's list, which its readers ignore


@contextlib.contextmanager
def write(target: Target) -> Iterator[Add]:
    with contextlib.ExitStack() as stack:
        databases: dict[str, _Database] = {}

        def add(pair: PairRecord, data: dict[str, bytes]) -> dict[str, Location]:
            key = key_of(pair.name)
            for role in data.keys() - databases.keys():
                databases[role] = _Database(target.folder / f"{role}.lmdb", stack)
            return {
                role: databases[role].put(key, pair.suffix_of(role), pair.images[role].shape, data[role])
                for role in data
            }

        yield add
        for database in databases.values():
            database.commit()


class _Database:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        import lmdb

        folder.mkdir()
        self._folder = folder
        self._list = stack.enter_context((folder / LIST).open("w", encoding="ascii", newline="\n"))
        with self._as_os_errors():
            self._environment = stack.enter_context(lmdb.open(str(folder), _FIRST_MAP_BYTES, lock=False, sync=False))
        self._batch: list[tuple[bytes, bytes]] = []
        self._batch_bytes = 0

    def put(self, key: str, suffix: str, shape: tuple[int, ...], data: bytes) -> Location:
        print(meta_info(key + suffix, shape), _COMPRESSION_LEVEL, file=self._list)
        self._batch.append((key.encode(), data))
        self._batch_bytes += len(data)
        if self._batch_bytes >= _BATCH_BYTES:
            self.commit()
        return Location(self._folder.name, key=key)

    def commit(self) -> None:
        import lmdb

        with self._as_os_errors():
            while self._batch:
                try:
                    with self._environment.begin(write=True) as transaction:
                        for key, data in self._batch:
                            transaction.put(key, data)
                    self._batch = []
                    self._batch_bytes = 0
                except lmdb.MapFullError:
                    self._environment.set_mapsize(2 * self._environment.info()["map_size"])

    @contextlib.contextmanager
    def _as_os_errors(self) -> Iterator[None]:
        import lmdb

        try:
            yield
        except lmdb.Error as error:
            raise OSError(errno.EIO, str(error)) from error
