"""Measuring a few ready-made pairs before they are used, and refusing a set that is plainly and systematically wrong.

The limits are coarser than those of `srdata check`, since real cameras, blur and bad weather must pass.
"""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from srdata._base.errors import AlignmentError, ImageError
from srdata._base.frames import Pixels, size_of
from srdata._base.levels import Levels
from srdata._base.pairs import pair_scale
from srdata._images.formats.stored import channels_of
from srdata._registration.bands import gray_pair
from srdata._registration.colours import compare_colours
from srdata._registration.copies import is_copy
from srdata._registration.gaps import filled, gaps_in, marked_by_nan
from srdata._registration.measure import Shift, is_located, measure, signed
from srdata._registration.timing import depth_shift, frame_offset
from srdata._sources.containers.cache import IndexFile
from srdata._sources.faults import Misaligned
from srdata._sources.likeness import facing_frames, share_detail, shows_scene
from srdata._sources.source import Source, all_rows_of, holds_pairs, options_of_clips, table_of
from srdata._sources.table import Table

_MOST_PAIRS = 12
_SECONDS = 1.2  # after which no further pair is begun
_LEAST_PAIRS = 3  # that are measured however long they take, and that can show a fault to be systematic
_MOST = 0.75  # of the pairs, which must share a fault
_SOUND_PAIRS = 4  # after which too few are left for that
_WINDOW = 1280  # HR pixels along each side of the middle of a picture, which is all that is measured
_MOST_COMPARED = 2**23  # values of a picture that is read by the window
_SMALLEST_LR = 16
_MOST_MISSING = 0.75  # of a window that is measured
# In HR pixels. Half a pixel is measured as a little less at times, and cameras leave a drift of a pixel or so.
_SHIFT, _DRIFT, _DRIFT_AT_SCALE_1 = 0.4, 0.75, 2.0
_SCATTER, _PRECISION = 0.25, 0.1
_CHECK = "`srdata check` shows every pair."


class Measured(NamedTuple):
    """One pair. Values are (y, x) in HR pixels over the whole picture, and NaN where nothing is sure."""

    name: str
    scale: float
    shift: Sequence[float] = (math.nan, math.nan)
    drift: Sequence[float] = (math.nan, math.nan)
    drift_error: Sequence[float] = (math.inf, math.inf)
    is_copy: bool = False
    is_unrelated: bool = False
    channels: int = 0  # 1 if red and blue are surely in their places, and -1 if they are surely swapped
    frames: int = 0  # by which the HR frame that LR shows is later than its own
    slices: float = 0  # likewise in HR slices, where each of LR's covers several

    @property
    def is_located(self) -> bool:
        return not math.isnan(self.shift[0])

    @property
    def stretch(self) -> np.ndarray:
        """The drift along each axis, or 0 where it is slight or unsure."""
        limit = np.maximum(_DRIFT if self.scale > 1 else _DRIFT_AT_SCALE_1, 4 * np.array(self.drift_error))
        return np.where(np.abs(self.drift) >= limit, self.drift, 0)

    @property
    def is_sound(self) -> bool:
        is_flagged = self.is_copy or self.frames or self.slices or self.channels < 0 or self.stretch.any()
        return self.is_located and not is_flagged and max(map(abs, self.shift)) < _SHIFT


