"""Ready-made pairs are measured before they are used. Sound ones pass in silence."""

import cv2
import numpy as np
import pytest

import srdata
from srdata import AlignmentError, Pipeline, open_clips, open_source, recipes
from srdata import transforms as T
from srdata._sources import measuring
from tests.generate.support import command
from tests.quality.pictures import degrade, leaves, shrink, write_set
from tests.sources.pictures import noise
from tests.video.footage import write_frames

IMAGES = [leaves(seed, (144, 168)) for seed in range(4)]


def train(source, **options):
    return srdata.batches(source, Pipeline([], **options), num_workers=0)


def as_bytes(values):
    return np.clip(values, 0, 255).round().astype(np.uint8)


def shaken(image):
    rng, kernel = np.random.default_rng(image.sum()), np.zeros((13, 13), np.float32)
    np.add.at(kernel, tuple(6 + rng.integers(-1, 2, (6, 2)).cumsum(0).T), 1 / 6)
    return cv2.filter2D(image, -1, kernel)


def rainy(image):
    drops = np.random.default_rng(0).random(image.shape[:2]) > 0.985
    return as_bytes(image + 2500 * cv2.blur(drops.astype(np.float32), (1, 15))[..., None])


def hazy(image):
    clear = np.linspace(0.1, 0.6, len(image))[:, None, None]
    return as_bytes(image * clear + 230 * (1 - clear))


SOUND = {
    "bicubic": shrink,
    "degraded": lambda image: degrade(image, 4, 0),
    "dark": lambda image: as_bytes(25 * (image / 255) ** 2.5 + np.random.default_rng(0).normal(0, 3, image.shape)),
    "gray": lambda image: shrink(image).mean(2).astype(np.uint8),
    "deep": lambda image: shrink(image).astype(np.uint16) * 257,
    "blank": lambda image: np.full_like(shrink(image), 7),
    "hazy": hazy,
    "rainy": rainy,
    "shaken": shaken,
}
FAULTY = {
    r"shifted by y -1\.[45]\d, x -1\.[45]\d .* one pixel in 4": lambda image: image[::4, ::4],
    r"shifted by y -0\.[45]\d": lambda image: image[::2, ::2],
    r"stretched .* by (2\.9|3\.0)": lambda image: shrink(image, grid="corners"),
    "a copy of HR": lambda image: image,
    "red and blue are swapped": lambda image: shrink(image)[..., ::-1],
    "another scene": lambda image: shrink(leaves(int(image.sum()), image.shape[:2])),
}


@pytest.mark.parametrize("kind", SOUND)
def test_sound_pairs_pass_in_silence(kind, tmp_path, told):
    assert len(train(open_source(*write_set(tmp_path, SOUND[kind], IMAGES)))) == 4
    assert not told()


def test_pairs_that_show_no_scene_pass():
    assert len(train([(noise((96, 96, 3), seed=seed), noise((24, 24, 3), seed=9)) for seed in range(3)])) == 3
    assert len(train([(np.full((96, 96, 3), 90, np.uint8), np.full((48, 48, 3), 20, np.uint8))] * 3)) == 3


@pytest.mark.parametrize("cause", FAULTY)
def test_faulty_pairs_neither_train_nor_are_generated(cause, tmp_path):
    hr, lr = write_set(tmp_path, FAULTY[cause], IMAGES)
    with pytest.raises(AlignmentError, match=cause):
        train(open_source(hr, lr))
    with pytest.raises(AlignmentError, match=cause):
        srdata.generate(hr, tmp_path / "out", lr=lr)
    assert not (tmp_path / "out").exists()
    if cause.startswith(("shifted", "stretched")):
        assert len(train(open_source(hr, lr), allow_shift=True)) == 4
        with pytest.raises(AlignmentError, match=cause):
            srdata.generate(hr, tmp_path / "out", Pipeline([], allow_shift=0.1), lr=lr)
        assert command("generate", hr, tmp_path / "out", "--lr", lr, "--allow-shift", "--workers", 1).exit_code == 0
        assert len(train(tmp_path / "out")) == 4
    else:
        with pytest.raises(AlignmentError, match=cause):
            train(open_source(hr, lr), allow_shift=True)


def test_a_mark_outside_the_window_makes_no_copy():
    marked = (wide := np.tile(IMAGES[0], (1, 10, 1))).copy()
    marked[:20, :20] = 255
    assert len(train([(wide, marked)])) == 1


def test_each_place_of_a_list_is_judged(tmp_path):
    for name in ("sound", "shifted"):
        (tmp_path / name).mkdir()
    sound = write_set(tmp_path / "sound", shrink, IMAGES * 5)
    shifted = write_set(tmp_path / "shifted", lambda image: image[::4, ::4], IMAGES[:3])
    with pytest.raises(AlignmentError, match="such as shifted/hr/"):
        train(open_source([sound[0], shifted[0]], lr=[sound[1], shifted[1]]))


