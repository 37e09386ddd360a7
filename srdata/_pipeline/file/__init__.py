"""Pipelines as YAML files. A file is data only: it can name srdata's own transforms and recipes, and nothing else."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from srdata._base.files import write_atomically
from srdata._base.wording import decode_text
from srdata._pipeline.file import kinds, reading, training
from srdata._pipeline.file.vocabulary import MAX_BYTES, SHIPPED
from srdata._pipeline.file.writing import to_text


def read(path: str | os.PathLike[str], make: Callable[..., Any], *, is_training: bool = False) -> Any:
    """What `make` gives for the file's transforms and settings. A file comes before a ready-made one of its name."""
    is_name = isinstance(path, str) and path in SHIPPED and not Path(path).is_file()
    with (SHIPPED[str(path)] if is_name else Path(path)).open("rb") as file:
        return _from_bytes(file.read(MAX_BYTES + 1), str(path), make, is_training)


def write(path: str | os.PathLike[str], arguments: dict[str, Any], make: Callable[..., Any]) -> None:
    data = to_text(arguments).encode()
    try:  # A pipeline in memory has no limits, and a file does. Better to learn that now than at loading.
        _from_bytes(data, str(path), make)
    except ValueError as error:
        raise ValueError(f"The pipeline was not saved, since it could not be loaded again. {error}") from None
    write_atomically(path, data)


def _from_bytes(data: bytes, name: str, make: Callable[..., Any], is_training: bool = False) -> Any:
    if len(data) > MAX_BYTES:
        raise ValueError(
            f"{name} is larger than the {MAX_BYTES:,} bytes that a pipeline file may have. "
            "Check the path, or add large sets of kernels in Python."
        )
    text = decode_text(data, name)
    kinds.refuse_other_trainers(text, name)
    return (training if is_training or kinds.is_training_file(text, name) else reading).from_text(text, name, make)
