"""The options with which a source is opened."""

import inspect
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from srdata._base import checks
from srdata._base.entries import RESERVED
from srdata._base.errors import suggestion
from srdata._base.urls import is_url
from srdata._images.decoding import ReadOptions, check_read_options
from srdata._images.images import as_path
from srdata._images.modes import MODES
from srdata._images.video import MATRICES
from srdata._sources.containers.storage import Access
from srdata._sources.faults import check_unreadable
from srdata._sources.locator import as_place
from srdata._sources.pairs import SPLITS
from srdata._sources.reader import GUIDE, MASK

AUTO = "auto"  # the default mode of a source


class Opening(NamedTuple):
    """The checked options of `open_source`."""

    reading: ReadOptions
    root: str | None
    trim: bool
    split: str | None
    meta: str | dict[str, Any] | None
    companions: dict[str, tuple[str, str]]  # the kind and the place of each mask and guide
    access: Access
    unreadable: str = "error"  # or "skip"; or "keep", for `curate`, which gives such pairs their reason
    chooses_mode: bool = False  # whether "rgb" gives way to the stored channels where it would spoil them
    as_footage: bool = False  # whether videos count before the images beside them
    is_judged: bool = False  # by `check` or `score`, which take each image once and in whatever role it is given


def check_opening(
    mode: str | None = None,
    pages: str | None = None,
    *,
    root: object = None,
    trim: bool = False,
    split: str | None = None,
    matrix: str | None = None,
    meta: object = None,
    masks: object = None,
    guides: object = None,
    storage_options: Mapping[str, Any] | None = None,
    cache: object = None,
    cache_size: float = 20_000,
    unreadable: str = "error",
    **unknown: object,
) -> Opening:
    """Functions pass on the keywords that are not their own, so a mistaken one ends up here."""
    for name in unknown:
        known = [each for each in inspect.signature(check_opening).parameters if each != "unknown"]
        is_pipelines = name in ("scale", "recipe", "seed", "allow_shift", "nodata")
        remedy = "It belongs in the pipeline." if is_pipelines else suggestion(name, known)
        raise TypeError(f"{name} is no option here. {remedy}")
    if not isinstance(storage_options, (Mapping, type(None))):
        raise TypeError(f"storage_options is of type {type(storage_options).__name__}. Give a dict for fsspec.")
    size = int(checks.number("cache_size", cache_size, 0, above=True) * 1e6)
    if mode is not None:
        checks.one_of("mode", mode, (*MODES, AUTO))
    return Opening(
        check_read_options("rgb" if mode == AUTO else mode, pages)._replace(
            matrix=None if matrix is None else checks.one_of("matrix", matrix, MATRICES)
        ),
        None if root is None else as_place("root", root),
        checks.flag("trim", trim),
        None if split is None else checks.one_of("split", split, SPLITS),
        dict(meta) if isinstance(meta, Mapping) else None if meta is None else as_place("meta", meta),
        check_companions(masks, guides),
        Access(storage_options, None if cache is None else as_path("cache", cache).absolute(), size),
        check_unreadable(unreadable),
        chooses_mode=mode == AUTO,
    )


def check_companions(masks: object, guides: object) -> dict[str, tuple[str, str]]:
    """The kind and the place of each, by its name. In a list, the name is the place too."""
    found: dict[str, tuple[str, str]] = {}
    for option, kind, given in (("masks", MASK, masks), ("guides", GUIDE, guides)):
        given = {name: name for name in given} if isinstance(given, (list, tuple)) else given or {}
        if not isinstance(given, Mapping) or not all(isinstance(place, (str, os.PathLike)) for place in given.values()):
            raise TypeError(f"{option} is {_shown(given)}. Give places by name, such as {{'seg': 'labels/'}}.")
        for name, place in given.items():
            if (
                not re.fullmatch(r"[\w-]{1,100}", str(name), re.ASCII)
                or name in (*RESERVED, *found)
                or name.startswith("lr_x")
            ):
                raise ValueError(
                    f"{option} has the name {_shown(name)}, which is taken or not a plain word. Rename it."
                )
            found[name] = kind, as_place(option, place) if is_url(place) else os.fspath(place)
    return found


def _shown(value: object) -> str:
    if isinstance(value, Mapping):
        return f"a dict of {', '.join(sorted({type(each).__name__ for each in value.values()}))}"
    return checks.brief(as_place("place", value) if is_url(value) else value)
