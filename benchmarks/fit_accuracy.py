"""How well `fit_recipe` finds secret recipes without pairs, and how long it takes."""

import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import srdata
from benchmarks.harness import Table, main
from benchmarks.secret_recipes import degraded, draw_secret, quarters, split_scenes
from srdata import transforms as T
from srdata._quality.fit.fit import fit

SEEDS = range(1000, 1010)  # the method was tuned on those below 100
BLUR, NOISE, QUALITY = (0.15, 0.15), (0.15, 0.7), 5  # what may be missed: a share, or else so many pixels or levels


def write_real(folder, images, secret, as_png):
    """Pillow codes the JPEG. A PNG copy of it loses its header, and a few rows and columns."""
    for index, pair in enumerate(degraded(images, secret.steps(), seed=0)):
        path = Path(folder, f"{index}.{'jpg' if secret.quality else 'png'}")
        options = {"quality": secret.quality, "subsampling": secret.subsampling} if secret.quality else {}
        Image.fromarray(pair.lr).save(path, **options)
        if secret.quality and as_png:
            srdata.write_image(path.with_suffix(".png"), srdata.read_image(path)[3:, 5:])
            path.unlink()


def drawn_values(pipeline):
    """The mean blur, noise at middle gray and JPEG quality that a pipeline draws. No JPEG counts as 100."""
    rows = []
    for index in range(200):
        blur, variance, quality = 0, 0, 100
        for step in pipeline.plan((240, 240, 3), index=index).steps:
            values = step.values
            if step.kind == "gaussian_noise":
                variance += values["sigma"] ** 2
            elif step.kind == "poisson_noise":
                variance += values["gain"] ** 2 * 255 * 128 / values["peak"]
            blur = values.get("sigma_x", blur)
            quality = values.get("quality", quality)
        rows.append((blur, variance**0.5, quality))
    return np.mean(rows, axis=0)


def trial(real_scenes, clean, secret, as_png):
    """The true and the found values."""
    with tempfile.TemporaryDirectory() as folder:
        write_real(folder, real_scenes, secret, as_png)
        fitted = srdata.fit_recipe(folder, hr=clean, scale=secret.scale)
    return (secret.blur, secret.noise, secret.quality or 100), drawn_values(srdata.Pipeline(fitted.transforms, seed=0))


def accuracy(trial):
    tuning, held_out = split_scenes()
    settings = (held_out.urban, tuning.photos + held_out.photos), (quarters(held_out.photos), tuning.urban)
    rows = []
    for scale in (1, 2, 3, 4):
        results = [trial(*settings[seed % 2], draw_secret(scale, seed), seed % 4 < 2) for seed in SEEDS]
        true, found = np.array(results).swapaxes(0, 1)
        errors = np.abs(found - true)
        allowed = [np.maximum(share * true[:, at], margin) for at, (share, margin) in enumerate((BLUR, NOISE))]
        row = [f"×{scale}"]
        for error, most, digits in zip(errors.T, (*allowed, QUALITY), (2, 2, 1), strict=True):
            row += [
                f"{np.sum(error <= most)} of {len(error)}",
                f"{np.median(error):.{digits}f} / {error.max():.{digits}f}",
            ]
        rows.append(row)
    return Table(
        "Accuracy of `fit_recipe` without pairs",
        "A secret is a degradation that the fit must find. "
        "Each has a Gaussian blur of σ 0.6 to 3 HR px, a bicubic downscale, and gray or colour noise of σ 1 to "
        "15. Six in ten have a JPEG of quality 45 to 95, as a JPEG file or as a cropped PNG copy. The fit sees 12 "
        "pictures: of Urban100 with 6 photographs as HR, or quarters of 3 photographs with Urban100 as HR. Neither the "
        "secrets nor those 12 scenes were used to tune it. Blur is found if it is within 15% or 0.15 px, noise within "
        "15% or 0.7 levels, and the quality within 5. Errors are the median and the largest.",
        ["Scale", "Blur found", "Error, HR px", "Noise found", "Error, levels", "JPEG found", "Error"],
        rows,
    )


def speed():
    tuning, _ = split_scenes()
    steps = [T.GaussianBlur((0.5, 2)), T.Downscale(2), T.GaussianNoise((2, 10)), T.JPEG((50, 90))]
    real = [pair.lr for pair in degraded((34 * tuning.photos)[:100], steps, seed=0)]
    rows = []
    for count in (12, 100):
        start = time.process_time()
        fit(srdata.open_source(real[:count]), srdata.open_source(tuning.urban), 2, None, None)
        rows.append([count, f"{time.process_time() - start:.0f} s"])
    method = "Pictures of about 1,000×700 pixels in memory, at ×2, with the report."
    return Table("Time of `srdata fit` without pairs", method, ["Pictures", "CPU time"], rows)


def tables(trial=trial):
    yield accuracy(trial)
    yield speed()


if __name__ == "__main__":
    main(tables)
