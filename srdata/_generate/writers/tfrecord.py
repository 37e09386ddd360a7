"""TFRecord files of `tf.train.Example`s, with the byte features `name`, `hr` and one for each LR."""

import contextlib
import functools
import struct
from collections.abc import Iterator

import google_crc32c

from srdata._generate.writers.base import Add, NumberedFiles, Target
from srdata._sources.manifest import Location, PairRecord, strict_json
from srdata._sources.names import encode_name


@contextlib.contextmanager
def write(target: Target) -> Iterator[Add]:
    with contextlib.closing(NumberedFiles(target, ".tfrecord")) as files:

        def add(pair: PairRecord, data: dict[str, bytes]) -> dict[str, Location]:
            features = {"name": encode_name(pair.name + pair.suffix), **data}
            features |= {"fields": strict_json(pair.fields)} if pair.fields else {}
            heads = {key: _feature_head(key, len(value)) for key, value in features.items()}
            parts = [part for key, value in features.items() for part in (heads[key], value)]
            example_head = _field_head(1, sum(map(len, parts)))
            length = struct.pack("<Q", len(example_head) + sum(map(len, parts)))

            files.begin_pair()
            files.write(length + _checksum([length]) + example_head)
            places = {}
            for key, value in features.items():
                files.write(heads[key])
                places[key] = files.write(value)
            files.write(_checksum([example_head, *parts]))
            return places

        yield add


def _feature_head(key: str, size: int) -> bytes:
    """All that precedes a value in `feature {key: ..., value {bytes_list {value: ...}}}`, built from the inside out."""
    head = b""
    for number in (1, 1, 2):
        head = _field_head(number, len(head) + size) + head
    head = _field_head(1, len(key)) + key.encode("ascii") + head
    return _field_head(1, len(head) + size) + head


def _field_head(number: int, size: int) -> bytes:
    """The tag and the length of a protocol buffer's field."""
    head = [number << 3 | 2]
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size])


def _checksum(parts: list[bytes]) -> bytes:
    crc = functools.reduce(google_crc32c.extend, parts, 0)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)  # the format's own mask
