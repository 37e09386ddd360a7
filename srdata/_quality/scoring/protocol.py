"""The rules by which a result is compared with its reference."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srdata._base import checks
from srdata._base.arrays import UINT16, WHITE
from srdata._base.errors import ImageError
from srdata._base.levels import SHALLOW_TOP, Levels, check_levels, levels_of
from srdata._base.nodata import is_masked, missing_in
from srdata._cpu.resize import resize
from srdata._images.decoding import Facts
from srdata._tables.colour import studio_luma
from srdata._tables.scores import WINDOW, shallow_message
from srdata._tables.taps import HALF_UP
from srdata.metrics import psnr, ssim

PROTOCOLS = ("matlab", "basicsr")
_SAMPLED = 32  # references of 16 bits, of which one must be bright


class Protocol(NamedTuple):
    """MATLAB rounds luma and takes a gray picture as it is. BasicSR does not round, and reads gray as RGB."""

    name: str
    scale: int
    y: bool
    shave: int
    white_level: float | None
    black_level: float | None

    @property
    def round_y(self) -> bool:
        return self.name == "matlab"

    def levels(self, dtype: np.dtype) -> Levels:
        return levels_of(dtype, self.black_level, self.white_level)

    def __str__(self) -> str:
        values = "all channels" if not self.y else "luma" if self.round_y else "unrounded luma"
        return f"at scale {self.scale}, by the {self.name} protocol: on {values}, with {self.shave} px shaved"


class ScoredImage(NamedTuple):
    """An (H, W, C) picture, apart from the alpha that its file declares. It is masked where a reference has no data."""

    colours: np.ndarray
    alpha: np.ndarray | None = None

    def scored_pixels(self, protocol: Protocol) -> int:
        """How many count. None do where no-data leaves no room for SSIM's window."""
        inner = slice(protocol.shave, -protocol.shave or None)
        colours = self.trimmed(protocol.scale).colours[inner, inner]
        if not is_masked(colours):
            return max(math.prod(colours.shape[:2]), 1)  # one that is too small is refused when it is scored
        holes = np.ma.getmaskarray(colours).any(axis=-1)
        if holes.any() and min(holes.shape) >= len(WINDOW):
            touched = holes
            for axis in (0, 1):
                touched = sliding_window_view(touched, len(WINDOW), axis).any(axis=-1)
            if touched.all():
                return 0
        return max(int(np.count_nonzero(~holes)), 1)

    def trimmed(self, scale: int) -> "ScoredImage":
        height, width = self.colours.shape[:2]
        if min(height, width) < scale:
            raise ImageError(f"It is {height}x{width}, less than one pixel at scale {scale}. Use a smaller scale.")
        kept = np.s_[: height - height % scale, : width - width % scale]
        return ScoredImage(self.colours[kept], None if self.alpha is None else self.alpha[kept])


def scored_frames(pixels: np.ndarray, facts: Facts, *, is_result: bool = False) -> list[ScoredImage]:
    """Those of a clip or a volume, or a still as one. A result has no holes, or it could hide its errors in them."""
    if is_result:
        pixels = np.asarray(pixels)
    elif not facts.keeps_alpha and (missing := missing_in(pixels, facts.nodata)).any():
        pixels = np.ma.MaskedArray(np.asarray(pixels), missing)
    frames = list(pixels) if pixels.ndim == 4 else [pixels.reshape(*pixels.shape[:2], -1)]
    return [ScoredImage(each[..., :-1], each[..., -1:]) if facts.keeps_alpha else ScoredImage(each) for each in frames]


def mean_of_frames(
    hr: Sequence[ScoredImage], scores_of: Callable[[int], Sequence[float]], protocol: Protocol, *, is_volume: bool
) -> list[float]:
    """PSNR comes first. A volume's is that of all its voxels, since one blank slice would make the mean infinite."""
    counts = {at: count for at, frame in enumerate(hr) if (count := frame.scored_pixels(protocol))}
    if not counts:
        raise ImageError("Too much of it is no data, so it has no score. Leave it out.")
    scores = np.array(list(map(scores_of, counts)))
    if not is_volume:
        return list(map(statistics.fmean, scores.T))
    weights = list(counts.values())
    error = np.average(10 ** (-scores[:, 0] / 10), weights=weights)
    return [-10 * math.log10(error) if error else math.inf, *np.average(scores[:, 1:], 0, weights).tolist()]


def check_protocol(
    name: str = "matlab",
    *,
    scale: int,
    y: bool = True,
    shave: int | None = None,
    white_level: float | None = None,
    black_level: float | None = None,
) -> Protocol:
    name = checks.one_of("protocol", name.lower() if isinstance(name, str) else name, PROTOCOLS)
    scale = checks.integer("scale", scale, 1)
    shave = scale if shave is None else checks.integer("shave", shave, 0)
    black_level, white_level = check_levels(black_level, white_level)
    return Protocol(name, scale, checks.flag("y", y), shave, white_level, black_level)


