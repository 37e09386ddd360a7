import json

import cv2
import numpy as np
import pytest

import srdata
from benchmarks.camera_pairs import bent_error, bent_pair, camera_pair, corner_error, photograph, similarity, to_bytes
from srdata._plan.pixels import pixel_format
from srdata._quality.align.align import AlignOptions, register
from tests.marks import slow
from tests.quality.pictures import leaves, shrink


def scene(seed=0):
    return cv2.cvtColor(leaves(seed, (640, 640)), cv2.COLOR_RGB2GRAY)


def taken(matrix, size, window=np.s_[:, :], seed=0, noise=2):
    """HR is a window of the scene, and `matrix` takes LR to the whole scene. Gives the matrix to HR too."""
    lr = photograph(scene(seed), matrix, size) + np.random.default_rng(seed).normal(0, noise, size)
    top, left = (part.start or 0 for part in window)
    return scene(seed)[window], to_bytes(lr), np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ matrix


def shared_error(found, truth, hr):
    """In HR pixels, at the worst corner of HR."""
    return corner_error(truth @ np.linalg.inv(found.matrix), np.eye(3), hr.shape)


def test_a_known_warp_is_found_under_an_unknown_blur():
    for scale, bound in ((2, 0.02), (4, 0.07)):
        pairs = [camera_pair(leaves(0, (640, 640)), scale, seed, side=320) for seed in range(3)]
        found = [srdata.align(hr, lr) for hr, lr, _ in pairs]
        errors = [corner_error(each.matrix, truth, lr.shape) for each, (_, lr, truth) in zip(found, pairs, strict=True)]
        assert np.median(errors) < bound
        assert all(each.lens is None and each.valid.all() for each in found)
        assert all(each.reliable and error < 4 * each.error for each, error in zip(found, errors, strict=True))


@pytest.mark.parametrize(
    ("zoom", "degrees", "size", "window", "scale"),
    [
        (2.9, 1, (200, 200), np.s_[200:400, 230:430], 3),  # two focal lengths on one sensor
        (2.4, -12, (180, 200), np.s_[150:450, 200:460], 2),
        (6.2, 0, (100, 100), np.s_[40:300, 330:600], 6),
        (1.1, 3, (120, 150), np.s_[100:500, 100:600], 1),  # here LR sees less than HR
    ],
)
def test_the_zoom_is_found_and_the_result_is_aligned(zoom, degrees, size, window, scale):
    hr, lr, truth = taken(similarity(zoom, degrees, np.divide(size[::-1], 2), (320.3, 319.6)), size, window)
    found = srdata.align(hr, lr)
    assert found.reliable and found.hr.shape == tuple(scale * side for side in found.lr.shape)
    assert min(shared_error(found, truth, hr), corner_error(found.matrix, truth, lr.shape)) < 0.2
    assert found.lr.size > 0.55 * min(lr.size, hr.size / zoom**2)
    shift = srdata.measure_shift(found.hr, found.lr)
    assert shift.reliable and max(abs(shift.dy), abs(shift.dx)) < 0.1
    top, left = np.unravel_index(
        cv2.matchTemplate(lr, found.lr, cv2.TM_SQDIFF).argmin(), np.add(lr.shape, 1) - found.lr.shape
    )
    assert np.array_equal(lr[top:, left:][: len(found.lr), : found.lr.shape[1]], found.lr)


def test_an_aligned_pair_keeps_its_size():
    found = srdata.align(leaves(), shrink(leaves()))
    assert corner_error(found.matrix, np.diag([4, 4, 1]), found.lr.shape) < 0.05
    assert np.array_equal(found.lr, shrink(leaves())) and srdata.metrics.psnr(leaves(), found.hr) > 50


def test_each_model_keeps_to_its_terms():
    hr, lr, truth = taken(similarity(3, 0, (0, 0), (21.3, 10.6)), (96, 96), np.s_[:320, :320])
    shift, turn, affine = (srdata.align(hr, lr, model=model).matrix for model in ("shift", "similarity", "affine"))
    np.testing.assert_allclose(shift[:, :2], truth[:, :2], atol=1e-9)
    np.testing.assert_allclose([turn[0, 0], turn[0, 1]], [turn[1, 1], -turn[1, 0]], atol=1e-9)
    np.testing.assert_allclose(affine[2], [0, 0, 1], atol=1e-12)
    assert all(corner_error(matrix, truth, lr.shape) < 0.1 for matrix in (shift, turn, affine))


@pytest.mark.slow
def test_perspective_is_found_by_default_and_an_affine_model_says_that_it_lacks_it():
    hr, lr, truth = taken(np.array([[3.1, 0.05, 20], [0.02, 3.1, 25], [2e-4, 1e-4, 1]]), (180, 180))
    for found in (srdata.align(hr, lr), srdata.align(hr, lr, model="homography")):
        assert found.reliable and found.lens is None and corner_error(found.matrix, truth, lr.shape) < 0.1
    plain = srdata.align(hr, lr, model="affine")
    assert not plain.reliable and "homography" in str(plain)