def refuse_misaligned(source: Source, allow_shift: bool | float = False, nodata: float | None = None) -> None:
    """Each place of a source is judged by itself. `allow_shift` lets any shift or stretch through, or one up to it.

    Pixels that hold `nodata`, or else the value that their file declares, are left out.
    """
    if not len(source) or not holds_pairs(source):
        return
    table = table_of(source)
    rows = all_rows_of(source)
    places: dict[str, list[np.ndarray]] = {}
    for reader, turns, _ in table.by_reader(rows):
        if not reader.is_generated:
            places.setdefault(reader.name_start, []).append(rows[turns])
    starts = list(places)[:: len(places) // _MOST_PAIRS + 1]
    for start in starts:
        own = np.sort(np.concatenate(places[start]))
        is_footage = options_of_clips(source) is not None
        pairs = _sample(table, own, is_footage, _SECONDS / len(starts), _has_sound_pairs, nodata)
        if fault := next(_faults(pairs, math.inf if allow_shift is True else float(allow_shift)), None):
            raise Misaligned(f"In {table.label}, {fault}")


def was_trimmed(pairs: Table, rows: np.ndarray, excess: np.ndarray) -> bool | None:
    """Whether LR was made from HR without its `excess` rows and columns, or from all of it. None if that is unsure.

    The `rows` of the table have been trimmed.
    """
    by_name = {pairs.name(row): row for row in _spread(rows)}
    votes = []
    for pair in _sample(
        pairs, rows, False, _SECONDS, lambda found: sum(each.is_located for each in found) >= _SOUND_PAIRS
    ):
        lost = excess[by_name[pair.name]]
        axis = int(np.abs(lost).argmax())
        doubt = abs(lost[axis]) / 3
        if pair.drift_error[axis] < doubt and abs(pair.drift[axis] - lost[axis]) < doubt:
            return False
        votes.append(pair.drift_error[axis] < doubt and max(abs(pair.drift[axis]), abs(pair.shift[axis])) < doubt)
    return True if votes and 2 * sum(votes) >= len(votes) else None


def _has_sound_pairs(pairs: list[Measured]) -> bool:
    return sum(pair.is_sound for pair in pairs) >= _SOUND_PAIRS


def _faults(pairs: list[Measured], tolerance: float) -> Iterator[str]:
    """The surest causes come first, since each also looks like those after it."""

    def shared(holds: Callable[[Measured], object], among: list[Measured] = pairs) -> str:
        found = [pair.name for pair in among if holds(pair)]
        is_shared = found and len(found) >= _MOST * len(among)
        return f"{len(found)} of {len(among)} measured pairs, such as {found[0]}" if is_shared else ""

    if where := shared(lambda pair: pair.is_copy):
        yield f"LR is a copy of HR in {where}. Give the degraded images, or leave LR out for the pipeline to make."
    for frames in {pair.frames for pair in pairs} - {0}:
        moving = [pair for pair in pairs if pair.frames]  # a frame in which nothing moves shows no timing
        if 2 * len(moving) >= len(pairs) and (where := shared(lambda pair: pair.frames == frames, moving)):  # noqa: B023
            amount = "a frame" if abs(frames) == 1 else f"{abs(frames)} frames"
            yield (
                f"LR is {amount} {'early' if frames > 0 else 'late'} in {where}: it shows "
                f"{'a later' if frames > 0 else 'an earlier'} HR frame than its own. Renumber LR, or make it again "
                "with `srdata generate`."
            )
    for sign in (1, -1):
        if where := shared(lambda pair: sign * pair.slices > tolerance):  # noqa: B023
            yield (
                f"LR is shifted by {signed(float(np.median([pair.slices for pair in pairs])))} of HR's slices or "
                f"frames in {where}. Slicing with a step keeps the first of each group, and not its centre. Make LR "
                "with T.DownscaleFrames. To use it as it is, give the pipeline allow_shift=True, or the command "
                "--allow-shift."
            )
    if where := shared(lambda pair: pair.is_unrelated):
        yield (
            f"LR shows another scene than HR, or shows it turned, mirrored or far off, in {where}. See that the "
            f"names belong together, or pair them in a list file. If this is meant, give the loader check=False. "
            f"{_CHECK}"
        )
    coloured = [pair for pair in pairs if pair.channels]
    if 4 * len(coloured) >= len(pairs) and (where := shared(lambda pair: pair.channels < 0, coloured)):
        yield (
            f"red and blue are swapped between HR and LR in {where}, as when OpenCV's BGR is saved as RGB. Convert "
            "that side, or make LR again with `srdata generate`."
        )
    located = [pair for pair in pairs if pair.is_located]
    if not located or 3 * len(located) < len(pairs):
        return
    remedy = (
        "Make LR again with `srdata generate`, or run `srdata align` on photographed pairs. To use them as they are, "
        f"give the pipeline allow_shift=True, or the command --allow-shift. {_CHECK}"
    )
    # One or two pairs of a real camera may be stretched by chance.
    for sign in (1, -1) if len(located) >= _LEAST_PAIRS or located[0].scale > 1 else ():
        if where := shared(lambda pair: (sign * pair.stretch > 2 * tolerance).any(), located):  # noqa: B023
            drift = np.median([np.abs(pair.drift).max() for pair in located])
            yield (
                f"LR is stretched against HR by {drift:.2f} HR pixels from edge to edge in {where}, as after a resize "
                f"that aligns corners, or one of an HR that was trimmed only later. {remedy}"
            )
    usual = np.median([pair.shift for pair in located], 0)
    scale = located[0].scale
    scatter = _SCATTER * max(np.abs(usual).max(), 1)
    # One or two pairs cannot tell a convention from a shaken camera, unless they show its very value.
    is_telling = len(located) >= _LEAST_PAIRS or np.abs(usual - np.round(2 * usual) / 2).max() < 0.1
    where = shared(lambda pair: np.abs(pair.shift - usual).max() <= scatter, located)
    if where and is_telling and np.abs(usual).max() >= (tolerance + 0.1 if tolerance else _SHIFT):
        cause = f", as when one pixel in {scale:g} is kept from the top left" if _is_subsampled(usual, scale) else ""
        yield f"LR is shifted by y {signed(usual[0])}, x {signed(usual[1])} HR pixels in {where}{cause}. {remedy}"


def _is_subsampled(shift: Sequence[float] | np.ndarray, scale: float) -> bool:
    return scale > 1 and bool(np.abs(np.add(shift, (scale - 1) / 2)).max() < _SCATTER)


def _spread(rows: np.ndarray) -> list[int]:
    """A dozen rows, in an order whose every beginning spans them all."""
    count = min(len(rows), _MOST_PAIRS)
    evenly = rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]
    return evenly[np.argsort(np.arange(count) % _LEAST_PAIRS, kind="stable")].tolist()


