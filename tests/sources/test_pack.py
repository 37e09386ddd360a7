import math
import pickle
import random
import shutil
import struct
import tracemalloc
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

import srdata
from srdata import ImageError, open_source
from srdata._base import windowed
from srdata._images import decoding
from srdata._images.formats.stored import Bands, Notes
from srdata._sources import carrying
from srdata._sources.pack import pack_size, write_pack
from srdata._sources.source import check_source, facts_of, value_of
from tests.sources.pictures import assert_same, fill, noise

SAMPLE = Path(__file__).with_name("version1.pack")
SAMPLE_ITEMS = {
    "a.png": (np.arange(48, dtype=np.uint8).reshape(4, 4, 3), np.arange(12, dtype=np.uint8).reshape(2, 2, 3)),
    "sub/café.png": (np.arange(8, dtype=np.uint16).reshape(2, 4) * 9000, np.array([[1, 513]], np.uint16)),
    "f.tif": (np.full((2, 2, 1), 0.25, np.float32), np.full((1, 1, 1), 0.75, np.float64)),
}


def pack(path, items):
    with write_pack(path) as writer:
        for name, item in items.items():
            writer.add(name, item)
    return path


def test_version_2_is_still_read():
    items = [np.array([[-1024, 3071]], np.int16), np.arange(8, dtype=np.uint8).reshape(1, 2, 4)]
    sample = SAMPLE.with_name("version2.pack")
    assert_same(list(open_source(sample, mode=None)), items)
    assert_same(open_source(sample)[1], items[1])


def test_version_3_is_read_and_written(tmp_path):
    volume, still = np.arange(24, dtype=np.int16).reshape(2, 3, 2, 2), np.full((3, 2), np.nan, np.float32)
    with write_pack(tmp_path / "a.pack") as writer:
        writer.add("volume", volume, [Notes(Bands(2, False), -9999)])
        writer.add("still", still, [Notes(nodata=math.nan)])
    sample = SAMPLE.with_name("version3.pack")
    assert (tmp_path / "a.pack").read_bytes() == sample.read_bytes()
    source = open_source(sample)
    np.testing.assert_equal(list(source), [volume, still])
    np.testing.assert_equal([facts_of(source, index)[0].nodata for index in range(2)], [-9999, math.nan])
    assert pack_size([("volume", source.headers(0)), ("still", source.headers(1))]) == sample.stat().st_size


def test_large_volumes_are_packed_in_slabs_and_a_damaged_one_leaves_no_trace(tmp_path, monkeypatch, told):
    monkeypatch.setattr(decoding, "LARGE_BYTES", 100)
    monkeypatch.setattr(carrying, "MOST_LOADED", 100)
    monkeypatch.setattr(windowed, "_SLAB_VALUES", 1000)
    volume = noise((6, 20, 24), "uint16")
    for folder, name in [("hr", "a.tif"), ("hr", "b.tif"), ("seg", "a.tif"), ("seg", "b.tif")]:
        (tmp_path / folder).mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / folder / name, volume, compression="zlib")
    with tifffile.TiffFile(tmp_path / "hr/a.tif") as tiff, (tmp_path / "hr/a.tif").open("r+b") as file:
        file.seek(tiff.pages[4].dataoffsets[0])
        file.write(bytes(50))
    options = {"pages": "volume", "masks": {"seg": tmp_path / "seg"}, "unreadable": "skip"}
    packed = srdata.pack(tmp_path / "hr", tmp_path / "a.pack", **options)
    assert "a.tif is damaged" in told()[0]
    assert_same(list(open_source(tmp_path / "a.pack")), [volume[..., None]])
    assert_same(value_of(packed, 0, "seg"), volume)
    assert (tmp_path / "a.pack").stat().st_size < 2 * volume.nbytes + 500


def test_version_1_is_still_read():
    source = open_source(SAMPLE, mode=None)
    assert_same(list(source), list(SAMPLE_ITEMS.values()))
    assert [source.name(index) for index in range(3)] == list(SAMPLE_ITEMS)


@pytest.mark.parametrize("shape", [(300, 400, 3), (300, 400)])
def test_items_are_read_only_views_and_pickles_hold_no_pixels(shape, tmp_path):
    source = open_source(pack(tmp_path / "any name", {"a": noise(shape)[::-1]}))
    assert np.shares_memory(source[0], source[0])
    assert_same(source[0][:, :, 0], np.atleast_3d(noise(shape))[::-1, :, 0])
    with pytest.raises(ValueError, match="read-only"):
        source[0][0, 0] = 0
    assert len(pickle.dumps(source)) < 1000


def test_a_worker_notices_a_replaced_pack(tmp_path):
    pickled = pickle.dumps(open_source(pack(tmp_path / "a.pack", {"a": noise((4, 4))})))
    pack(tmp_path / "a.pack", {"b": noise((4, 4))})
    with pytest.raises(ImageError, match="replaced"):
        pickle.loads(pickled)


