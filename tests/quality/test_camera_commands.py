import json

import numpy as np
import pytest
from typer.testing import CliRunner

import srdata
from srdata._cli import build_app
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
