"""A zarr store at a URL, read as every remote file is: tried again, cached, and never taken for blank after a fault."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import zarr

from srdata._sources.containers.remote import Remote
from srdata._sources.containers.storage import File

_MOST_KNOWN = 2**16  # chunks whose size and version are remembered

Find = Callable[[str], File | None]


def store_at(storage: Remote, url: str) -> Any:
    find = functools.lru_cache(_MOST_KNOWN)(lambda key: storage.file(f"{url}/{key}"))
    make = _store_of_zarr_3 if int(zarr.__version__.partition(".")[0]) >= 3 else _store_of_zarr_2
    return make(storage, url, find)


def _store_of_zarr_3(storage: Remote, url: str, find: Find) -> Any:
    from zarr.abc.store import Store

    def fetch(key: str, part: Any) -> bytes | None:
        if (file := find(key)) is None:
            return None
        start = (
            max(file.size - part.suffix, 0)
            if hasattr(part, "suffix")
            else getattr(part, "start", getattr(part, "offset", 0))
        )
        return storage.read(file, start, getattr(part, "end", file.size) - start)

    class RemoteStore(Store):
        supports_writes = supports_deletes = supports_partial_writes = False
        supports_listing = True
        set = delete = set_partial_values = get_partial_values = list = list_prefix = None  # type: ignore[assignment]

        def __eq__(self, other: object) -> bool:
            return self is other

        __hash__ = None  # type: ignore[assignment]

        async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
            data = await asyncio.to_thread(fetch, key, byte_range)
            return None if data is None else prototype.buffer.from_bytes(data)

        async def exists(self, key: str) -> bool:
            return await asyncio.to_thread(find, key) is not None

        async def list_dir(self, prefix: str) -> AsyncIterator[str]:
            for name in await asyncio.to_thread(storage.children, f"{url}/{prefix}"):
                yield name

    return RemoteStore(read_only=True)


def _store_of_zarr_2(storage: Remote, url: str, find: Find) -> Any:
    class RemoteStore(zarr.storage.BaseStore):  # type: ignore[name-defined]
        __setitem__ = __delitem__ = __len__ = None

        def __getitem__(self, key: str) -> bytes:
            if (file := find(key)) is None:
                raise KeyError(key)
            return storage.read(file, 0, file.size)

        def __iter__(self) -> Iterator[str]:
            return iter(self.listdir())

        def listdir(self, path: str = "") -> list[str]:
            return storage.children(f"{url}/{path}")

    return RemoteStore()
