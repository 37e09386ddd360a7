"""The table of output formats. To add one, write a `Writer` in a module of its own, and give it a row."""

from typing import NamedTuple

from srdata._generate.writers import folders, lmdb, pack, tar, tfrecord
from srdata._generate.writers.base import Writer
from srdata._sources.manifest import RAW


class OutputFormat(NamedTuple):
    writer: Writer
    suffixes: tuple[str, ...] = (".png", ".tif")  # a pair is encoded as the first of these that can hold it
    # If not, each image is a file, and the writer is given only the bytes of those that are not yet in place.
    is_gathered: bool = True
    needs: str | None = None  # an optional dependency
    max_pair_bytes: int = 2**63


FORMATS = {
    "png": OutputFormat(folders.write, is_gathered=False),
    "webp": OutputFormat(folders.write, (".webp", ".png", ".tif"), is_gathered=False),
    "tiff": OutputFormat(folders.write, (".tif",), is_gathered=False),
    "lmdb": OutputFormat(lmdb.write, needs="lmdb", max_pair_bytes=2**31 - 1),
    "webdataset": OutputFormat(tar.write),
    "tfrecord": OutputFormat(tfrecord.write, max_pair_bytes=2**31 - 2**16),  # protocol buffers end at 2 GiB
    "pack": OutputFormat(pack.write, (RAW,)),
}
