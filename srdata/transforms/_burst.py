"""Bursts: many frames of one scene, each from a slightly different place."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated

from srdata._base import checks
from srdata._base.limits import MAX_FRAMES
from srdata._base.rng import Rng
from srdata._plan.script import LR
from srdata._plan.steps.burst import INTERPOLATIONS, MAX_SHIFT, Move
from srdata._plan.steps.frames import RepeatFrame
from srdata.transforms._base import Builtin
from srdata.transforms._draft import Draft


@dataclass(frozen=True, repr=False)
class Burst(Builtin):
    """Make LR a clip of so many `frames` from a still. Frame 0 stays in place, and HR stays one image.

    Each other frame is moved by up to `shift` HR pixels along each axis, and turned by up to `rotation` degrees about
    the middle of the image as it is by then. It shows the surroundings of a later crop, and a reflection beyond the
    image. `plan.motion`, and the field `motion`, have each frame's matrix.
    """

    frames: Annotated[int, partial(checks.integer, low=1, high=MAX_FRAMES)] = 14
    _: KW_ONLY
    shift: Annotated[float, partial(checks.number, low=0, high=MAX_SHIFT)] = 24
    rotation: Annotated[float, partial(checks.number, low=0, high=180)] = 1
    kernel: Annotated[str, partial(checks.one_of, known=INTERPOLATIONS)] = "bicubic"

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        if draft.is_clip:
            raise ValueError(f"{self} makes frames from a still, and LR has frames already. Pass one image.")
        if draft.mosaic_by is not None:
            raise draft.mixes_mosaic(self)
        hr, lr = draft.ratio(self)
        draft.degrade(RepeatFrame(self.frames), LR, self)
        own = draft.rng_for_frame(rng)
        right = down = angle = 0.0
        if draft.variant.frame:
            right = own.uniform(-self.shift, self.shift) * lr / hr
            down = own.uniform(-self.shift, self.shift) * lr / hr
            angle = own.uniform(-self.rotation, self.rotation)
        draft.degrade(Move(right, down, angle, self.kernel, draft.lr_integral), LR, self)
