"""A patch of a large TIFF costs only its tiles, and is what GDAL reads there."""

import math
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
import rasterio
import tifffile

import srdata
from srdata import ImageError, open_source
from srdata import transforms as T
from srdata._base.windowed import Windowed
from srdata._feeding.keeping import MemoryBudget
from srdata._feeding.reading import CacheOptions, ItemReader
from srdata._images import decoding
from srdata._images.formats import tiff_tiles
from srdata._sources import large_files
from srdata._sources.source import facts_of, read_item
from tests.sources.pictures import assert_same, noise

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

TILED = {"tiled": True, "blockxsize": 32, "blockysize": 48}
LAYOUTS = {
    "deflate": ("uint16", 4, TILED | {"compress": "deflate", "predictor": 2}),
    "planar": ("uint16", 5, TILED | {"compress": "lzw", "interleave": "band"}),
    "floats": ("float32", 2, TILED | {"compress": "zstd", "predictor": 3, "bigtiff": "yes"}),
    "big-endian": ("int16", 1, TILED | {"endianness": "big"}),
    "strips": ("uint8", 3, {"blockysize": 7, "compress": "packbits"}),
    "planar strips": ("uint16", 3, {"blockysize": 16, "compress": "deflate", "interleave": "band"}),
    "plain": ("uint16", 3, {"blockysize": 9, "endianness": "big"}),
    "plain and planar": ("float32", 3, {"blockysize": 150, "interleave": "band"}),
    "int8": ("int8", 1, TILED),
}


@pytest.fixture(autouse=True)
def small_files_are_large(monkeypatch):
    monkeypatch.setattr(decoding, "LARGE_BYTES", 2**14)
    monkeypatch.setattr(large_files, "FETCHED_WHOLE", 2**14)


@pytest.fixture
def windows(monkeypatch):
    """The size of each window that is read from a TIFF."""
    sizes, read = [], tiff_tiles.TiffTiles.read

    def noting(tiles, file, rows, columns):
        sizes.append((rows.stop - rows.start, columns.stop - columns.start))
        return read(tiles, file, rows, columns)

    monkeypatch.setattr(tiff_tiles.TiffTiles, "read", noting)
    monkeypatch.setattr(tifffile.TiffPage, "asarray", None)  # which would decode a whole page
    return sizes


def write_scene(path, pixels, **options):
    bands = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", "GTiff", *bands.shape[:0:-1], len(bands), dtype=bands.dtype, **options) as file:
        file.write(bands)
    return path


def random_values(shape, dtype):
    return np.random.default_rng(0).uniform(-100 * (np.dtype(dtype).kind == "i"), 120, shape).astype(dtype)


def assert_windows(pixels, expected):
    assert isinstance(pixels, Windowed)
    rng = np.random.default_rng(1)
    for _ in range(12):
        rows, columns = (slice(*np.sort(rng.choice(side + 1, 2, replace=False)).tolist()) for side in pixels.extent)
        np.testing.assert_array_equal(np.atleast_3d(pixels[rows, columns]), np.atleast_3d(expected[rows, columns]))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_windows_of_what_gdal_writes(layout, tmp_path, windows):
    dtype, bands, options = LAYOUTS[layout]
    scene = random_values((150, 170, bands), dtype)
    with rasterio.open(write_scene(tmp_path / "a.tif", scene, **options), "r+") as file:
        file.build_overviews([2, 4])
    source = pickle.loads(pickle.dumps(open_source(tmp_path, mode=None)))
    assert len(source) == 1 and not windows
    assert_windows(read_item(source, 0)[0].pixels, scene)
    np.testing.assert_array_equal(np.atleast_3d(source[0]), scene)


def test_jpeg_tiles_and_palettes_give_what_the_whole_file_does(tmp_path):
    write_scene(tmp_path / "a.tif", noise((150, 170, 3)), **TILED, compress="jpeg", photometric="ycbcr")
    colours = noise((3, 256), "uint16")
    tifffile.imwrite(tmp_path / "b.tif", noise((150, 170)), colormap=colours, tile=(32, 32), compression="zlib")
    source = open_source(tmp_path)
    for index in range(2):
        assert_windows(read_item(source, index)[0].pixels, srdata.read_image(tmp_path / source.name(index)))


@pytest.mark.parametrize(("dtype", "nodata"), [("int16", -9999), ("float32", math.nan), ("uint8", None)])
def test_sparse_tiles_hold_the_nodata_value(dtype, nodata, tmp_path):
    options = TILED | {"dtype": dtype, "nodata": nodata, "sparse_ok": True, "compress": "deflate"}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 170, 150, 1, **options) as file:
        file.write(random_values((1, 40, 50), dtype), window=((60, 100), (30, 80)))
    source = open_source(tmp_path, mode=None)
    with rasterio.open(tmp_path / "a.tif") as file:
        assert_windows(read_item(source, 0)[0].pixels, file.read(1))
    np.testing.assert_equal(facts_of(source, 0)[0].nodata, nodata)


