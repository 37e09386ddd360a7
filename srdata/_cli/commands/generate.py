"""`srdata generate`."""

import sys
from typing import Annotated, Any

import typer
from typer import Argument, Option

from srdata._cli.options import (
    SOURCE,
    Alpha,
    BlackLevel,
    Dataset,
    FileSize,
    Format,
    Frames,
    Lr,
    Mode,
    Ray,
    Recipe,
    Seed,
    Shard,
    SkipFlat,
    Stride,
    Tile,
    Unreadable,
    WhiteLevel,
    Workers,
    opens_images_and_columns,
    ray_argument,
)


@opens_images_and_columns
def generate(
    src: Annotated[str, Argument(help=SOURCE)],
    out: Dataset,
    recipe: Recipe = None,
    scale: Annotated[
        str | None,
        Option(help="Make LR at this scale, or at several, as in 2,3,4. The default is 4, or 3 for bd and dn."),
    ] = None,
    seed: Seed = None,
    copies: Annotated[int, Option(help="Make this many pairs of each image, each with its own draw.")] = 1,
    tile: Tile = None,
    stride: Stride = None,
    skip_flat: SkipFlat = None,
    small: Annotated[
        str,
        Option(help="Choose what happens to an image smaller than a tile or a crop: error, skip, or pad for tiles."),
    ] = "error",
    unreadable: Unreadable = "error",
    lr: Lr = None,
    allow_shift: Annotated[
        bool, Option("--allow-shift", help="Accept ready-made pairs even if they are shifted or stretched.")
    ] = False,
    frames: Frames = None,
    mode: Mode = None,
    alpha: Alpha = None,
    white_level: WhiteLevel = None,
    black_level: BlackLevel = None,
    format: Format = "png",
    file_size: FileSize = 256,
    workers: Workers = None,
    shard: Shard = None,
    ray: Ray = None,
    prune: Annotated[
        bool, Option("--prune", help="Remove the pairs of sources that are gone, or now too small or flat.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Write nothing. Count the pairs, and estimate their size from eight images.")
    ] = False,
    **source_options: Any,
) -> None:
    """Make aligned HR and LR pairs from images or clips. Run it again to resume or update the dataset."""
    import srdata
    from srdata._base.progress import progress_bar
    from srdata._generate.generate import UnusableSources
    from srdata._generate.settings import ByKind
    from srdata._pipeline.named import pipeline_named
    from srdata._sources.clips import clips_for_command

    settings: dict[str, Any] = {"seed": seed, "alpha": alpha, "white_level": white_level, "black_level": black_level}
    if allow_shift:
        settings["allow_shift"] = True
    pipelines: Any = [
        pipeline_named("bicubic" if recipe is None else recipe, each, **settings) for each in _scales(scale)
    ]
    if recipe is None and scale is None:
        given = {name: value for name, value in settings.items() if value is not None}
        pipelines = ByKind(images=pipelines, pairs=srdata.Pipeline([], **given))
    source: Any = src
    if frames is not None:
        source = clips_for_command(src, lr, mode, frames, source_options | {"unreadable": unreadable})
        lr = None
        mode = None
        source_options = {}
    try:
        with progress_bar("Counting" if dry_run else "Generating") as progress:
            report = srdata.generate(
                source,
                out,
                pipelines,
                copies=copies,
                tile=tile,
                stride=stride,
                skip_flat=skip_flat,
                small=small,
                unreadable=unreadable,
                mode=mode,
                lr=lr,
                format=format,
                file_size=file_size,
                workers=workers,
                shard=shard,
                ray=ray_argument(ray),
                prune=prune,
                dry_run=dry_run,
                progress=progress,
                **source_options,
            )
    except UnusableSources as faults:
        print(faults, file=sys.stderr)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(report)


def _scales(text: str | None) -> list[float | None]:
    try:
        return [None] if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(
            f"--scale is {text!r}. Give a number, or several with commas between, such as 2,3,4."
        ) from None