def test_check_source_on_a_pack(tmp_path):
    shapes = {"a": (9, 9, 3), "small": (4, 4, 3), "gray": (9, 9), "small gray": (4, 4)}
    items, asked = {name: noise(shape) for name, shape in shapes.items()}, []

    def accept(sides):
        asked.append(sides[0].header.shape)
        if asked[-1][0] < 8:
            raise ValueError("Too small.")

    with pytest.raises(ImageError, match=r"2 faults\.\nToo small\.\n  small\n  small gray$"):
        check_source(open_source(pack(tmp_path / "a.pack", items)), accept)
    assert sorted(asked) == [(4, 4, 3), (9, 9, 3)]
    with pytest.raises(ImageError, match=r"(?s)3 faults.*spectral in .*b\.pack has 7 bands"):
        check_source(
            open_source(pack(tmp_path / "b.pack", items | {"spectral": noise((9, 9, 7))}), mode="gray"), accept
        )


@pytest.mark.parametrize(
    ("items", "reason"), [({}, "empty"), ({"a": noise((2, 2)), "b": (noise((2, 2)),) * 2}, "only single images")]
)
def test_a_failed_write_leaves_the_old_pack_and_nothing_else(items, reason, tmp_path):
    shutil.copy(SAMPLE, path := tmp_path / "a.pack")
    with pytest.raises(ValueError, match=reason):
        pack(path, items)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == SAMPLE.read_bytes()


def test_every_cut_and_every_flipped_index_byte_is_refused(tmp_path):
    data, path = SAMPLE.read_bytes(), tmp_path / "bad.pack"
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(ImageError, match=r"bad\.pack is cut short"):
            open_source(path)
    (index_offset,) = struct.unpack_from("<Q", data, 24)
    for position in [*range(40), *range(60, 64), *range(index_offset, len(data))]:
        path.write_bytes(data[:position] + bytes([data[position] ^ 4]) + data[position + 1 :])
        with pytest.raises(ImageError, match="Upgrade srdata" if 8 <= position < 12 else r"bad\.pack"):
            open_source(path)


def test_a_forged_index_never_reaches_outside_the_pixels(tmp_path):
    original, rng, opened = SAMPLE.read_bytes(), random.Random(0), 0
    (index_offset,) = struct.unpack_from("<Q", original, 24)
    fields = [*range(12, 40, 4), *range(index_offset, len(original) - 8, 4)]
    values = [0, 1, 2, 3, 5, 63, 64, 128, index_offset, len(original), 4096, 2**24, 2**31, 2**32 - 64, 2**32 - 1]
    tracemalloc.start()
    for attempt in range(1500):
        data = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            struct.pack_into("<I", data, rng.choice(fields), rng.choice(values))
        (start,) = struct.unpack_from("<Q", data, 24)
        struct.pack_into("<I", data, 60, zlib.crc32(data[:60] + data[start:]))  # a forger mends the checksum
        path = tmp_path / f"{attempt}.pack"
        path.write_bytes(data)
        try:
            source = open_source(path, mode=None)
        except ImageError as error:
            assert path.name in str(error)
            continue
        opened += 1
        for index, item in enumerate(source):
            assert isinstance(source.name(index), str)
            assert source.headers(index) == tuple((each.shape, each.dtype) for each in item)
            for image in item if isinstance(item, tuple) else [item]:
                offset = image.ctypes.data - np.frombuffer(image.base, np.uint8).ctypes.data
                assert image.flags.aligned and 64 <= offset < offset + image.nbytes <= start
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert opened > 100
    assert peak < 10**7


def test_the_command_packs_pairs_and_says_the_size(cli, tmp_path):
    hr = fill(tmp_path / "hr", {f"{index}.png": (80, 80, 3) for index in range(10)})
    lr = fill(tmp_path / "lr", {f"{index}x4.png": (20, 20, 3) for index in range(10)})
    out = tmp_path / "new/pairs.pack"
    result = cli("pack", tmp_path / "hr", out, "--lr", tmp_path / "lr")
    assert result.returncode == 0, result.stderr
    assert f"10 pairs into {out.stat().st_size / 1000:.1f} kB" in result.stdout
    assert_same(list(open_source(out)), list(zip(hr.values(), lr.values(), strict=True)))


def test_the_command_keeps_channels_unless_asked(cli, tmp_path):
    (image,) = fill(tmp_path / "in", {"a.png": (8, 8, 4)}).values()
    assert "--mode rgb" in cli("pack", tmp_path / "in", tmp_path / "a.pack").stderr
    assert_same(list(open_source(tmp_path / "a.pack", mode=None)), [image])
    assert cli("pack", tmp_path / "in", tmp_path / "a.pack", "--mode", "gray").returncode == 0
    assert_same(list(open_source(tmp_path / "a.pack", mode=None)), list(open_source(tmp_path / "in", mode="gray")))


@pytest.mark.parametrize(
    ("out", "reason"),
    [("in", "is a folder"), ("in/a.png", "is not a pack"), ("b.png", "extension of an image"), ("a.pack", "2 faults")],
)
def test_the_command_refuses_before_it_writes(out, reason, cli, tmp_path):
    fill(tmp_path / "in", {"a.png": (8, 8)})
    (tmp_path / "in/empty.png").touch()
    (tmp_path / "in/page.jpg").write_text("<html>")
    before = sorted(tmp_path.rglob("*"))
    result = cli("pack", tmp_path / "in", tmp_path / out)
    assert result.returncode == 2 and reason in result.stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_free_space_is_checked_first(tmp_path, monkeypatch):
    fill(tmp_path, {"a.png": (100, 100, 3)})
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=20_000))
    with pytest.raises(OSError, match=r"would take 30\.1 kB, but .* has only 20\.0 kB free"):
        srdata.pack(tmp_path, tmp_path / "a.pack")
