from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata._showcase import pictures
from srdata._showcase.preview import write_preview

PHOTO = pictures.dead_leaves((64, 96))
SHEET = Path("sheet.png")


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for number in range(4):
        srdata.write_image(f"photos/{number}.png", np.roll(PHOTO, 9 * number, axis=0))
    return Path("photos")


def holds(sheet, patch):
    """Whether the patch lies somewhere on the sheet, value for value."""
    corners = np.argwhere((sheet == patch[0, 0]).all(axis=2))
    return any(np.array_equal(sheet[y : y + patch.shape[0], x : x + patch.shape[1]], patch) for y, x in corners)


def test_the_sheet_shows_the_pairs_that_training_would_get(photos):
    draws = write_preview(photos, SHEET, recipe="classical", scale=2, seed=5, count=6)
    samples = [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0), (3, 0)]
    assert [draw.label for draw in draws] == [f"{i}.png, index {i}, epoch {epoch}" for i, epoch in samples]
    sheet, pipeline = srdata.read_image(SHEET), Pipeline(recipes.classical(2), seed=5)
    for index, epoch in samples:
        pair = pipeline(srdata.read_image(photos / f"{index}.png"), index=index, epoch=epoch)
        assert holds(sheet, pair.hr.repeat(2, 0).repeat(2, 1))
        assert holds(sheet, pair.lr.repeat(4, 0).repeat(4, 1))


def test_images_are_spread_over_the_source_and_fixed_recipes_are_drawn_once(photos):
    assert [draw.label[:5] for draw in write_preview(photos, SHEET, count=2)] == ["0.png", "2.png"]
    assert len(write_preview(photos, SHEET, count=9)) == 4


def test_the_sheet_changes_with_the_seed_alone(photos):
    Pipeline(T.GaussianNoise()).save("noise.yaml")
    sheets = []
    for seed in (None, None, 1):
        write_preview(photos, SHEET, recipe="noise.yaml", seed=seed, count=1)
        sheets.append(SHEET.read_bytes())
    assert sheets[0] == sheets[1] != sheets[2]


@pytest.mark.parametrize(
    "image",
    [
        PHOTO[..., 0],
        PHOTO[..., :2],
        pictures.cells((64, 96)),
        (PHOTO / 255).astype(np.float32),
        np.tile(PHOTO, 4),
        PHOTO[:5, :7],
        np.tile(PHOTO[:4], (1, 9, 1)),
    ],
    ids=["gray", "two channels", "16-bit", "float", "12 channels", "tiny", "strip"],
)
def test_any_image_can_be_shown(image, photos):
    srdata.write_image("größe 写真.tif", image)
    (draw,) = write_preview(Path("größe 写真.tif"), SHEET, recipe="dn", count=1)
    assert draw.view.hr.shape[:2] == tuple(min(192, side - side % 3) for side in image.shape[:2])
    assert np.ptp(draw.view.lr) > 30
    assert srdata.read_image(SHEET).shape[1] > 2 * 192


def test_ready_made_pairs_are_shown_as_they_are(photos):
    srdata.generate(photos, "pairs", Pipeline(recipes.dn(2)))
    for draws in (write_preview(Path("pairs"), SHEET), write_preview(Path("pairs/hr"), SHEET, lr=Path("pairs/lr_x2"))):
        np.testing.assert_array_equal(draws[1].view.lr, srdata.read_image("pairs/lr_x2/1.png"))
    with pytest.raises(ValueError, match=r"^0\.png: .*a ready-made LR was supplied"):
        write_preview(Path("pairs"), SHEET, recipe="bicubic")


@pytest.mark.parametrize(
    ("src", "out", "words"),
    [
        ("photos/0.png", "photos/0.png", "part of the source"),
        ("photos", "photos/new.png", "part of the source"),
        ("photos", "elsewhere/../photos/new.png", "part of the source"),
        ("photos/0.png", "photos/1.png", "not a picture that srdata drew"),
        ("sheet.png", "sheet.png", "part of the source"),
        ("list.txt", "sheet.png", "is one of the inputs"),
        ("photos", "sheet.jpg", "End the name in .png"),
    ],
)
def test_no_source_is_written_over_or_added_to(src, out, words, photos):
    write_preview(photos, SHEET, count=1)
    Path("list.txt").write_text("photos/0.png\nsheet.png\n")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    with pytest.raises((ValueError, FileExistsError), match=words):
        write_preview(Path(src), Path(out))
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"count": 0}, "--draws is 0"),
        ({"size": 5000}, "--size is 5000"),
        ({"count": 100, "size": 1024}, "Ask for fewer draws"),
        ({"recipe": "realesrgn"}, "Did you mean 'realesrgan'"),
        ({"recipe": "crop.yaml"}, r"^0\.png: RandomCrop.*the image is 64x96"),
    ],
)
def test_bad_requests_are_named(options, words, photos):
    Pipeline(T.RandomCrop(256)).save("crop.yaml")
    with pytest.raises(ValueError, match=words):
        write_preview(photos, SHEET, **options)
    assert not SHEET.exists()


def test_the_command_prints_plans(cli, photos):
    done = cli("preview", photos / "1.png", "--recipe", "dn", "--draws", 2, "--plans")
    assert done.returncode == 0, done.stderr
    plan = Pipeline(recipes.dn(), seed=0).plan(PHOTO.shape, index=0, epoch=1)
    assert f"1.png, index 0, epoch 1\n{plan}\n" in done.stdout
    assert Path("preview.png").is_file()
