"""What a file declares, and what raw data needs, hold on every route, and not only in the loaders."""

import h5py
import numpy as np
import pytest
import rasterio
import tifffile
import torch
import zarr
from scipy import ndimage

import srdata
from srdata import AlignmentError, ImageError, Pipeline, open_source
from srdata import transforms as T
from srdata._showcase.pictures import dead_leaves
from srdata._sources.bayer import is_bayer
from srdata.metrics import psnr, ssim

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

PHOTO = dead_leaves((96, 128), seed=0)
COUNTS = PHOTO.astype(np.uint16) * 7 + 100
HOLE = np.s_[:, :50]


def with_hole(image, value):
    image = image.copy()
    image[HOLE] = value
    return image


def write(path, image, **options):
    """As GDAL does."""
    bands = np.moveaxis(np.atleast_3d(image), -1, 0)
    path.parent.mkdir(exist_ok=True)
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **options) as file:
        file.write(bands)
    return path


def first_batch(source, pipeline, size=1, **options):
    return next(iter(srdata.batches(source, pipeline, size, **options)))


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


def test_masked_pixels_have_no_say_in_a_score():
    result = ndimage.uniform_filter(PHOTO, (3, 3, 1))
    masked = np.ma.masked_array(with_hole(PHOTO, 0), with_hole(np.zeros(PHOTO.shape, bool), True))
    for score in (psnr, ssim):
        assert score(masked, result, y=True) == pytest.approx(score(PHOTO[:, 50:], result[:, 50:], y=True), abs=1e-9)
        with pytest.raises(ImageError, match="no data"):
            score(np.ma.masked_all(PHOTO.shape, np.uint8), result)


@pytest.mark.parametrize(("dtype", "nodata"), [("uint16", 65535), ("uint16", 0), ("float32", np.nan)])
def test_sets_are_scored_on_their_data(tmp_path, dtype, nodata):
    result = ndimage.uniform_filter(COUNTS, (3, 3, 1)).astype(dtype)
    write(tmp_path / "hr/a.tif", with_hole(COUNTS.astype(dtype), nodata), nodata=nodata)
    write(tmp_path / "sr/a.tif", result)
    write(tmp_path / "part/a.tif", COUNTS[:, 50:].astype(dtype))
    options = {"scale": 2, "y": False, "shave": 0, "white_level": 2047}
    expected = psnr(COUNTS[:, 50:].astype(dtype), result[:, 50:], white_level=2047)
    assert srdata.score(tmp_path / "hr", tmp_path / "sr", **options).psnr == pytest.approx(expected)
    # The two differ only in the columns beside the hole, which is left out where the border is mirrored.
    bicubic = srdata.score(tmp_path / "hr", **options).psnr
    assert bicubic == pytest.approx(srdata.score(tmp_path / "part", **options).psnr, abs=0.05)
    table = srdata.torch.evaluate({"Nearest": torch.nn.Upsample(scale_factor=2)}, {"a": tmp_path / "hr"}, **options)
    assert table["Bicubic", "a", "psnr"] == pytest.approx(bicubic) and 15 < table["Nearest", "a", "psnr"] < bicubic


def test_a_volume_with_a_blank_slice_is_scored_by_all_its_voxels(tmp_path):
    volume = np.stack([np.roll(PHOTO[..., 0], 9 * at, axis=0) * (at > 0) for at in range(5)])
    tifffile.imwrite(tmp_path / "a.tif", volume, photometric="minisblack")
    back = srdata.resize(srdata.resize(volume[..., None], factor=1 / 2), factor=2)[..., 0]
    expected = 10 * np.log10(255**2 / np.mean((back - volume.astype(float)) ** 2))
    options = {"scale": 2, "y": False, "shave": 0}
    assert srdata.score(tmp_path, pages="volume", **options).psnr == pytest.approx(expected)
    table = srdata.torch.evaluate({}, {"a": open_source(tmp_path, pages="volume")}, **options)
    assert table["Bicubic", "a", "psnr"] == pytest.approx(expected)


def test_a_model_that_gives_one_frame_for_a_clip_is_evaluated():
    clip = np.stack([np.roll(PHOTO, 4 * at, axis=1) for at in range(3)])
    pair = Pipeline([T.Downscale(2), T.MiddleFrame()])(clip)

    def middle(lr):
        return srdata.torch.resize(lr[:, 1], factor=2)

    table = srdata.torch.evaluate({"Middle": middle}, {"a": [(pair.hr, pair.lr)]}, scale=2)
    assert table["Middle", "a", "psnr"] == pytest.approx(table["Bicubic", "a", "psnr"], abs=0.1)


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