def _sample(
    table: Table,
    rows: np.ndarray,
    is_footage: bool,
    seconds: float,
    is_enough: Callable[[list[Measured]], bool],
    nodata: float | None = None,
) -> list[Measured]:
    """What is measured is kept in the index, for as long as the files of these pairs stay as they are."""
    chosen = _spread(rows)
    located = [table.locate(row, side) for row in chosen for side in range(len(table.sides))]
    versions = [(reader.stamp(at.row), reader.reading, at[2:]) for reader, at in located]
    is_kept = all(stamp for stamp, _, _ in versions)
    index = IndexFile(located[0][0].cache, ("pairs", versions, list(map(table.name, chosen)), is_footage, nodata))
    if is_kept and (stored := index.load()):
        return [Measured(*row) for row in json.loads(stored["pairs"].tobytes())]
    pairs: list[Measured] = []
    start = time.monotonic()
    for row in chosen:
        try:
            pairs += _measure(table, row, is_footage or located[0][0].holds_videos, nodata)
        except (ImageError, AlignmentError, FileNotFoundError, PermissionError):  # it is named when its turn comes
            is_kept = False
        is_late = time.monotonic() - start > seconds and (len(pairs) >= _LEAST_PAIRS or any(p.is_sound for p in pairs))
        if is_late or is_enough(pairs):
            break
    if is_kept and pairs:
        index.save(pairs=np.frombuffer(json.dumps(pairs).encode(), np.uint8))
    return pairs


def _measure(table: Table, row: int, is_footage: bool, nodata: float | None) -> list[Measured]:
    """Nothing for a pair that is too small to show anything."""
    if len(pictures := table.pictures(row)) != 2:
        return []
    hr, lr = (picture.pixels for picture in pictures)
    if min(size_of(lr.shape)) < _SMALLEST_LR:
        return []
    scale = pair_scale(size_of(hr.shape), size_of(lr.shape))
    hr_window, lr_window = _windows(size_of(lr.shape), scale)
    of_hr, of_lr = (picture.facts.nodata if nodata is None else nodata for picture in pictures)
    whole_hr, whole_lr = facing_frames(hr, lr, of_hr)
    high = marked_by_nan(whole_hr[hr_window], of_hr)
    low = marked_by_nan(whole_lr[lr_window], of_lr)
    blank = Measured(table.name(row), float(scale))
    has_same_frames = hr.shape[:-3] == lr.shape[:-3]
    # A watermark or a scratch may lie outside the window.
    can_compare = has_same_frames and (isinstance(whole_hr, np.ndarray) or math.prod(whole_hr.shape) <= _MOST_COMPARED)
    if is_copy(high, low) and can_compare and is_copy(np.asarray(whole_hr), np.asarray(whole_lr)):
        return [blank._replace(is_copy=True)]
    are_halves = any(side["left"][row] for side in table.sides)
    if (pair := _compared(blank, high, low, size_of(lr.shape), belong_together=are_halves)) is None:
        return []
    if hr.ndim == lr.ndim == 4 and len(hr) > len(lr) and len(hr) % len(lr) == 0:
        return [_in_depth(pair, hr, lr, (of_hr, of_lr), is_footage)]
    are_alike = channels_of(high.shape) == channels_of(low.shape) and np.isfinite(high).all() and np.isfinite(low).all()
    if pair is blank or not are_alike:
        return [pair]
    middle = len(lr) // 2 if lr.ndim == 4 else None
    if not has_same_frames:
        return [pair]

    def hr_frame(offset: int) -> np.ndarray | None:
        if middle is not None:
            return np.asarray(hr[middle + offset][hr_window]) if 0 <= middle + offset < len(hr) else None
        if not 0 <= row + offset < len(table) or _folder(table, row + offset) != _folder(table, row):
            return None
        other = table.side(0).pictures(row + offset)[0].pixels
        return np.asarray(other[hr_window]) if other.shape == whole_hr.shape else None

    # In a steady pan, a known shift would pass for one in time.
    if (is_footage or middle is not None or not pair.is_sound) and not _is_subsampled(pair.shift, pair.scale):
        pair = pair._replace(frames=frame_offset(lambda offset: hr_frame(offset) if offset else high, low))
    return [pair]


