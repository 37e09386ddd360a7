"""Pairs as two cameras would take them. Known warps are made with SciPy and OpenCV, not with srdata."""

import cv2
import numpy as np
from scipy import ndimage

import srdata
from srdata import transforms as T


def mapped(matrix, points):
    moved = matrix @ np.vstack([points, np.ones(points.shape[1])])
    return moved[:2] / moved[2]


def corner_error(found, truth, lr_shape):
    """In HR pixels, at the worst corner of LR."""
    height, width = lr_shape[:2]
    corners = np.array([[0, width, 0, width], [0, 0, height, height]])
    error = np.hypot(*(mapped(found, corners) - mapped(truth, corners))).max()
    return error if np.isfinite(error) else np.inf


def similarity(zoom, degrees, lr_point, hr_point):
    """The matrix that takes one (x, y) of LR to one of HR."""
    cos, sin = zoom * np.cos(np.radians(degrees)), zoom * np.sin(np.radians(degrees))
    matrix = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    matrix[:2, 2] = hr_point - matrix[:2, :2] @ lr_point
    return matrix


def photograph(scene, matrix, size, sigmas=(0.5, 0.5), angle=0.0):
    """A gray scene through a matrix from the picture to it, a blur in the picture's pixels, and each pixel's box."""
    zoom = np.sqrt(abs(np.linalg.det(matrix[:2, :2])))
    half = int(4 * max(sigmas) * zoom) + 1
    y, x = np.mgrid[-half : half + 1, -half : half + 1] / zoom
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    kernel = np.exp(-((along / sigmas[0]) ** 2 + (across / sigmas[1]) ** 2) / 2)
    box = np.clip(zoom / 2 + 0.5 - np.abs(np.arange(-int(zoom), int(zoom) + 1)), 0, 1)
    blurred = cv2.filter2D(scene.astype(np.float32), -1, kernel / kernel.sum())
    blurred = cv2.sepFilter2D(blurred, -1, box / box.sum(), box / box.sum())
    points = mapped(matrix, np.indices(size)[::-1].reshape(2, -1) + 0.5) - 0.5
    return ndimage.map_coordinates(blurred, points[::-1], order=3, mode="mirror").reshape(size)


def to_bytes(values):
    return np.clip(values, 0, 255).round().astype(np.uint8)


def camera_pair(photo, scale, seed, *, hard=False, side=512):
    """(hr, lr, matrix), in gray, both from a part of the photo that is twice as fine as HR."""
    rng, pad = np.random.default_rng([seed, scale, hard]), 64
    gray = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    gray = np.pad(gray, [(pad + max(0, 2 * side - length), pad) for length in gray.shape], "reflect")
    top, left = (rng.integers(length - 2 * (side + pad) + 1) for length in gray.shape)
    scene = gray[top : top + 2 * (side + pad), left : left + 2 * (side + pad)].astype(np.float32)
    hr = scene[pad:-pad, pad:-pad].reshape(side, 2, side, 2).mean(axis=(1, 3))
    length = side // scale
    place = np.full(2, length / 2), side / 2 + rng.uniform(-3, 3, 2)
    matrix = similarity(scale * rng.uniform(0.97, 1.03), rng.uniform(-1, 1), *place)
    to_scene = np.array([[2, 0, pad], [0, 2, pad], [0, 0, 1]]) @ matrix
    lr = photograph(scene, to_scene, (length, length), rng.uniform(0.3, 0.8, 2), rng.uniform(0, np.pi))
    if hard:
        radii = ((np.indices(lr.shape) / length * 2 - 1) ** 2).mean(axis=0)
        lr = 255 * (lr.clip(0) / 255) ** rng.uniform(0.85, 1.15) * (1 - 0.1 * radii)
    lr = lr * rng.uniform(0.8, 1.2) + rng.uniform(-10, 10)
    lr = to_bytes(lr + rng.normal(0, rng.uniform(5, 10) if hard else rng.uniform(1, 5), lr.shape))
    if hard:
        lr = cv2.imdecode(cv2.imencode(".jpg", lr, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], cv2.IMREAD_GRAYSCALE)
    return to_bytes(hr + rng.normal(0, 1, hr.shape)), lr, matrix


