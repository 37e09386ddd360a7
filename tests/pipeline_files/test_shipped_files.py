"""The pipelines in the top-level `transforms/`."""

from pathlib import Path

import numpy as np
import pytest

from srdata import Pipeline
from srdata import transforms as T
from srdata._showcase import pictures

FOLDER = Path(__file__).parents[2] / "transforms"
SIZE = (96, 128)
JOBS = {
    "deblocking": (1, pictures.dead_leaves),
    "microscopy-denoising": (1, pictures.cells),
    "phone-photo": (2, pictures.dead_leaves),
    "scanned-text": (2, pictures.printed_page),
    "web-jpeg": (4, pictures.dead_leaves),
}


def loaded(name, *more):
    return Pipeline([*Pipeline.load(FOLDER / f"{name}.yaml").transforms, *more], seed=0)


def test_every_file_has_its_job():
    assert sorted(path.stem for path in FOLDER.iterdir()) == sorted(JOBS)


@pytest.mark.parametrize("name", JOBS)
def test_lr_is_degraded_and_still_shows_hr(name):
    scale, picture = JOBS[name]
    pipeline, image = loaded(name), picture(SIZE)
    for index in range(12):
        pair = pipeline(image, index=index)
        assert (pair.plan.scale, pair.plan.verified, pair.lr.dtype) == (scale, True, image.dtype)
        clean = Pipeline(T.Downscale(scale))(pair.hr).lr
        assert not np.array_equal(pair.lr, clean)
        assert np.corrcoef(pair.lr.ravel(), clean.ravel())[0, 1] > 0.75


@pytest.mark.parametrize("name", JOBS)
def test_a_crop_can_follow_on_any_kind_of_image(name):
    scale, _ = JOBS[name]
    for image in (pictures.dead_leaves((67, 75)), pictures.cells((67, 75)), pictures.zone_plate((67, 75)) / 255):
        pair = loaded(name, T.RandomCrop(48))(image, index=1)
        assert pair.lr.shape == (48 // scale, 48 // scale, *image.shape[2:])


def test_the_white_level_that_microscopy_offers_works(tmp_path):
    text = (FOLDER / "microscopy-denoising.yaml").read_text().replace("# white_level", "seed: 0\nwhite_level")
    (tmp_path / "12-bit.yaml").write_text(text)
    image = pictures.cells(SIZE) >> 4
    pair = Pipeline.load(tmp_path / "12-bit.yaml")(image, index=0)
    assert pair.lr.mean() == pytest.approx(image.mean(), rel=0.03)