def _in_depth(pair: Measured, hr: Pixels, lr: Pixels, nodata: Sequence[float | None], is_footage: bool) -> Measured:
    """For an LR of thick slices, or at a lower frame rate. One slice of a sparse specimen cannot show another scene."""
    slices = depth_shift(hr, lr, nodata) if hr.shape[3] == lr.shape[3] else 0
    off_centre = (len(hr) // len(lr) - 1) / 2  # how far the first slice of each group lies from its centre
    is_slight = abs(slices) < 0.6 * off_centre
    is_every_nth = is_footage and slices == -off_centre  # as the data of frame interpolation is made
    return pair._replace(
        slices=0 if is_slight or is_every_nth else slices, is_unrelated=pair.is_unrelated and is_footage
    )


def _compared(
    pair: Measured, hr: np.ndarray, lr: np.ndarray, lr_size: tuple[int, ...], *, belong_together: bool
) -> Measured | None:
    """`pair` with what the same window of both sides shows; itself, if they show nothing. LR has `lr_size` in all."""
    gaps = gaps_in(hr, lr)
    if gaps.any and gaps.on_lr(lr.shape).mean() > _MOST_MISSING:
        return None
    hr, lr = filled(hr, gaps.hr), filled(lr, gaps.lr)
    if channels_of(hr.shape) != channels_of(lr.shape):  # other bands need not look alike
        hr, lr = gray_pair(hr, lr)
        belong_together = True
    ranges = {image.dtype: _levels(image) for image in (lr, hr)}
    colours = compare_colours(hr, lr, pair.scale, Shift(), ranges, gaps)
    are_scenes = all(shows_scene(image, ranges[image.dtype].span) for image in (hr, lr))
    found = pair._replace()
    if (colours.unrelated or not are_scenes) and not share_detail(hr, lr):  # searching in vain takes seconds
        if not are_scenes or belong_together:
            return pair
        found = pair._replace(is_unrelated=True)
    elif is_located(shift := measure(hr, lr, pair.scale, gaps=gaps, precision=_PRECISION)):
        longer = np.divide(lr_size, lr.shape[:2])
        found = pair._replace(
            shift=(shift.dy, shift.dx),
            drift=(longer * (shift.drift_y, shift.drift_x)).tolist(),
            drift_error=(longer * (shift.drift_y_error, shift.drift_x_error)).tolist(),
        )
    if hr.shape[2:] == lr.shape[2:] == (3,):
        is_right = compare_colours(hr, lr[..., ::-1], pair.scale, Shift(), ranges, gaps).swapped
        found = found._replace(channels=is_right - colours.swapped)
    return found


def _folder(table: Table, row: int) -> str:
    return table.name(row).rpartition("/")[0]


def _windows(lr_shape: tuple[int, ...], scale: Fraction) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The same part of HR and of LR."""
    step = scale.denominator
    longest = max(int(_WINDOW / scale), _SMALLEST_LR)
    sizes = [min(side, longest) // step * step for side in lr_shape[:2]]
    starts = [(side - size) // 2 // step * step for side, size in zip(lr_shape, sizes, strict=False)]
    lr = tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))
    return tuple(slice(int(part.start * scale), int(part.stop * scale)) for part in lr), lr


def _levels(image: np.ndarray) -> Levels:
    """Deeper images seldom fill their dtype's range."""
    if image.dtype == np.uint8:
        return Levels(0, 255)
    black = min(float(image.min()), 0)
    white = float(image.max())
    return Levels(black, white if white > black else black + 1)
