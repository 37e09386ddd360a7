"""`srdata.align`."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from srdata._base import checks
from srdata._base.arrays import INT16, as_image_with_mask
from srdata._base.errors import ImageError
from srdata._pipeline.pair import run
from srdata._plan.geometry import Box
from srdata._plan.ledger import Ledger
from srdata._plan.pixels import PixelFormat, pixel_format
from srdata._plan.plan import Plan
from srdata._plan.script import HR, LR, origin_of
from srdata._plan.steps.crop import Window
from srdata._plan.steps.palette import Quantize
from srdata._plan.steps.warp import MAX_WIDTH, Warp
from srdata._quality.align.matching import MATCHES, colours
from srdata._quality.align.verdict import MODELS, NO_MATCH, Verdict, judge
from srdata._registration.gaps import filled, gaps_in, marked_by_nan
from srdata._registration.warps import scaling, sides
from srdata._tables.warp import Lens

_NO_ALIASING = 1.05  # a kernel is not widened for less


@dataclasses.dataclass(frozen=True, eq=False)
class Alignment:
    """An aligned pair: `lr` is a crop of the given LR, and `hr` is the given HR, warped on to it.

    `valid` has the size of `hr`, and is False where the two differ, as under a moving object or no-data. `error`
    estimates how far the worst region of the rest is still off, in pixels of `hr`. If no match was found it is
    infinite, and the images are those given.

    `matrix` takes (x, y, 1) in the given LR to the given HR, where pixel i covers [i, i+1). If the pictures show
    distortion, each point first goes through `lens`, which is otherwise None.
    """

    hr: np.ndarray
    lr: np.ndarray
    valid: np.ndarray
    matrix: np.ndarray
    lens: Lens | None
    error: float
    _fault: str | None

    @property
    def reliable(self) -> bool:
        """Whether the detail in the valid part lies within about a pixel of `hr`. If not, printing this says why."""
        return self._fault is None

    def __repr__(self) -> str:
        state = f"error {self.error:.3f} HR px" if self.reliable else f"unreliable. {self._fault}"
        if self.reliable and not self.valid.all():
            state += f", {self.valid.mean():.1%} valid"
        return f"<Alignment of hr {self.hr.shape}, lr {self.lr.shape}: {state}>"


class AlignOptions(NamedTuple):
    scale: int | None
    model: str
    match: str | None


class Registration(NamedTuple):
    plan: Plan  # makes the aligned pair of the given one
    valid: np.ndarray  # for each pixel of the aligned HR
    verdict: Verdict


def align(
    hr: ArrayLike, lr: ArrayLike, *, scale: int | None = None, model: str = "auto", match: str | None = None
) -> Alignment:
    """Warp `hr` on to `lr`, and crop both to what both show. They may have any sizes and fields of view.

    The result has `.hr`, `.lr`, `.valid`, `.matrix`, `.lens`, `.error` and `.reliable`. Look at `.reliable` first. LR
    is only cropped, so it keeps its own noise.

    Args:
        scale: Make the aligned HR this many times LR's size. The default is the whole number nearest to the zoom that
            is found.
        model: "shift", "similarity" (with zoom and rotation), "affine" (with stretch and shear) or "homography". "auto"
            is affine, with perspective where the pictures show it. All but "shift" likewise add lens distortion.
        match: "brightness" gives HR the gain and offset of LR, and "colour" its colours.

    >>> from srdata._showcase.pictures import dead_leaves
    >>> import srdata
    >>> scene = dead_leaves((256, 256), seed=0)
    >>> found = align(scene[33:, 50:], srdata.resize(scene, factor=1 / 2))
    >>> found.reliable, found.lr.shape, found.matrix[:2, 2].round(1).tolist()
    (True, (111, 103, 3), [-50.0, -33.0])
    """
    options = check_options(scale, model, match)
    hr = as_image_with_mask(hr, "hr")
    lr = as_image_with_mask(lr, "lr")
    pixels = pixel_format((*hr.shape, 1)[2], hr.dtype, -32768 if hr.dtype == INT16 else None, None, None)
    found = register(hr, lr, options, pixels)
    if found is None:
        nowhere = np.zeros(hr.shape[:2], bool)
        return Alignment(hr.copy(), lr.copy(), nowhere, np.full((3, 3), math.nan), None, math.inf, NO_MATCH)
    plan, valid, verdict = found
    pair = run(plan, [hr, lr], None)  # nothing here clips floats, so unlike a pipeline it takes any range
    return Alignment(pair.hr, pair.lr, valid, verdict.warp.matrix, verdict.warp.lens, verdict.error, verdict.fault)


def check_options(scale: object, model: object, match: object) -> AlignOptions:
    return AlignOptions(
        None if scale is None else checks.integer("scale", scale, 1, 64),
        checks.one_of("model", model, MODELS),
        None if match is None else checks.one_of("match", match, MATCHES),
    )


def register(
    hr: np.ndarray, lr: np.ndarray, options: AlignOptions, pixels: PixelFormat, window: Box | None = None
) -> Registration | None:
    """None if no match is found. A `window` of LR is kept in place of the part that both show."""
    if (hr.dtype, hr.shape[2:]) != (lr.dtype, lr.shape[2:]):
        raise ImageError(
            f"HR is {hr.dtype} of shape {hr.shape}, and LR is {lr.dtype} of shape {lr.shape}. "
            "Give both the same dtype and channels. For gray beside colour, give --mode rgb."
        )
    if options.match and pixels.has_alpha:
        raise ImageError(f"match is {options.match!r}, and the images have alpha. Give --mode rgb, or leave match out.")
    for name, image in (("hr", hr), ("lr", lr)):
        if image.dtype.kind == "f" and np.isinf(np.ma.filled(image, 0)).any():
            raise ImageError(f"{name} holds infinity. Replace those values, or crop them away.")
    hr = marked_by_nan(hr, pixels.nodata)
    lr = marked_by_nan(lr, pixels.nodata)
    verdict = judge(hr, lr, options.model, options.scale)
    if verdict is None:
        return None
    warp, shared, scale = verdict[:3]
    top, bottom, left, right = box = window or shared

    ledger = Ledger(origin_of(hr.shape, pixels, lr.shape, warped=True))
    mix = None
    if options.match:
        hr, lr = map(filled, (hr, lr), gaps_in(hr, lr)[:2])
        mix = _rows(colours(hr, lr, warp, shared, options.match, pixels.levels.black))
    width = min(round(warp.zoom / scale, 3), MAX_WIDTH) if warp.zoom > _NO_ALIASING * scale else 1
    size = lr.shape[0] * scale, lr.shape[1] * scale
    lens = (tuple(warp.lens.scaled(scale)),) if warp.lens else None
    ledger.add(Warp(_rows(warp.matrix @ scaling(1 / scale)), size, width, colours=mix, lens=lens), HR)
    height, length = sides(box)
    ledger.add(Window(top * scale, left * scale, (height * scale, length * scale)), HR)
    ledger.add(Window(top, left, (height, length)), LR)
    if pixels.is_integer:
        ledger.add(Quantize(int(pixels.white)), HR)
    valid = verdict.valid[top:bottom, left:right].repeat(scale, axis=0).repeat(scale, axis=1)
    return Registration(Plan(ledger, 0), valid, verdict)


def _rows(array: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, array.tolist()))
