"""`srdata preview`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from srdata._cli.options import SOURCE, Alpha, BlackLevel, Frames, Lr, Mode, WhiteLevel, opens_images


@opens_images
def preview(
    src: Annotated[str, typer.Argument(help=SOURCE)],
    recipe: Annotated[
        str | None,
        typer.Option(help="A built-in name, or a pipeline or training file. By default bicubic, and none for pairs."),
    ] = None,
    scale: Annotated[float | None, typer.Option(help="A built-in recipe's scale: 4, or 3 for bd and dn.")] = None,
    seed: Annotated[int | None, typer.Option(help="By default the pipeline file's own, or 0.")] = None,
    out: Annotated[Path, typer.Option(help="The PNG to write, outside SRC.")] = Path("preview.png"),
    draws: Annotated[int, typer.Option(help="How many pairs to show.")] = 9,
    size: Annotated[int, typer.Option(help="How much of each pair to show, in HR pixels a side.")] = 192,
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
