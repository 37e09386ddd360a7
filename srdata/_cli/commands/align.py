"""`srdata align`."""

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
    Mode,
    Ray,
    Shard,
    SkipFlat,
    Stride,
    Tile,
    Unreadable,
    WhiteLevel,
    Workers,
    opens_images,
    ray_argument,
    refuse_volumes,
)


@opens_images
def align(
    hr: Annotated[str, Argument(help=f"These are the closer or sharper views. {SOURCE}")],
    lr: Annotated[str, Argument(help="These are the other views, which are paired with HR by name or pattern.")],
    out: Dataset,
    scale: Annotated[
        int | None,
        Option(help="Make HR this many times LR's size. The default is the whole number nearest to the zoom."),
    ] = None,
    model: Annotated[
        str,
        Option(
            help="Fit this kind of warp: shift, similarity, affine or homography. The default, auto, is affine with "
            "perspective where the pictures show it. All but shift also correct the lens distortion that they show."
        ),
    ] = "auto",
    match: Annotated[str | None, Option(help="Give brightness or colour to make HR match LR in that respect.")] = None,
    tile: Tile = None,
    stride: Stride = None,
    skip_flat: SkipFlat = None,
    small: Annotated[
        str, Option(help="Choose what happens to a pair that is smaller than a tile: error, pad or skip.")
    ] = "error",
    unreadable: Unreadable = "error",
    mode: Mode = None,
    alpha: Alpha = None,
    white_level: WhiteLevel = None,
    black_level: BlackLevel = None,
    format: Format = "png",
    file_size: FileSize = 256,
    workers: Workers = None,
    shard: Shard = None,
    ray: Ray = None,
    prune: Annotated[bool, Option("--prune", help="Remove the pairs of sources that are gone.")] = False,
    **source_options: Any,
) -> None:
    """Register real pairs, and write them as a dataset. The exit status is 1 if some had to be left out."""
    from srdata._base.progress import progress_bar
    from srdata._generate.align import align_dataset
    from srdata._generate.generate import UnusableSources
    from srdata._pipeline.pipeline import Pipeline
    from srdata._quality.align.align import check_options
    from srdata._sources.opening import check_opening

    refuse_volumes("align", source_options)
    opening = check_opening(mode, unreadable=unreadable, **source_options)
    options = check_options(scale, model, match)
    levels = Pipeline([], alpha=alpha, white_level=white_level, black_level=black_level)
    tiling = {"tile": tile, "stride": stride, "skip_flat": skip_flat, "small": small}
    content = {**tiling, "format": format, "file_size": file_size}
    running = {"workers": workers, "shard": shard, "ray": ray_argument(ray), "prune": prune, "unreadable": unreadable}
    try:
        with progress_bar("Aligning") as progress:
            report = align_dataset(hr, lr, out, opening, options, levels, content, progress=progress, **running)
    except UnusableSources as faults:
        print(faults, file=sys.stderr)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(report)
