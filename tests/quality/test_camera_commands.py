import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import srdata
from benchmarks.camera_pairs import bent_pair
from srdata import transforms as T
from srdata._cli import build_app
from tests.marks import slow
from tests.quality.pictures import leaves, shrink


def run(*arguments):
    return CliRunner().invoke(build_app(), [*map(str, arguments)], catch_exceptions=False)


def records(out):
    return {record["source"]: record for record in map(json.loads, (out / "manifest.jsonl").read_text().splitlines())}


@pytest.fixture
def taken(tmp_path):
    """Three pairs whose sizes fit no scale."""
    for side in ("hr", "lr"):
        (tmp_path / side).mkdir()
    for seed in range(3):
        srdata.write_image(tmp_path / f"hr/{seed}.png", leaves(seed)[5 + seed : 200, 11:230])
        srdata.write_image(tmp_path / f"lr/{seed}.png", shrink(leaves(seed), 2))
    return tmp_path / "hr", tmp_path / "lr"


def test_from_two_folders_to_a_recipe(taken, tmp_path):
    out, recipe = tmp_path / "out", tmp_path / "recipe.yaml"
    with pytest.raises(srdata.AlignmentError, match="srdata align"):
        run("fit", taken[0], recipe, "--lr", taken[1])
    assert run("align", *taken, out, "--match", "colour").exit_code == 0
    (pair,), given = records(out)["1.png"]["pairs"], [srdata.read_image(side / "1.png") for side in taken]
    np.testing.assert_allclose(pair["alignment"]["matrix"], [[2, 0, -11], [0, 2, -6], [0, 0, 1]], atol=0.02)
    again = srdata.apply(srdata.Plan.from_json(pair["plans"]["lr_x2"]), *given)
    for made in (again, srdata.align(*given, match="colour")):
        assert all(map(np.array_equal, (made.hr, made.lr), srdata.open_source(out)[1]))
    assert pair["alignment"]["error"] < 0.05 and (out / "alignment.html").read_text("utf-8").count("<img") == 6
    assert run("check", out).exit_code == 0
    assert "Already made, and verified: 3" in run("align", *taken, out, "--match", "colour").output
    with pytest.raises(ValueError, match="other settings"):
        run("align", *taken, out)

    assert "bicubic" in run("fit", out, recipe).output and srdata.read_image(tmp_path / "recipe.png").std() > 20
    assert srdata.metrics.psnr(shrink(leaves(4), 2), srdata.Pipeline.load(recipe)(leaves(4)).lr, shave=4) > 45
    with pytest.raises(FileExistsError, match="another name"):
        run("fit", out, recipe)


def test_shards_tiles_and_a_pair_that_is_left_out(taken, tmp_path):
    srdata.write_image(taken[1] / "2.png", np.zeros((12, 12, 3), np.uint8))
    out, options = tmp_path / "out", ("--scale", 2, "--tile", 128, "--format", "webdataset")
    results = [run("align", *taken, out, *options, "--shard", f"{shard}/2") for shard in range(2)]
    assert any(result.exit_code == 1 and "2.png: It cannot be aligned" in result.output for result in results)
    assert "2.png" in (out / "alignment.html").read_text("utf-8") and len(srdata.open_source(out)) == 8
    plan = srdata.Plan.from_json(records(out)["0.png"]["pairs"][3]["plans"]["lr_x2"])
    tile = srdata.apply(plan, *(srdata.read_image(side / "0.png") for side in taken))
    assert np.array_equal(tile.hr, srdata.open_source(out)[3][0])


def test_check_names_the_remedy(taken):
    for seed in range(3):
        srdata.write_image(taken[0] / f"{seed}.png", np.roll(leaves(seed), 1, axis=0))
    assert "srdata align HR LR OUT" in run("check", *taken).output


