"""The source text that code is compiled from."""

import ast
import functools
import hashlib
import os
from pathlib import Path
from typing import Any

from srdata._base.errors import SetupError

CHECKS_BOUNDS = bool(os.environ.get("SRDATA_CHECK_BOUNDS"))  # for tests, and for finding a crash
_PACKAGE = Path(__file__).parents[1]
# Compiled code takes functions, layouts and constants from these, and from the file of its own function.
_SHARED = (
    "_base/arrays.py",
    "_base/integers.py",
    "_base/levels.py",
    "_base/limits.py",
    "_base/rng.py",
    "_cpu/*.py",
    "_gpu/jobs.py",
    "_gpu/layout.py",
    "_gpu/pools.py",
    "_jit/*.py",
    "_plan/**/*.py",
    "_tables/*.py",
    "transforms/*.py",
)


@functools.cache
def _text(path: Path) -> bytes:
    """It is read once, so that the code which is compiled is the code which names the cache."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"srdata compiles its own source, and cannot read it ({error}). Keep its .py files.") from None


@functools.cache
def shared_digest() -> str:
    paths = sorted(path for pattern in _SHARED for path in _PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join([*map(_text, paths), bytes([CHECKS_BOUNDS])])).hexdigest()


@functools.cache
def digest_of(filename: str) -> str:
    return hashlib.sha256(_text(Path(filename))).hexdigest()


def definition_of(function: Any) -> ast.FunctionDef:
    return _definitions(function.__code__.co_filename)[function.__code__.co_firstlineno]


@functools.cache
def _definitions(filename: str) -> dict[int, ast.FunctionDef]:
    """By their first line, which is that of their first decorator."""
    bodies = [ast.parse(_text(Path(filename))).body]
    found = {}
    for body in bodies:
        for node in body:
            if isinstance(node, ast.FunctionDef):
                found[(node.decorator_list[0] if node.decorator_list else node).lineno] = node
            if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
                bodies.append(node.body)
    return found
