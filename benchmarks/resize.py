"""Antialiased bicubic resizing, against the fastest libraries known."""

import cykooz_resizer as fir
import numpy as np
import pic_scale
import pyvips
import torch
from PIL import Image

import srdata
from benchmarks.harness import Table, lead, main, photos, race

PEERS = ("fast_image_resize", "torch", "pic-scale", "libvips", "Pillow")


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
    times = race(
        {"srdata": lambda: srdata.resize(image, size)} | {name: call for name, (call, _) in found.items()}, seconds=0.02
    )
    leads = {name: times[name].median / times["srdata"].median for name in found}
    return [
        f"{work}, {image.shape[1]}×{image.shape[0]}",
        times["srdata"],
        *(times.get(name, "") for name in PEERS),
    ], leads


def square(image, side):
    top, left = (len(image) - side) // 2, (image.shape[1] - side) // 2
    return image[top : top + side, left : left + side].copy()


def tables():
    torch.set_num_threads(1)
    pyvips.concurrency_set(1)
    pyvips.cache_set_max(0)
    photo = photos()[0]
    large = np.ascontiguousarray(photo[:1356, :2040])
    images = [square(large, 256), large]
    header = ["Work", "srdata", *PEERS]

    # Each side is a multiple of the scale, as in a pair.
    rows = [
        compare(f"×{scale} down", image, 1 / scale)
        for scale in (2, 3, 4)
        for image in (*(square(large, side + -side % scale) for side in (256, 512, 1024)), large)
    ]
    yield Table(
        "Bicubic at whole scales, RGB uint8",
        "Antialiased, through `srdata.resize`, which also allocates its result. Each peer gets the image in its own "
        "container, and a prepared plan or target where it has one.",
        [*header, "Lead over the best", "Lead over Pillow"],
        [[*row, lead(min(leads.values())), lead(leads["Pillow"])] for row, leads in rows],
    )
    cases = [
        ("×3 down to 85×85, which is not quite ×3", images[0], 1 / 3),
        *(("×2.7 down", image, 1 / 2.7) for image in images),
        *(("×4 up", np.ascontiguousarray(image[::4, ::4]), 4) for image in images),
        *(("×4 down, gray", np.ascontiguousarray(image[..., 1]), 1 / 4) for image in images),
        *(("×4 down, uint16", image.astype(np.uint16) * 257, 1 / 4) for image in images),
    ]
    yield Table(
        "Bicubic at other scales and depths",
        "As above. An empty cell is an image that the library does not take.",
        [*header, "Lead over the best"],
        [[*row, lead(min(leads.values()))] for row, leads in (compare(*case) for case in cases)],
    )
    rows = [compare("×4 down", image.astype(np.float32) / 255, 1 / 4) for image in images]
    yield Table(
        "Bicubic, RGB float32",
        "As above.",
        [*header, "Lead over torch"],
        [[*row, lead(leads["torch"])] for row, leads in rows],
    )


if __name__ == "__main__":
    main(tables)
