"""Any pair as two still images that can be compared: without gaps, and one frame of a clip or one slice of a volume."""

from typing import NamedTuple

import numpy as np

from srdata._base.nodata import is_masked, with_nans
from srdata._quality.matching import Matched
from srdata._registration.gaps import Gaps, covering, filled, gaps_in, in_any_band
from srdata._registration.timing import depth_shift, unlikeness
from srdata._sources.source import MASK, VALID, columns_of, value_of

_PROBES = 3  # slices, of which the busiest is examined


class Stills(NamedTuple):
    hr: np.ndarray
    lr: np.ndarray
    gaps: Gaps  # where they held no data, and have been filled
    ignored: Gaps  # those, and what the pair's mask `valid` leaves out
    depths: tuple[int, int] | None = None  # the frames or slices of each side, where both have several
    depth_shift: float = 0  # the HR frames by which LR's content comes from later than it should


def read_stills(matched: Matched, index: int) -> Stills:
    hr, lr = matched.read(index)
    hr_facts, lr_facts = matched.facts(index)
    declared = hr_facts.nodata, lr_facts.nodata
    valid = value_of(matched.hr, index, VALID) if columns_of(matched.hr).get(VALID) == MASK else None

    def stills(high: np.ndarray, low: np.ndarray, frame: int | None = None) -> Stills:
        high, low = _plain(high), _plain(low)
        gaps = ignored = gaps_in(high, low, declared)
        if valid is not None:
            mask = np.asarray(valid if frame is None else valid[frame])
            ignored = gaps.without(covering(in_any_band(mask == 0), low.shape))
        return Stills(filled(high, gaps.hr), filled(low, gaps.lr), gaps, ignored)

    if lr.ndim < 4:
        return stills(hr[len(hr) // 2], lr, len(hr) // 2) if hr.ndim == 4 else stills(hr, lr)
    if hr.ndim < 4:  # the frame that HR shows is the middle one of a clip, or the first of a burst
        return min((stills(hr, lr[at]) for at in (len(lr) // 2, 0)), key=lambda each: unlikeness(each.hr, each.lr))

    depths = len(hr), len(lr)
    ratio = max(len(hr) // len(lr), 1)
    at = _busiest_slice(lr)
    first = min(at * ratio, len(hr) - ratio)

    found = stills(hr[first] if ratio == 1 else _slab(hr[first : first + ratio], declared[0]), lr[at], first)
    if len(hr) % len(lr) or min(np.subtract(found.hr.shape[:2], found.lr.shape[:2])) < 0:
        return found._replace(depths=depths)
    return found._replace(depths=depths, depth_shift=depth_shift(hr, lr, declared))


def _plain(image: np.ndarray) -> np.ndarray:
    return with_nans(image) if is_masked(image) else np.asarray(image)


def _busiest_slice(volume: np.ndarray) -> int:
    def detail(at: int) -> float:
        image = _plain(volume[at])
        return float(filled(image, gaps_in(image, image).hr).std(dtype=float))

    return max(sorted({len(volume) * probe // (_PROBES + 1) for probe in range(1, _PROBES + 1)}), key=detail)


def _slab(volume: np.ndarray, declared: float | None) -> np.ndarray:
    """The mean of the slices, in their dtype, and with the gaps of each."""
    slices = list(map(_plain, volume))
    gaps = [gaps_in(each, each, (declared, declared)).hr for each in slices]
    total = np.mean(list(map(filled, slices, gaps)), axis=0)
    mean = (total if slices[0].dtype.kind == "f" else np.rint(total)).astype(slices[0].dtype)
    for each, missing in zip(slices, gaps, strict=True):
        if missing is not None:
            mean[missing] = each[missing]
    return mean
