"""`srdata score`."""

from typing import Annotated, Any

import typer

from srdata._cli.options import BlackLevel, Threads, WhiteLevel, opens_images


@opens_images
def score(
    hr: Annotated[str, typer.Argument(help="The reference images.")],
    sr: Annotated[str | None, typer.Argument(help="The results, paired by name. Without them, bicubic.")] = None,
    *,
    scale: Annotated[int, typer.Option(help="HR is trimmed to a multiple of this. Give 1 for restoration.")],
    y: Annotated[bool, typer.Option("--y/--rgb", help="Compare luma, or all channels.")] = True,
    round_y: Annotated[bool, typer.Option(help="Round luma as MATLAB does. BasicSR does not.")] = True,
    shave: Annotated[int | None, typer.Option(help="Pixels left out at each edge. By default, the scale.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    white_level: WhiteLevel = None,
    black_level: BlackLevel = None,
    workers: Threads = None,
    **source_options: Any,
) -> None:
    """Give PSNR and SSIM as super-resolution papers compute them."""
    from srdata._base.progress import progress_bar
    from srdata._quality.score import Protocol, score_dataset

    protocol = Protocol(scale, y, scale if shave is None else shave, round_y, white_level, black_level)
    with progress_bar("Scoring") as progress:
        scores = score_dataset(hr, sr, protocol, workers=workers, progress=progress, **source_options)
    print(scores.as_json() if json else scores.as_text())
