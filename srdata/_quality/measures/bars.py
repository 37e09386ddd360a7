"""Finding bands of one colour along a picture's sides, as from letterboxing or a frame."""

from typing import NamedTuple

import numpy as np

_SAMPLES = 96  # along each line
_TOLERANCE = 4  # levels by which a bar's pixels may differ from its colour
_RINGING = 8  # the lines beside a bar's edge that a codec or a resize disturbs
_PLAIN, _BROKEN = (
    0.9,
    0.6,
)  # shares of a line that have the bar's colour. A caption in a bar leaves more than the second
_THINNEST = 3


class Bars(NamedTuple):
    """Their thickness in pixels."""

    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0

    def inside(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : len(image) - self.bottom, self.left : image.shape[1] - self.right]

    def share(self, height: int, width: int) -> float:
        """Of the height or of the width, whichever is more."""
        return max((self.top + self.bottom) / height, (self.left + self.right) / width)


def find_bars(pixels: np.ndarray) -> Bars:
    """Of (H, W, C) bytes. A bar ends along a straight line, which a white sky or a plain backdrop does not."""
    turned = pixels.swapaxes(0, 1)
    sides = pixels, pixels[::-1], turned, turned[::-1]
    top, bottom, left, right = map(_plain_lines, sides)
    # A frame's sides would count as more of the bar at its top, so each side is judged between the other two.
    across = slice(left, len(turned) - right) if left + right < len(turned) else slice(None)
    down = slice(top, len(pixels) - bottom) if top + bottom < len(pixels) else slice(None)
    spans = across, across, down, down
    found = Bars(
        *(
            _thickness(side[:, span]) if plain else 0
            for side, span, plain in zip(sides, spans, (top, bottom, left, right), strict=True)
        )
    )
    return found if found.inside(pixels).size else Bars()


def _distances(side: np.ndarray, lines: int) -> np.ndarray:
    """How far some pixels of the first lines are from the colour of the very first."""
    samples = side[:lines, :: max(1, side.shape[1] // _SAMPLES)].astype(np.int16)
    differences = np.abs(samples - np.sort(samples[0], axis=0)[samples.shape[1] // 2])
    return np.maximum.reduce([differences[..., channel] for channel in range(samples.shape[2])])


def _plain_lines(side: np.ndarray) -> int:
    first = np.sort(side[0, :: max(1, side.shape[1] // _SAMPLES), 0])
    if int(first[len(first) * 3 // 4]) - int(first[len(first) // 4]) > 2 * _TOLERANCE:  # most pictures end here
        return 0
    if (_distances(side, 1) <= _TOLERANCE).mean() < _PLAIN:
        return 0
    is_plain = (_distances(side, len(side)) <= _TOLERANCE).mean(axis=1) >= _PLAIN
    return len(side) if is_plain.all() else int(is_plain.argmin())


def _thickness(side: np.ndarray) -> int:
    if len(side) < 2 * _THINNEST:
        return 0
    distances = _distances(side, len(side) * 3 // 4)
    # In a file that was never compressed, a bar is exact, and so stands out even from a night sky.
    is_exact = not distances[:_THINNEST].any()
    return _edge(distances, _TOLERANCE, _RINGING) or (_edge(distances, 0, 0) if is_exact else 0)


def _edge(distances: np.ndarray, tolerance: int, ringing: int) -> int:
    """The first line that is not the bar's, if the bar is whole until just before it and gone just after it."""
    alike = (distances <= tolerance).mean(axis=1)
    end = int((alike < _BROKEN).argmax())
    if end < _THINNEST or alike[max(0, end - 1 - ringing)] < (_PLAIN if ringing else 1):
        return 0
    unlike = (distances[end - 1 : end + ringing + 1] > 4 * tolerance).mean(axis=1)
    rises = unlike[1:] - np.concatenate([unlike[:1], unlike[:-2]])  # over two lines
    if not len(rises) or rises.max() < 1 - _BROKEN:
        return 0
    return end + int((rises >= 1 - _BROKEN).argmax())
