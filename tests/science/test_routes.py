"""What a file declares about its values holds on every route, and not only in the loaders."""

import numpy as np
import pytest
import rasterio
import torch

import srdata
from srdata import ImageError, Pipeline, open_source
from srdata import transforms as T
from srdata._showcase.pictures import dead_leaves
from srdata.metrics import psnr
from tests.science.files import COUNTS, HOLE, PHOTO, first_batch, volumes, with_hole, write

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def test_no_route_averages_a_declared_value_in(tmp_path):
    path = write(tmp_path / "a.tif", with_hole(COUNTS, 65535), nodata=65535)
    pipeline = Pipeline(T.Downscale(4), white_level=2047)
    expected = first_batch(tmp_path, pipeline)["lr"][0]
    assert expected.max() < 1 and not expected[:, :12].any()
    with rasterio.open(path) as file:
        assert np.array_equal(srdata.read_image(path).mask, np.moveaxis(file.read(masked=True).mask, 0, -1))
    for image in (srdata.read_image(path), open_source(tmp_path)[0]):
        np.testing.assert_allclose(pipeline(image).lr.filled(0) / 2047, expected, atol=1e-6)
    collated = srdata.torch.Collate(pipeline)([path])["lr"][0]
    np.testing.assert_allclose(collated.permute(1, 2, 0), expected, atol=1e-6)


def test_a_band_that_is_tagged_as_alpha_keeps_the_value(tmp_path):
    write(tmp_path / "a.tif", with_hole(np.dstack([PHOTO, PHOTO[..., 0]]) | 1, 0), nodata=0)
    batch = first_batch(open_source(tmp_path, mode=None), Pipeline(T.Downscale(2), alpha="band"), fields=["valid"])
    assert not batch["valid"][0][HOLE].any() and batch["valid"][0][:, 50:].all()


@pytest.mark.parametrize("options", [{}, {"tiled": True, "blockxsize": 32, "blockysize": 32, "interleave": "band"}])
def test_packed_counts_and_lerc_are_read_as_gdal_reads_them(tmp_path, options):
    counts = srdata.read_image(write(tmp_path / "a.tif", with_hole(COUNTS, 0), nodata=0, nbits=11, **options))
    assert np.array_equal(counts.data, with_hole(COUNTS, 0)) and counts.mask[HOLE].all()
    for compress in ("lerc", "lerc_deflate", "lerc_zstd"):
        for floats in (with_hole(image.astype("f"), np.nan) for image in (COUNTS, COUNTS[..., 0])):
            path = write(tmp_path / "b.tif", floats, nodata=np.nan, compress=compress, **options)
            np.testing.assert_array_equal(srdata.read_image(path), floats)


@pytest.mark.parametrize(("dtype", "nodata"), [("float32", -9999), ("int16", -32768)])
def test_a_guide_does_not_blend_its_no_data(tmp_path, dtype, nodata):
    write(tmp_path / "hr/a.tif", PHOTO)
    write(tmp_path / "dem/a.tif", with_hole(np.full((96, 128), 300, dtype), nodata), nodata=nodata)
    source = open_source(tmp_path / "hr", guides={"dem": tmp_path / "dem"})
    dem = first_batch(source, Pipeline(T.RandomShrink(0.5)), fields=["dem"])["dem"][0]
    assert np.isnan(dem[:, :25]).all()
    np.testing.assert_allclose(dem[:, 25:], 300, rtol=1e-6)


def test_skip_flat_needs_white(tmp_path):
    write(tmp_path / "in/a.tif", COUNTS)
    with pytest.raises(ImageError, match=r"skip_flat depends on it.*white_level=4095"):
        srdata.generate(tmp_path / "in", tmp_path / "out", Pipeline(T.Downscale(2)), tile=32, skip_flat=1)
    with pytest.raises(ImageError, match="skip_flat depends on it"):
        srdata.batches(tmp_path / "in", Pipeline(T.RandomCrop(32)), skip_flat=1)
    made = srdata.generate(
        tmp_path / "in", tmp_path / "out", Pipeline(T.Downscale(2), white_level=4095), tile=32, skip_flat=1
    )
    assert made.pairs == 12


@pytest.mark.parametrize("first", [T.Normalize(), T.Window(0, 2000)])
def test_noise_in_counts_cannot_follow_their_end(first):
    with pytest.raises(ValueError, match="Put it before"):
        Pipeline([first, T.SensorNoise()])
    assert Pipeline([T.SensorNoise(), first], white_level=2047)(COUNTS).lr.dtype == np.float32


