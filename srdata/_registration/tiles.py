"""The parts of LR that are compared with HR: tiles, which are read one by one, and the blocks within them."""

import math
from typing import NamedTuple

import numpy as np

from srdata._plan.geometry import Box
from srdata._registration.planes import Pyramid
from srdata._registration.warps import Warp, view_of

BLOCK = 8  # pixels. Residuals further apart than this count as independent
REGIONS = 4  # along each side of the view
_TILE = 32
_MARGINS = 2, 4  # pixels at the edge of a small picture and of a large one, where a resizer's border rule shows
_MOST_RANKED = 300_000  # pixels


class Planes(NamedTuple):
    """Both sides of a pair."""

    hr: Pyramid
    lr: Pyramid

    def view(self, warp: Warp) -> Box:
        return view_of(warp, self.hr.shape, self.lr.shape)


class Tiles(NamedTuple):
    """Tiles of one size, on LR at `1 / factor` of its size."""

    factor: int
    box: Box  # which the grid of tiles covers
    margin: int
    block: int  # the side of a block
    rows: np.ndarray  # of each tile
    columns: np.ndarray

    @classmethod
    def covering(cls, view: Box, factor: int) -> "Tiles":
        """All tiles of a box of the full-sized LR."""
        top, bottom, left, right = (edge // factor for edge in view)
        shortest = min(bottom - top, right - left)
        margin = int(np.clip(shortest // 96, *_MARGINS))
        block = int(np.clip((shortest - 2 * margin) // 4, 2, BLOCK))
        box = top + margin, bottom - margin, left + margin, right - margin
        rows, columns = _runs(*box[:2], block), _runs(*box[2:], block)
        return cls(factor, box, margin, block, rows.repeat(len(columns), axis=0), np.tile(columns, (len(rows), 1)))

    @property
    def size(self) -> int:
        return len(self.rows)

    def part(self, chosen: np.ndarray | slice) -> "Tiles":
        return self._replace(rows=self.rows[chosen], columns=self.columns[chosen])

    def busiest(self, lr: Pyramid, count: int) -> "Tiles":
        """At most so many tiles: those with the most detail, yet some from every region."""
        if self.size <= count:
            return self
        step = math.ceil(math.sqrt(self.size * _TILE**2 / _MOST_RANKED))
        plane = lr.at(self.factor)
        rows = self.rows[:, :-1:step]
        columns = self.columns[:, :-1:step]
        here, below, beside = (_taken(plane, rows + y, columns + x) for y, x in ((0, 0), (1, 0), (0, 1)))
        detail = np.sqrt(((below - here) ** 2).sum(axis=(1, 2)) * ((beside - here) ** 2).sum(axis=(1, 2)))
        regions = self.regions_of(np.array([self.columns.mean(axis=1), self.rows.mean(axis=1)]) * self.factor)
        order = np.lexsort((-detail, regions))
        rank = np.arange(self.size) - np.searchsorted(regions[order], regions[order])
        worth = np.where(rank == 0, np.inf, np.sqrt(detail[order]) / (1 + rank))
        return self.part(np.sort(order[np.argsort(-worth, kind="stable")[:count]]))

    def regions_of(self, points: np.ndarray) -> np.ndarray:
        """The number of the region that each point of the full-sized LR lies in."""
        top, bottom, left, right = self.box
        x, y = points / self.factor
        shares = (y - top) / (bottom - top), (x - left) / (right - left)
        row, column = ((share * REGIONS).astype(int).clip(0, REGIONS - 1) for share in shares)
        return row * REGIONS + column

    def points(self) -> np.ndarray:
        """The x and y of each pixel's centre in the full-sized LR, as (axis, block, pixel)."""
        x, y = np.broadcast_arrays(self.columns[:, None, :], self.rows[:, :, None])
        return (np.array([self.in_blocks(x), self.in_blocks(y)]) + 0.5) * self.factor

    def inside(self) -> np.ndarray:
        """Which pixels lie in the box, since the last tiles reach past it."""
        return self.in_blocks((self.rows < self.box[1])[:, :, None] & (self.columns < self.box[3])[:, None, :])

    def pixels(self, plane: np.ndarray) -> np.ndarray:
        return self.in_blocks(_taken(plane, self.rows, self.columns))

    def in_blocks(self, tiles: np.ndarray) -> np.ndarray:
        """From (tile, row, column) to (block, pixel). The blocks of a tile follow each other."""
        side = self.block
        return tiles.reshape(-1, side, tiles.shape[2] // side, side).swapaxes(1, 2).reshape(-1, side * side)


def _runs(low: int, high: int, block: int) -> np.ndarray:
    """The pixels from low to high, as rows of equal length in whole blocks."""
    count = max(1, math.ceil((high - low) / _TILE))
    length = max(1, math.ceil((high - low) / count / block)) * block
    return low + np.arange(max(1, math.ceil((high - low) / length)) * length).reshape(-1, length)


def _taken(plane: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    height, width = plane.shape
    return plane.take(np.minimum(rows, height - 1)[:, :, None] * width + np.minimum(columns, width - 1)[:, None, :])
