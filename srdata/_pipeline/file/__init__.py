"""Pipelines as YAML files. A file is data only: it can name srdata's own transforms and recipes, and nothing else."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from srdata._base.files import write_atomically
from srdata._base.wording import decode_text
from srdata._pipeline.file.reading import from_text
from srdata._pipeline.file.vocabulary import MAX_BYTES
from srdata._pipeline.file.writing import to_text


def read(path: str | os.PathLike[str], make: Callable[..., Any], reader: Callable[..., Any] = from_text) -> Any:
    """What `make` gives for the file's transforms and settings."""
    with Path(path).open("rb") as file:
        return _from_bytes(file.read(MAX_BYTES + 1), str(path), make, reader)


def write(path: str | os.PathLike[str], arguments: dict[str, Any], make: Callable[..., Any]) -> None:
    data = to_text(arguments).encode()
    try:  # A pipeline in memory has no limits, and a file does. Better to learn that now than at loading.
        _from_bytes(data, str(path), make)
    except ValueError as error:
        raise ValueError(f"The pipeline was not saved, since it could not be loaded again. {error}") from None
    write_atomically(path, data)


def _from_bytes(data: bytes, name: str, make: Callable[..., Any], reader: Callable[..., Any] = from_text) -> Any:
    if len(data) > MAX_BYTES:
        raise ValueError(
            f"{name} is larger than the {MAX_BYTES:,} bytes that a pipeline file may have. "
            "Check the path, or add large sets of kernels in Python."
        )
    return reader(decode_text(data, name), name, make)
