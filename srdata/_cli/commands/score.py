"""`srdata score`."""

from typing import Annotated, Any

import typer

from srdata._cli.options import BlackLevel, Threads, WhiteLevel, opens_images


@opens_images
def score(
    hr: Annotated[str, typer.Argument(help="Give the reference images.")],
    sr: Annotated[
        str | None,
        typer.Argument(help="Give the results, which are paired with HR by name. Without them, bicubic is scored."),
    ] = None,
    *,
    scale: Annotated[
        int, typer.Option(help="Give the model's scale, or 1 for restoration. HR is trimmed to a multiple of it.")
    ],
    y: Annotated[bool, typer.Option("--y/--rgb", help="Compare only luma (--y), or all channels (--rgb).")] = True,
    protocol: Annotated[
        str | None,
        typer.Option(
            help="Score as matlab (the default), which rounds luma, or as "
            "basicsr, which does not and reads gray as RGB."
        ),
    ] = None,
    round_y: Annotated[
        bool | None, typer.Option(help="--round-y means --protocol matlab, and --no-round-y means basicsr.")
    ] = None,
    shave: Annotated[
        int | None, typer.Option(help="Leave out this many pixels at each edge. The default is the scale.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    white_level: WhiteLevel = None,
    black_level: BlackLevel = None,
    workers: Threads = None,
    **source_options: Any,
) -> None:
    """Give PSNR and SSIM as super-resolution papers compute them."""
    from srdata._base.progress import progress_bar
    from srdata._quality.scoring.dataset import score as score_results

    name = protocol or ("basicsr" if round_y is False else "matlab")
    if round_y is not None and protocol is not None and round_y != (protocol.lower() == "matlab"):
        raise ValueError(f"--protocol {name} settles the rounding. Leave --{'' if round_y else 'no-'}round-y out.")
    with progress_bar("Scoring") as progress:
        scores = score_results(
            hr,
            sr,
            scale=scale,
            protocol=name,
            y=y,
            shave=shave,
            white_level=white_level,
            black_level=black_level,
            workers=workers,
            progress=progress,
            **source_options,
        )
    print(scores.to_json() if json else scores)
