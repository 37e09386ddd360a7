"""Each image that is made of a GeoTIFF lies where GDAL says that its pixels were."""

import math

import numpy as np
import pytest
import rasterio
from rasterio import Affine
from rasterio.control import GroundControlPoint

import srdata
from srdata import Pipeline, generate, open_source
from srdata import transforms as T
from srdata._generate import maker
from srdata._images import decoding
from srdata._images.formats import tiff, tiff_tiles
from srdata._sources import carrying, generated
from srdata._sources.source import facts_of, read_item
from tests.sources.pictures import assert_same, noise

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore::DeprecationWarning")

NORTH_UP = Affine(10, 0, 500_000, 0, -10, 4_100_000)
TRANSFORMS = {
    "north up": NORTH_UP,
    "turned": NORTH_UP * Affine.rotation(25),
    "south up": NORTH_UP * Affine.scale(1, -2),
}


def write_scene(path, pixels, convention="Area", **options):
    path.parent.mkdir(exist_ok=True)
    options = {"crs": "EPSG:32633", "dtype": pixels.dtype, "tiled": True, "blockxsize": 32, "blockysize": 32} | options
    with rasterio.open(path, "w", "GTiff", *pixels.shape[1::-1], pixels.shape[2], **options) as file:
        file.update_tags(AREA_OR_POINT=convention)
        file.write(np.moveaxis(pixels, -1, 0))


def transform_of(file):
    return rasterio.transform.from_gcps(file.gcps[0]) if file.gcps[0] else file.transform


def centres(height, width):
    """Two bands that hold the x and the y of each pixel's centre, in thousands."""
    return np.dstack(np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)) / 1000


@pytest.mark.parametrize("convention", ["Area", "Point"])
@pytest.mark.parametrize("kind", [*TRANSFORMS, "control points"])
def test_every_pixel_of_every_tile_lies_where_its_content_came_from(kind, convention, tmp_path):
    transform = TRANSFORMS.get(kind, NORTH_UP)
    points = [GroundControlPoint(y, x, *(transform * (x, y))) for x, y in [(0, 0), (100, 3), (7, 90), (99, 80)]]
    placing = {"transform": transform} if kind in TRANSFORMS else {"gcps": points}
    write_scene(tmp_path / "src/a.tif", centres(90, 101), convention, **placing)
    with rasterio.open(tmp_path / "src/a.tif") as file:  # GDAL 3.10 moves the control points that it writes as Point
        transform = transform_of(file)
    steps = [T.RandomCrop(56), T.RandomFlip()]
    pipelines = [Pipeline([*steps, T.Downscale(scale, kernel="area")]) for scale in (2, 4)]
    generate(tmp_path / "src", tmp_path / "out", pipelines, copies=8, tile=40)
    paths, turns = sorted((tmp_path / "out").glob("*/*.tif")), set()
    assert len(paths) == 3 * 8 * 4
    for path in paths:
        with rasterio.open(path) as file:
            found = transform_of(file)
            assert (file.gcps[1] or file.crs, file.tags()["AREA_OR_POINT"]) == ("EPSG:32633", convention)
            places = 1000 * np.moveaxis(centres(*file.shape), -1, 0)
            np.testing.assert_allclose(~transform * (found * tuple(places)), 1000 * file.read(), atol=1e-3)
            turns.add(tuple(np.sign(np.round((~transform * found)[:5], 3))[[0, 1, 3, 4]]))
    assert len(turns) > 4


@pytest.mark.parametrize("format", ["png", "lmdb", "pack"])
@pytest.mark.parametrize(("dtype", "nodata"), [("uint8", 0), ("uint16", 65535), ("float32", math.nan)])
def test_nodata_is_kept_and_never_averaged_in(dtype, nodata, format, tmp_path):
    value = 0.5 if dtype == "float32" else 200
    scene = np.full((32, 32, 3), value, dtype)
    scene[:, :13] = nodata
    write_scene(tmp_path / "src/a.tif", scene, transform=NORTH_UP, nodata=nodata)
    generate(tmp_path / "src", tmp_path / "out", Pipeline(T.Downscale(4)), format=format)
    source = open_source(tmp_path / "out")
    np.testing.assert_equal([facts.nodata for facts in facts_of(source, 0)], [nodata] * 2)
    np.testing.assert_allclose(np.unique(np.asarray(source[0][1])), np.unique([nodata, value]), rtol=1e-5)
    (batch,) = srdata.batches(source, Pipeline([]), 1, fields=["valid"])
    assert not batch["valid"][0, :, :13].any() and batch["valid"][0, :, 16:].all()
    if format == "png":
        with rasterio.open(tmp_path / "out/lr_x4/a.tif") as file:
            np.testing.assert_equal((file.nodata, file.transform), (nodata, NORTH_UP * Affine.scale(4)))


