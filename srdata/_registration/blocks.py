"""Comparing LR with what HR predicts for it, block by block. Each block tells how far it would have to move."""

from typing import NamedTuple

import numpy as np

from srdata._registration.features import Features
from srdata._registration.tiles import Planes, Tiles
from srdata._registration.warps import Warp

LEAST_NOISE = 1e-3  # of the picture's contrast: what the model itself gets wrong
_LEAST_SHARE = 0.001  # of a block's detail, which it may leave unexplained
_OUTLIER = 4  # times the misfit that is expected of a block
_GAINS = 0.25, 3  # of a tile's contrast, against the whole picture's
_GAIN_SPREAD = 0.1  # that is expected of vignetting
_UNEVEN = 3  # times the variance that white noise gives a ramp
_MOST_MISSING = 0.05  # of the HR pixels about a point

# The planes of a block, in this order: the slopes along x and y, the features, and the residual.
SLOPES = slice(2)
FEATURES = slice(2, -1)
RESIDUAL = -1


class Blocks(NamedTuple):
    """Each array has a row for every block. Sums are over a block's usable pixels, less their mean."""

    tiles: Tiles
    points: np.ndarray  # the x and y of its middle, as columns
    counts: np.ndarray  # of usable pixels
    products: np.ndarray  # of every two planes
    predicted: np.ndarray  # the sum of the squared prediction
    observed: np.ndarray  # and of the squared LR
    levels: np.ndarray  # the means of HR and of LR, as columns; NaN if a side lacks part of the block
    confirming: np.ndarray  # see `_confirming`
    mix: np.ndarray  # of the features, for all blocks

    @property
    def information(self) -> np.ndarray:
        """The normal equations of a block's own shift are `information · shift = pulls`."""
        return self.products[:, SLOPES, SLOPES]

    @property
    def pulls(self) -> np.ndarray:
        return self.products[:, SLOPES, RESIDUAL]

    @property
    def misfit(self) -> np.ndarray:
        return self.products[:, RESIDUAL, RESIDUAL]

    def correlation(self, weights: np.ndarray | float = 1.0) -> float:
        """Of the detail that was predicted, and LR's own."""
        predicted, observed, misfit = (np.sum(weights * sums) for sums in (self.predicted, self.observed, self.misfit))
        return float((predicted + observed - misfit) / (2 * np.sqrt(predicted * observed) + 1e-9))


def compare(planes: Planes, tiles: Tiles, warp: Warp, *, aliased: bool, mix: np.ndarray | None = None) -> Blocks:
    """Without a `mix`, the one is taken that suits these tiles best."""
    points = tiles.points()
    target = tiles.pixels(planes.lr.at(tiles.factor))
    shown = _shown(planes, tiles, warp(points), warp.zoom)
    usable = (shown & _unclipped(planes, target)).astype(np.float32)
    counts = usable.sum(axis=1, dtype=float)
    features = Features(planes.hr, tiles, warp, aliased=aliased)
    made = features.planes()
    stack = np.empty((len(target), len(made) + 3, target.shape[1]), np.float32)
    for at, plane in enumerate(made, 2):
        stack[:, at] = tiles.in_blocks(plane)
    stack[:, RESIDUAL] = target
    levels = np.where(shown.all(axis=1), stack[:, [FEATURES.start, RESIDUAL]].mean(axis=2).T, np.nan)
    _centre(stack[:, 2:], usable)

    mixed = stack[:, FEATURES.start :]
    mix, gains = _mix(_products(mixed), counts, tiles.size, mix)
    for at, slope in enumerate(features.slopes(mix)):
        stack[:, at] = tiles.in_blocks(slope)
    _centre(stack[:, SLOPES], usable)
    prediction = mix.astype(np.float32) @ stack[:, FEATURES] * gains[:, None].astype(np.float32)
    stack[:, RESIDUAL] -= prediction
    if _discount_ramps(stack, usable, tiles.block):
        prediction = mix.astype(np.float32) @ stack[:, FEATURES] * gains[:, None].astype(np.float32)
    target = prediction + stack[:, RESIDUAL]
    products = _products(stack)
    products[:, :-1] *= gains[:, None, None]
    products[:, :, :-1] *= gains[:, None, None]
    predicted, observed = (np.einsum("bp,bp->b", plane, plane).astype(float) for plane in (prediction, target))
    confirming = _confirming(stack[:, SLOPES], np.stack([prediction, target], axis=1), tiles.block)
    return Blocks(tiles, points.mean(axis=2), counts, products, predicted, observed, levels, confirming, mix)