def test_the_guides_sigmas_give_quickbirds_gains():
    wave = np.cos(np.pi * (np.arange(256) - 1.5) / 4)[None, :, None] * np.ones((32, 1, 4), np.float32)
    lr = Pipeline([T.GaussianBlur(T.PerChannel(1.80, 1.85, 1.91, 2.16)), T.Downscale(4, kernel="point")])(wave).lr
    np.testing.assert_allclose(lr[4, 20], [0.34, 0.32, 0.30, 0.22], atol=0.005)


def test_half_floats_are_taken_as_singles():
    pipeline = Pipeline([T.Downscale(2), T.RandomCrop(16)], seed=0)
    for image in (PHOTO / 255, volumes()[0] / 255):
        half = image.astype(np.float16)
        expected = pipeline(half.astype(np.float32), index=0).lr
        assert np.array_equal(pipeline(half, index=0).lr, expected)
        assert np.array_equal(first_batch([half], pipeline)["lr"][0], expected)


def test_a_guide_has_the_same_units_with_and_without_holes(tmp_path):
    for name, options in (("a", {}), ("b", {"nodata": 0})):
        write(tmp_path / f"hr/{name}.tif", PHOTO)
        write(tmp_path / f"depth/{name}.tif", COUNTS[..., 0], **options)
    source = open_source(tmp_path / "hr", guides={"depth": tmp_path / "depth"})
    np.testing.assert_allclose(*first_batch(source, Pipeline([]), 2, fields=["depth"])["depth"], rtol=1e-6)


def masked(image, nodata):
    return np.ma.masked_equal(with_hole(image, nodata), nodata)


@pytest.mark.parametrize(("dtype", "nodata"), [("uint16", 65535), ("float32", -9999)])
def test_functions_of_arrays_keep_a_mask(tmp_path, dtype, nodata):
    image = masked(COUNTS.astype(dtype), nodata)
    srdata.write_image(tmp_path / "a.tif", image)
    assert np.array_equal(srdata.read_image(tmp_path / "a.tif").mask, image.mask)
    table = srdata.torch.evaluate({}, {"files": tmp_path, "list": [image]}, scale=2, white_level=2047)
    assert table["Bicubic", "list", "psnr"] == table["Bicubic", "files", "psnr"] > 20
    large = srdata.torch.upscale(torch.nn.Upsample(scale_factor=2, mode="bilinear"), image, white_level=2047)
    assert large.mask[:, :100].all() and large.count() == 192 * 156 * 3 and 0 < large.min() < large.max() < 2047
    shift = srdata.measure_shift(image, srdata.resize(image, factor=1 / 2))
    assert max(abs(shift.dx), abs(shift.drift_x)) < 0.05
    guide = Pipeline(T.RandomShrink(0.5))(PHOTO, guides={"g": image}).extras["g"]
    assert np.isnan(guide[:, :25]).all() and 0 < guide[:, 25:].min() < guide[:, 25:].max() < 2047


def test_gray_lacks_what_any_colour_lacks_and_added_alpha_is_transparent_there(tmp_path):
    path = write(
        tmp_path / "a.tif", np.dstack([with_hole(COUNTS[..., 0], 9), COUNTS[..., 1:]]), nodata=9, photometric="rgb"
    )
    hole = with_hole(np.zeros((96, 128), bool), True)
    assert np.array_equal(srdata.read_image(path, mode="gray").mask, hole)
    assert np.array_equal(srdata.read_image(path, mode="rgba")[..., 3] == 0, hole)


@pytest.mark.parametrize(("dtype", "white", "nodata"), [("uint16", 60000, 65535), ("float32", 1, -9999)])
def test_align_and_curate_pass_over_holes(tmp_path, cli, dtype, white, nodata):
    scene = (dead_leaves((256, 320), seed=1) * (white / 255)).astype(dtype)
    write(tmp_path / "hr/a.tif", with_hole(scene[5:, 7:], nodata), nodata=nodata)
    write(tmp_path / "lr/a.tif", srdata.resize(scene, factor=1 / 2).clip(0, white), nodata=nodata)
    cli("align", tmp_path / "hr", tmp_path / "lr", tmp_path / "out")
    batch = first_batch(tmp_path / "out", Pipeline([]), fields=["valid"])
    assert not batch["hr"][0, :, :48].any() and not batch["valid"][0, :, :48].any()
    assert batch["valid"][0, :, 80:].mean() > 0.9
    assert psnr(batch["hr"][0, :, 60:], srdata.resize(batch["lr"][0], factor=2)[:, 60:], value_range=(0, 1)) > 18
    assert srdata.curate(tmp_path / "hr", min_side=64, max_bars=1).dropped == {}
