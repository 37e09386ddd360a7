"""Volumes in many files, and ready-made pairs of thin and thick slices."""

import h5py
import numpy as np
import pytest
import zarr

import srdata
from srdata import AlignmentError, ImageError, Pipeline, open_source
from srdata import transforms as T
from tests.science.files import PATCHES, first_batch, volumes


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


def test_sound_thick_slices_of_a_sparse_specimen_pass():
    z, y, x = np.mgrid[:32, :48, :48]
    for seed in range(20):
        centres = np.random.default_rng(seed).random((4, 3)) * [32, 48, 48]
        cells = sum(np.exp(-((z - a) ** 2) / 8 - ((y - b) ** 2 + (x - c) ** 2) / 50) for a, b, c in centres)
        volume = (cells / cells.max()).astype("f")[..., None] * (z[..., None] < 17 + seed).astype("f")
        for kernel in ("bicubic", "gaussian"):
            srdata.batches([(volume, Pipeline(T.DownscaleFrames(4, kernel=kernel))(volume).lr)], Pipeline([]))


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
