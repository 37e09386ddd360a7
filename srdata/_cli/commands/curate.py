"""`srdata curate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from srdata._cli.options import SOURCE, Frames, Lr, Ray, Workers, opens_images, ray_argument


@opens_images
def curate(
    src: Annotated[str, Argument(help=SOURCE)],
    out: Annotated[
        Path, Argument(help="Write the list of kept pictures to this file, such as keep.txt. Loaders open it.")
    ],
    not_in: Annotated[
        list[str] | None,
        Option(
            metavar="PLACE", help="Drop copies of the pictures here, such as a test set. Repeat it for several sets."
        ),
    ] = None,
    min_side: Annotated[int, Option(help="Drop a picture as small if its shorter side is below this.")] = 256,
    min_contrast: Annotated[
        float, Option(help="Drop a picture as flat if its thumbnail's local contrast is below this, out of 255.")
    ] = 0.75,
    min_quality: Annotated[
        float, Option(help="Drop a picture as blocky if its pixels show a JPEG quality below this.")
    ] = 80,
    max_softness: Annotated[
        float, Option(help="Drop a picture as soft if fine detail in its sharpest parts falls by more dB than this.")
    ] = 21,
    max_ripple: Annotated[
        float, Option(help="Drop a picture as soft if enlarging has left a ripple above this percentage.")
    ] = 10,
    max_bars: Annotated[
        float, Option(help="Drop a picture if bars of one colour take more than this share of its height or width.")
    ] = 0.02,
    min_motion: Annotated[
        float,
        Option(help="Drop a clip as static if its frames change by less than this on average, out of 255. Try 1."),
    ] = 0,
    max_likeness: Annotated[
        float, Option(help="Take two pictures for copies if their edges correlate more than this.")
    ] = 0.75,
    keep_duplicates: Annotated[
        bool,
        Option("--keep-duplicates", help="Keep copies within SRC, and drop only copies of the pictures in --not-in."),
    ] = False,
    csv: Annotated[Path | None, Option(help="Also write every picture's reason and measures to this file.")] = None,
    html: Annotated[Path | None, Option(help="Also write a page that shows the dropped pictures.")] = None,
    lr: Lr = None,
    frames: Frames = None,
    workers: Workers = None,
    ray: Ray = None,
    **source_options: Any,
) -> None:
    """List the pictures that are good enough to be HR. No file is changed, and a second run decodes nothing."""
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
