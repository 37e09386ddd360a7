"""Finding each fingerprint's nearest among those before it, in time that grows with their number and not its square.

A round sorts all fingerprints by the nearest of some random directions, so that like ones tend to lie together, and
compares only those within one run of that order. A pair that one round parts, another brings together.
"""

import numpy as np

from srdata._base.arrays import Floats2, Ints1, Ints2
from srdata._jit.workspace import kernel
from srdata._quality.measures.fingerprints import IS_ODD, LEAST_AGREEMENT, LENGTH, NORM

NONE = -1
_LEAST = LEAST_AGREEMENT * NORM**2
_ROUNDS = 24
_RUN = 128
_HASHES, _DIRECTIONS = 3, 16  # with its sign, each hash has five bits
_AT_ONCE = 4096  # fingerprints, which fit the processor's cache
_SIGNS = np.array([(-1) ** (IS_ODD[0] * down + IS_ODD[1] * across) for across, down in np.ndindex(2, 2)], np.int8)
# Among a million, most pictures have a loose match by chance. Below this agreement, only the best are worth a look.
_CLOSE_AGREEMENT, _MOST_LOOSE = 0.9, 20_000


def nearest_earlier(fingerprints: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """For each row, the earlier row that may be a copy of it, or NONE. Rows of one group are not compared."""
    count = len(fingerprints)
    groups = np.arange(count) if groups is None else groups
    found = np.tile(np.array([0, NONE], np.int64), (count, 1))
    rng = np.random.default_rng(0)
    for _ in range(_ROUNDS if count > 1 else 0):
        upright, keys = _hashed(fingerprints, rng)
        order = np.roll(np.argsort(keys, kind="stable"), rng.integers(min(_RUN, count))).astype(np.int64)
        for start in range(0, count, _AT_ONCE):
            rows = order[start : start + _AT_ONCE]
            part = found.take(rows, axis=0)
            _keep_best(_agreements_within_runs(upright.take(rows, axis=0)), rows, groups[rows].astype(np.int64), part)
            found[rows] = part
    agreements, nearest = found.T
    loose = np.flatnonzero((nearest != NONE) & (agreements < _CLOSE_AGREEMENT * NORM**2))
    nearest[loose[np.argsort(-agreements[loose], kind="stable")[_MOST_LOOSE:]]] = NONE
    return nearest


def _agreements_within_runs(fingerprints: np.ndarray) -> np.ndarray:
    """For each, a row of its agreements with those of its own run."""
    run = min(_RUN, len(fingerprints))
    values = np.zeros((-(-len(fingerprints) // run), run, LENGTH), np.float32)
    values.reshape(-1, LENGTH)[: len(fingerprints)] = fingerprints
    return (values @ np.ascontiguousarray(values.swapaxes(1, 2))).reshape(-1, run)


@kernel()
def _keep_best(agreements: Floats2, rows: Ints1, groups: Ints1, found: Ints2) -> None:
    """`found` holds the best agreement of each so far, and the row that gave it."""
    for first in range(len(rows)):
        own = agreements[first]
        start = first - first % _RUN
        for at in range(first - start):
            if own[at] > _LEAST and groups[first] != groups[start + at]:
                later, earlier = (first, start + at) if rows[first] > rows[start + at] else (start + at, first)
                if own[at] > found[later, 0]:
                    found[later, 0], found[later, 1] = int(own[at]), rows[earlier]


def _hashed(fingerprints: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The fingerprints, each mirrored in a way that its mirror images share; and a key to sort them by."""
    # A value that only one of the two mirrorings negates tells which way a picture faces.
    facing = (rng.standard_normal((2, LENGTH)) * (IS_ODD & ~IS_ODD[::-1])).T.astype(np.float32)
    directions = np.linalg.qr(rng.standard_normal((LENGTH, _HASHES * _DIRECTIONS)))[0].astype(np.float32)
    upright = np.empty_like(fingerprints)
    keys = np.empty(len(fingerprints), np.int64)
    for start in range(0, len(fingerprints), _AT_ONCE):
        part = np.s_[start : start + _AT_ONCE]
        is_mirrored = fingerprints[part].astype(np.float32) @ facing < 0
        upright[part] = fingerprints[part] * _SIGNS.take(is_mirrored[:, 0] + 2 * is_mirrored[:, 1], axis=0)
        _name_nearest_directions(upright[part].astype(np.float32) @ directions, keys[part])
    return upright, keys.astype(np.uint16)


@kernel()
def _name_nearest_directions(along: Floats2, keys: Ints1) -> None:
    for row in range(len(keys)):
        key = 0
        for first in range(0, _HASHES * _DIRECTIONS, _DIRECTIONS):
            nearest = 0
            longest = abs(along[row, first])
            for direction in range(1, _DIRECTIONS):
                length = abs(along[row, first + direction])
                nearest = direction if length > longest else nearest
                longest = max(longest, length)
            key = 2 * (_DIRECTIONS * key + nearest) + (1 if along[row, first + nearest] < 0 else 0)
        keys[row] = key
