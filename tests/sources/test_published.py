"""The lines that docs/sources.md gives for well-known datasets, on folders laid out as those are."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata import ImageError, Pipeline, open_source, write_image
from srdata import transforms as T
from tests.quality.pictures import leaves
from tests.sources.pictures import assert_same, fill, noise

# HR's name, LR's, and the scale.
LAYOUTS = {
    "DIV2K": ("DIV2K_train_HR/000{}.png", "DIV2K_train_LR_bicubic/X4/000{}x4.png", 4),
    "Set5, Set14, Urban100": ("Set5/HR/img{}.png", "Set5/LR_bicubic/X3/img{}x3.png", 3),
    "RealSR": ("Canon/Train/4/Canon_00{}_HR.png", "Canon/Train/4/Canon_00{}_LR4.png", 1),
    "DRealSR": ("Train_x4/train_HR/sony_{}_x4.png", "Train_x4/train_LR/sony_{}_x1.png", 4),
    "SIDD": ("Data/000{0}_001_S6/000{0}_GT_SRGB_010.PNG", "Data/000{0}_001_S6/000{0}_NOISY_SRGB_010.PNG", 1),
    "GoPro": ("train/GOPR037{}/sharp/000047.png", "train/GOPR037{}/blur/000047.png", 1),
    "Rain100": ("Rain100L/norain-00{}.png", "Rain100L/rainy/rain-00{}.png", 1),
    "RESIDE": ("ITS/clear/{}.png", "ITS/hazy/{}_1_0.90179.png", 1),
    "LOL": ("our485/high/{}.png", "our485/low/{}.png", 1),
}
LINES = dict(
    re.findall(
        r"^\| (.+?) \| `(open_source\(.*\))` \|",
        (Path(__file__).parents[2] / "docs/sources.md").read_text("utf-8"),
        re.M,
    )
)


@pytest.mark.parametrize("dataset", LAYOUTS)
def test_the_documented_line_opens_it(dataset, tmp_path, monkeypatch, told):
    hr, lr, scale = LAYOUTS[dataset]
    shapes = {hr: (24, 24, 3), lr: (24 // scale, 24 // scale, 3)}
    images = fill(tmp_path, {name.format(number): shape for name, shape in shapes.items() for number in (1, 2, 10)})
    monkeypatch.chdir(tmp_path)
    for number in (1, 2, 10) if scale == 3 else ():  # LR comes of a trimmed HR, which only a real picture can show
        picture = leaves(number, (146, 168))
        images[hr.format(number)], images[lr.format(number)] = picture[:144], srdata.resize(picture[:144], factor=1 / 3)
        write_image(hr.format(number), picture)
        write_image(lr.format(number), images[lr.format(number)])
    if dataset == "DIV2K":
        shutil.make_archive("DIV2K_train_HR", "zip", base_dir="DIV2K_train_HR")
        shutil.make_archive("DIV2K_train_LR_bicubic_X4", "zip", base_dir="DIV2K_train_LR_bicubic")
    found = {(high.tobytes(), low.tobytes()) for high, low in eval(LINES[dataset])}
    assert found == {(images[hr.format(n)].tobytes(), images[lr.format(n)].tobytes()) for n in (1, 2, 10)}
    assert not told()


def test_names_that_do_not_pair_take_the_patterns_that_the_error_shows(tmp_path):
    fill(tmp_path, {f"{side}/{number}_{end}.png": (8, 8, 3) for side, end in ("xa", "yb") for number in (1, 2)})
    with pytest.raises(ImageError, match="two patterns") as caught:
        open_source(tmp_path / "x", tmp_path / "y")
    hr, lr = re.findall(r'"(.+?)"', str(caught.value))[:2]
    assert len(open_source(tmp_path / "x" / hr, tmp_path / "y" / lr)) == 2


def test_a_path_that_exists_is_never_a_pattern(tmp_path):
    images = fill(tmp_path, {"{a}/1.png": (8, 8, 3), "b/2.png": (8, 8, 3)})
    assert_same(list(open_source(tmp_path / "{a}")), [images["{a}/1.png"]])


def test_a_list_far_from_its_images(tmp_path):
    images = fill(tmp_path, {"data/gt/a.png": (8, 8, 3), "data/lq/a.png": (4, 4, 3), "data/gt/unlisted.png": (8, 8, 3)})
    (tmp_path / "meta_info.txt").write_text("a.png (8,8,3)\n")
    pairs = open_source(tmp_path / "meta_info.txt", root=tmp_path / "data/gt", lr=tmp_path / "data/lq")
    assert_same(list(pairs), [(images["data/gt/a.png"], images["data/lq/a.png"])])


@pytest.mark.parametrize("split", ["hr|lr", "lr|hr"])
def test_pairs_side_by_side(split, tmp_path):
    image = fill(tmp_path, {"a.png": (8, 16, 3)})["a.png"]
    halves = dict(zip(split.split("|"), (image[:, :8], image[:, 8:]), strict=True))
    assert_same(open_source(tmp_path, split=split)[0], (halves["hr"], halves["lr"]))


def test_each_side_is_scaled_by_its_own_white(tmp_path):
    write_image(tmp_path / "hr.png", hr := noise((8, 8, 3)))
    write_image(tmp_path / "lr.png", lr := noise((4, 4, 3), np.uint16))
    batch = next(iter(srdata.batches(open_source(tmp_path / "hr.png", tmp_path / "lr.png"), Pipeline([]))))
    assert np.array_equal(batch["hr"][0], hr / np.float32(255)) and np.array_equal(
        batch["lr"][0], lr / np.float32(65535)
    )


def test_lr_of_hrs_size_can_be_shrunk():
    hr, lr = noise((16, 16, 3)), noise((16, 16, 3), seed=1)
    batch = next(iter(srdata.batches([(hr, lr)], Pipeline([T.Downscale(4)]), dtype="uint8")))
    assert np.array_equal(batch["hr"][0], hr) and np.array_equal(batch["lr"][0], srdata.resize(lr, (4, 4)))


TABLES = {
    "metadata.jsonl": '{"file_name": "b.png", "text": "caf\u00e9, two", "n": 2}\n\n'
    '{"file_name": "a.png", "text": "1", "n": 1}',
    "metadata.csv": 'file_name,text,n\na.png,1,1\nb.png,"caf\u00e9, two",2\n',
    "excel.CSV": "My captions;;\r\nFile Name;text;n\r\n;;\r\na;1;1\r\n.\\b.png;caf\u00e9, two;2\r\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(name, encoding, tmp_path):
    fill(tmp_path, {"a.png": (8, 8, 3), "b.png": (8, 8, 3)})
    (tmp_path / name).write_bytes(TABLES[name].encode(encoding))
    (batch,) = srdata.batches(open_source(tmp_path, meta=name), Pipeline([]), 2, shuffle=False, fields=["text", "n"])
    assert batch["text"] == ["1", "caf\u00e9, two"] and batch["n"].tolist() == [1, 2]
    fill(tmp_path, {"c.png": (8, 8, 3)})
    with pytest.raises(ImageError, match=r"(?s)have no row.*c\.png"):
        open_source(tmp_path, meta=name)


def test_decimal_commas_decomposed_accents_and_a_missing_number(tmp_path, told):
    fill(tmp_path, {"caf\u00e9.png": (8, 8, 3), "b.png": (8, 8, 3)})
    (tmp_path / "m.csv").write_text("file;score;rank\ncafe\u0301.png;1,5;n/a\nb.png;2;3\n", "utf-8")
    source = open_source(tmp_path, meta="m.csv")
    (batch,) = srdata.batches(source, Pipeline([]), 2, shuffle=False, fields=["score", "rank"])
    assert batch["score"].tolist() == [2, 1.5] and np.array_equal(batch["rank"], [3, np.nan], equal_nan=True)
    assert not told()
    (tmp_path / "m.csv").write_text("file;rank\ncafe\u0301.png;3rd\nb.png;3\n", "utf-8")
    open_source(tmp_path, meta="m.csv")
    assert "The column rank in m.csv is read as text, since line 2 has '3rd'" in told()[0]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_captions_line_ends(newline, tmp_path):
    fill(tmp_path, {"a.png": (8, 8, 3)})
    (tmp_path / "a.txt").write_bytes(f"\ufeff25°{newline}two cats{newline}".encode())
    (batch,) = srdata.batches(open_source(tmp_path, meta=".txt"), Pipeline([]), fields=["text"])
    assert batch["text"] == ["25°\ntwo cats"]


def test_a_missing_sidecar_or_mask_is_named_on_opening(tmp_path):
    fill(tmp_path, {"hr/a.png": (8, 8, 3), "hr/b.png": (8, 8, 3), "seg/b.png": (8, 8)})
    (tmp_path / "hr/a.txt").write_text("a")
    with pytest.raises(ImageError, match=r"(?s)no seg.*a\.png.*no text.*b\.png"):
        open_source(tmp_path / "hr", meta=".txt", masks={"seg": tmp_path / "seg"})
