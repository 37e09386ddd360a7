"""A source as a table: choosing rows, joining places, one vocabulary, and the ways to name columns."""

import json

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image

import srdata
from srdata import ImageError, Pipeline, open_source
from srdata._images.images import encode_image
from srdata._sources import locator
from srdata._sources.containers.base import Indexed
from srdata._sources.names import Names
from tests.sources.pictures import assert_same, fill, noise
from tests.sources.stores import write_tars, write_zip

HR, LR = noise((8, 8, 3)), noise((4, 4, 3), seed=1)
FILES = encode_image(HR, ".png"), encode_image(LR, ".png")


def field(source, name):
    return [batch[name][0] for batch in srdata.batches(source, Pipeline([]), shuffle=False, fields=[name])]


def test_indices_choose_items_as_they_do_of_an_array(tmp_path):
    images = np.stack(list(fill(tmp_path, {f"{number}.png": (4, 4, 3) for number in range(9)}).values()))
    source, rng = open_source(tmp_path), np.random.default_rng(0)
    for _ in range(20):
        chosen, expected = source, images
        for index in (rng.integers(-9, 9, 12).tolist(), rng.random(12) < 0.7, slice(None, None, -2)):
            chosen, expected = chosen[index], expected[index]
        assert isinstance(chosen, srdata.Source)
        assert_same(list(chosen), list(expected))
    assert source[[3, -1]].name(1) == "8.png" and len(source[[]]) == 0
    with pytest.raises(IndexError, match="index is 9"):
        source[[0, 9]]
    with pytest.raises(TypeError, match="whole numbers"):
        source[[0.5]]


def test_names_show_their_endings_without_being_decoded():
    assert Names.of(["", "é", "a.png", "B.TS"]).may_end_in([".ts"]) and Names.of(["é.MP4", "a"]).may_end_in([".mp4"])
    assert not Names.of(["a.mp4.png", "ti"]).may_end_in([".mp4", ".tif"]) and not Names.of([]).may_end_in([".ts"])


def test_a_list_of_places(tmp_path):
    fill(tmp_path, {"div2k/1.png": (8, 8, 3), "div2k_x2/1x2.png": (4, 4, 3)})
    (tmp_path / "div2k/1.txt").write_text("one")
    hr = write_zip(tmp_path / "flickr.zip", {"1.png": FILES[0], "1.txt": "two"})
    lr = write_zip(tmp_path / "flickr_x2.zip", {"1.png": FILES[1]})
    source = open_source([tmp_path / "div2k", hr], lr=[tmp_path / "div2k_x2", lr], meta=".txt")
    assert [source.name(0), source.name(1)] == ["div2k/1.png", "flickr.zip/1.png"]
    assert_same(source[1], (HR, LR))
    assert field(source, "text") == ["one", "two"]
    assert srdata.generate([tmp_path / "div2k", hr], tmp_path / "out", Pipeline(srdata.recipes.bicubic(2))).pairs == 2
    assert str(tmp_path) not in (tmp_path / "out/manifest.jsonl").read_text()
    with pytest.raises(ValueError, match="2 places and lr has 1"):
        open_source([tmp_path / "div2k", hr], lr=[lr])


def test_a_list_of_files_picks_its_lr_from_a_place_or_takes_a_list(tmp_path):
    images = fill(tmp_path, {"hr/a.png": (8, 8, 3), "lr/ax2.png": (4, 4, 3), "lr/bx2.png": (4, 4, 3)})
    assert_same(
        list(open_source([tmp_path / "hr/a.png"], tmp_path / "lr")), [(images["hr/a.png"], images["lr/ax2.png"])]
    )
    assert_same(open_source([tmp_path / "hr/a.png"], [tmp_path / "lr/bx2.png"])[0][1], images["lr/bx2.png"])


def in_names(folder, hr, lr):
    for title, data in zip((hr, lr), FILES, strict=True):
        (folder / f"1_{title}.png").write_bytes(data)
    return folder, folder


