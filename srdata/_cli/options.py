"""Options that several commands share."""

import functools
import inspect
import itertools
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand


def level(text: str) -> float:
    """A whole number stays one, so that a dataset's settings are those of the same call in Python."""
    return int(number) if (number := float(text)).is_integer() else number


Mode = Annotated[
    str | None, Option(help="Convert the images to rgb, rgba or gray. By default they keep their channels.")
]
Lr = Annotated[
    str | None, Option(help="Take ready-made LR images from here, and pair them with HR by name or pattern.")
]
WhiteLevel = Annotated[float | None, Option(parser=level, help="Take this value for white, such as 4095 for 12 bits.")]
BlackLevel = Annotated[float | None, Option(parser=level, help="Take this value for black. Images of int16 need it.")]
Alpha = Annotated[
    str | None,
    Option(help="Give premultiply if the last channel is alpha, or band if it is a channel like the others."),
]
Frames = Annotated[
    str | None, Option(help="Read the source as clips of this many frames. Give `all` for whole sequences.")
]
Unreadable = Annotated[
    str, Option(help="Give skip to name each unreadable file and go on. With error, such a file fails the command.")
]
Threads = Annotated[int | None, Option(help="Use this many threads. The default is one for each core, up to 8.")]
Workers = Annotated[int | None, Option(help="Work on this many images at once. The default is one for each core.")]
Recipe = Annotated[
    str | None,
    Option(
        help="Degrade with this built-in recipe, pipeline file or training file. "
        "By default, images get bicubic and ready-made pairs stay as they are."
    ),
]
Seed = Annotated[int | None, Option(help="Seed the draws. The default is the pipeline file's own seed, or 0.")]
Dataset = Annotated[Path, Argument(help="Write to this new or empty folder, or resume or update the dataset in it.")]
Tile = Annotated[int | None, Option(help="Cut each pair into square tiles of this side, in HR pixels.")]
Stride = Annotated[int | None, Option(help="Start tiles this many HR pixels apart. The default is their side.")]
SkipFlat = Annotated[
    float | None,
    Option(help="Leave out tiles whose neighbouring pixels differ by less than this on average, out of 255."),
]
Format = Annotated[str, Option(help="Store the pairs as png, webp, tiff, lmdb, webdataset, tfrecord or pack.")]
FileSize = Annotated[float, Option(help="Begin a new tar or TFRecord file after this many megabytes.")]
Shard = Annotated[str | None, Option(metavar="I/N", help="Do only share I of N, so that N runs can divide the work.")]
Ray = Annotated[
    str | None,
    Option(
        metavar="[ADDRESS]", help="Run on Ray. A bare --ray starts a local Ray, and HOST:PORT or auto joins a cluster."
    ),
]

_LOCAL_RAY = "local"
_RAY_ADDRESS = re.compile(rf"auto|{_LOCAL_RAY}|ray://.+|[^/\\]+:\d+")

SOURCE = "Give a folder, pattern, list, archive, Parquet, zarr or HDF5 file, LMDB, pack, video, dataset or URL."


class Command(TyperCommand):
    """Typer has no option whose value may be left out, so a bare --ray is given one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        completed = [
            f"--ray={_LOCAL_RAY}" if word == "--ray" and not _RAY_ADDRESS.fullmatch(following) else word
            for word, following in itertools.pairwise([*args, ""])
        ]
        return super().parse_args(ctx, completed)


def refuse_volumes(command: str, source_options: dict[str, Any]) -> None:
    if source_options["pages"] == "volume":
        raise ValueError(f"`srdata {command}` works on images, not volumes. Give --pages items for their slices.")


def ray_argument(option: str | None) -> bool | str:
    """What `generate` takes for the value of --ray."""
    return option == _LOCAL_RAY or option or False


def _opening(
    pages: Annotated[
        str | None,
        Option(
            help="Read the pages of a stack as items, as channels or as a volume. Give first for one "
            "page, or none for an array that is no stack."
        ),
    ] = None,
    root: Annotated[str | None, Option(help="Look in this folder or archive for the names of a list file.")] = None,
    trim: Annotated[
        bool,
        Option("--trim", help="Trim HR to a multiple of LR's size, without measuring whether LR was made that way."),
    ] = False,
    split: Annotated[
        str | None, Option(help="Split images that hold a pair side by side. Give the order as hr|lr or lr|hr.")
    ] = None,
    matrix: Annotated[
        str | None, Option(help="Use this colour matrix for videos that state none: bt601, bt709 or bt2020.")
    ] = None,
    storage_options: Annotated[
        str | None, Option(metavar="JSON", help="Pass these options, such as keys, to fsspec when it opens a URL.")
    ] = None,
    cache: Annotated[str | None, Option(help="Keep copies of remote files in this local folder.")] = None,
    cache_size: Annotated[float, Option(help="Let the copies of remote files take this many megabytes.")] = 20_000,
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
    meta: Annotated[
        str | None,
        Option(help="Read each image's metadata from sidecar files of this extension, or from this JSONL or CSV file."),
    ] = None,
    masks: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=PLACE",
            help="Store each image's map of labels from PLACE under NAME. Repeat it for several masks.",
        ),
    ] = None,
    guides: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=PLACE",
            help="Store each image's map of values, such as depth, from PLACE under NAME. Repeat it for several.",
        ),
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


opens_images = _with_flags_of(_opening)
opens_images_and_columns = _with_flags_of(_opening, _columns)
