"""Keeping compiled functions between processes. Each is one file, which appears whole and begins with a checksum."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

from srdata._base.cache_folder import cache_folder, private_folder
from srdata._base.files import write_atomically

_CHECKSUM_BYTES = 32


def load(name: str) -> tuple[bytes, list[str]] | None:
    """The object code and the names of its symbols, if a sound copy is stored."""
    try:
        stored = _path(name).read_bytes()
    except OSError:
        return None
    checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if checksum != _checksum(name, payload):
        return None
    names, _, code = payload.partition(b"\n")
    return code, json.loads(names)


def save(name: str, code: bytes, names: list[str]) -> None:
    payload = json.dumps(names).encode() + b"\n" + code
    with contextlib.suppress(OSError):  # without a cache, the next process only has to compile again
        write_atomically(_path(name), _checksum(name, payload) + payload)


def _path(name: str) -> Path:
    chosen = os.environ.get("SRDATA_KERNEL_CACHE")
    folder = private_folder(Path(chosen), "kernels") if chosen else cache_folder("kernels")
    return folder / f"{name}.kernel"


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()
