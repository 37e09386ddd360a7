"""Pipelines as YAML files. A file is data only: it can name srdata's own transforms and recipes, and nothing else."""

import os
from pathlib import Path

from srdata._base.files import write_atomically
from srdata._base.text import decode_text
from srdata._pipeline.pipeline import Pipeline
from srdata._pipeline.stored_form.reading import from_text
from srdata._pipeline.stored_form.vocabulary import MAX_BYTES
from srdata._pipeline.stored_form.writing import to_text

__all__ = ["from_text", "read", "to_text", "write"]


def read(path: str | os.PathLike[str], kind: type[Pipeline] = Pipeline) -> Pipeline:
    with Path(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    return _from_bytes(data, str(path), kind)


def write(path: str | os.PathLike[str], pipeline: Pipeline) -> None:
    data = to_text(pipeline).encode()
    try:  # A pipeline in memory has no limits, and a file does. Better to learn that now than at loading.
        _from_bytes(data, str(path), Pipeline)
    except ValueError as error:
        raise ValueError(f"The pipeline was not saved, since it could not be loaded again. {error}") from None
    write_atomically(path, data)


def _from_bytes(data: bytes, name: str, kind: type[Pipeline]) -> Pipeline:
    if len(data) > MAX_BYTES:
        raise ValueError(
            f"{name} is larger than the {MAX_BYTES:,} bytes that a pipeline file may have. "
            "Check the path, or add large sets of kernels in Python."
        )
    return from_text(decode_text(data, name), name, kind)
