"""Finding each fingerprint's nearest among those before it, in time that grows with their number and not its square.

A round sorts all fingerprints by the nearest of some random directions, so that like ones tend to lie together, and
compares only those within one run of that order. A pair that one round parts, another brings together.
"""

import numpy as np

from srdata._quality.measures.fingerprints import IS_ODD, LEAST_AGREEMENT, LENGTH, NORM

NONE = -1
_ROUNDS = 24
_RUN = 128
_HASHES, _DIRECTIONS = 3, 16  # with its sign, each hash has five bits
_AT_ONCE = 64 * _RUN  # which fit the processor's cache
_EARLIER = np.tri(_RUN, k=-1, dtype=np.float32)


def nearest_earlier(fingerprints: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """For each row, the earlier row that may be a copy of it, or NONE. Rows of one group are not compared."""
    count = len(fingerprints)
    nearest = np.full(count, NONE)
    best = np.full(count, LEAST_AGREEMENT * NORM**2, np.float32)
    rng = np.random.default_rng(0)
    for _ in range(_ROUNDS if count > 1 else 0):
        upright, keys = _hashed(fingerprints, rng)
        order = np.roll(np.argsort(keys, kind="stable"), rng.integers(_RUN))
        # The last run is filled with the last row, which no row comes after.
        runs = np.sort(np.pad(order, (0, -count % _RUN), constant_values=count - 1).reshape(-1, _RUN))
        for start in range(0, len(runs), _AT_ONCE // _RUN):
            rows = runs[start : start + _AT_ONCE // _RUN]
            values = upright.take(rows, axis=0).astype(np.float32)
            agreements = values @ np.ascontiguousarray(values.swapaxes(1, 2))
            agreements *= _EARLIER
            if groups is not None or rows[:, -2].max() == count - 1:
                labels = rows if groups is None else groups[rows]
                agreements *= labels[:, :, None] != labels[:, None, :]
            places = agreements.argmax(axis=2)
            found = np.take_along_axis(agreements, places[..., None], axis=2)[..., 0]
            is_better = found > best[rows]
            best[rows[is_better]] = found[is_better]
            nearest[rows[is_better]] = np.take_along_axis(rows, places, axis=1)[is_better]
    return nearest


def _hashed(fingerprints: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The fingerprints, each mirrored in a way that its mirror images share; and a key to sort them by."""
    # A value that only one of the two mirrorings negates tells which way a picture faces.
    facing = (rng.standard_normal((2, LENGTH)) * (IS_ODD & ~IS_ODD[::-1])).T.astype(np.float32)
    signs = np.array([(-1) ** (IS_ODD[0] * down + IS_ODD[1] * across) for across, down in np.ndindex(2, 2)])
    signs = signs.astype(np.int8)
    directions = np.linalg.qr(rng.standard_normal((LENGTH, _HASHES * _DIRECTIONS)))[0].astype(np.float32)
    digits = (2 * _DIRECTIONS) ** np.arange(_HASHES)
    upright, keys = np.empty_like(fingerprints), np.empty(len(fingerprints), np.uint16)
    for start in range(0, len(fingerprints), _AT_ONCE):
        part = np.s_[start : start + _AT_ONCE]
        is_mirrored = fingerprints[part].astype(np.float32) @ facing < 0
        upright[part] = fingerprints[part] * signs[is_mirrored[:, 0] + 2 * is_mirrored[:, 1]]
        along = (upright[part].astype(np.float32) @ directions).reshape(-1, _HASHES, _DIRECTIONS)
        closest = np.abs(along).argmax(axis=2)
        is_opposed = np.take_along_axis(along, closest[..., None], axis=2)[..., 0] < 0
        keys[part] = (2 * closest + is_opposed) @ digits
    return upright, keys
