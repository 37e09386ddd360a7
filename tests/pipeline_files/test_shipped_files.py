"""The ready-made pipelines."""

import numpy as np
import pytest

from srdata import Pipeline
from srdata import transforms as T
from srdata._pipeline.file.vocabulary import SHIPPED
from srdata._pipeline.named import pipeline_named
from srdata._showcase import pictures

SIZE = (96, 128)
JOBS = {
    "anime": (2, pictures.dead_leaves),
    "deblocking": (1, pictures.dead_leaves),
    "microscopy-denoising": (1, pictures.cells),
    "phone-photo": (2, pictures.dead_leaves),
    "scanned-text": (2, pictures.printed_page),
    "textures": (4, pictures.dead_leaves),
    "web-jpeg": (4, pictures.dead_leaves),
}


def loaded(name, *more):
    return Pipeline([*Pipeline.load(name).transforms, *more], seed=0)


def test_every_file_has_its_job():
    assert sorted(SHIPPED) == sorted(JOBS)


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
    text = SHIPPED["microscopy-denoising"].read_text().replace("# white_level", "seed: 0\nwhite_level")
    (tmp_path / "12-bit.yaml").write_text(text)
    image = pictures.cells(SIZE) >> 4
    pair = Pipeline.load(tmp_path / "12-bit.yaml")(image, index=0)
    assert pair.lr.mean() == pytest.approx(image.mean(), rel=0.03)


def test_a_name_is_known_anywhere_and_a_file_of_that_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "textures").mkdir()
    assert pipeline_named("textures") == Pipeline.load(SHIPPED["textures"])
    Pipeline([T.Gray()]).save("anime")
    assert Pipeline.load("anime") == Pipeline([T.Gray()])
    with pytest.raises(ValueError, match="Did you mean 'web-jpeg'"):
        pipeline_named("webjpeg")


def test_a_texture_still_tiles():
    pipeline, image = loaded("textures"), pictures.dead_leaves((64, 64))
    for index in range(20):
        rolled = pipeline(np.roll(image, 32, (0, 1)), index=index).lr
        np.testing.assert_array_equal(rolled, np.roll(pipeline(image, index=index).lr, 8, (0, 1)))
