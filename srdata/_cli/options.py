"""Options that several commands share."""

from typing import Annotated

from typer import Option


def level(text: str) -> float:
    """A whole number stays one, so that a dataset's settings are those of the same call in Python."""
    return int(number) if (number := float(text)).is_integer() else number


Mode = Annotated[str | None, Option(help="Convert to rgb, rgba or gray. By default, channels are kept.")]
Pages = Annotated[str | None, Option(help="What the pages of a stack are: items, channels, or only the first.")]
WhiteLevel = Annotated[float | None, Option(parser=level, help="The value of white, such as 4095 for 12 bits.")]
BlackLevel = Annotated[float | None, Option(parser=level, help="The value of black. int16 images need it.")]
Alpha = Annotated[str | None, Option(help="premultiply takes the last channel for alpha, and band does not.")]
Threads = Annotated[int | None, Option(help="Threads. By default, one for each core, up to 8.")]
