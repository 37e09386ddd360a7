"""`srdata.align`."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import INT16, as_image
from srdata._base.errors import ImageError
from srdata._pipeline.pair import run
from srdata._plan.ledger import Ledger
from srdata._plan.pixels import PixelFormat, pixel_format
from srdata._plan.plan import Plan
from srdata._plan.script import HR, LR, origin_of
from srdata._plan.steps.crop import Window
from srdata._plan.steps.palette import Quantize
from srdata._plan.steps.warp import MAX_WIDTH, Warp
from srdata._quality.align.geometry import Pyramid, scaling, shared_box, sides, zoom_of
from srdata._quality.align.matching import MATCHES, colours
from srdata._quality.align.model import MODELS
from srdata._quality.align.refining import SMALLEST, Refined, refine
from srdata._quality.align.searching import starts
from srdata._registration.measure import standardised
from srdata._registration.planes import gray_pair

_MOST_ERROR = 0.45  # pixels of the aligned HR
_NO_ALIASING = 1.05  # a kernel is not widened for less


@dataclasses.dataclass(frozen=True, eq=False)
class Alignment:
    """An aligned pair: `lr` is a crop of the given LR, and `hr` is the given HR, warped on to it.

    `matrix` takes (x, y, 1) in the given LR to the given HR, where pixel i covers [i, i+1). `error` estimates how far
    the pair is still off, in pixels of `hr`. If no match was found it is infinite, and the images are those given.
    """

    hr: np.ndarray
    lr: np.ndarray
    matrix: np.ndarray
    error: float
    _fault: str | None

    @property
    def reliable(self) -> bool:
        """Whether the pair can be trusted to within a pixel of `hr`. If not, printing this says why."""
        return self._fault is None

    def __repr__(self) -> str:
        state = f"error {self.error:.3f} HR px" if self.reliable else f"unreliable. {self._fault}"
        return f"<Alignment of hr {self.hr.shape}, lr {self.lr.shape}: {state}>"


class AlignOptions(NamedTuple):
    scale: int | None
    model: str
    match: str | None


class Registration(NamedTuple):
    plan: Plan | None  # makes the aligned pair of the given one
    matrix: np.ndarray
    error: float
    fault: str | None  # why it is not reliable


def align(hr: Any, lr: Any, *, scale: int | None = None, model: str = "affine", match: str | None = None) -> Alignment:
    """Warp `hr` on to `lr`, and crop both to what both show. They may have any sizes and fields of view.

    The result has `.hr`, `.lr`, `.matrix`, `.error` and `.reliable`. Look at `.reliable` first. LR is only cropped, so
    it keeps its own noise.

    Args:
        scale: The size of the aligned HR over LR's. By default, the whole number nearest to the zoom that is found.
        model: "shift", "similarity" (with zoom and rotation), "affine" (with stretch and shear) or "homography".
        match: "brightness" gives HR the gain and offset of LR, and "colour" its colours.

    >>> from srdata._showcase.pictures import dead_leaves
    >>> import srdata
    >>> scene = dead_leaves((256, 256), seed=0)
    >>> found = align(scene[33:, 50:], srdata.resize(scene, factor=1 / 2))
    >>> found.reliable, found.lr.shape, found.matrix[:2, 2].round(1).tolist()
    (True, (111, 103, 3), [-50.0, -33.0])
    """
    options = check_options(scale, model, match)
    hr, lr = as_image(hr, "hr"), as_image(lr, "lr")
    pixels = pixel_format((*hr.shape, 1)[2], hr.dtype, -32768 if hr.dtype == INT16 else None, None, None)
    plan, matrix, error, fault = register(hr, lr, options, pixels)
    if plan is None:
        return Alignment(hr.copy(), lr.copy(), matrix, error, fault)
    pair = run(plan, [hr, lr], None)  # nothing here clips floats, so unlike a pipeline it takes any range
    return Alignment(pair.hr, pair.lr, matrix, error, fault)


def check_options(scale: Any, model: Any, match: Any) -> AlignOptions:
    return AlignOptions(
        None if scale is None else checks.integer("scale", scale, 1, 64),
        checks.one_of("model", model, MODELS),
        None if match is None else checks.one_of("match", match, MATCHES),
    )


def register(hr: np.ndarray, lr: np.ndarray, options: AlignOptions, pixels: PixelFormat) -> Registration:
    if (hr.dtype, hr.shape[2:]) != (lr.dtype, lr.shape[2:]):
        raise ImageError(
            f"HR is {hr.dtype} of shape {hr.shape}, and LR is {lr.dtype} of shape {lr.shape}. "
            "Give both the same dtype and channels."
        )
    if options.match and pixels.has_alpha:
        raise ImageError(f"match is {options.match!r}, and the images have alpha. Give --mode rgb, or leave match out.")
    found = _search(hr, lr, options)
    if found is None or found.error == math.inf:
        fault: str | None = (
            f"No match was found: the images are too flat, have detail in one direction only, share less than "
            f"{SMALLEST} LR pixels a side, or do not show one scene. HR comes first, and is the closer view."
        )
        return Registration(None, np.full((3, 3), math.nan), math.inf, fault)
    box = shared_box(found.matrix, hr.shape, lr.shape)
    zoom = zoom_of(found.matrix, box)
    scale = options.scale or round(zoom)
    error, fault = found.error * scale / zoom, None
    if error > _MOST_ERROR and found.misfit > min(found.doubt, _MOST_ERROR * zoom / scale):
        remedy = "Try model='homography'" if options.model != "homography" else "Correct the lens distortion"
        fault = f"Parts of the picture stay {error:.2f} HR px off. {remedy}, or crop to one flat part of the scene."
    elif error > _MOST_ERROR:
        fault = f"Too little detail: the corners are known only to ±{error:.2f} HR px. A model with fewer terms may do."

    ledger = Ledger(origin_of(hr.shape, pixels, lr.shape, warped=True))
    mix = _rows(colours(hr, lr, found.matrix, box, options.match, pixels.levels.black)) if options.match else None
    width = min(round(zoom / scale, 3), MAX_WIDTH) if zoom > _NO_ALIASING * scale else 1
    size = lr.shape[0] * scale, lr.shape[1] * scale
    ledger.add(Warp(_rows(found.matrix @ scaling(1 / scale)), size, width, colours=mix), HR)
    height, length = sides(box)
    ledger.add(Window(box[0] * scale, box[2] * scale, (height * scale, length * scale)), HR)
    ledger.add(Window(box[0], box[2], (height, length)), LR)
    if pixels.is_integer:
        ledger.add(Quantize(int(pixels.white)), HR)
    return Registration(Plan(ledger, 0), found.matrix, error, fault)


def _search(hr: np.ndarray, lr: np.ndarray, options: AlignOptions) -> Refined | None:
    planes = [Pyramid(standardised(plane, name)) for plane, name in zip(gray_pair(hr, lr), ("hr", "lr"), strict=True)]
    if min(*hr.shape[:2], *lr.shape[:2]) < SMALLEST:
        return None
    best, vague = None, 0
    for start in starts(planes[0], planes[1], options.scale):
        found = refine(planes[0], planes[1], start, options.model, options.scale)
        if found and min(sides(shared_box(found.matrix, hr.shape, lr.shape))) >= SMALLEST:
            best = min(best or found, found, key=lambda each: each.error)
            vague += 1
            # A vague match may be a false one, so the search gets one more turn.
            if vague > 1 or best.error <= _MOST_ERROR:
                break
    return best


def _rows(array: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, array.tolist()))
