"""What a dataset holds."""

import hashlib
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import srdata
from srdata import recipes
from srdata import transforms as T
from tests.generate.support import assert_same, bicubic, names_in, noisy, pairs_of, picture, put, records, snapshot


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_set5_equals_the_published_files(reference_data, out, scale):
    srdata.generate(reference_data / "set5/HR", out, bicubic(scale))
    published = srdata.open_source(reference_data / f"set5/LR_uint8_symmetric/x{scale}")
    ours = srdata.open_source(out / f"lr_x{scale}")
    assert len(ours) == 5
    assert_same(ours, published)


def test_layout_and_trim(tmp_path, out):
    image = picture((301, 502, 3))
    put(tmp_path / "src", "city/night.bmp", image)
    (tmp_path / "src/notes.txt").write_text("not an image")
    (tmp_path / "src/._night.png").write_bytes(b"hidden")
    report = srdata.generate(tmp_path / "src", out, bicubic())
    assert [name for name in names_in(out) if not name.startswith(".")] == [
        "hr/city/night.png",
        "lr_x4/city/night.png",
        "manifest.jsonl",
        "meta_info.txt",
        "srdata-dataset.json",
    ]
    hr, lr = (srdata.read_image(out / role / "city/night.png") for role in ("hr", "lr_x4"))
    assert_same((hr, lr), (image[:300, :500], srdata.resize(image[:300, :500], (75, 125))))
    assert (out / "meta_info.txt").read_text() == "city/night.png (300,500,3)\n"
    assert (report.sources, report.pairs, report.finished) == (1, 1, True)
    assert report.size == sum(path.stat().st_size for path in out.rglob("*.png"))


def test_an_unchanged_plain_png_is_copied_and_any_other_is_encoded(tmp_path, out):
    src = tmp_path / "src"
    src.mkdir()
    image = Image.fromarray(picture())
    image.save(src / "plain.png")
    image.quantize().save(src / "palette.png")
    image.convert("L").save(src / "gray.png")
    image.crop((0, 0, 47, 32)).save(src / "trimmed.png")
    srdata.generate(src, out, bicubic(), mode="rgb")
    assert snapshot(src).items() & snapshot(out / "hr").items() == {("plain.png", snapshot(src)["plain.png"])}
    assert {hr.shape for hr, _ in pairs_of(out).values()} == {(32, 48, 3), (32, 44, 3)}

    srdata.generate(src / "plain.png", tmp_path / "sharpened", srdata.Pipeline(recipes.realesrgan(4)))
    assert not np.array_equal(pairs_of(tmp_path / "sharpened")["plain"][0], np.asarray(image))


def test_several_scales_share_one_hr(tmp_path, out):
    image = picture((50, 67, 3))
    put(tmp_path / "src", "a.png", image)
    srdata.generate(tmp_path / "src", out, [bicubic(scale) for scale in (4, 2, 3, 1.5)])
    hr = image[:48, :60]
    for scale in (1.5, 2, 3, 4):
        assert_same(pairs_of(out, f"lr_x{scale}")["a"], (hr, srdata.resize(hr, (int(48 / scale), int(60 / scale)))))
    assert_same(srdata.open_source(out, lr=out / "lr_x3")[0], pairs_of(out, "lr_x3")["a"])
    for lr in (None, "lr_x8", tmp_path / "lr_x2"):
        with pytest.raises(ValueError, match="lr='lr_x2' or lr='lr_x3'"):
            srdata.open_source(out, lr=lr)


@pytest.mark.parametrize("first", [[], [T.RandomCrop(24), T.RandomFlip()]])
def test_copies_are_the_epochs_of_the_stored_pipeline(src, out, first):
    pipeline = srdata.Pipeline([*first, *noisy().transforms], seed=3)
    srdata.generate(src, out, pipeline, copies=3)
    pairs = pairs_of(out)
    assert len({lr.tobytes() for _, lr in pairs.values()}) == 18
    for record in records(out):
        for copy in range(3):
            pair = pipeline(srdata.read_image(src / record["source"]), index=record["sample_index"], epoch=copy)
            assert_same(pairs[f"{record['stem']}_c{copy}"], (pair.hr, pair.lr))


