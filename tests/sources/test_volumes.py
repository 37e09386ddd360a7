"""Stacks as volumes of (Z, H, W, C), whatever holds them."""

import pickle

import h5py
import numpy as np
import pytest
import tifffile
import zarr

import srdata
from srdata import ImageError, open_source
from srdata import transforms as T
from srdata._base.windowed import Windowed
from srdata._images import decoding
from srdata._images.formats import npy
from srdata._sources.source import read_item, value_of
from tests.sources.pictures import assert_same, noise

TCZYX = noise((2, 3, 6, 20, 24), "uint16")
OF_TIMES = list(np.moveaxis(TCZYX, 1, -1))
ZYX = TCZYX[0, 0]
GRAY = [ZYX[..., np.newaxis]]


def named(axes, **options):
    return {"metadata": {"axes": axes}, "photometric": "minisblack", **options}


STACKS = {
    "plain": (ZYX, {"metadata": None}, GRAY),
    "tifffile": (ZYX, {"compression": "zlib"}, GRAY),
    "tifffile, channels last": (OF_TIMES[0][..., :2], {}, [OF_TIMES[0][..., :2]]),
    "tifffile, channels first": (TCZYX[0], {}, OF_TIMES[:1]),
    "RGB": (OF_TIMES[0], {"photometric": "rgb", "tile": (16, 16)}, OF_TIMES[:1]),
    "ImageJ": (TCZYX.swapaxes(1, 2), named("TZCYX", imagej=True), OF_TIMES),
    "ImageJ with one directory": (TCZYX.swapaxes(1, 2), named("TZCYX", imagej=True, truncate=True), OF_TIMES),
    "ImageJ without axes": (ZYX, {"imagej": True}, GRAY),
    "ImageJ in time": (ZYX, named("TYX", imagej=True), GRAY),
    "OME": (TCZYX, named("TCZYX", ome=True, compression="lzw"), OF_TIMES),
    "OME in int8": (ZYX.astype("int8"), named("ZYX", ome=True), [GRAY[0].astype("int8").astype("int16")]),
}


@pytest.fixture(params=["small", "large"])
def are_large(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(decoding, "LARGE_BYTES", 100)
        monkeypatch.setattr(npy, "_MAPPED_BYTES", 100)
    return request.param == "large"


def assert_volumes(source, expected, is_windowed):
    source = pickle.loads(pickle.dumps(source))
    assert_same(list(source), expected)
    assert source.headers(-1)[0] == (expected[-1].shape, expected[-1].dtype)
    pixels = read_item(source, len(source) - 1)[0].pixels
    assert isinstance(pixels, Windowed) == is_windowed
    assert_same(pixels[2:5, 3:18, 17:], expected[-1][2:5, 3:18, 17:])
    assert_same(np.asarray(pixels[4]), expected[-1][4])


@pytest.mark.parametrize("kind", STACKS)
def test_tiff_stacks(kind, are_large, tmp_path):
    stack, options, expected = STACKS[kind]
    tifffile.imwrite(tmp_path / "a.tif", stack, **options)
    assert_volumes(open_source(tmp_path, pages="volume"), expected, are_large and "channels last" not in kind)
    assert_same(srdata.read_image(tmp_path / "a.tif", pages="volume"), expected[0])


def test_slices_written_one_by_one_make_one_volume_and_series_make_several(tmp_path):
    for plane in ZYX:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    with tifffile.TiffWriter(tmp_path / "b.ome.tif") as tiff:
        tiff.write(ZYX, **named("ZYX"))
        tiff.write(ZYX[:5, :10], **named("ZYX"))
    source = open_source(tmp_path, pages="volume")
    assert_same(list(source), [*GRAY, *GRAY, GRAY[0][:5, :10]])
    assert [source.name(index) for index in range(3)] == ["a.tif", "b.ome.tif#1", "b.ome.tif#2"]


def test_slices_that_differ_or_are_missing_are_refused(are_large, tmp_path):
    for plane in (ZYX[0], ZYX[1, :10], ZYX[2]):
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    with pytest.raises(ImageError, match=r"a\.tif has pages that differ"):
        open_source(tmp_path, pages="volume")[0]
    tifffile.imwrite(tmp_path / "a.tif", ZYX, **named("ZYX", imagej=True, truncate=True))
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:-500])
    with pytest.raises(ImageError, match=r"a\.tif is cut short"):
        open_source(tmp_path, pages="volume")[0]


