"""`srdata generate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from srdata._cli.options import (
    SOURCE,
    Alpha,
    BlackLevel,
    Frames,
    Lr,
    Mode,
    Ray,
    Unreadable,
    WhiteLevel,
    opens_images_and_columns,
    ray_argument,
)


@opens_images_and_columns
def generate(
    src: Annotated[str, Argument(help=SOURCE)],
    out: Annotated[Path, Argument(help="A new or empty folder, or a dataset to resume or update.")],
    recipe: Annotated[
        str | None,
        Option(help="A built-in name, or a pipeline or training file. By default bicubic, and none for pairs."),
    ] = None,
    scale: Annotated[str | None, Option(help="A scale, or several: 2,3,4. By default 4, or 3 for bd and dn.")] = None,
    seed: Annotated[int | None, Option(help="By default, the pipeline file's own, or 0.")] = None,
    copies: Annotated[int, Option(help="Draws to make of each image.")] = 1,
    tile: Annotated[int | None, Option(help="Cut pairs into tiles of this side, in HR pixels.")] = None,
    stride: Annotated[int | None, Option(help="The step between tiles. By default, their side.")] = None,
    skip_flat: Annotated[
        float | None, Option(help="Leave out tiles whose neighbouring pixels differ by less on average, out of 255.")
    ] = None,
    small: Annotated[
        str, Option(help="For images smaller than a tile or a crop: error, skip or (tiles) pad.")
    ] = "error",
    unreadable: Unreadable = "error",
    lr: Lr = None,
    allow_shift: Annotated[
        bool, Option("--allow-shift", help="Take ready-made pairs that are shifted or stretched, as they are.")
    ] = False,
    frames: Frames = None,
    mode: Mode = None,
    alpha: Alpha = None,
    white_level: WhiteLevel = None,
    black_level: BlackLevel = None,
    format: Annotated[str, Option(help="png, webp, tiff, lmdb, webdataset, tfrecord or pack.")] = "png",
    file_size: Annotated[float, Option(help="Megabytes in each tar or TFRecord file.")] = 256,
    workers: Annotated[int | None, Option(help="Sources to work on at once. By default, one for each core.")] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Do one of N shares of the work.")] = None,
    ray: Ray = None,
    prune: Annotated[
        bool, Option("--prune", help="Remove the pairs of sources that are gone, or now too small or flat.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Count the pairs, and estimate their size from eight images.")
    ] = False,
    **source_options: Any,
) -> None:
    """Make aligned HR and LR pairs from images or clips. The same command again resumes or updates the dataset."""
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
        lr, mode, source_options = None, None, {}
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