def test_tiles_are_cut_together_and_cover_the_edges(tmp_path, out):
    put(tmp_path / "src", "a.png", picture((45, 58, 3)))
    srdata.generate(tmp_path / "src", tmp_path / "whole", noisy())
    hr, lr = pairs_of(tmp_path / "whole")["a"]
    srdata.generate(tmp_path / "src", out, noisy(), tile=24, stride=16)
    corners = [(top, left) for top in (0, 16, 20) for left in (0, 16, 32)]
    tiles = pairs_of(out)
    assert list(tiles) == [f"a_s00{number}" for number in range(1, 10)]
    for (y, x), tile in zip(corners, tiles.values(), strict=True):
        assert_same(tile, (hr[y : y + 24, x : x + 24], lr[y // 4 : y // 4 + 6, x // 4 : x // 4 + 6]))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_flat_tiles_are_left_out_and_counted(tmp_path, out, dtype):
    image = np.zeros((16, 48), np.float64)
    image[::2, 16:32] = 2 / 255  # half of all neighbours differ by 2, so the mean is 1
    image[::2, 32:] = 4 / 255
    white = 1 if dtype is np.float32 else np.iinfo(dtype).max
    put(tmp_path / "src", "a.tif", (image * white + (white > 1) / 2).astype(dtype))
    pipeline = srdata.Pipeline(bicubic().transforms, white_level=white)  # so dark a uint16 might have fewer bits
    report = srdata.generate(tmp_path / "src", out, pipeline, tile=16, skip_flat=1.5)
    assert list(pairs_of(out)) == ["a_s003"]
    assert report.flat_tiles == records(out)[0]["flat_tiles"] == 2
    assert "Flat, so left out: 2 tiles." in str(report)


def test_an_image_smaller_than_the_tile(tmp_path):
    src, tiny = tmp_path / "src", picture((12, 40, 3))
    put(src, "tiny.png", tiny)
    put(src, "fits.png", picture((32, 32, 3)))
    with pytest.raises(srdata.ImageError, match=r"tiny.png: It is 12x40 .* 32x32.* pad or skip"):
        srdata.generate(src, tmp_path / "error", bicubic(), tile=32)
    assert list(pairs_of(tmp_path / "error")) == ["fits_s001"]

    report = srdata.generate(src, tmp_path / "skip", bicubic(), tile=32, small="skip")
    assert (report.pairs, report.skipped) == (1, 1)
    assert [record["source"] for record in records(tmp_path / "skip") if record["skipped"]] == ["tiny.png"]

    report = srdata.generate(src, tmp_path / "pad", bicubic(), tile=32, small="pad")
    assert (report.pairs, report.padded) == (3, 1)
    hr = np.pad(tiny, [(0, 20), (0, 0), (0, 0)], "symmetric")
    lr = np.pad(srdata.resize(tiny, factor=1 / 4), [(0, 5), (0, 0), (0, 0)], "symmetric")
    assert_same(pairs_of(tmp_path / "pad")["tiny_s002"], (hr[:, 8:], lr[:, 2:]))


def test_an_image_smaller_than_the_crop_or_the_scale(tmp_path, out):
    for side in (3, 20, 32):
        put(tmp_path / "src", f"{side}.png", picture((side, side, 3)))
    pipeline = srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(32)])
    with pytest.raises(srdata.ImageError, match=r"(?s)20.png: RandomCrop.*3.png: The image is 3x3"):
        srdata.generate(tmp_path / "src", tmp_path / "error", pipeline)
    assert srdata.generate(tmp_path / "src", out, pipeline, small="skip").skipped == 2


def test_every_pair_can_be_made_again_from_the_manifest(src, out):
    pipelines = [srdata.Pipeline(recipes.realesrgan(scale)) for scale in (2, 4)]
    srdata.generate(src, out, pipelines, copies=2, tile=(40, 32), small="pad")
    checked = 0
    for record in records(out):
        assert record["sha256"] == snapshot(src)[record["source"]]
        for pair in record["pairs"]:
            for role, text in pair["plans"].items():
                again = srdata.apply(srdata.Plan.from_json(text), srdata.read_image(src / record["source"]))
                for image, pixels in ((pair["images"]["hr"], again.hr), (pair["images"][role], again.lr)):
                    assert_same([srdata.read_image(out / image["file"])], [pixels])
                    assert hashlib.sha256((out / image["file"]).read_bytes()).hexdigest() == image["sha256"]
                checked += 1
    assert checked == 6 * 2 * 2 * 2


def test_names_never_collide(tmp_path, out):
    stems = {
        "A/1.png": "A/1",
        "B/1.png": "B/1",
        "img.v2.png": "img.v2",
        "café.png": "café",
        "box2.png": "box2",
        "box3.png": "box3",
        "a.png": "a",
        "a.bmp": "a.bmp~2",
        "a.jpg": "a.jpg",
        "a.bmp.png": "a.bmp",
        "B.webp": "B",  # one name with the next, where case is ignored
        "b.tif": "b.tif",
        "c.bmp": "c.bmp",
        "c.png/d.png": "c.png/d",
        "[red]x $(y).png": "[red]x $(y)",
    }
    if sys.platform == "linux":
        stems |= {"line\nbreak.png": "line_break", "back\\slash.png": "back_slash", "\udcff.png": "\udcff"}
    for seed, name in enumerate(stems):
        put(tmp_path / "src", name, picture(seed=seed))
    srdata.generate(tmp_path / "src", out, bicubic())
    assert {record["source"]: record["stem"] for record in records(out)} == stems
    pairs = pairs_of(out)
    for name, stem in stems.items():
        assert_same(pairs[stem][:1], [srdata.read_image(tmp_path / "src" / name)])
    assert len((out / "meta_info.txt").read_bytes().splitlines()) == len(stems)


def test_bad_files_are_named_after_the_others_are_done(src, out):
    (src / "empty.png").write_bytes(b"")
    (src / "sub/cut.png").write_bytes((src / "0.png").read_bytes()[:-40])
    put(src, "huge.npy", np.full((8, 8), np.inf, np.float32))
    put(src, "n" * 251 + ".png", picture())  # its tiles' names are too long
    with pytest.raises(srdata.ImageError) as caught:
        srdata.generate(src, out, bicubic(), tile=8)
    for part in ("from 6 images", "4 faults", "empty.png is empty", "sub/cut.png is cut", "huge.npy: ", "Rename"):
        assert part in str(caught.value)
    assert {name.split("_")[0] for name in pairs_of(out)} == {"0", "2", "4", "sub/1", "sub/3", "sub/5"}
    assert sum(bool(record["error"]) for record in records(out)) == 4
    assert str(src) not in (out / "manifest.jsonl").read_text()


def test_a_list_file_picks_the_sources(src, tmp_path, out):
    (src / "list.txt").write_text("sub/1.png\n0.png\n0.png\n")
    srdata.generate(src / "list.txt", out, bicubic())
    assert list(pairs_of(out)) == ["0", "sub/1"]
    (src / "sub/list.txt").write_text(f"../0.png\n{src / 'sub/3.png'}\n")
    srdata.generate(src / "sub/list.txt", tmp_path / "above", bicubic())
    assert list(pairs_of(tmp_path / "above")) == ["0", "sub/3"]


@pytest.mark.parametrize("format", ["png", "pack"])
def test_a_dry_run_counts_and_writes_nothing(src, out, format):
    put(src, "tiny.png", picture((8, 8, 3)))
    options = {"copies": 2, "tile": 16, "small": "skip", "format": format}
    expected = srdata.generate(src, out, noisy(), dry_run=True, **options)
    assert not out.exists()
    assert "Would make" in str(expected)
    actual = srdata.generate(src, out, noisy(), **options)
    # The estimate is exact here, since so few sources are all in its sample.
    assert (expected.pairs, expected.skipped, expected.size) == (actual.pairs, 1, actual.size)


def test_a_script_needs_no_main_guard_and_may_use_a_lambda(src, out, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, srdata\n"
        "from srdata import transforms as T\n"
        "pipeline = srdata.Pipeline([T.Downscale(4), T.Apply(lambda image: 255 - image)])\n"
        "print(srdata.generate(*sys.argv[1:], pipeline, workers=2).reused)\n"
    )
    command = [sys.executable, script, src, out]
    assert [subprocess.check_output(command, text=True).strip() for _ in range(2)] == ["0", "6"]
    hr, lr = pairs_of(out)["0"]
    assert_same([lr], [255 - srdata.resize(hr, factor=1 / 4)])