@pytest.mark.slow
def test_city100_is_aligned_afterwards(reference_data, tmp_path):
    given = [f"{reference_data}/city100/{{name}}{side}.png" for side in "HL"]
    assert run("align", *given, tmp_path / "out", "--scale", 1).exit_code == 0
    result = run("check", tmp_path / "out")
    assert result.exit_code == 0 and "Measured on 3 of 3" in result.output and "against HR" not in result.output
    for shift in (srdata.measure_shift(hr, lr) for hr, lr in srdata.open_source(tmp_path / "out")):
        assert max(abs(shift.dy), abs(shift.dx)) < 0.03


def written(folder, pairs):
    for name, images in pairs.items():
        for side, image in zip(("hr", "lr"), images, strict=True):
            (folder / side / name).parent.mkdir(parents=True, exist_ok=True)
            srdata.write_image(folder / side / name, image)
    return folder / "hr", folder / "lr"


def test_a_lens_and_a_moving_object_pass_check_and_crops_avoid_the_object(tmp_path):
    hr, lr, _ = bent_pair(leaves(0, (320, 384))[..., 1], 2, 0.03)
    lr[30:80, 40:100] = leaves(1)[:50, :60, 0]
    out = tmp_path / "out"
    assert run("align", *written(tmp_path, {"a.png": (hr, lr)}), out, "--scale", 2).exit_code == 0
    assert srdata.check(out).ok and "% valid" in (out / "alignment.html").read_text("utf-8")
    (pair,) = records(out)["a.png"]["pairs"]
    again = srdata.apply(srdata.Plan.from_json(pair["plans"]["lr_x2"]), hr, lr)
    assert np.array_equal(again.hr, srdata.open_source(out, mode=None)[0][0]) and 0.6 < pair["alignment"]["valid"] < 0.9

    def crops(**options):
        pipeline = srdata.Pipeline([T.RandomCrop(64)], seed=0)
        loader = srdata.batches(srdata.open_source(out)[[0] * 32], pipeline, 32, fields=["valid"], **options)
        return next(iter(loader))

    batch = crops(min_valid=1)
    assert batch["valid"].shape == (32, 64, 64) and (batch["valid"] == 1).all() and not crops()["valid"].all()


def test_a_sequence_gets_one_window_and_keeps_it(tmp_path):
    def frame(number, jolt):
        scene = leaves(0, (240, 288))[:192, 8 * number :][:, :224]
        return scene[8 + jolt :, 10 - jolt :][:160, :190], shrink(scene, 2)

    given, out = (
        written(tmp_path, {f"a/{at}.png": frame(at, jolt) for at, jolt in enumerate((0, 3, -4))}),
        tmp_path / "out",
    )
    assert run("align", *given, out, "--scale", 2).exit_code == 0
    assert {tuple(record["pairs"][0]["alignment"]["window"]) for record in records(out).values()} == {(6, 82, 7, 98)}
    written(tmp_path, {"a/3.png": frame(3, 8)})
    assert run("align", *given, out, "--scale", 2).exit_code == 0
    ((hr, lr),) = srdata.open_clips(out)
    assert hr.shape == (4, 152, 182, 3) and np.array_equal(lr[3], frame(3, 8)[1][6:82, 7:98])
    shares = [record["pairs"][0]["alignment"]["valid"] for record in records(out).values()]
    assert shares[:3] == [1, 1, 1] and 0.9 < shares[3] < 0.97 and srdata.check(out).ok


def test_numbered_photographs_keep_their_own_windows(taken, tmp_path):
    assert run("align", *taken, tmp_path / "out", "--scale", 2).exit_code == 0
    assert [record["pairs"][0]["alignment"]["window"][0] for record in records(tmp_path / "out").values()] == [3, 3, 4]


