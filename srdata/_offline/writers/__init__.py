"""The table of output formats. To add one, write a `Writer` in a module of its own, and give it a row."""

from typing import NamedTuple

from srdata._io.manifest import RAW
from srdata._offline.writers import folders, lmdb, pack, tar, tfrecord
from srdata._offline.writers.base import Writer


class Format(NamedTuple):
    writer: Writer
    suffixes: tuple[str, ...] = (".png", ".tif")  # a pair is encoded as the first of these that can hold it
    # If not, each image is a file, and the writer is given only the bytes of those that are not yet in place.
    is_gathered: bool = True
    needs: str | None = None  # an optional dependency
    max_pair_bytes: int = 2**63


FORMATS = {
    "png": Format(folders.write, is_gathered=False),
    "webp": Format(folders.write, (".webp", ".png", ".tif"), is_gathered=False),
    "tiff": Format(folders.write, (".tif",), is_gathered=False),
    "lmdb": Format(lmdb.write, needs="lmdb", max_pair_bytes=2**31 - 1),
    "webdataset": Format(tar.write),
    "tfrecord": Format(tfrecord.write, max_pair_bytes=2**31 - 2**16),  # protocol buffers end at 2 GiB
    "pack": Format(pack.write, (RAW,)),
}