def expected_misfit(misfit: np.ndarray, detail: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """What each block would leave if it were sound: noise, and a share of its detail."""
    filled = counts > counts.max() / 4
    if not filled.any():
        return np.ones(len(counts))
    misfit = misfit / np.maximum(counts, 1)
    detail = detail / np.maximum(counts, 1)
    busy = filled & (detail >= np.median(detail[filled]))
    noise = max(float(np.median(misfit[filled])), LEAST_NOISE**2)
    share = max(float(np.median((misfit[busy] - noise) / (detail[busy] + 1e-12))), _LEAST_SHARE)
    return (noise + share * detail) * np.maximum(counts, 1)


def robust_weights(misfit: np.ndarray, detail: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Near 0 for a block that fits far worse than its like."""
    return (counts > 1) / (1 + (misfit / (_OUTLIER * expected_misfit(misfit, detail, counts))) ** 4)


def _unclipped(planes: Planes, target: np.ndarray) -> np.ndarray | bool:
    """Clipped pixels tell nothing, unlike the black and white of print, which HR has too."""
    hr, lr = planes
    return lr.clipped <= 2 * hr.clipped or (target > lr.black) & (target < lr.white)


def _shown(planes: Planes, tiles: Tiles, sources: np.ndarray, zoom: float) -> np.ndarray:
    """Which pixels of LR hold data, and show a part of HR that does."""
    hr, lr = planes
    x, y = sources
    height, width = hr.shape
    edge = tiles.margin * tiles.factor * zoom
    shown = tiles.inside() & (np.minimum(x, y) > edge) & (x < width - edge) & (y < height - edge)
    if lr.missing:
        shown &= np.abs(tiles.pixels(lr.missing.at(tiles.factor))) < (0.5 if tiles.factor == 1 else 0.25)
    if hr.missing:
        cell = round(3 * tiles.factor * zoom)
        missing = hr.missing.at(cell)
        rows = (y // cell).astype(int).clip(0, missing.shape[0] - 1)
        columns = (x // cell).astype(int).clip(0, missing.shape[1] - 1)
        shown &= np.abs(missing[rows, columns] - np.median(missing)) < _MOST_MISSING + np.median(missing)
    return shown


def _centre(stack: np.ndarray, usable: np.ndarray) -> None:
    """Take the mean out of each block, since haze or a lamp would otherwise pass for a move."""
    stack -= stack @ (usable / np.maximum(usable.sum(axis=1, keepdims=True), 1))[..., None]
    partial = ~usable.all(axis=1)
    stack[partial] *= usable[partial, None]


def _discount_ramps(stack: np.ndarray, usable: np.ndarray, side: int) -> bool:
    """Under uneven light, residuals slope across their blocks. Such ramps are weighted down to the rest's level."""
    ramps = np.tile(np.indices((side, side), np.float32).reshape(2, -1), (len(stack), 1, 1))
    _centre(ramps, usable)
    ramps /= np.linalg.norm(ramps, axis=2, keepdims=True) + 1e-9
    residual = stack[:, RESIDUAL]
    sloping = ((ramps @ residual[..., None]) ** 2).sum(axis=(1, 2))
    rest = np.maximum((residual**2).sum(axis=1) - sloping, 0) / np.maximum(usable.sum(axis=1) - 3, 1)
    ratio = np.median(sloping / 2 / (rest + LEAST_NOISE**2))
    if ratio > _UNEVEN:
        stack -= (stack @ ramps.swapaxes(1, 2) * np.float32(1 - ratio**-0.5)) @ ramps
    return bool(ratio > _UNEVEN)


def _products(stack: np.ndarray) -> np.ndarray:
    return (stack @ stack.transpose(0, 2, 1)).astype(float)


def _mix(
    products: np.ndarray, counts: np.ndarray, tiles: int, given: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The mix of the features that comes nearest to LR, and each block's gain, which follows uneven light."""
    features = products[:, :-1, :-1]
    shared = products[:, :-1, -1]
    observed = products[:, -1, -1]
    weights, gains = np.ones(len(counts)), np.ones(len(counts))
    for _ in range(3):
        if given is None:
            mix = regularised_inverse(np.tensordot(weights * gains**2, features, 1)) @ ((weights * gains) @ shared)
        else:
            mix = given
        predicted = features @ mix @ mix
        agreeing = shared @ mix
        misfit = np.maximum(observed - 2 * gains * agreeing + gains**2 * predicted, 0)
        prior = max(misfit.sum() / (counts.sum() + 1), LEAST_NOISE**2) / _GAIN_SPREAD**2
        # With a given mix, blocks are being judged, and an object must not spoil the gain of the rest of its tile.
        say = 1 if given is None else weights
        ours, theirs = ((say * sums).reshape(tiles, -1).sum(axis=1) + prior for sums in (predicted, agreeing))
        gains = (theirs / ours).clip(*_GAINS).repeat(len(counts) // tiles)
        misfit = np.maximum(observed - 2 * gains * agreeing + gains**2 * predicted, 0)
        weights = robust_weights(misfit, features[:, 0, 0], counts)
    return mix, gains


def regularised_inverse(products: np.ndarray) -> np.ndarray:
    """Of the products of planes, some of which differ by no more than float32 resolves."""
    return np.linalg.inv(products + np.diag(1e-6 * np.diag(products) + 1e-10 * products.trace() + 1e-12))


def _confirming(slopes: np.ndarray, pictures: np.ndarray, side: int) -> np.ndarray:
    """The products of the slopes with the differences between neighbours, in the prediction and in LR.

    The axes are (block, slope, picture, direction of the difference). HR's own noise shows in the prediction alone.
    """
    pictures = pictures.reshape(-1, 2, side, side)
    across = pictures[..., 1:-1, 2:] - pictures[..., 1:-1, :-2]
    down = pictures[..., 2:, 1:-1] - pictures[..., :-2, 1:-1]
    inner = slopes.reshape(-1, 2, side, side)[..., 1:-1, 1:-1].reshape(len(slopes), 2, -1)
    differences = np.stack([across, down], axis=2).reshape(len(slopes), 4, -1)
    return (inner @ differences.transpose(0, 2, 1)).reshape(-1, 2, 2, 2)