@pytest.mark.parametrize("container", ["tar", "zip", "memory"])
def test_containers_whose_ranges_can_be_read(container, tmp_path, windows):
    path = write_scene(tmp_path / "a.tif", scene := noise((150, 170, 3)), **TILED, compress="deflate")
    place = tmp_path / f"scenes.{container}"
    if container == "tar":
        with tarfile.open(place, "w") as archive:
            archive.add(path, "a.tif")
    elif container == "zip":
        with zipfile.ZipFile(place, "w") as archive:
            archive.write(path, "a.tif")
    else:
        place = f"memory://{tmp_path.name}"
        pytest.importorskip("fsspec").filesystem("memory").pipe(f"/{tmp_path.name}/a.tif", path.read_bytes())
    assert_windows(read_item(open_source(place), 0)[0].pixels, scene)


@pytest.mark.parametrize("memory", [None, 0.2, 0])
def test_a_loader_reads_only_patches_and_gives_those_of_the_whole(memory, tmp_path, windows):
    hr, mask = noise((512, 640, 5)), random_values((512, 640), "int32")
    write_scene(tmp_path / "hr/a.tif", hr, **TILED, compress="deflate")
    write_scene(tmp_path / "seg/a.tif", mask, **TILED, compress="deflate")
    pipeline = srdata.Pipeline([T.Downscale(2), T.RandomCrop(32), T.RandomFlip()], seed=0)
    source = open_source(tmp_path / "hr", mode=None, masks={"seg": tmp_path / "seg"})
    options = {"repeats": 8, "shuffle": False, "num_workers": 0, "fields": ["seg"]}
    lazy = srdata.batches(source, pipeline, 8, memory=memory, **options)
    whole = srdata.batches(open_source([{"hr": hr, "seg": mask}], masks=["seg"]), pipeline, 8, **options)
    (batch,), (expected,) = lazy, whole
    for key in ("hr", "lr", "seg"):
        assert_same(batch[key], expected[key])
    assert max(map(math.prod, windows)) <= 4 * 96 * 64  # the tiles are kept four together
    count = len(windows)
    lazy.set_epoch(0)
    assert_same(next(iter(lazy))["lr"], expected["lr"])
    assert (len(windows) == count) == (memory is None)


def test_a_photograph_of_which_all_has_been_asked_is_kept_whole(tmp_path, windows):
    write_scene(tmp_path / "a.tif", photo := noise((150, 170, 3)), blockysize=2, compress="deflate")
    budget = MemoryBudget(1)
    reader = ItemReader(open_source(tmp_path), CacheOptions(budget), [], (None, None))
    for _ in range(3):
        assert_same(reader.images(0, None)[0][:100, 50:150], photo[:100, 50:150])
        assert not reader.ready
    assert_same(reader.images(0, None)[0], photo)
    assert 0 in reader.ready and sum(height for height, _ in windows) == 150
    assert 10**6 - budget.room() < photo.nbytes + 2**17


def test_opening_and_measuring_a_pair_decode_no_whole_scene(tmp_path, windows):
    hr = srdata.resize(noise((40, 400), "uint16"), (160, 4001))
    write_scene(tmp_path / "hr/a.tif", hr, **TILED)
    write_scene(tmp_path / "lr/a.tif", srdata.resize(hr[:, :4000], factor=0.5), **TILED)
    source = open_source(tmp_path / "hr", tmp_path / "lr", trim=True)
    (batch,) = srdata.batches(source, srdata.Pipeline(T.RandomCrop(32), seed=0), 1)
    assert batch["hr"].shape == (1, 32, 32, 1)
    assert max(width for _, width in windows) < 1400


def test_a_scene_above_the_pixel_limit_gives_patches(tmp_path, monkeypatch):
    write_scene(tmp_path / "a.tif", noise((400, 400, 3)), **TILED)
    monkeypatch.setenv("SRDATA_MAX_PIXELS", "50000")
    (batch,) = srdata.batches(tmp_path, srdata.Pipeline([T.RandomCrop(32)]), 1)
    assert batch["hr"].shape == (1, 32, 32, 3)
    with pytest.raises(ImageError, match="above the limit"):
        open_source(tmp_path)[0]


def test_a_damaged_tile_and_a_replaced_file_are_named(tmp_path):
    path = write_scene(tmp_path / "a.tif", noise((150, 170, 3)), **TILED, compress="deflate")
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages[0].dataoffsets[0]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(100))
    source = open_source(tmp_path)
    pixels = read_item(source, 0)[0].pixels
    assert_same(pixels[100:, 100:], noise((150, 170, 3))[100:, 100:])
    with pytest.raises(ImageError, match=r"a\.tif is damaged"):
        pixels[:10, :10]
    write_scene(path, other := noise((160, 170, 3)), **TILED)
    with pytest.raises(ImageError, match=r"a\.tif has been replaced"):
        pixels[:20, :20]
    assert_same(source[0], other)
