"""What each degradation of drawn art adds to the README's pipeline."""

import itertools
import time

import srdata
from benchmarks.harness import Table, main, photos, race
from srdata import recipes
from srdata import transforms as T

SAMPLES = 24
BEFORE = [T.RandomShrink((0.5, 1))]
AFTER = [
    T.ChromaShift(),
    T.JPEG(subsampling="4:2:2"),
    T.GaussianBlur(1, border="wrap"),
    T.DownUp(0.5, kernel="spline36", border="wrap"),
    T.BC1(1),
    T.BC1(3),
    T.Palette(16),
    T.Palette(256),
]


def drawing(images, before=(), after=()):
    steps = [*before, T.RandomCrop(400), recipes.realesrgan(4), *after, T.RandomCrop(256), T.RandomFlip()]
    pipeline = srdata.Pipeline(steps, seed=0)
    return lambda: [pipeline(image, index=index) for index, image in zip(range(SAMPLES), itertools.cycle(images))]


def tables():
    images = photos()
    calls = {"Nothing": drawing(images)}
    calls |= {f"`{step}`": drawing(images, before=[step]) for step in BEFORE}
    calls |= {f"`{step}`": drawing(images, after=[step]) for step in AFTER}
    times = race(calls, clock=time.process_time)
    yield Table(
        "Drawn art and textures",
        f"CPU time of {SAMPLES} pairs from the README's pipeline, with a shrink before it or a step after its recipe.",
        ["Added", "Time", "Ratio"],
        [[name, timing, f"{timing.median / times['Nothing'].median:.2f}"] for name, timing in times.items()],
    )


if __name__ == "__main__":
    main(tables)