def test_the_pages_show_no_absolute_path(taken, tmp_path):
    data = (taken[1] / "2.png").read_bytes()
    (taken[1] / "2.png").write_bytes(data[:200] + bytes(100) + data[300:])
    run("align", *taken, tmp_path / "out", "--scale", 2)
    run("check", *taken, "--html", tmp_path / "check.html")
    run("check", tmp_path / "out", "--html", tmp_path / "out.html")
    for page in ("out/alignment.html", "check.html", "out.html"):
        text = (tmp_path / page).read_text("utf-8")
        assert "2.png" in text and tmp_path.name not in text


@pytest.mark.parametrize("options", [(), slow(("--tile", 96, "--format", "pack"))])
def test_another_exposure_and_a_slight_ripple_pass_check(tmp_path, options):
    hr = leaves(0, (288, 288))
    y, x = np.indices((288, 288), np.float32)
    rippled = cv2.remap(hr, x + 0.3 * np.sin(y / 30), y, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
    given = written(tmp_path, {"a.png": (hr, (shrink(rippled, 2) * 0.8).astype(np.uint8))})
    assert run("align", *given, tmp_path / "out", "--scale", 2, *options).exit_code == 0
    report = srdata.check(tmp_path / "out")
    assert report.ok and "--match colour" in str(report)


def with_parallax(seed):
    """A pair of blur σ 1, in whose lower middle LR lies 4 HR pixels off."""
    hr = leaves(seed, (288, 320))
    moved = hr.copy()
    moved[150:, 90:230] = hr[150:, 94:234]
    return hr, shrink(cv2.GaussianBlur(moved, (0, 0), 1), 2)


def test_what_is_not_valid_stays_out_of_a_fit_and_of_a_mix(tmp_path):
    given, out = (
        written(tmp_path, {f"{name}.png": with_parallax(at) for at, name in enumerate("abc")}),
        tmp_path / "out",
    )
    (given[0] / "cut.png").write_bytes((given[0] / "a.png").read_bytes()[:99])
    (given[1] / "cut.png").write_bytes((given[1] / "a.png").read_bytes())
    result = run("align", *given, out, "--scale", 2, "--unreadable", "skip")
    assert result.exit_code == 0 and "min_valid=0.9" in result.output
    true = shrink(cv2.GaussianBlur(leaves(5), (0, 0), 1), 2)
    assert srdata.metrics.psnr(true, srdata.fit_recipe(out)(leaves(5), index=0).lr, shave=6) > 42

    crop = [T.CenterCrop(256)]
    parts = {
        "made": ([leaves(4, (256, 256))], srdata.Pipeline([T.Downscale(2), *crop]), 1),
        "real": (out, srdata.Pipeline(crop), 1),
    }
    (batch,) = srdata.batches(srdata.mix(parts, 4), batch_size=4, fields=["valid", "source"])
    shares = dict(zip(batch["source"], batch["valid"].mean(axis=(1, 2)), strict=True))
    assert shares["made"] == 1 and 0.5 < shares["real"] < 0.8


@pytest.mark.parametrize("names", [["door", "roof", "wall"], ["IMG_1", "IMG_2", "IMG_3"]])
def test_stills_of_one_scene_keep_their_own_windows(tmp_path, names):
    scene = leaves(0, (256, 320))
    pairs = {f"{name}.png": (scene[:160, 70 * at :][:, :170], shrink(scene, 2)) for at, name in enumerate(names)}
    assert run("align", *written(tmp_path, pairs), tmp_path / "out", "--scale", 2).exit_code == 0
    assert [lr.shape[:2] for _, lr in srdata.open_source(tmp_path / "out")] == [(80, 85)] * 3


def test_tiles_of_frames_open_as_clips_in_time(tmp_path):
    frames = {f"{at:03}.png": (np.full((32, 64, 3), at, np.uint8),) * 2 for at in range(3)}
    hr, _ = written(tmp_path, frames)
    srdata.generate(hr, tmp_path / "out", srdata.Pipeline(T.Downscale(2)), tile=32)
    assert [clip[:, 0, 0, 0].tolist() for clip, _ in srdata.open_clips(tmp_path / "out")] == [[0, 1, 2]] * 2
