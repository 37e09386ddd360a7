"""One real job for the core and for each light extra. `.ci/wheel` runs these on the newest of everything."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image

import srdata
from srdata import recipes
from srdata import transforms as T
from tests.extras import light_extras
from tests.sources.stores import Server
from tests.video.footage import smooth_colours, write_video

IMAGES = np.stack([smooth_colours(48, 64, dx) for dx in range(4)]).round().astype(np.uint8)
PIPELINE = srdata.Pipeline([recipes.bicubic(2)])


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "png")
    return file.getvalue()


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number, image in enumerate(IMAGES):
        (folder / f"{number}.png").write_bytes(png(image))
    return folder


def assert_feeds_the_images(source):
    (batch,) = srdata.batches(source, PIPELINE, len(IMAGES), dtype="uint8")
    np.testing.assert_array_equal(batch["hr"], IMAGES[batch["index"]], strict=True)
    np.testing.assert_array_equal(batch["lr"], [srdata.resize(image, factor=1 / 2) for image in batch["hr"]])


def assert_near(found, expected):
    """A lossy codec leaves these smooth pictures within 3 levels on average. Another of them is 5 or more away."""
    assert found.shape == expected.shape
    assert np.abs(found.astype(int) - expected).mean() < 3


def test_every_light_extra_has_a_test_here():
    assert [extra for extra in light_extras() if f"test_{extra}" not in globals()] == []


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif", ".jpg", ".avif"])
def test_the_core_reads_what_pillow_writes(suffix, tmp_path):
    Image.fromarray(IMAGES[0]).save(path := tmp_path / f"a{suffix}", lossless=True)
    assert_near(srdata.read_image(path), IMAGES[0])


def test_the_core_generates_checks_and_packs(photos, tmp_path, cli):
    out, pack = tmp_path / "out", tmp_path / "photos.pack"
    for command in [
        ("generate", photos, out, "--scale", 2),
        ("check", out / "hr", out / "lr_x2"),
        ("pack", photos, pack),
    ]:
        done = cli(*command)
        assert done.returncode == 0, done.stdout + done.stderr
    assert_feeds_the_images(pack)


def test_albumentations():
    import albumentations as A

    from srdata.albumentations import PairTransform

    compose = A.Compose([PairTransform(PIPELINE), A.HorizontalFlip(p=1)], additional_targets={"lr": "image"})
    np.testing.assert_array_equal(compose(image=IMAGES[0])["lr"], PIPELINE(IMAGES[0]).lr[:, ::-1])


def test_bfloat16(photos):
    (batch,) = srdata.batches(photos, PIPELINE, len(IMAGES), dtype="bfloat16")
    assert batch["hr"].dtype.name == "bfloat16"
    np.testing.assert_allclose(batch["hr"].astype(float), IMAGES[batch["index"]] / 255, rtol=2**-8)  # it has 8 bits


def test_hdf5(tmp_path):
    import h5py

    with h5py.File(tmp_path / "stack.h5", "w") as file:
        file["hr"] = IMAGES
    assert_feeds_the_images(f"{tmp_path}/stack.h5/hr")


def test_heif(tmp_path):
    import pillow_heif

    pillow_heif.from_pillow(Image.fromarray(IMAGES[0])).save(tmp_path / "a.heic", quality=95)
    assert_near(srdata.read_image(tmp_path / "a.heic"), IMAGES[0])


def test_lmdb(photos, tmp_path):
    srdata.generate(photos, tmp_path / "out", PIPELINE, format="lmdb")
    assert_feeds_the_images(tmp_path / "out" / "hr.lmdb")


def test_parquet(tmp_path):
    import pyarrow.parquet

    rows = [{"image": {"bytes": png(image), "path": f"{number}.png"}} for number, image in enumerate(IMAGES)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "train.parquet")
    assert_feeds_the_images(tmp_path / "train.parquet")


def test_remote(tmp_path):
    import fsspec

    url = f"memory://{tmp_path.name}/photos.zip"
    with fsspec.open(url, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        for number, image in enumerate(IMAGES):
            archive.writestr(f"{number}.png", png(image))
    assert_feeds_the_images(url)


def test_s3(photos):
    server = Server()
    try:
        assert_feeds_the_images(srdata.open_source(server.upload(photos, "extras"), storage_options=server.options))
    finally:
        server.stop()


def test_video(tmp_path):
    clips = srdata.open_clips(write_video(tmp_path / "pan.mp4", IMAGES, options={"crf": "5"}), frames=len(IMAGES))
    assert_near(np.asarray(clips[0]), IMAGES)
    pair = srdata.Pipeline([recipes.bicubic(2), T.VideoCodec()], seed=0)(clips[0], index=0)
    plain = PIPELINE(clips[0]).lr
    assert pair.lr.shape == plain.shape == (4, 24, 32, 3)
    assert (pair.lr != plain).any()


def test_zarr(tmp_path):
    import zarr

    zarr.open_array(tmp_path / "stack.zarr", mode="w", shape=IMAGES.shape, dtype="u1", chunks=(1, 32, 32, 3))[:] = (
        IMAGES
    )
    assert_feeds_the_images(tmp_path / "stack.zarr")