def volumes():
    noise = np.random.default_rng(0).normal(size=(3, 36, 48, 48))
    return list((128 + 500 * ndimage.gaussian_filter(noise, (0, 2, 2, 2))).clip(0, 255).astype(np.uint8)[..., None])


@pytest.mark.parametrize(
    ("thick", "shift"),
    [
        (lambda v: v[:32:4], "-1.50"),
        (lambda v: v[4:].reshape(8, 4, 48, 48, 1).mean(1).astype(np.uint8), r"\+4.00"),
        (lambda v: v[:32].reshape(8, 4, 48, 48, 1).mean(1).astype(np.uint8), None),
        (lambda v: Pipeline([T.DownscaleFrames(4), T.GaussianNoise(8)], seed=0)(v[:32], index=0).lr, None),
    ],
)
def test_thick_slices_are_measured_in_depth(thick, shift):
    pairs = [(volume[:32], thick(volume)) for volume in volumes()]
    if shift:
        with pytest.raises(AlignmentError, match=f"shifted by {shift} of HR's slices"):
            srdata.batches(pairs, Pipeline([]))
    assert first_batch(pairs, Pipeline([], allow_shift=bool(shift)))["lr"].shape == (1, 8, 48, 48, 1)


def test_many_hdf5_or_zarr_files_are_one_source(tmp_path, caplog):
    for name, volume in zip("abc", volumes(), strict=True):
        for side, array in (("thin", volume[..., 0]), ("thick", volume[::2, ..., 0])):
            zarr.save_array(tmp_path / side / f"{name}.zarr", array)
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file["raw"], file["label"] = volume[..., 0], volume[..., 0] > 128
    for place in ("*.h5/raw", "*.h5", "thin", "thin/*.zarr"):
        np.testing.assert_array_equal(list(open_source(tmp_path / place, pages="volume")), volumes())
    assert "Labels are no images" in caplog.text
    assert open_source(tmp_path / "thin", tmp_path / "thick", pages="volume")[2][1].shape == (18, 48, 48, 1)
    (tmp_path / "thick/c.zarr").rename(tmp_path / "thick/d.zarr")
    with pytest.raises(ImageError, match="no partner"):
        open_source(tmp_path / "thin", tmp_path / "thick", pages="volume")