def test_empty_ground_is_flat_and_normalized_scenes_mark_it_with_nan(tmp_path):
    scene = noise((32, 64, 2)).astype("int16")
    scene[:, :40] = -9999
    write_scene(tmp_path / "src/a.tif", scene, transform=NORTH_UP, nodata=-9999)
    pipeline = Pipeline([T.Normalize((2, 98)), T.Downscale(2)])
    report = generate(tmp_path / "src", tmp_path / "out", pipeline, tile=32, skip_flat=1)
    assert (report.pairs, report.flat_tiles) == (1, 1)
    with rasterio.open(tmp_path / "out/hr/a_s002.tif") as file:
        assert math.isnan(file.nodata) and (file.read_masks(1) > 0).sum() == 32 * 24


@pytest.fixture
def small_scenes_are_large(monkeypatch):
    """Gives the number of pixels in each window that is read."""
    for module, name in [(decoding, "LARGE_BYTES"), (tiff, "LARGE_BYTES"), (generated, "FETCHED_WHOLE")]:
        monkeypatch.setattr(module, name, 2**14)
    monkeypatch.setattr(carrying, "MOST_LOADED", 2**14)
    monkeypatch.setattr(maker, "_BLOCK_VALUES", 2**15)
    sizes, read = [], tiff_tiles.TiffTiles.read
    monkeypatch.setattr(
        tiff_tiles.TiffTiles, "read", lambda *given: sizes.append((part := read(*given))[..., 0].size) or part
    )
    return sizes


def test_a_scene_that_is_made_in_blocks_equals_one_that_is_made_whole(tmp_path, request, monkeypatch):
    write_scene(tmp_path / "src/a.tif", noise((560, 600, 3)), transform=NORTH_UP)
    write_scene(tmp_path / "seg/a.tif", noise((560, 600, 1)).astype("int32"), transform=NORTH_UP)
    pipeline = Pipeline([T.RandomFlip(), T.GaussianBlur(), T.Downscale(4), T.GaussianNoise()])

    def files(out):
        generate(tmp_path / "src", tmp_path / out, pipeline, tile=(64, 96), masks={"seg": tmp_path / "seg"}, workers=1)
        return {path.relative_to(tmp_path / out): path.read_bytes() for path in (tmp_path / out).glob("[!.]*/*")}

    whole = files("whole")
    sizes = request.getfixturevalue("small_scenes_are_large")
    monkeypatch.setattr(tiff, "LARGE_BYTES", 2**24)
    monkeypatch.setattr("srdata._base.windowed._SLAB_VALUES", 2**14)
    monkeypatch.setenv("SRDATA_MAX_PIXELS", "300000")
    assert files("blocks") == whole
    assert np.median(sizes) < 560 * 600 / 10


def test_a_function_sees_the_whole_scene_no_more_than_twice(tmp_path, small_scenes_are_large):
    write_scene(tmp_path / "src/a.tif", noise((200, 200, 3)), transform=NORTH_UP)
    shapes = []
    pipeline = Pipeline(T.Apply(lambda image: shapes.append(image.shape) or image))
    assert generate(tmp_path / "src", tmp_path / "out", pipeline, tile=50).pairs == 16
    assert shapes.count((200, 200, 3)) <= 2


@pytest.mark.parametrize("format", ["png", "webdataset"])
def test_a_large_scene_is_written_in_tiles_and_read_by_the_window(format, tmp_path, small_scenes_are_large):
    write_scene(tmp_path / "src/a.tif", scene := noise((512, 520, 1)), transform=NORTH_UP)
    generate(tmp_path / "src", tmp_path / "out", Pipeline(T.Downscale(4)), format=format)
    hr = read_item(open_source(tmp_path / "out", mode=None), 0)[0].pixels
    assert hr.chunks == (256, 256)
    assert_same(hr[250:260, 300:], scene[250:260, 300:, 0])
