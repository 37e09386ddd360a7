"""Where a picture lies on the ground, as the tags of GeoTIFF say it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION = 33550, 33922, 34264
_KEY_TAGS = {34735: "H", 34736: "d", 34737: "s"}  # the reference system, with the type of each tag's values
_RASTER_TYPE, _PIXEL_IS_POINT = 1025, 2

Tag = tuple[int, str, int, object, bool]  # as tifffile writes one: code, type, count, value, only on the first page


class Georeference(NamedTuple):
    """Positions in the picture are (x, y), and pixel i covers [i, i+1), whatever the file's own convention is."""

    keys: tuple[tuple[int, tuple[float, ...] | str], ...]  # the tags of the reference system, as they are stored
    matrix: tuple[float, ...] | None  # the two rows that take (x, y, 1) to the ground
    points: tuple[tuple[float, ...], ...]  # in place of a matrix: the (x, y, 0) and the ground of each control point

    @classmethod
    def from_tags(cls, value_of: Callable[[int], Any]) -> "Georeference | None":
        stored = {code: value_of(code) for code in _KEY_TAGS}
        keys = tuple((code, _plain(value)) for code, value in stored.items() if value is not None)
        scale, ties, transformation = (_numbers(value_of(code)) for code in (_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION))
        points = ties[: len(ties) // 6 * 6].reshape(-1, 6)
        if len(scale) >= 2 and scale[:2].all() and len(points):
            x, y, _, east, north, _ = points[0].tolist()
            across, down = scale[:2].tolist()
            found = cls(keys, (across, 0, east - x * across, 0, -down, north + y * down), ())
        elif len(transformation) == 16:
            found = cls(keys, tuple(transformation[[0, 1, 3, 4, 5, 7]].tolist()), ())
        elif len(points):
            found = cls(keys, None, tuple(map(tuple, points.tolist())))
        else:
            return None
        return found.of_view(_shift(-found._origin))

    def of_view(self, to_picture: np.ndarray) -> "Georeference":
        """That of another picture, whose (x, y, 1) this 3x3 matrix takes to a position in this one."""
        if self.matrix:
            return self._replace(matrix=tuple((np.reshape(self.matrix, (2, 3)) @ to_picture).ravel().tolist()))
        to_view = np.linalg.inv(to_picture)[:2]
        return self._replace(points=tuple((*(to_view @ (x, y, 1)).tolist(), *rest) for x, y, *rest in self.points))

    def tags(self) -> list[Tag]:
        stored = self.of_view(_shift(self._origin))
        values = dict(self.keys)
        if stored.matrix is None:
            values[_TIEPOINTS] = tuple(number for point in stored.points for number in point)
        else:
            a, b, east, d, e, north = stored.matrix
            if b == d == 0 and a > 0 > e:
                values[_PIXEL_SCALE] = a, -e, 0
                values[_TIEPOINTS] = 0, 0, 0, east, north, 0
            else:
                values[_TRANSFORMATION] = a, b, 0, east, d, e, 0, north, 0, 0, 0, 0, 0, 0, 0, 1
        return [
            (code, "s", 0, value.encode(), False)
            if isinstance(value, str)
            else (code, _KEY_TAGS.get(code, "d"), len(value), value, False)
            for code, value in values.items()
        ]

    @property
    def _origin(self) -> float:
        """Where the file's own positions start: at the first pixel's corner, or at its centre."""
        directory = dict(self.keys).get(34735, ())
        entries = (directory[start : start + 4] for start in range(4, len(directory), 4))
        return 0.5 if (_RASTER_TYPE, 0, 1, _PIXEL_IS_POINT) in entries else 0


def _shift(distance: float) -> np.ndarray:
    return np.array([[1, 0, distance], [0, 1, distance], [0, 0, 1]], np.float64)


def _numbers(value: Any) -> np.ndarray:
    return np.ravel(() if value is None else value)


def _plain(value: Any) -> tuple[float, ...] | str:
    if isinstance(value, (str, bytes)):
        return value if isinstance(value, str) else value.decode("latin-1")
    return tuple(np.ravel(value).tolist())
