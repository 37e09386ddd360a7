"""Options that several commands share."""

import functools
import inspect
import itertools
import json
import re
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand


def level(text: str) -> float:
    """A whole number stays one, so that a dataset's settings are those of the same call in Python."""
    return int(number) if (number := float(text)).is_integer() else number


Mode = Annotated[str | None, Option(help="Convert to rgb, rgba or gray. By default, channels are kept.")]
Lr = Annotated[str | None, Option(help="Ready-made LR images, paired with those of SRC by name or by pattern.")]
WhiteLevel = Annotated[float | None, Option(parser=level, help="The value of white, such as 4095 for 12 bits.")]
BlackLevel = Annotated[float | None, Option(parser=level, help="The value of black. int16 images need it.")]
Alpha = Annotated[str | None, Option(help="premultiply takes the last channel for alpha, and band does not.")]
Frames = Annotated[str | None, Option(help="Take clips of so many frames, or with `all` whole sequences.")]
Unreadable = Annotated[str, Option(help="For a file that cannot be read: error, or skip to name it and go on.")]
Threads = Annotated[int | None, Option(help="Threads. By default, one for each core, up to 8.")]
Ray = Annotated[
    str | None,
    Option(metavar="[ADDRESS]", help="Run on Ray: alone, on one of its own; with HOST:PORT or auto, on that cluster."),
]

_LOCAL_RAY = "local"
_RAY_ADDRESS = re.compile(rf"auto|{_LOCAL_RAY}|ray://.+|[^/\\]+:\d+")

SOURCE = "A folder, pattern, list, archive, Parquet file, LMDB, pack, video, generated dataset or URL."


class Command(TyperCommand):
    """Typer has no option whose value may be left out, so a bare --ray is given one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        completed = [
            f"--ray={_LOCAL_RAY}" if word == "--ray" and not _RAY_ADDRESS.fullmatch(following) else word
            for word, following in itertools.pairwise([*args, ""])
        ]
        return super().parse_args(ctx, completed)


def ray_argument(option: str | None) -> bool | str:
    """What `generate` takes for the value of --ray."""
    return option == _LOCAL_RAY or option or False


def _opening(
    pages: Annotated[
        str | None, Option(help="What the pages of a stack are: items, channels, only the first, or none.")
    ] = None,
    root: Annotated[str | None, Option(help="The place that a list file's names start from.")] = None,
    trim: Annotated[bool, Option("--trim", help="Trim HR to a multiple of LR's size, unmeasured.")] = False,
    split: Annotated[str | None, Option(help="hr|lr or lr|hr, for pairs that lie side by side in one image.")] = None,
    matrix: Annotated[str | None, Option(help="bt601, bt709 or bt2020, for videos that do not state it.")] = None,
    storage_options: Annotated[str | None, Option(metavar="JSON", help="What fsspec needs to reach a URL.")] = None,
    cache: Annotated[str | None, Option(help="A local folder for remote files.")] = None,
    cache_size: Annotated[float, Option(help="The megabytes that they may take there.")] = 20_000,
) -> dict[str, Any]:
    options = dict(locals())
    try:
        storage = json.loads(storage_options or "{}")
    except ValueError:
        storage = None
    if not isinstance(storage, dict):  # the text may hold a key, so it is not shown
        raise ValueError("""--storage-options is not a JSON object. Give one such as '{"anon": true}'.""")
    return options | {"storage_options": storage}


def _columns(
    meta: Annotated[str | None, Option(help="The extension of sidecar files, or a metadata.jsonl or CSV file.")] = None,
    masks: Annotated[list[str] | None, Option(metavar="NAME=PLACE", help="Labels that follow each image.")] = None,
    guides: Annotated[
        list[str] | None, Option(metavar="NAME=PLACE", help="Maps, such as depth, for each image.")
    ] = None,
) -> dict[str, Any]:
    def by_name(texts: list[str] | None) -> dict[str, str]:
        return {name: place or name for name, _, place in (text.partition("=") for text in texts or ())}

    return {"meta": meta, "masks": by_name(masks), "guides": by_name(guides)}


def _with_flags_of(*groups: Callable[..., dict[str, Any]]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Typer has no groups of options. A command gets theirs, and takes what they return as `**source_options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            for group in groups:
                given |= group(**{name: given.pop(name) for name in inspect.signature(group).parameters})
            command(**given)

        flags = [each for function in (command, *groups) for each in inspect.signature(function).parameters.values()]
        flags = [each.replace(kind=each.KEYWORD_ONLY) for each in flags if each.kind != each.VAR_KEYWORD]
        vars(run)["__signature__"] = inspect.Signature(flags)
        run.__annotations__ = {each.name: each.annotation for each in flags}
        return run

    return decorate


opens_images, opens_images_and_columns = _with_flags_of(_opening), _with_flags_of(_opening, _columns)
