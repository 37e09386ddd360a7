"""`srdata preview`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from srdata._cli.options import SOURCE, Alpha, BlackLevel, Frames, Lr, Mode, Recipe, Seed, WhiteLevel, opens_images


@opens_images
def preview(
    src: Annotated[str, typer.Argument(help=SOURCE)],
    recipe: Recipe = None,
    scale: Annotated[
        float | None, typer.Option(help="Use a built-in recipe at this scale. The default is 4, or 3 for bd and dn.")
    ] = None,
    seed: Seed = None,
    out: Annotated[Path, typer.Option(help="Write the sheet to this PNG file, which must lie outside SRC.")] = Path(
        "preview.png"
    ),
    draws: Annotated[int, typer.Option(help="Show this many pairs.")] = 9,
    size: Annotated[int, typer.Option(help="Show a square of this side from each pair, in HR pixels.")] = 192,
    plans: Annotated[bool, typer.Option("--plans", help="Print every step of each draw.")] = False,
    lr: Lr = None,
    frames: Frames = None,
    mode: Mode = None,
    alpha: Alpha = None,
    white_level: WhiteLevel = None,
    black_level: BlackLevel = None,
    **source_options: Any,
) -> None:
    """Save a labelled contact sheet of what a recipe does to your images."""
    from srdata._base.wording import counted
    from srdata._showcase.preview import write_preview

    settings: dict[str, Any] = {"seed": seed, "alpha": alpha, "white_level": white_level, "black_level": black_level}
    shown = write_preview(
        src,
        out,
        recipe=recipe,
        scale=scale,
        lr=lr,
        frames=frames,
        mode=mode,
        source_options=source_options,
        count=draws,
        size=size,
        **settings,
    )
    for draw in shown if plans else ():
        print(f"{draw.label}\n{draw.plan}\n")
    print(f"Wrote {out}, with {counted(len(shown), 'draw')}.")