def test_a_moving_object_does_not_pull_and_is_not_valid():
    matrix = similarity(4, 0.5, (0, 0), (14.4, 9.7))
    hr, lr, truth = taken(matrix, (150, 150))
    lr[20:90, 10:80] = taken(matrix @ similarity(1, 0, (0, 0), (0.8, 0.5)), (150, 150))[1][20:90, 10:80]
    lr[100:140, 90:140] = scene(1)[:40, :50]
    found = srdata.align(hr, lr)
    assert found.reliable and corner_error(found.matrix, truth, lr.shape) < 0.1
    moved = np.zeros((600, 600), bool)
    moved[80:360, 40:320] = moved[400:560, 360:560] = True
    assert not found.valid[moved[: len(found.hr), : found.hr.shape[1]]].any()
    assert found.valid[:320, 400:].all() and found.valid[440:, :280].all()


@pytest.mark.parametrize(("scale", "radial", "centre"), [(2, -0.01, (0, 0)), (4, 0.03, (0.1, -0.15))])
def test_a_lens_is_modelled_out_to_the_corners(scale, radial, centre):
    hr, lr, truth = bent_pair(scene()[:384, :512], scale, radial, centre=centre)
    found = srdata.align(hr, lr)
    assert found.reliable and found.valid.all() and bent_error(found, lr, truth) < 0.3
    assert found.lens.k1 == pytest.approx(radial, rel=0.15)
    corner = srdata.measure_shift(found.hr[:128, :128], found.lr[: 128 // scale, : 128 // scale])
    assert np.hypot(corner.dy, corner.dx) < 0.1


def remapped(hr, across):
    """An LR at half the size, whose content comes from `across(y, x)` HR pixels further right."""
    y, x = np.indices(hr.shape, np.float32)
    return shrink(cv2.remap(hr, x + across(y, x).astype("f"), y, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT), 2)


def test_the_worst_region_decides():
    """One region in sixteen is off, by less than would make it invalid."""
    hr = scene()[:384, :384]
    lr = remapped(hr, lambda y, x: 0.85 * np.exp(-(((y - 144) / 56) ** 16) - ((x - 144) / 56) ** 16))
    found = srdata.align(hr, to_bytes(lr + np.random.default_rng(0).normal(0, 2, lr.shape)))
    assert not found.reliable and 0.7 < found.error < 1 and "stay" in str(found)


def test_a_model_that_leaves_what_check_would_find_is_unreliable():
    hr, lr, _ = taken(similarity(2, 0.1, (0, 0), (3, 3)), (150, 150), np.s_[:320, :320])
    assert "Try the model auto" in str(srdata.align(hr, lr, model="shift"))


def test_parallax_is_not_valid_and_the_rest_is_aligned():
    hr = scene()[:384, :384]
    found = srdata.align(hr, remapped(hr, lambda y, x: 1.6 * (y > 240) * (abs(x - 190) < 90)))
    assert found.reliable and corner_error(found.matrix, np.diag([2, 2, 1]), found.lr.shape) < 0.1
    assert not found.valid[240:, 100:280].any() and found.valid[:200].all()


def test_a_plain_object_is_not_valid_within():
    hr = scene()[:384, :384]
    lr = shrink(hr, 2).copy()
    lr[60:130, 40:110] = 255
    found = srdata.align(hr, lr)
    assert found.reliable and not found.valid[120:260, 80:220].any() and found.valid.mean() > 0.7


def test_a_smaller_scale_is_antialiased():
    hr = scene()[:320, :320]
    found = srdata.align(hr, shrink(hr), scale=2)
    assert srdata.metrics.psnr(shrink(hr, 2), found.hr) > 45


def test_match_gives_hr_the_tone_of_lr():
    hr = leaves()
    mix = np.array([[0.7, 0.1, 0], [0, 0.8, 0.05], [0.05, 0, 0.6]])
    for match, toned in (("brightness", hr * 0.7 + 20), ("colour", hr @ mix.T + (5, 10, 30))):
        lr = to_bytes(shrink(toned, 2))
        lr[10:40, 10:40] = 250
        found = srdata.align(hr, lr, match=match)
        assert np.array_equal(found.lr, lr) and np.abs(found.hr - toned).mean() < 0.5
    assert np.abs(srdata.align(hr, lr).hr - hr.astype(float)).mean() < 0.5


@pytest.mark.parametrize(("dtype", "gain", "offset"), [("uint16", 16, 0), ("int16", 10, -1000), ("float32", 30, -900)])
def test_other_depths_keep_their_range(dtype, gain, offset):
    hr = (np.dstack([leaves(), leaves(1)[..., :2]]) * float(gain) + offset).astype(dtype)
    lr = hr.reshape(120, 2, 144, 2, 5).mean(axis=(1, 3)).astype(dtype)
    found = srdata.align(hr[3:], lr, match="brightness")
    assert found.reliable and found.hr.dtype == dtype and np.abs(found.hr - hr[4:].astype(float)).mean() < gain / 2


@pytest.mark.slow
def test_what_cannot_be_aligned_is_unreliable():
    flat, stripes = np.full((128, 128), 90, np.uint8), np.tile(scene()[0, :128], (128, 1))
    hr = scene()[:192, :192]
    cases = (hr, shrink(scene(1)[:192, :192], 2)), (flat, flat[:64, :64]), (stripes, shrink(stripes, 2))
    for first, second in (*cases, (shrink(hr, 2), hr), (hr[:12], hr[:12]), (hr, shrink(hr, 2)[::-1])):
        found = srdata.align(first, second)
        assert not found.reliable and found.error > 0.45 and "unreliable" in str(found)


def test_bad_input_is_named():
    hr, lr = leaves(), shrink(leaves())
    for options, message in ({"model": "afine"}, "'affine'"), ({"match": "color"}, "'colour'"), ({"scale": 0}, "scale"):
        with pytest.raises(ValueError, match=message):
            srdata.align(hr, lr, **options)
    with pytest.raises(srdata.ImageError, match="same dtype and channels"):
        srdata.align(hr, lr[..., 0])
    with pytest.raises(srdata.ImageError, match="infinity"):
        srdata.align(hr / 255, np.full(lr.shape, np.inf))


def test_the_plan_makes_the_pair_again_and_a_window_is_a_crop():
    hr, lr = leaves()[5:, 3:], shrink(leaves(), 2)
    plan = register(hr, lr, AlignOptions(None, "affine", "colour"), pixel_format(3, hr.dtype, None, None, None)).plan
    found, document = srdata.align(hr, lr, match="colour"), json.loads(plan.to_json())
    again = srdata.apply(srdata.Plan.from_json(json.dumps(document)), hr, lr)
    assert np.array_equal(again.hr, found.hr) and np.array_equal(again.lr, found.lr) and not plan.verified
    document["steps"] += [
        {"step": "window", "on": on, "top": 7 * s, "left": 9 * s, "size": [16 * s, 16 * s]}
        for on, s in (("hr", 2), ("lr", 1))
    ]
    assert np.array_equal(srdata.apply(srdata.Plan.from_json(json.dumps(document)), hr, lr).hr, found.hr[14:46, 18:50])
    document["steps"].append(document["steps"][0])
    with pytest.raises(ValueError, match="only be the first step"):
        srdata.Plan.from_json(json.dumps(document))


@pytest.mark.parametrize("pattern", [slow("upright"), "slanted", slow("rings")])
def test_noise_does_not_pass_for_detail_along_stripes(pattern):
    (y, x), rng = np.mgrid[:192, :192], np.random.default_rng(0)
    places = {"upright": x, "slanted": x + 0.4 * y, "rings": np.hypot(x - 90, y - 100)}[pattern]
    for seed in range(3):
        hr = np.interp(places, np.arange(640), scene(seed)[0])
        lr = srdata.resize(hr, factor=1 / 2)
        found = srdata.align(to_bytes(hr + rng.normal(0, 5, hr.shape)), to_bytes(lr + rng.normal(0, 1, lr.shape)))
        assert not found.reliable and "in one direction only" in str(found)


def test_a_stored_warp_means_what_it_says():
    """The kernel reproduces a ramp, so the result can be worked out by hand."""
    text = """{"format":"srdata-plan","version":1,"shape":[30,41],"lr_shape":[4,5],"dtype":"uint8","white_level":255,
    "allow_shift":false,"steps":[{"step":"warp","on":"hr","matrix":[[1,0.5,8],[0,1,5.25],[0,0,1]],"size":[8,10],
    "width":1,"colours":[[2,1]]},{"step":"quantize","on":"hr","levels":255}]}"""
    y, x = np.mgrid[:30, :41]
    pair = srdata.apply(srdata.Plan.from_json(text), (2 * x + 2 * y).astype(np.uint8), np.zeros((4, 5), np.uint8))
    assert np.array_equal(pair.hr, (2 * (2 * (x + 0.5 * y + 8.25) + 2 * (y + 5.25)) + 1)[:8, :10])


def test_a_stored_lens_means_what_it_says():
    text = """{"format":"srdata-plan","version":1,"shape":[30,41],"lr_shape":[8,10],"dtype":"float32","white_level":1,
    "allow_shift":false,"steps":[{"step":"warp","on":"hr","matrix":[[1,0,12],[0,1,10],[0,0,1]],"size":[8,10],
    "width":1,"lens":[[5,4,4,0.1,0,0,0]]}]}"""
    y, x = np.mgrid[:30, :41].astype(np.float32) + 0.5
    pair = srdata.apply(srdata.Plan.from_json(text), x / 64, np.zeros((8, 10), np.float32))
    expected = x + 12 + 0.1 * (x - 5) * ((x - 5) ** 2 + (y - 4) ** 2) / 16
    np.testing.assert_allclose(pair.hr * 64, expected[:8, :10], atol=1e-3)  # positions are read to 1/1024
    with pytest.raises(ValueError, match="radius"):
        srdata.Plan.from_json(text.replace("[[5,4,4,", "[[5,4,0,"))
