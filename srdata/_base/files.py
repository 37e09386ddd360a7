"""Writing files so that no reader ever meets half of one."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path beside `path`, and move it into place if the block succeeds."""
    final = Path(path)
    # The final name is left out, since it may already be as long as the file system allows.
    partial = final.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        yield partial
        partial.replace(final)
    except OSError as error:
        if error.filename is None or Path(os.fsdecode(error.filename)) == partial:
            error.filename = str(final)
        raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(data)