def in_folders(folder, hr, lr):
    for title, data in zip((hr, lr), FILES, strict=True):
        (folder / title).mkdir()
        (folder / title / "1.png").write_bytes(data)
    return folder, folder


def in_titles(folder, hr, lr):
    in_names(folder, "a", "b")
    (folder / "a.csv").write_text(f"{lr},{hr}\n1_b.png,1_a.png\n")
    return [folder / "a.csv"]


def in_keys(folder, hr, lr):
    in_names(folder, "a", "b")
    (folder / "a.jsonl").write_text(json.dumps({lr: "1_b.png", hr: "1_a.png"}))
    return [folder / "a.jsonl"]


def in_members(folder, hr, lr):
    return [write_tars(folder, {f"1.{lr}.png": FILES[1], f"1.{hr}.png": FILES[0]}, 1)]


def in_columns(folder, hr, lr):
    pq.write_table(
        pa.table({f"{lr}.png": [FILES[1]], f"{hr}.png": [FILES[0]], "md5": [bytes(16)]}), folder / "a.parquet"
    )
    return [folder / "a.parquet"]


def in_arrays(folder, hr, lr):
    with h5py.File(folder / "a.h5", "w") as file:
        file[hr], file[lr] = HR[None], LR[None]
    return [folder / "a.h5"]


def in_rows(folder, hr, lr):
    return [[{lr: LR, hr: HR}]]


@pytest.mark.parametrize("titles", ["hr lr", "GT LQ", "clean noisy", "target input", "sharp blur", "high low"])
@pytest.mark.parametrize("way", [in_names, in_folders, in_titles, in_keys, in_members, in_columns, in_arrays, in_rows])
def test_one_vocabulary(way, titles, tmp_path, told):
    assert_same(list(open_source(*way(tmp_path, *titles.split()))), [(HR, LR)])
    assert not told()


@pytest.mark.parametrize("way", [in_titles, in_keys, in_members, in_columns, in_arrays, in_rows])
def test_lr_may_name_any_column(way, tmp_path):
    lr = "before.png" if way is in_columns else "before"
    assert_same(list(open_source(*way(tmp_path, "after", "before"), lr=lr)), [(HR, LR)])


def test_the_arrays_of_srcnn(tmp_path):
    assert_same(list(open_source(*in_arrays(tmp_path, "label", "data"))), [(HR, LR)])


def test_a_hugging_face_dataset_with_a_column_of_lr():
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict({"edited": [Image.fromarray(HR)], "small": [Image.fromarray(LR)], "text": ["a"]})
    source = open_source(rows, lr="small")
    assert_same([np.array(side) for side in source[0]], [HR, LR])
    assert field(source, "text") == ["a"]
    with pytest.raises(ValueError, match=r"'smal'.*small"):
        open_source(rows, lr="smal")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_other_columns_of_a_table_are_fields(encoding, tmp_path):
    in_names(tmp_path, "a", "b")
    (tmp_path / "a.csv").write_text("Pairs;;\r\n\r\nHR;LR;score\r\n1_a.png;1_b.png;1,5\r\n;;\r\n", encoding)
    assert field(open_source(tmp_path / "a.csv"), "score") == [1.5]
    assert field(open_source(tmp_path / "a.csv/hr", lr="Lr"), "score") == [1.5]
    with pytest.raises(ValueError, match="no column of images called 'score'"):
        open_source(tmp_path / "a.csv/score")


def test_a_missing_number_is_stored_in_strict_json(tmp_path):
    fill(tmp_path, {"src/a.png": (8, 8, 3), "src/b.png": (8, 8, 3)})
    (tmp_path / "src/m.csv").write_text("file_name,score\na.png,NA\nb.png,-inf\n")
    srdata.generate(tmp_path / "src", tmp_path / "out", Pipeline(srdata.recipes.bicubic(2)), meta="m.csv")
    for line in (tmp_path / "out/manifest.jsonl").read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)
    np.testing.assert_array_equal(field(tmp_path / "out", "score"), [np.nan, -np.inf])


