"""Raw data: what CameraNoise makes inside, handed out step by step."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from srdata._base.errors import AlignmentError
from srdata._base.rng import Rng
from srdata._jit.linking import tabulated
from srdata._plan.script import HR, LR
from srdata._plan.steps import raw as steps
from srdata._plan.steps.levels import ValueWindow
from srdata._tables import camera
from srdata.transforms._base import Targeted
from srdata.transforms._camera import draw_colours, draw_normal
from srdata.transforms._draft import Draft
from srdata.transforms._levels import refuse_alpha
from srdata.transforms._ranges import Choice, Range, draw_name, draw_number, names, numbers, optional


@dataclass(frozen=True, repr=False)
class Unprocess(Targeted):
    """Take an sRGB picture back to a camera's linear colours (Brooks et al., 2019). The pair is then float32 in 0..1.

    It undoes the tone curve and gamma, applies a random colour matrix, divides by the gains of the white balance, and
    multiplies by `exposure`, by default normal with mean 0.8 and deviation 0.1. Highlights stay white.
    """

    _: KW_ONLY
    exposure: Annotated[Range | None, optional(numbers(0.001, 100))] = None
    red_gain: Annotated[Range, numbers(0.1, 10)] = (1.9, 2.4)
    blue_gain: Annotated[Range, numbers(0.1, 10)] = (1.5, 1.9)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        refuse_alpha(self, draft)
        if draft.pixels.channels not in (1, 3):
            raise ValueError(f"{self} takes RGB or gray, and LR has {draft.pixels.channels} channels. Leave it out.")
        colours = draw_colours(rng)
        levels = draft.pixels.levels
        red = draw_number(self.red_gain, rng)
        blue = draw_number(self.blue_gain, rng)
        if self.exposure is None:
            exposure = round((0.8 + 0.1 * draw_normal(rng)) * 1e6) / 1e6
        else:
            exposure = draw_number(self.exposure, rng)
        draft.degrade(steps.Unprocess(exposure, red, blue, colours), self.on, self)
        if self.on == LR:
            draft._add_unlabelled(ValueWindow(levels.black, levels.white), HR)


@tabulated
def _place_of_red(pattern: str) -> tuple[int, int]:
    return divmod(pattern.index("R"), 2)


@dataclass(frozen=True, repr=False)
class Mosaic(Targeted):
    """Keep one colour of each pixel, as a Bayer filter does, and pack each 2 × 2 block into four channels.

    They are in the order of the letters of `pattern`, and the image has half its size. Later crops and flips keep the
    pattern. Only noise, and other changes of single values, may follow.

    An LR of one plane, or a ready-made one of four channels, is taken for a mosaic of this pattern already, and with
    `on="both"` so is HR. If flips follow, it loses a pixel on every side, with which they keep its phase.
    """

    pattern: Annotated[str | Choice, names(camera.PATTERNS)] = "RGGB"

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        pattern = draw_name(self.pattern, rng)
        channels = draft.pixels.channels
        is_packed = channels == 4 and draft.has_lr and not draft.pixels.has_alpha and draft.mosaic_by is None
        if not (channels in (1, 3) or is_packed) or (self.on != LR and draft.hr_pixels.channels != channels):
            raise ValueError(
                f"{self} takes RGB or one plane, but LR has {channels} channels and HR {draft.hr_pixels.channels}. "
                'Open the images with mode="rgb".'
            )
        draft.begin_degrading()
        if is_packed:
            self._unpack(draft)
        hr, lr = draft.ratio(self)
        draft.common_multiple = math.lcm(draft.common_multiple, 2 * hr)
        draft.trim(2 * hr if lr % 2 or self.on != LR else hr)
        if channels == 3:
            draft.begin_pattern(self)
        else:
            self._turn_mosaic(draft, _place_of_red(pattern))
        draft.add(steps.Mosaic(pattern), self.on)
        draft.mosaic_by = self

    def _unpack(self, draft: Draft) -> None:
        if self.on == LR and (draft.hr.size[0] % (2 * draft.lr.size[0]) or draft.hr_pixels.channels == 4):
            raise AlignmentError(
                f"{self} needs an RGB or gray HR with at least one pixel for each of the sensor's, which is twice the "
                'size of the packed LR. If HR is packed too, give on="both".'
            )
        draft._add_unlabelled(steps.Unpack(), self.on)

    def _turn_mosaic(self, draft: Draft, red: tuple[int, int]) -> None:
        """Flip what is a mosaic already, and cut it so that red has its place again."""
        lr = draft.lr
        is_flipped = lr.rows.first > lr.rows.last or lr.columns.first > lr.columns.last
        is_in_phase = lr.phase() == (0, 0) and not lr.transposed and (draft.patterned_by is not None or not is_flipped)
        will_shrink = draft.patterned_by is None and draft.turn.is_drawn
        if not is_in_phase or (will_shrink and (draft.cropped_by is not None or draft.ratio(self)[1] > 1)):
            raise AlignmentError(
                f"LR is a mosaic already, whose phase a crop or a flip before {self} changes. Put those after it."
            )
        draft.begin_pattern(self)
        if will_shrink:
            unit = draft.ratio(self)[0]
            if self.on != LR and unit % 2 == 0:
                raise AlignmentError(
                    f"{self} cannot keep the phase of two mosaics under flips at scale {unit}, since one pixel of LR "
                    "is a whole block of HR. Leave the flips out."
                )
            phase = draft.lr.phase()
            on_source = (red[1], red[0]) if draft.lr.transposed else red
            top, left = ((phase[axis] + red[axis] + on_source[axis]) % 2 * unit for axis in (0, 1))
            if min(draft.lr.size) < 4:
                raise AlignmentError(f"LR is too small for {self} to keep its phase under flips. Leave those out.")
            draft.window(top, left, (draft.hr.size[0] - 2 * unit, draft.hr.size[1] - 2 * unit))
