"""`srdata check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from srdata._cli.options import BlackLevel, Threads, WhiteLevel, opens_images


@opens_images
def check(
    hr: Annotated[
        str, typer.Argument(help="Give the HR images, or a generated dataset, pack or list that holds whole pairs.")
    ],
    lr: Annotated[str | None, typer.Argument(help="Give the LR images, which are paired with HR by name.")] = None,
    patch: Annotated[
        int | None, typer.Option(help="Name the pairs that are too small for a patch of this side, in HR pixels.")
    ] = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND", help="Do not fail on findings of this kind, such as brightness. Repeat it, or use commas."
        ),
    ] = None,
    json: Annotated[
        bool, typer.Option("--json", help="Print the report as JSON, with every file of each finding.")
    ] = False,
    html: Annotated[Path | None, typer.Option(help="Also write a page with overlays and plots to this file.")] = None,
    white_level: WhiteLevel = None,
    black_level: BlackLevel = None,
    workers: Threads = None,
    **source_options: Any,
) -> None:
    """Find shifts, rotations and other faults in a paired dataset. The exit status is 1 if there are any."""
    from srdata._base.progress import progress_bar
    from srdata._quality.check.check import check as check_pairs
    from srdata._quality.check.page import check_page_path

    if html:
        check_page_path(html)
    with progress_bar("Checking") as progress:
        report = check_pairs(
            hr,
            lr,
            patch=patch,
            accept=accept or (),
            white_level=white_level,
            black_level=black_level,
            workers=workers,
            progress=progress,
            **source_options,
        )
    print(report.to_json() if json else report)
    if html:
        report.write_html(html)
    raise typer.Exit(0 if report.ok else 1)