def check_depth(count: int, reference: Callable[[int], np.ndarray], protocol: Protocol, where: object) -> None:
    """Refuse a set that seems to have fewer bits than its uint16. One dark picture says nothing, so this asks many."""
    if protocol.white_level is not None:
        return
    top = 0
    for image in _readable(reference, range(0, count, -(-count // _SAMPLED))):
        if image.dtype != UINT16 or (top := max(top, int(np.ma.filled(image, 0).max()))) >= SHALLOW_TOP:
            return
    if top:
        raise ImageError(shallow_message(f"The images in {where} are", top))


def _readable(read: Callable[[int], np.ndarray], indices: range) -> Iterable[np.ndarray]:
    for index in indices:
        try:
            yield read(index)
        except (ValueError, OSError):  # it is named when its turn comes
            continue


def compare(hr: ScoredImage, sr: ScoredImage, protocol: Protocol) -> tuple[float, float]:
    """PSNR and SSIM. The result may have the size of HR before or after trimming."""
    if sr.colours.shape[:2] == hr.colours.shape[:2]:
        sr = sr.trimmed(protocol.scale)
    hr = hr.trimmed(protocol.scale)
    a, b = _with_equal_channels(hr.colours, sr.colours, protocol)
    alphas = [image.alpha for image in (hr, sr) if image.alpha is not None]
    has_alpha = bool(alphas) and (a.shape, a.dtype) == (b.shape, b.dtype)  # any others are refused below
    if has_alpha:  # a side without alpha of its own is seen through the other's
        a, b = np.dstack([a, alphas[0]]), np.dstack([b, alphas[-1]])
    # The depth of uint16 was settled for the whole set.
    white_level = protocol.levels(a.dtype).white if a.dtype == UINT16 else protocol.white_level
    psnr_score, ssim_score = (
        score(
            a,
            b,
            y=protocol.y,
            shave=protocol.shave,
            round_y=protocol.round_y,
            white_level=white_level,
            black_level=protocol.black_level,
            alpha="premultiply" if has_alpha else "band",
        )
        for score in (psnr, ssim)
    )
    return psnr_score, ssim_score


def _with_equal_channels(hr: np.ndarray, sr: np.ndarray, protocol: Protocol) -> tuple[np.ndarray, np.ndarray]:
    if protocol.name == "basicsr":
        return as_three_channels(hr), as_three_channels(sr)
    # Networks take a gray picture as three equal channels. As luma of those, it would lose a seventh of its range.
    if hr.shape[2] == 1 and sr.shape[2] == 3:
        return hr, in_dtype(sr.mean(axis=2, keepdims=True), sr.dtype)
    return hr, sr


def as_three_channels(image: np.ndarray) -> np.ndarray:
    return np.repeat(image, 3, axis=-1) if image.shape[-1] == 1 else image


def compare_bicubic(hr: ScoredImage, protocol: Protocol) -> tuple[float, float]:
    """The scores of HR's bicubic round trip. MATLAB's papers resize luma in doubles, and BasicSR the image."""
    hr = hr.trimmed(protocol.scale)
    dtype = hr.colours.dtype
    if protocol.y and protocol.round_y:
        luma = studio_luma(np.ma.filled(hr.colours, 0), protocol.levels(dtype), rounded=True)
        if is_masked(hr.colours):
            luma = np.ma.MaskedArray(luma, np.ma.getmaskarray(hr.colours).any(axis=-1, keepdims=True))
        hr = hr._replace(colours=in_dtype(luma, dtype))
        small = shrunk(luma, protocol.scale)
    else:
        small = shrunk(hr.colours, protocol.scale)
    enlarged = np.ma.filled(resize(small, hr.colours.shape[:2]), 0)
    return compare(hr, ScoredImage(within_levels(enlarged, dtype, protocol)), protocol)


def shrunk(image: np.ndarray, scale: int) -> np.ndarray:
    return resize(image, (image.shape[-3] // scale, image.shape[-2] // scale))


def within_levels(values: np.ndarray, dtype: np.dtype, protocol: Protocol) -> np.ndarray:
    """As a file of this dtype would hold them."""
    return values.astype(dtype) if dtype.kind == "f" else in_dtype(values.clip(*protocol.levels(dtype)), dtype)


def in_dtype(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind != "f":
        values = np.floor(values + HALF_UP).clip(np.iinfo(dtype).min, WHITE[dtype])
    return values.astype(dtype)