def test_what_was_measured_is_kept_until_a_file_changes(tmp_path, monkeypatch):
    hr, lr = write_set(tmp_path, shrink, IMAGES[:2])
    calls, measure = [], measuring.measure
    monkeypatch.setattr(measuring, "measure", lambda *images, **k: calls.append(1) or measure(*images, **k))
    train(open_source(hr, lr))
    first = len(calls)
    train(open_source(hr, lr))
    assert len(calls) == first > 0
    for index, image in enumerate(IMAGES[:2]):
        srdata.write_image(lr / f"{index}.png", image[::4, ::4])
    with pytest.raises(AlignmentError, match="shifted"):
        train(open_source(hr, lr))


@pytest.mark.parametrize(
    ("offset", "cause"), [(-1, "a frame late"), (0, None), (1, "a frame early"), (2, "2 frames early")]
)
def test_frames_that_are_early_or_late(offset, cause, tmp_path):
    """The camera stands still, so that only the timing is wrong."""
    clip = np.stack([IMAGES[0]] * 14)
    for number, frame in enumerate(clip):
        frame[40:100, 5 * number : 5 * number + 60] = IMAGES[1][:60, :60]
    hr = write_frames(tmp_path / "hr/a", clip[2:12]).parent
    lr = write_frames(tmp_path / "lr/a", [shrink(frame, 2) for frame in clip[2 + offset : 12 + offset]]).parent
    if cause is None:
        assert len(train(open_clips(hr, lr, frames=3))) == 8
    else:
        with pytest.raises(AlignmentError, match=cause):
            train(open_clips(hr, lr, frames=3), allow_shift=True)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_a_trimmed_hr_is_told_from_a_stretched_lr(scale, tmp_path):
    images = [image[: 143 - seed, :167] for seed, image in enumerate(IMAGES)]

    def trim(image):
        return image[: len(image) // scale * scale, : 167 // scale * scale]

    for name in ("trimmed", "stretched"):
        (tmp_path / name).mkdir()
    pairs = open_source(*write_set(tmp_path / "trimmed", lambda image: shrink(trim(image), scale), images))
    assert all(np.array_equal(hr, trim(image)) for (hr, _), image in zip(pairs, images, strict=True))
    with pytest.raises(AlignmentError, match="it is stretched") as raised:
        open_source(*write_set(tmp_path / "stretched", lambda image: shrink(image, scale), images))
    assert "trim=True" not in str(raised.value)


def test_flat_pairs_are_trimmed_only_on_request(tmp_path):
    hr, lr = write_set(tmp_path, shrink, [np.full((99, 99, 3), 50, np.uint8), np.full((99, 103, 3), 50, np.uint8)])
    with pytest.raises(AlignmentError, match="trim=True"):
        open_source(hr, lr)
    assert open_source(hr, lr, trim=True)[0][0].shape == (96, 96, 3)


@pytest.mark.parametrize("lr", ["LR_uint8_symmetric/x3", "LR_BD/x3", "LR_DN/x3"])
def test_set5_as_published(lr, reference_data, told):
    pairs = open_source(reference_data / "set5/HR", reference_data / "set5" / lr)
    assert len(train(pairs)) == 5 and pairs[0][0].shape == (510, 510, 3) and not told()


def test_real_cameras_pass(reference_data, told):
    pairs = open_source(reference_data / "city100/{id}H.png", reference_data / "city100/{id}L.png")
    assert len(train(pairs)) == 3 and len(train(pairs[:1])) == 1 and not told()


@pytest.mark.slow
@pytest.mark.parametrize("recipe", [recipes.realesrgan, recipes.bsrgan])
def test_heavy_degradation_of_photographs_passes(recipe, reference_data):
    pipeline = Pipeline([srdata.transforms.RandomCrop(384), recipe(4)], seed=0)
    made = [pipeline(image, index=index) for index, image in enumerate(open_source(reference_data / "urban")[:12])]
    assert len(train([(pair.hr, pair.lr) for pair in made])) == 12


@pytest.mark.parametrize(("nodata", "dtype"), [(0, "uint16"), (65535, "uint16"), (np.nan, "float32"), (None, "int16")])
def test_the_collar_of_a_scene_neither_shows_a_shift_nor_hides_one(nodata, dtype):
    y, x = np.indices((256, 256)) - 128
    outside = (abs(0.97 * x + 0.24 * y) > 100) | (abs(0.97 * y - 0.24 * x) > 100)
    by_four = Pipeline(T.Downscale(4), nodata=nodata)

    def marked(scene):
        return np.ma.MaskedArray(scene, outside) if nodata is None else np.where(outside, nodata, scene).astype(dtype)

    def pairs(shift):
        scenes = [(np.atleast_3d(leaves(seed, (256, 256)))[..., 0] * 4.0 + 3000).astype(dtype) for seed in range(3)]
        return [(marked(scene), by_four(marked(np.roll(scene, shift, 0))).lr) for scene in scenes]

    pipeline = Pipeline(T.Normalize(), nodata=nodata)
    assert len(srdata.batches(pairs(0), pipeline)) == 3
    with pytest.raises(AlignmentError, match=r"LR is shifted by y -(2\.0|1\.9)"):
        srdata.batches(pairs(2), pipeline)
