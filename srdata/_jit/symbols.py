"""Texts, dtypes, classes and functions as words that mean the same in every process."""

import functools
import importlib
from typing import Any

import numpy as np

from srdata._base.rng import text_key

_NAMES: dict[int, str] = {}


def name_of(value: Any) -> str:
    if isinstance(value, str):
        return f"text:{value}"
    if isinstance(value, np.dtype):
        return f"dtype:{value.name}"
    return f"code:{value.__module__}:{value.__qualname__}"


def register(name: str) -> int:
    word = text_key(name)
    _NAMES[word] = name
    return word


@functools.lru_cache(maxsize=4096, typed=True)
def symbol(value: Any) -> int:
    return 0 if value is None else register(name_of(value))


@functools.cache
def meaning(word: int) -> Any:
    if not word:
        return None
    kind, _, name = _NAMES[word].partition(":")
    if kind == "code":
        module, _, path = name.partition(":")
        return functools.reduce(getattr, path.split("."), importlib.import_module(module))
    return np.dtype(name) if kind == "dtype" else name