ARRAYS = {
    "ZYX": (ZYX, GRAY),
    "ZYXC": (OF_TIMES[0], OF_TIMES[:1]),
    "CZYX": (TCZYX[0], OF_TIMES[:1]),
    "ZCYX": (TCZYX[0].swapaxes(0, 1), OF_TIMES[:1]),
    "NZYX": (TCZYX.reshape(6, 6, 20, 24), list(TCZYX.reshape(6, 6, 20, 24, 1))),
    "TCZYX": (TCZYX, OF_TIMES),
}


@pytest.mark.parametrize("axes", ARRAYS)
def test_arrays_without_metadata(axes, are_large, tmp_path):
    array, expected = ARRAYS[axes]
    np.save(tmp_path / "a.npy", array)
    assert_volumes(open_source(tmp_path / "a.npy", pages="volume"), expected, are_large)
    if are_large:
        stored = zarr.open(tmp_path / "a.zarr", mode="w", shape=array.shape, dtype=array.dtype)
        stored[...] = array
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file["raw"] = array
        for place in (tmp_path / "a.zarr", tmp_path / "a.h5", stored, [stored]):
            assert_volumes(open_source(place, pages="volume"), expected, True)
    else:
        for place in (array, [array]):
            assert_volumes(open_source(place, pages="volume"), expected, False)


def write_ome_zarr(group, array, axes):
    group.attrs["multiscales"] = [{"axes": [{"name": axis} for axis in axes], "datasets": [{"path": "0"}]}]
    create = getattr(group, "create_array", None) or group.create_dataset
    create("0", shape=array.shape, dtype=array.dtype, chunks=(1,) * (array.ndim - 3) + (2, 8, 16))[...] = array


def test_ome_zarr_with_its_labels(tmp_path):
    labels = TCZYX[:, 0].astype("uint32") << 8
    root = zarr.open_group(tmp_path / "a.zarr", mode="w")
    write_ome_zarr(root, TCZYX, "tczyx")
    write_ome_zarr(root.create_group("labels").create_group("cells"), labels, "tzyx")
    source = open_source(tmp_path / "a.zarr", pages="volume", masks={"cells": tmp_path / "a.zarr/labels/cells"})
    assert_volumes(source, OF_TIMES, True)
    assert read_item(source, 0)[0].pixels.chunks == (2, 8, 16)
    assert_same(value_of(source, 1, "cells")[1:3, 2:, :5], labels[1, 1:3, 2:, :5])


def test_masks_in_files_and_in_memory(are_large, tmp_path):
    labels = ZYX.astype("int32")
    for folder, stack in (("hr", ZYX), ("seg", labels)):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "a.tif", stack)
    sources = [
        open_source(tmp_path / "hr", pages="volume", masks={"seg": tmp_path / "seg"}),
        open_source([{"hr": ZYX, "seg": labels}], pages="volume", masks=["seg"]),
        open_source([{"hr": tmp_path / "hr/a.tif", "seg": tmp_path / "seg/a.tif"}], pages="volume", masks=["seg"]),
    ]
    for source in sources:
        assert_same(np.asarray(value_of(source, 0, "seg")), labels)


