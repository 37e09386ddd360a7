"""Each format, through the reader that its users have."""

import io
import tarfile

import cv2
import lmdb
import numpy as np
import pytest
from PIL import Image

import srdata
from tests.generate.support import FORMATS, assert_same, bicubic, names_in, noisy, pairs_of, picture, put, snapshot

KEYS = {
    "A/1": "A/1",
    "__a__/1": "%5F_a__/1",
    "café 1": "caf%C3%A9%201",
    "img.v2": "img%2Ev2",
    "img.v3": "img%2Ev3",
    "x" * 150: "x" * 150,
}


@pytest.fixture
def src(tmp_path):
    for seed, name in enumerate(KEYS):
        put(tmp_path / "src", f"{name}.png", picture(seed=seed))
    return tmp_path / "src"


def expected(name):
    hr = picture(seed=list(KEYS).index(name))
    return hr, srdata.resize(hr, factor=1 / 2), srdata.resize(hr, factor=1 / 4)


def generate(src, out, format):
    srdata.generate(src, out, [bicubic(2), bicubic(4)], format=format, file_size=0.01)


def decode(data):
    return np.asarray(Image.open(io.BytesIO(data)))


@pytest.mark.parametrize(("format", "suffix"), [("png", ".png"), ("webp", ".webp"), ("tiff", ".tif")])
def test_folders(src, out, format, suffix):
    generate(src, out, format)
    assert (out / "meta_info.txt").read_text("utf-8").splitlines() == [f"{name}{suffix} (32,48,3)" for name in KEYS]
    for name in KEYS:
        files = [out / role / (name + suffix) for role in ("hr", "lr_x2", "lr_x4")]
        assert_same([decode(file.read_bytes()) for file in files], expected(name))


def read_as_basicsr(folder):
    keys = [line.split(".")[0] for line in (folder / "meta_info.txt").read_text().splitlines()]
    with lmdb.open(str(folder), readonly=True, lock=False, readahead=False) as database, database.begin() as reading:
        assert database.stat()["entries"] == len(keys)
        values = {key: np.frombuffer(reading.get(key.encode("ascii")), np.uint8) for key in keys}
    return {key: cv2.imdecode(value, cv2.IMREAD_COLOR)[..., ::-1] for key, value in values.items()}


def test_lmdb(src, out):
    generate(src, out, "lmdb")
    databases = [read_as_basicsr(out / f"{role}.lmdb") for role in ("hr", "lr_x2", "lr_x4")]
    for name, key in KEYS.items():
        assert_same([database[key] for database in databases], expected(name))
    assert (out / "lr_x4.lmdb/meta_info.txt").read_text().startswith("A/1.png (8,12,3) 1\n")
    assert len(srdata.open_source(out / "hr.lmdb", lr=out / "lr_x4.lmdb")) == len(KEYS)


def test_lmdb_grows_after_a_flat_first_image_and_takes_long_names(tmp_path, out):
    put(tmp_path / "src", "0.png", np.zeros((600, 600, 3), np.uint8))
    for seed in range(10):
        put(tmp_path / "src", f"{'é' * 100}{seed}.png", picture((600, 600, 3), seed=seed))
    srdata.generate(tmp_path / "src", out, bicubic(), format="lmdb")
    images = list(read_as_basicsr(out / "hr.lmdb").values())
    assert_same(images[1:], [picture((600, 600, 3), seed=seed) for seed in range(10)])


def test_webdataset(src, out):
    import webdataset

    generate(src, out, "webdataset")
    shards = sorted(map(str, out.glob("shards/*.tar")))
    assert len(shards) == 3
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8"))
    assert [sample["__key__"] for sample in samples] == list(KEYS.values())
    for name, sample in zip(KEYS, samples, strict=True):
        assert_same([sample[f"{role}.png"] for role in ("hr", "lr_x2", "lr_x4")], expected(name))
    with tarfile.open(shards[0]) as archive:
        assert archive.getnames()[:3] == ["A/1.hr.png", "A/1.lr_x2.png", "A/1.lr_x4.png"]


def test_tfrecord(src, out):
    tf = pytest.importorskip("tensorflow")

    generate(src, out, "tfrecord")
    shards = sorted(map(str, out.glob("shards/*.tfrecord")))
    assert len(shards) == 3
    roles = ("hr", "lr_x2", "lr_x4")
    features = {key: tf.io.FixedLenFeature([], tf.string) for key in ("name", *roles)}
    for name, record in zip(KEYS, tf.data.TFRecordDataset(shards), strict=True):  # which verifies the checksums
        example = tf.io.parse_single_example(record, features)
        assert example["name"].numpy().decode() == f"{name}.png"
        assert_same([tf.io.decode_png(example[role]).numpy() for role in roles], expected(name))


def test_pack(src, out):
    generate(src, out, "pack")
    x2, x4 = (srdata.open_source(out / f"lr_x{scale}.pack") for scale in (2, 4))
    for index, name in enumerate(KEYS):
        assert x4.name(index) == name
        assert_same([*x2[index], x4[index][1]], expected(name))


@pytest.mark.parametrize("format", FORMATS)
def test_channels_and_depth_are_kept(tmp_path, out, format):
    images = {
        "gray": picture((16, 24)),
        "deep": picture((16, 24, 3), np.uint16),
        "alpha": picture((16, 24, 4)),
        "bands": picture((16, 24, 6)),
        "float": picture((16, 24, 3), np.float32),
    }
    for name, image in images.items():
        put(tmp_path / "src", f"{name}.tif", image)
    report = srdata.generate(tmp_path / "src", out, bicubic(), format=format)
    for name, image in images.items():
        alpha = "premultiply" if name == "alpha" else None
        assert_same(pairs_of(out)[name], (image, srdata.resize(image, factor=1 / 4, alpha=alpha)))
    assert ("in another format" in str(report)) == (format not in ("tiff", "pack"))
    if format == "png":
        assert names_in(out / "hr") == ["alpha.png", "bands.tif", "deep.png", "float.tif", "gray.png"]
    assert srdata.generate(tmp_path / "src", out, bicubic(), format=format).reused == 5
    assert srdata.open_source(out)[-1][1].shape == (4, 6, 3)


@pytest.mark.parametrize("format", FORMATS)
def test_the_same_bytes_for_any_workers_and_shards(src, tmp_path, format):
    def run(name, **options):
        return srdata.generate(src, tmp_path / name, noisy(), copies=2, tile=24, format=format, **options)

    run("one", workers=1)
    run("two", workers=2)
    reports = [run("shards", shard=shard) for shard in ("3/3", (2, 3), "1/3")]
    assert [report.finished for report in reports] == [False, False, True]
    assert sum(report.sources for report in reports) == len(KEYS)
    assert snapshot(tmp_path / "one") == snapshot(tmp_path / "two") == snapshot(tmp_path / "shards")
