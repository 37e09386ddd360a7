"""`srdata demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[
        Path, typer.Argument(help="Write to this folder, which must be new or hold an earlier demo.")
    ] = Path("srdata-demo"),
) -> None:
    """Make pairs of drawn pictures, and show an aligned pair beside a shifted one. It needs no download."""
    from srdata._showcase.demo import run_demo

    run_demo(out, print)
