"""How far single LR pixels stray from their place, although the image as a whole does not."""

import numpy as np

import srdata
from benchmarks.harness import Table, main
from srdata import recipes
from tests.core.test_alignment import shift_field, without_noise_and_codecs
from tests.reference import KERNELS, ramps

RESIZES = {
    "×4 down": (400, 100),
    "×3 down": (300, 100),
    "×2.7 down": (270, 100),
    "×1.5 down": (150, 100),
    "×4 up": (100, 400),
}


def kernel_wobble(length_in, length_out, **options):
    ramp = np.arange(length_in)[None] + 0.5
    error = srdata.resize(ramp, (1, length_out), **options)[0] - (np.arange(length_out) + 0.5) * length_in / length_out
    return np.abs(error[length_out // 5 : -length_out // 5]).max() * max(1, length_out / length_in)


def recipe_row(name):
    pipeline, image = srdata.Pipeline(getattr(recipes, name)(4), seed=0), ramps(400, 400)
    figures = []
    for index in range(200):
        plan = without_noise_and_codecs(pipeline.plan(image.shape, image.dtype, index=index))
        along = shift_field(srdata.apply(plan, image))[15:-15, 15:-15, 1].mean(axis=0)
        figures.append([abs(along.mean()), abs(np.polyfit(np.arange(70), along, 1)[0]) * 100, along.std()])
    median, largest = np.median(figures, axis=0), np.max(figures, axis=0)
    return [f"`{name}`", f"{largest[0]:.4f}", *(f"{median[n]:.3f} / {largest[n]:.3f}" for n in (1, 2))]


def tables():
    cases = {kernel: {"kernel": kernel} for kernel in KERNELS} | {"bicubic, `like='opencv'`": {"like": "opencv"}}
    yield Table(
        "Wobble of each kernel",
        "The largest distance, in HR pixels, between a pixel's centroid and its place, away from the border. Where "
        "nearest and box meet ties it includes their shift, which a pipeline refuses.",
        ["Kernel", *RESIZES],
        [
            [name, *(f"{kernel_wobble(*each, **options):.3f}" for each in RESIZES.values())]
            for name, options in cases.items()
        ],
    )
    yield Table(
        "Alignment of each recipe",
        "Figures are HR pixels, over 200 draws at ×4 on a 400 px ramp without noise, codecs or 60 px at each "
        "edge. Drift is the slope of a line fitted to the shift, over the whole width; the plan's exact drift "
        "is zero, so this is wobble that happens to be slow. Wobble is the standard deviation.",
        ["Recipe", "Largest shift", "Drift, median / largest", "Wobble, median / largest"],
        [recipe_row(name) for name in recipes.__all__ if name != "burst"],
    )


if __name__ == "__main__":
    main(tables)
