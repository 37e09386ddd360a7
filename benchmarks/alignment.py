"""How exact and how fast `align` and `fit_recipe` are, beside OpenCV's ECC and SIFT."""

import time
import tracemalloc

import cv2
import numpy as np

import srdata
from benchmarks.camera_pairs import (
    bent_error,
    bent_pair,
    camera_pair,
    corner_error,
    known_pairs,
    point_spread,
    similarity,
)
from benchmarks.harness import Table, main, photos
from srdata import transforms as T

TO_EDGES = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # OpenCV's pixel centres are whole
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-5)
LOST = np.full((3, 3), np.nan)


def from_opencv(affine):
    return TO_EDGES @ np.vstack([affine, (0, 0, 1)]) @ np.linalg.inv(TO_EDGES)


def ecc_step(hr, lr, matrix):
    start = (np.linalg.inv(TO_EDGES) @ matrix @ TO_EDGES)[:2].astype(np.float32)
    try:
        return from_opencv(cv2.findTransformECC(lr, hr, start, cv2.MOTION_AFFINE, STOP, None, 1)[1])
    except cv2.error:  # it did not converge
        return matrix


def ecc(hr, lr):
    """Over a pyramid, and last against the whole HR, blurred. It is given the zoom to within 3%."""
    scale, hr, lr = len(hr) // len(lr), hr.astype(np.float32), lr.astype(np.float32)
    matrix = np.eye(3)
    for factor in (4, 2, 1):
        small = [cv2.resize(image, (len(lr) // factor,) * 2, interpolation=cv2.INTER_AREA) for image in (hr, lr)]
        up = np.diag([factor, factor, 1])
        matrix = up @ ecc_step(*small, np.linalg.inv(up) @ matrix @ up) @ np.linalg.inv(up)
    return ecc_step(cv2.GaussianBlur(hr, (0, 0), scale / 2), lr, np.diag([scale, scale, 1]) @ matrix)


def sift(hr, lr):
    finder = cv2.SIFT_create(enable_precise_upscale=True)
    (hr_points, hr_codes), (lr_points, lr_codes) = (finder.detectAndCompute(image, None) for image in (hr, lr))
    if min(len(hr_points), len(lr_points)) < 3:
        return LOST
    matches = [a for a, b in cv2.BFMatcher().knnMatch(lr_codes, hr_codes, k=2) if a.distance < 0.75 * b.distance]
    if len(matches) < 3:
        return LOST
    ends = np.float32([(lr_points[match.queryIdx].pt, hr_points[match.trainIdx].pt) for match in matches])
    affine = cv2.estimateAffine2D(ends[:, 0].copy(), ends[:, 1].copy())[0]
    return LOST if affine is None else from_opencv(affine)


def timed(call, *arguments):
    start = time.process_time()
    return call(*arguments), time.process_time() - start


def accuracy(images):
    rows, trust = [], []
    for hard, scale, count in ((False, 2, 24), (False, 4, 24), (True, 2, 100), (True, 4, 100)):
        # The limit of `reliable` was chosen on the seeds below 100.
        pairs = [camera_pair(images[at % len(images)], scale, 1000 + at, hard=hard) for at in range(count)]
        name, results = f"{count} {'hard' if hard else 'plain'}, ×{scale}", {}
        for method in (srdata.align, ecc, sift):
            found, seconds = zip(*(timed(method, hr, lr) for hr, lr, _ in pairs), strict=True)
            matrices = [getattr(each, "matrix", each) for each in found]
            errors = [
                corner_error(matrix, pair[2], pair[1].shape) for matrix, pair in zip(matrices, pairs, strict=True)
            ]
            results[method] = found, np.array(errors), np.median(seconds)
        ours = results[srdata.align]
        for title, (_, errors, seconds) in zip(("srdata", "ECC", "SIFT"), results.values(), strict=True):
            ratio, cost = np.median(errors) / np.median(ours[1]), seconds / ours[2]
            cells = (
                f"{np.median(errors):.3f} ({ratio:.1f}×)",
                (errors > 1).sum(),
                f"{seconds * 1e3:.0f} ms ({cost:.1f}×)",
            )
            rows.append([name, title, *cells])
        reliable = np.array([each.reliable for each in ours[0]])
        trust.append([name, reliable.sum(), f"{ours[1][reliable].max():.2f}", (ours[1][reliable] > 1).sum()])
    yield Table(
        "Accuracy of `align`",
        "Gray pairs with an HR of 512², flat ones included, and an affine model. LR is off by up to 3 HR px, 1° and 3% "
        "of zoom, and has another gain, a blur at an angle and noise of σ 1 to 5. A hard pair has noise of σ 5 to 10, "
        "another gamma, vignetting and JPEG 70. Errors are at the worst corner in HR pixels, and a pair without a "
        "result counts as infinitely off. Times are CPU time. Ratios are to srdata's.",
        ["Pairs", "Method", "Median error", "Over 1 px", "Median time"],
        rows,
    )
    yield Table(
        "What `align` calls reliable",
        "The same pairs.",
        ["Pairs", "Reliable", "Largest error of those", "Over 1 px of those"],
        trust,
    )


def lenses(images):
    scenes, rows = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[::2, ::2] for image in images], []
    for scale, radial in ((2, 0.01), (2, -0.03), (4, -0.01), (4, 0.03)):
        pairs = [bent_pair(scene, scale, radial, seed, (0.03 * (seed % 2), 0)) for seed, scene in enumerate(scenes)]
        found = [srdata.align(hr, lr) for hr, lr, _ in pairs]
        errors = [bent_error(each, lr, truth) for each, (_, lr, truth) in zip(found, pairs, strict=True)]
        reliable = f"{sum(each.reliable for each in found)} of {len(found)}"
        rows.append([f"×{scale}", f"{radial:+.0%}", f"{np.median(errors):.3f} / {max(errors):.3f}", reliable])
    return Table(
        "`align` through a lens",
        "Six whole gray pictures about 1,000 pixels long, some with empty sky. LR is turned and shifted, has noise of "
        "σ 2, and has radial distortion, which in every other pair is off centre. Errors are the median / largest at "
        "the worst corner, in HR pixels.",
        ["Scale", "Distortion at the corners", "Error", "Reliable"],
        rows,
    )


def large(images):
    parts = [cv2.resize(image, (2000, 2000), interpolation=cv2.INTER_CUBIC) for image in images]
    hr, rows = np.vstack([np.hstack(parts[:3]), np.hstack(parts[3:])]), []
    for title, zoom, size in (("The same view", 4.02, (1000, 1500)), ("A wider view", 2.9, (4000, 6000))):
        truth = similarity(zoom, 0.4, np.divide(size[::-1], 2), (3011, 1993))
        to_hr = (np.linalg.inv(TO_EDGES) @ truth @ TO_EDGES)[:2]
        blurred = cv2.GaussianBlur(hr, (0, 0), zoom / 2)
        lr = cv2.warpAffine(blurred, to_hr, size[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        # Beyond HR's view there is more scene, which must not repeat it.
        outside = cv2.warpAffine(hr[..., 0] * 0 + 1, to_hr, size[::-1], flags=cv2.WARP_INVERSE_MAP) == 0
        lr[outside] = cv2.resize(hr[::-1], size[::-1], interpolation=cv2.INTER_AREA)[outside]
        srdata.align(hr[:256, :256], hr[:256, :256])
        found, seconds = timed(srdata.align, hr, lr)
        tracemalloc.start()
        srdata.align(hr, lr)
        peak = tracemalloc.get_traced_memory()[1] + hr.nbytes + lr.nbytes
        tracemalloc.stop()
        error = corner_error(truth @ np.linalg.inv(found.matrix), np.eye(3), hr.shape)
        rows.append([title, f"{size[1]}×{size[0]}", zoom, f"{error:.3f}", f"{seconds:.1f} s", f"{peak / 1e9:.2f} GB"])
    return Table(
        "`align` at 24 megapixels",
        "An RGB HR of 6000×4000. Memory is the peak of all arrays, the two given images included.",
        ["LR", "Size", "Zoom", "Error, HR px", "CPU time", "Memory"],
        rows,
    )


def recipes(images):
    rows, crops = [], [image[300:812, 500:1012] for image in images]
    cases = [T.GaussianNoise(5)], [T.PoissonNoise(peak=1000), T.GaussianNoise(2)], [T.GaussianNoise(6), T.JPEG(80)]
    for scale in (2, 4):
        for rest in cases:
            true, pairs = known_pairs(crops, scale, rest)
            fitted, seconds = timed(srdata.fit_recipe, pairs)
            wanted, found = (point_spread(pipeline, scale) for pipeline in (true, fitted))
            error = np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
            said = (", ".join(f"`{step!r}`" for step in each.transforms[2:]) for each in (true, fitted))
            rows.append([f"×{scale}", f"{error:.1%}", *said, f"{seconds:.1f} s"])
    return Table(
        "Accuracy of `fit_recipe`",
        "Six RGB pairs with an HR of 512², and a Gaussian blur at an angle. The kernel's error is relative, in the L2 "
        "norm, for blur and shrinking together.",
        ["Scale", "Kernel error", "True", "Fitted", "CPU time"],
        rows,
    )


def tables():
    cv2.setNumThreads(1)
    images = photos()
    yield from accuracy(images)
    yield lenses(images)
    yield large(images)
    yield recipes(images)


if __name__ == "__main__":
    main(tables)