def test_a_mode_that_is_asked_for_applies_to_each_slice(are_large, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", ZYX)
    assert_same(open_source(tmp_path, mode="rgb", pages="volume")[0], GRAY[0].repeat(3, -1))
    assert_same(open_source(tmp_path, mode="gray", pages="volume")[0], GRAY[0])


def test_pairs_may_differ_in_depth_by_a_whole_ratio(are_large, tmp_path):
    stacks = {"hr": ZYX[:, :, :23], "thick": ZYX[::3, :, :23], "small": ZYX[::3, ::2, :22:2], "odd": ZYX[:4, :, :23]}
    for folder, stack in stacks.items():
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "a.tif", stack, photometric="minisblack")
    pair = open_source(tmp_path / "hr", tmp_path / "thick", pages="volume")[0]
    assert_same(pair, (stacks["hr"][..., None], stacks["thick"][..., None]))
    pair = open_source(tmp_path / "hr", tmp_path / "small", pages="volume", trim=True)[0]
    assert_same(pair, (ZYX[:, :, :22, None], stacks["small"][..., None]))
    with pytest.raises(srdata.AlignmentError, match=r"depth is no whole multiple.*\n.*6x20x23.*4x20x23"):
        open_source(tmp_path / "hr", tmp_path / "odd", pages="volume")
    with pytest.raises(ImageError, match='pages="volume"'):
        open_source(tmp_path / "hr", tmp_path / "thick")


@pytest.mark.parametrize("memory", [None, 0])
@pytest.mark.parametrize("suffix", [".tif", ".zarr"])
def test_a_loader_reads_blocks_and_gives_those_of_the_whole(suffix, memory, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "LARGE_BYTES", 100)
    volume = noise((48, 96, 96))
    arrays = {"hr": volume, "lr": volume.reshape(24, 2, 96, 96).mean(1).astype("uint8"), "seg": volume.astype("int32")}
    places = {name: tmp_path / f"{name}{suffix}" for name in arrays}
    for name, array in arrays.items():
        if suffix == ".tif":
            (tmp_path / name).mkdir()
            places[name] = tmp_path / name
            tifffile.imwrite(places[name] / "a.tif", array, tile=(32, 32), compression="zlib")
        else:
            zarr.open(places[name], mode="w", shape=array.shape, dtype=array.dtype, chunks=(8, 32, 32))[...] = array
    stored = open_source(places["hr"], places["lr"], pages="volume", masks={"seg": places["seg"]})
    in_memory = open_source([arrays], pages="volume", masks=["seg"])
    pipeline = srdata.Pipeline([T.RandomFrames(8), T.RandomCrop(16), T.RandomFlip()], seed=0)
    monkeypatch.setenv("SRDATA_MAX_PIXELS", str(volume.size // 4))
    (batch,), (expected,) = (
        srdata.batches(source, pipeline, 6, repeats=6, fields=["seg"], memory=memory) for source in (stored, in_memory)
    )
    assert (batch["hr"].shape, batch["lr"].shape) == ((6, 8, 16, 16, 1), (6, 4, 16, 16, 1))
    for key in arrays:
        assert_same(batch[key], expected[key])


def test_check_judges_a_slice_and_other_commands_refuse_volumes_by_name(cli, tmp_path):
    volume = np.stack([srdata.resize(noise((24, 24), seed=seed), factor=4) for seed in range(8)])
    thick = srdata.Pipeline([T.DownscaleFrames(4, kernel="box"), T.Downscale(2)])(volume[..., None]).lr
    for folder, stack in (("hr", volume), ("lr", thick), ("shifted", np.roll(thick, 1, 1))):
        (tmp_path / folder).mkdir()
        srdata.write_image(tmp_path / folder / "a.tif", stack.reshape(*stack.shape[:3], 1))
    assert cli("check", "hr", "lr", "--pages", "volume", cwd=tmp_path).returncode == 0
    assert "shifted" in cli("check", "hr", "shifted", "--pages", "volume", cwd=tmp_path).stdout.partition("FAULT")[2]
    for command in (["align", "hr", "lr", "out"], ["fit", "hr", "a.yaml", "--lr", "lr"]):
        assert "--pages items" in cli(*command, "--pages", "volume", cwd=tmp_path).stderr
