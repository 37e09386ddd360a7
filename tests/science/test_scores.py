"""Scores of scenes with holes, of volumes, and of clips with one target."""

import numpy as np
import pytest
import tifffile
import torch
from scipy import ndimage

import srdata
from srdata import ImageError, Pipeline, open_source
from srdata import transforms as T
from srdata.metrics import psnr, ssim
from tests.science.files import COUNTS, PHOTO, with_hole, write

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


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


def test_slices_count_by_their_data(tmp_path):
    volume = np.stack([PHOTO[..., 0] / np.float32(255)] * 3)
    result = volume + np.array([0.01, 0.1, 0.5], np.float32)[:, None, None]
    volume[1, 16:], volume[2, 4:] = np.nan, np.nan  # the last has too little left for SSIM
    for name, values in (("hr", volume), ("sr", result)):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "a.tif", values, photometric="minisblack")
    found = srdata.score(tmp_path / "hr", tmp_path / "sr", scale=1, shave=0, pages="volume")
    assert found.psnr == pytest.approx(-10 * np.log10(np.nanmean((volume - result)[:2] ** 2)), abs=1e-3)


def test_a_model_that_gives_one_frame_for_a_clip_is_evaluated():
    clip = np.stack([np.roll(PHOTO, 4 * at, axis=1) for at in range(3)])
    pair = Pipeline([T.Downscale(2), T.MiddleFrame()])(clip)

    def middle(lr):
        return srdata.torch.resize(lr[:, 1], factor=2)

    table = srdata.torch.evaluate({"Middle": middle}, {"a": [(pair.hr, pair.lr)]}, scale=2)
    assert table["Middle", "a", "psnr"] == pytest.approx(table["Bicubic", "a", "psnr"], abs=0.1)
