"""Antialiased bicubic resizing, against the fastest libraries known."""

import time

import cykooz_resizer as fir
import numpy as np
import pic_scale
import pyvips
import torch
from PIL import Image

import srdata
from benchmarks.harness import Table, lead, main, photos, race


def peers(image, size):
    """For each library that takes such an image: the call to time, and how to get an array from its result.

    Each gets the image in its own container beforehand, and a prepared plan or target if it has such a thing.
    """
    height, width, channels = np.atleast_3d(image).shape
    kind = {"uint8": "U8", "uint16": "U16", "float32": "F32"}[image.dtype.name] + ("x3" if channels == 3 else "")
    source = fir.ImageData(width, height, fir.PixelType[kind], image.tobytes())
    target, resizer = fir.ImageData(*size[::-1], fir.PixelType[kind]), fir.Resizer()
    options = fir.ResizeOptions(fir.ResizeAlg.convolution(fir.FilterType.catmull_rom))
    vips = pyvips.Image.new_from_array(image).copy_memory()
    found = {
        "fast_image_resize": (
            lambda: resizer.resize(source, target, options),
            lambda _: np.frombuffer(target.get_buffer(), image.dtype),
        ),
        "libvips": (
            lambda: vips.resize(size[1] / width, vscale=size[0] / height, kernel="cubic", gap=0).write_to_memory(),
            lambda result: np.frombuffer(result, image.dtype),
        ),
    }
    if image.dtype != np.uint16:
        batch = torch.from_numpy(np.atleast_3d(image))[None].permute(0, 3, 1, 2)
        batch = batch.contiguous() if image.dtype == np.float32 else batch  # the layout that it is faster in
        found["torch"] = (
            lambda: torch.nn.functional.interpolate(batch, size, mode="bicubic", antialias=True),
            lambda result: result[0].permute(1, 2, 0).numpy(),
        )
    if image.dtype == np.uint8:
        picture = Image.fromarray(image)
        plan = pic_scale.Plan(picture.size, size[::-1], pic_scale.Resampling.CATMULL_ROM, picture.mode)
        found["pic-scale"] = lambda: plan.resize(picture), np.asarray
        found["Pillow"] = lambda: picture.resize(size[::-1], Image.Resampling.BICUBIC), np.asarray
    return found


def compare(work, image, factor):
    size = round(image.shape[0] * factor), round(image.shape[1] * factor)
    found, ours = peers(image, size), srdata.resize(image, size).astype(float)
    bilinear = np.abs(srdata.resize(image, size, kernel="bilinear") - ours).mean()
    for name, (call, to_array) in found.items():
        # Rounding and borders differ, so the results are only near. Each must be nearer to ours than bilinear is.
        error = np.abs(to_array(call()).reshape(ours.shape) - ours).mean()
        assert error < bilinear or (name == "libvips" and factor > 1), (name, work, error)  # it enlarges off centre
    calls = {"srdata": lambda: srdata.resize(image, size)} | {name: call for name, (call, _) in found.items()}
    times = race(calls, seconds=0.02, clock=time.process_time)
    fastest = min(found, key=lambda name: times[name].median)
    ratio = times[fastest].median / times["srdata"].median
    return [f"{work}, {image.shape[1]}×{image.shape[0]}", times["srdata"], fastest, lead(ratio)]


def square(image, side):
    top, left = (len(image) - side) // 2, (image.shape[1] - side) // 2
    return image[top : top + side, left : left + side].copy()


def tables():
    torch.set_num_threads(1)
    pyvips.concurrency_set(1)
    pyvips.cache_set_max(0)
    photo = photos()[0]
    large = np.ascontiguousarray(photo[:1356, :2040])
    small = square(large, 256)
    cases = [
        ("×2 down", small, 1 / 2),
        ("×4 down", small, 1 / 4),
        *((f"×{scale} down", large, 1 / scale) for scale in (2, 3, 4, 2.7)),
        ("×4 up", np.ascontiguousarray(large[::4, ::4]), 4),
        ("×4 down, gray", np.ascontiguousarray(large[..., 1]), 1 / 4),
        ("×4 down, uint16", large.astype(np.uint16) * 257, 1 / 4),
        ("×4 down, float32", large.astype(np.float32) / 255, 1 / 4),
    ]
    yield Table(
        "Bicubic resizing",
        "This is the CPU time of `srdata.resize` with antialiasing, on RGB uint8 unless a row says otherwise. The "
        "peers are fast_image_resize, torch, pic-scale, libvips and Pillow. Each gets the image in its own container, "
        "and a prepared plan or target where it has one.",
        ["Work", "srdata", "Fastest peer", "Lead"],
        [compare(*case) for case in cases],
    )


if __name__ == "__main__":
    main(tables)
