"""`srdata align`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from srdata._cli.options import SOURCE, Alpha, BlackLevel, Mode, Ray, WhiteLevel, opens_images, ray_argument


@opens_images
def align(
    hr: Annotated[str, Argument(help=f"The closer or sharper views. {SOURCE}")],
    lr: Annotated[str, Argument(help="The other views, paired with those by name or by pattern.")],
    out: Annotated[Path, Argument(help="A new or empty folder, or a dataset to resume or update.")],
    scale: Annotated[int | None, Option(help="By default, the whole number nearest to the zoom.")] = None,
    model: Annotated[str, Option(help="shift, similarity, affine or homography.")] = "affine",
    match: Annotated[str | None, Option(help="Give HR the brightness or the colour of LR.")] = None,
    tile: Annotated[int | None, Option(help="Cut pairs into tiles of this side, in HR pixels.")] = None,
    stride: Annotated[int | None, Option(help="The step between tiles. By default, their side.")] = None,
    skip_flat: Annotated[float | None, Option(help="Leave out flat tiles, as `generate` does.")] = None,
    small: Annotated[str, Option(help="For pairs smaller than a tile: error, pad or skip.")] = "error",
    mode: Mode = None,
    alpha: Alpha = None,
    white_level: WhiteLevel = None,
    black_level: BlackLevel = None,
    format: Annotated[str, Option(help="png, webp, tiff, lmdb, webdataset, tfrecord or pack.")] = "png",
    file_size: Annotated[float, Option(help="Megabytes in each tar or TFRecord file.")] = 256,
    workers: Annotated[int | None, Option(help="Pairs to work on at once. By default, one for each core.")] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Do one of N shares of the work.")] = None,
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

    opening, options = check_opening(mode, **source_options), check_options(scale, model, match)
    levels = Pipeline([], alpha=alpha, white_level=white_level, black_level=black_level)
    tiling = {"tile": tile, "stride": stride, "skip_flat": skip_flat, "small": small}
    content = {**tiling, "format": format, "file_size": file_size}
    running = {"workers": workers, "shard": shard, "ray": ray_argument(ray), "prune": prune}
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