def packed(rgb):
    return np.stack([rgb[at // 2 :: 2, at % 2 :: 2, colour] for at, colour in enumerate((0, 1, 1, 2))], axis=-1)


def plane(rgb):
    height, width = rgb.shape[:2]
    return packed(rgb).reshape(height // 2, width // 2, 2, 2).swapaxes(1, 2).reshape(height, width)


def test_mosaics_of_photographs_are_told_from_other_pictures(reference_data):
    photos = [photo[:256, :320] for photo in open_source(reference_data / "urban")[:8]]
    assert sum(is_bayer(plane(photo)) for photo in photos) >= 7  # a gray scene shows no mosaic
    assert all(is_bayer(packed(photo)) for photo in photos)
    for photo in photos:
        noisy = Pipeline([T.GaussianNoise(10), T.JPEG(40)], seed=0)(photo, index=0).lr
        assert not any(
            map(is_bayer, (photo[..., 1], noisy[..., 1], photo[..., [0, 1, 1, 2]], noisy[..., [0, 1, 2, 0]]))
        )


PATCHES = [T.RandomCrop(32), T.RandomFlip()]


def test_a_mosaic_of_8_bits_stays_one_and_a_gray_picture_does_not(tmp_path):
    for side, image in (("hr", PHOTO), ("raw", plane(PHOTO)), ("gray", PHOTO[..., 1])):
        write(tmp_path / side / "a.tif", image)
    source = open_source(tmp_path / "hr", tmp_path / "raw")
    batch = first_batch(source, Pipeline([T.Mosaic(), *PATCHES], seed=0), 16, repeats=16)
    assert np.array_equal(list(map(packed, batch["hr"])), batch["lr"])
    assert open_source(tmp_path / "hr", tmp_path / "gray")[0][1].shape == PHOTO.shape


@pytest.mark.parametrize(
    ("lr", "steps", "is_told"),
    [
        (packed(PHOTO), PATCHES, True),
        (plane(PHOTO), PATCHES[:1], True),
        (packed(PHOTO), PATCHES[:1], False),
        (packed(PHOTO), [T.Mosaic(), *PATCHES], False),
        (plane(PHOTO), [T.RandomCrop(32, multiple=2), T.RandomFlip()], False),
        (srdata.resize(PHOTO[..., [0, 1, 1, 2]], factor=0.5), PATCHES, False),
        (PHOTO[..., 1], PATCHES, False),
    ],
)
def test_a_lost_pattern_is_told(lr, steps, is_told, caplog):
    srdata.batches([(PHOTO, lr)], Pipeline(steps, allow_shift=True))
    assert ("Bayer mosaic" in caplog.text) == is_told


def test_packed_raw_on_both_sides_keeps_its_pattern():
    colours = np.broadcast_to(np.array([10, 20, 30], np.uint8), PHOTO.shape)
    raw, pipeline = packed(colours + PHOTO // 32), Pipeline([T.Mosaic(on="both"), *PATCHES], seed=0)
    for index in range(16):
        pair = pipeline(raw, raw + 100, index=index, masks={"seg": np.ones((96, 128), bool)})
        assert (pair.hr // 10 == (1, 2, 2, 3)).all() and np.array_equal(pair.lr, pair.hr + 100)
        assert pair.hr.shape == (32, 32, 4) and pair.extras["seg"].shape == (64, 64)
    with pytest.raises(AlignmentError, match="Leave the flips out"):
        pipeline(raw, raw[::2, ::2], index=0)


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


def test_slices_count_by_their_data(tmp_path):
    volume = np.stack([PHOTO[..., 0] / np.float32(255)] * 3)
    result = volume + np.array([0.01, 0.1, 0.5], np.float32)[:, None, None]
    volume[1, 16:], volume[2, 4:] = np.nan, np.nan  # the last has too little left for SSIM
    for name, values in (("hr", volume), ("sr", result)):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "a.tif", values, photometric="minisblack")
    found = srdata.score(tmp_path / "hr", tmp_path / "sr", scale=1, shave=0, pages="volume")
    assert found.psnr == pytest.approx(-10 * np.log10(np.nanmean((volume - result)[:2] ** 2)), abs=1e-3)


def test_sound_thick_slices_of_a_sparse_specimen_pass():
    z, y, x = np.mgrid[:32, :48, :48]
    for seed in range(20):
        centres = np.random.default_rng(seed).random((4, 3)) * [32, 48, 48]
        cells = sum(np.exp(-((z - a) ** 2) / 8 - ((y - b) ** 2 + (x - c) ** 2) / 50) for a, b, c in centres)
        volume = (cells / cells.max()).astype("f")[..., None] * (z[..., None] < 17 + seed).astype("f")
        for kernel in ("bicubic", "gaussian"):
            srdata.batches([(volume, Pipeline(T.DownscaleFrames(4, kernel=kernel))(volume).lr)], Pipeline([]))


def test_stores_take_masks_and_a_damaged_one_can_be_skipped(tmp_path):
    for name, volume in zip("abc", volumes(), strict=True):
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file["raw"], file["label"] = volume[..., 0], (volume[..., 0] > 128).astype(np.uint8)
    (tmp_path / "b.h5").write_bytes(b"cut")
    for masks in (["label"], {"label": tmp_path / "*.h5/label"}):
        with pytest.raises(ImageError, match=r"b\.h5"):
            open_source(tmp_path / "*.h5/raw", masks=masks, pages="volume")
        source = open_source(tmp_path / "*.h5/raw", masks=masks, pages="volume", unreadable="skip")
        batch = first_batch(source, Pipeline([T.RandomFrames(8), *PATCHES]), 2, fields=["label"])
        assert len(source) == 2 and np.array_equal(batch["label"], batch["hr"][..., 0] > 128.5 / 255)


def test_raw_on_both_sides_is_never_taken_for_a_picture(tmp_path):
    write(tmp_path / "hr/a.tif", plane(PHOTO))
    write(tmp_path / "lr/a.tif", plane(PHOTO) // 2)
    assert open_source(tmp_path / "hr", tmp_path / "lr")[0][0].shape == (96, 128)
    with pytest.raises(AlignmentError, match='on="both"'):
        Pipeline(T.Mosaic())(packed(PHOTO), packed(PHOTO)[::2, ::2])
