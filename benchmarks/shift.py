"""How exact and how fast `measure_shift` is."""

import numpy as np

import srdata
from benchmarks.harness import Table, main, photos, race
from srdata import recipes
from srdata import transforms as T

CASES = {
    "MATLAB bicubic": lambda scale: [recipes.bicubic(scale)],
    "OpenCV cubic, aliased": lambda scale: [recipes.bicubic(scale, like="opencv")],
    "Nearest neighbour": lambda scale: [recipes.bicubic(scale, like="pillow", kernel="nearest")],
    "TensorFlow 1 bicubic": lambda scale: [recipes.bicubic(scale, like="tf1")],
    "PyTorch bicubic, align_corners": lambda scale: [recipes.bicubic(scale, like="torch", grid="corners")],
    "Blur σ 2, noise σ 10, JPEG 50": lambda scale: [
        T.GaussianBlur(2),
        T.Downscale(scale),
        T.GaussianNoise(10),
        T.JPEG(50),
    ],
}


def make_pair(image, steps, index=0):
    return srdata.Pipeline(steps, seed=0, allow_shift=True)(image, index=index)


def accuracy(images):
    rows = []
    for scale in (2, 4):
        for name, steps in CASES.items():
            pairs = [make_pair(image, steps(scale), index) for index, image in enumerate(images)]
            found = [srdata.measure_shift(pair.hr, pair.lr) for pair in pairs]
            truth = np.array([(*pair.plan.shift, *pair.plan.drift) for pair in pairs], float)
            errors = np.abs([(shift.dy, shift.dx, shift.drift_y, shift.drift_x) for shift in found] - truth)
            cells = [f"{np.median(part):.3f} / {part.max():.3f}" for part in np.hsplit(errors, 2)]
            rows.append([name, f"×{scale}", *cells, f"{sum(shift.reliable for shift in found)} of {len(found)}"])
    return Table(
        "Accuracy of `measure_shift`",
        f"Median / largest error in HR pixels over {len(images)} whole 2K pictures and both axes, against the exact "
        "geometry of the plan.",
        ["LR", "Scale", "Shift", "Drift", "Reliable"],
        rows,
    )


def speed(image):
    names = ["MATLAB bicubic", "TensorFlow 1 bicubic", "Blur σ 2, noise σ 10, JPEG 50"]
    pairs = {(name, scale): make_pair(image, CASES[name](scale)) for name in names for scale in (4, 2)}
    timings = race({key: lambda p=pair: srdata.measure_shift(p.hr, p.lr) for key, pair in pairs.items()}, rounds=5)
    return Table(
        "Time of `measure_shift`",
        f"One RGB pair with an HR of {image.shape[1]}×{image.shape[0]}.",
        ["LR", "×4", "×2"],
        [[name, timings[name, 4], timings[name, 2]] for name in names],
    )


def tables():
    images = photos()
    yield accuracy(images)
    yield speed(images[0])


if __name__ == "__main__":
    main(tables)