def through_lens(points, size, radial, centre=(0.0, 0.0)):
    """Where a lens takes points (x, y) of a picture. `radial` is the share by which it moves the corners outwards."""
    middle, radius = np.divide(size[::-1], 2)[:, None], np.hypot(*size) / 2
    apart = points - middle - radius * np.reshape(centre, (2, 1))
    return points + radial * apart * (apart**2).sum(axis=0) / radius**2


def bent_pair(scene, scale, radial, seed=0, centre=(0.0, 0.0), noise=2):
    """(hr, lr, and a function from points of LR to HR). LR is taken through a lens, and is a little turned."""
    rng = np.random.default_rng(seed)
    size = scene.shape[0] // scale, scene.shape[1] // scale
    middle = np.divide(size[::-1], 2)
    matrix = similarity(scale, rng.uniform(-0.5, 0.5), middle, scale * middle + rng.uniform(-3, 3, 2))

    def truth(points):
        return mapped(matrix, through_lens(points, size, radial, centre))

    sources = truth(np.indices(size)[::-1].reshape(2, -1) + 0.5) - 0.5
    blurred = cv2.GaussianBlur(scene.astype(np.float32), (0, 0), 0.5 * scale)
    lr = ndimage.map_coordinates(blurred, sources[::-1], order=3, mode="mirror").reshape(size)
    return scene, to_bytes(lr + rng.normal(0, noise, size)), truth


def bent_error(found, lr, truth):
    """In HR pixels, at the worst corner of the aligned pair. The lens is applied by OpenCV."""
    top, left = np.unravel_index(
        cv2.matchTemplate(lr, found.lr, cv2.TM_SQDIFF).argmin(), np.add(lr.shape, 1) - found.lr.shape
    )
    bottom, right = np.add((top, left), found.lr.shape)
    corners = bent = np.array([[left, right, left, right], [top, top, bottom, bottom]], float)
    if lens := found.lens:
        rays = np.vstack([(corners - [[lens.x], [lens.y]]) / lens.radius, np.ones(4)]).T
        camera = np.array([[lens.radius, 0, lens.x], [0, lens.radius, lens.y], [0, 0, 1]])
        coefficients = np.array([lens.k1, lens.k2, lens.p1, lens.p2])
        bent = cv2.projectPoints(rays.copy(), np.zeros(3), np.zeros(3), camera, coefficients)[0][:, 0].T
    return np.hypot(*(mapped(found.matrix, bent) - truth(corners))).max()


def known_pairs(images, scale, rest, sigmas=(0.7, 0.35)):
    """A pipeline that blurs at an angle, shrinks, and ends with `rest`; and its pairs."""
    y, x = np.mgrid[-10:11, -10:11] / scale
    kernel = np.exp(-(((0.8 * x + 0.6 * y) / sigmas[0]) ** 2 + ((0.8 * y - 0.6 * x) / sigmas[1]) ** 2) / 2)
    pipeline = srdata.Pipeline([T.KernelBlur(kernel), T.Downscale(scale, kernel="area"), *rest], seed=1)
    return pipeline, [(pair.hr, pair.lr) for pair in (pipeline(image, index=at) for at, image in enumerate(images))]


def point_spread(pipeline, scale):
    """What a pipeline's blur and shrinking make of a point, at each place within an LR pixel."""
    linear = srdata.Pipeline(pipeline.transforms[:2], seed=0)
    spread = np.zeros((16 * scale, 16 * scale))
    for y, x in np.ndindex(scale, scale):
        point = np.zeros_like(spread)
        point[8 * scale + y, 8 * scale + x] = 1
        spread[scale - 1 - y :: scale, scale - 1 - x :: scale] = linear(point, index=0).lr
    return spread
