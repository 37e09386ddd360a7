"""`srdata curate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from srdata._cli.options import SOURCE, Frames, Lr, Ray, opens_images, ray_argument


@opens_images
def curate(
    src: Annotated[str, Argument(help=SOURCE)],
    out: Annotated[Path, Argument(help="The list of kept pictures to write, such as keep.txt. Every loader opens it.")],
    not_in: Annotated[
        list[str] | None, Option(metavar="PLACE", help="Drop copies of these pictures, such as a test set. Repeat it.")
    ] = None,
    min_side: Annotated[int, Option(help="small: the shorter side, in pixels.")] = 256,
    min_contrast: Annotated[float, Option(help="flat: the local contrast of a thumbnail, out of 255.")] = 0.75,
    min_quality: Annotated[float, Option(help="blocky: the JPEG quality that the pixels show.")] = 80,
    max_softness: Annotated[float, Option(help="soft: the fall of detail in the sharpest parts, in dB.")] = 21,
    max_ripple: Annotated[float, Option(help="soft: the periodic trace of enlarging, in percent.")] = 10,
    max_bars: Annotated[float, Option(help="bars: their share of the height or of the width.")] = 0.02,
    min_motion: Annotated[float, Option(help="static: the mean change within a clip, out of 255. Try 1.")] = 0,
    max_likeness: Annotated[float, Option(help="duplicate and leak: the correlation of two pictures' edges.")] = 0.75,
    keep_duplicates: Annotated[bool, Option("--keep-duplicates", help="Look only for copies of --not-in.")] = False,
    csv: Annotated[Path | None, Option(help="Also write every picture's reason and measures to this file.")] = None,
    html: Annotated[Path | None, Option(help="Also write a page that shows the dropped pictures.")] = None,
    lr: Lr = None,
    frames: Frames = None,
    workers: Annotated[int | None, Option(help="Sources to work on at once. By default, one for each core.")] = None,
    ray: Ray = None,
    **source_options: Any,
) -> None:
    """Choose the pictures that are fit to be targets. No file is changed, and a second run decodes nothing."""
    given = dict(locals())
    from srdata._curate.curate import curate_for_command
    from srdata._curate.listing import check_csv_path, check_list_path
    from srdata._curate.page import check_page_path
    from srdata._curate.thresholds import DEFAULTS

    check_list_path(out, [Path(src)])
    if csv:
        check_csv_path(csv)
    if html:
        check_page_path(html)
    options = {name: given[name] for name in (*DEFAULTS, "keep_duplicates", "workers")}
    options |= {"not_in": not_in or (), "ray": ray_argument(ray)}
    try:
        found = curate_for_command(src, lr, frames, source_options, options)
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(found)
    for path, save in ((out, found.save), (csv, found.save_csv), (html, found.save_html)):
        if path:
            save(path)
            print(f"Wrote {path}.")
    raise typer.Exit(0 if len(found.kept) else 1)