def test_captions_in_a_folder_of_their_own(tmp_path):
    fill(tmp_path, {"gt/a.png": (4, 4, 3), "gt/b.png": (4, 4, 3)})
    (tmp_path / "tag").mkdir()
    (tmp_path / "tag/a.txt").write_text("a cat")
    with pytest.raises(ImageError, match=r"(?s)no text in .*tag.*b\.png"):
        open_source(tmp_path / "gt", meta=tmp_path / "tag")
    (tmp_path / "tag/b.txt").write_text("a dog")
    zipped = write_zip(tmp_path / "tag.zip", {"tag/a.txt": "a cat", "tag/b.txt": "a dog"})
    for place in (tmp_path / "tag", zipped):
        assert field(open_source(tmp_path / "gt", meta=place), "text") == ["a cat", "a dog"]


def test_any_object_with_a_shape_a_dtype_and_slicing_is_read_by_window():
    class Proxy:
        """As nibabel's, it states the dtype of its file and gives scaled values."""

        shape, dtype, read = (256, 256), np.dtype("int16"), []

        def __getitem__(self, window):
            self.read.append((part := noise(self.shape, "float32")[window]).size)
            return part

    pipeline = Pipeline([srdata.transforms.RandomCrop(16)], seed=0)
    (batch,), (expected,) = (srdata.batches([image], pipeline) for image in (Proxy(), noise((256, 256), "float32")))
    assert_same(batch["hr"], expected["hr"])
    assert max(Proxy.read) == 16 * 16


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (noise((20, 24, 4)),) * 2,
        (noise((20, 24, 2), "uint16"),) * 2,
        (noise((20, 24, 8), "float32"),) * 2,
        (np.moveaxis(noise((20, 24, 3)), -1, 0), noise((20, 24, 3))),
        (noise((20, 24, 3), "float16"), noise((20, 24, 3), "float16").astype(np.float32)),
    ],
)
def test_an_npy_holds_bands(array, expected, tmp_path, told):
    np.save(tmp_path / "a.npy", array)
    assert_same(list(open_source(tmp_path)), [expected])
    assert not told()


def test_a_hyperstack_with_its_masks_is_generated_whole(tmp_path, told):
    stack, labels = noise((4, 2, 16, 16)), noise((4, 16, 16)) // 64
    for folder, array, axes in (("src", stack, "ZCYX"), ("seg", labels, "ZYX")):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "a.tif", array, imagej=True, metadata={"axes": axes})
    assert_same(field(open_source(tmp_path / "src", masks={"seg": tmp_path / "seg"}), "seg"), list(labels))
    srdata.generate(tmp_path / "src", tmp_path / "out", Pipeline(srdata.recipes.bicubic(2)))
    assert_same([hr for hr, _ in open_source(tmp_path / "out")], list(np.moveaxis(stack, 1, -1)))
    assert not told()


def test_a_new_container_is_one_class_in_one_list(tmp_path, monkeypatch):
    class Hex(Indexed):
        suffix = ".hex"

        @classmethod
        def of_files(cls, files, storage, label):
            held = json.loads(storage.read(files[0], 0, files[0].size))
            container = cls(list(held), np.zeros((len(held), 2), np.int64))
            container.label, container.held = label, held
            return container

        def read(self, name):
            return bytes.fromhex(self.held[name])

    monkeypatch.setattr(locator, "CONTAINERS", [*locator.CONTAINERS, Hex])
    (tmp_path / "a.hex").write_text(json.dumps({"x/1.png": FILES[0].hex(), "y/1.png": FILES[1].hex()}))
    assert len(open_source(tmp_path / "a.hex")) == 2
    assert_same(list(open_source(tmp_path / "a.hex/x", tmp_path / "a.hex/y/*.png")), [(HR, LR)])
