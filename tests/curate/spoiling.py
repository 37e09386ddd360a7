"""The ways in which pictures on the web are spoilt, done by other libraries."""

import io

import cv2
import numpy as np
from PIL import Image, ImageOps

KERNELS = "NEAREST", "BILINEAR", "HAMMING", "BICUBIC", "LANCZOS"


def held_out(reference_data):
    """Every second photograph: the thresholds were chosen on the others. One is left out, since it has real bars."""
    paths = [path for name in ("photos", "urban") for path in sorted((reference_data / name).glob("*.png"))]
    return [path for path in paths[1::2] if path.name != "016.png"]


def jpeg(image, quality, **options):
    data = io.BytesIO()
    Image.fromarray(image).save(data, "JPEG", quality=quality, **options)
    return np.asarray(Image.open(data))


def resized(image, factor, kernel="LANCZOS"):
    size = [round(side * factor) for side in image.shape[1::-1]]
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling[kernel]))


def enlarged(image, factor, kernel):
    return resized(resized(image, 1 / factor), factor, kernel)


def blurred(image, sigma):
    return cv2.GaussianBlur(image, (0, 0), sigma)


def with_bars(image, top, bottom, left, right, colour):
    return np.asarray(ImageOps.expand(Image.fromarray(image), (left, top, right, bottom), colour))


def before_blur(image):
    """A sharp subject of a tenth of the picture, before a blurred background."""
    height, width = image.shape[:2]
    y, x = np.ogrid[:height, :width]
    subject = np.clip(8 * (1.1 - np.hypot((y / height - 0.5) * 5, (x / width - 0.5) * 7)), 0, 1)[..., None]
    return np.rint(image * subject + blurred(image, 6) * (1 - subject)).astype(np.uint8)


def trimmed(image, shares):
    top, bottom, left, right = (round(share * image.shape[side // 2]) for side, share in enumerate(shares))
    return image[top : len(image) - bottom, left : image.shape[1] - right]


def spoilt(image, reason, rng):
    if reason == "flat":
        ramp = np.linspace(0, rng.uniform(0, 60), image.shape[1])[:, None] + rng.uniform(10, 180, 3)
        return (ramp + rng.normal(0, rng.uniform(0, 3), image.shape)).clip(0, 255).astype(np.uint8)
    if reason == "blocky":
        return jpeg(image, int(rng.integers(10, 76)))[rng.integers(8) :, rng.integers(8) :]
    if reason == "enlarged":
        return enlarged(image, rng.choice([1.5, 2, 3, 4, rng.uniform(1.3, 4)]), rng.choice(KERNELS))
    if reason == "blurred":
        return blurred(image, np.exp(rng.uniform(np.log(0.8), np.log(5))))
    sides = [(1, 1, 0, 0), (0, 0, 1, 1), (1, 1, 1, 1), *np.eye(4, dtype=int)][rng.integers(7)]
    colour = [(0, 0, 0), (255, 255, 255), tuple(rng.integers(256, size=3).tolist())][rng.integers(3)]
    thickness = round(max(image.shape) * rng.uniform(0.03, 0.15))
    barred = with_bars(image, *(int(side) * thickness for side in sides), colour)
    return jpeg(barred, 92) if rng.random() < 0.5 else barred


def copied(image, rng):
    """Resized, recompressed, mirrored and trimmed by up to 5% a side, in any combination."""
    chosen = rng.random(4) < 0.5
    chosen[rng.integers(4)] = True
    if chosen[0]:
        image = trimmed(image, rng.uniform(0, 0.05, 4))
    if chosen[1]:
        image = resized(image, rng.uniform(0.5, 0.9), rng.choice(["BICUBIC", "LANCZOS"]))
    if chosen[2]:
        image = np.ascontiguousarray(image[:, ::-1])
    return jpeg(image, int(rng.integers(85, 96))) if chosen[3] else image
