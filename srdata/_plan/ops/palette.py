"""Operations that reduce an image to few levels or colours."""

from dataclasses import dataclass

from srdata._plan.operation import Op, operation


@operation
@dataclass(slots=True)
class ErrorDiffusion(Op):
    """Clip, and round to `levels` steps, handing each error on to later pixels as `method` of DIFFUSIONS does."""

    levels: int
    method: str
    on_host = True


@operation
@dataclass(slots=True)
class Palette(Op):
    """As the step of this name."""

    colours: int
    dither: float
    on_host = True
