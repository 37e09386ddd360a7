"""Pictures and datasets for the tests of the quality wing."""

import functools

import cv2
import numpy as np

import srdata
from srdata._quality.check.sets import check_dataset
from srdata._showcase.pictures import dead_leaves


@functools.cache
def leaves(seed=0, size=(240, 288)):
    image = dead_leaves(size, seed=seed)
    image.flags.writeable = False
    return image


def shrink(image, scale=4, **options):
    return srdata.resize(image, (image.shape[0] // scale, image.shape[1] // scale), **options)


def degrade(image, scale, seed):
    """Blur of σ 2, noise of σ 10 and JPEG at quality 50, mostly by another library."""
    lr = shrink(cv2.GaussianBlur(image, (0, 0), 2), scale)
    noisy = np.clip(lr + np.random.default_rng(seed).normal(0, 10, lr.shape), 0, 255).round().astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", noisy[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 50])[1], 1)[..., ::-1]


def write_set(folder, make_lr=shrink, images=None, suffix=".png"):
    """Folders `hr` and `lr` of 0.png, 1.png and so on."""
    for side in ("hr", "lr"):
        (folder / side).mkdir()
    for index, image in enumerate(images or [leaves(seed) for seed in range(4)]):
        srdata.write_image(folder / "hr" / f"{index}{suffix}", image)
        srdata.write_image(folder / "lr" / f"{index}{suffix}", make_lr(image))
    return folder / "hr", folder / "lr"


def check(hr, lr=None, **options):
    (report,) = check_dataset(hr, lr, **options)
    return report


def faults(report):
    """Each kind of fault, with the files that it names."""
    found = {}
    for finding in report.findings:
        if finding.fault:
            found.setdefault(finding.kind, []).extend(name for name, _ in finding.files)
    return found
