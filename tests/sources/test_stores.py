"""Remote and archived data behave as the libraries that wrote them have it."""

import io
import shutil
import subprocess
import tarfile
import zipfile

import h5py
import numpy as np
import pytest
import zarr

import srdata
from srdata import ImageError, Pipeline, open_clips, open_source
from srdata._base.errors import Unreachable
from srdata._images.images import encode_image
from srdata._sources.containers import remote
from tests.sources.pictures import assert_same, noise
from tests.sources.stores import WebServer, write_tars, write_zip
from tests.video.footage import panning, write_video

IMAGES = [noise((8, 8, 3), seed=seed) for seed in range(3)]
FILES = {f"{number}.png": encode_image(image, ".png") for number, image in enumerate(IMAGES)}
PICTURE = np.maximum(noise((64, 64, 3)), 1)


@pytest.fixture(autouse=True)
def without_pauses(monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", (0,) * 4)


def names(source):
    return [source.name(index) for index in range(len(source))]


def texts(source):
    return [batch["text"][0] for batch in srdata.batches(source, Pipeline([]), shuffle=False, fields=["text"])]


def add_array(group, name, data, chunks=None):
    make = getattr(group, "create_array", None) or group.create_dataset
    make(name, shape=data.shape, dtype=data.dtype, chunks=chunks or data.shape, fill_value=0)[...] = data


def served(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_single_files_on_a_server_without_listings():
    others = {"l.txt": b"2.png\n0.png", "m.csv": b"file,text\n0.png,a\n2.png,b", "1.txt": b"one"}
    with WebServer(FILES | others) as server:
        url = f"http://{server.host}"
        assert_same(list(open_source(f"{url}/1.png?sig=made-up")), IMAGES[1:2])
        assert_same(list(open_source(f"{url}/{{0..2}}.png")), IMAGES)
        assert_same(list(open_source([f"{url}/2.png", f"{url}/0.png"])), IMAGES[::-2])
        assert texts(open_source(f"{url}/l.txt", meta=f"{url}/m.csv")) == ["b", "a"]
        assert texts(open_source(f"{url}/1.png", meta=".txt")) == ["one"]
        server.faults += [503, 503, 429]
        assert_same(open_source(f"{url}/0.png")[0], IMAGES[0])
        with pytest.raises(FileNotFoundError, match=r"7\.png"):
            open_source(f"{url}/7.png")


def test_a_signed_url_keeps_its_pairs(tmp_path):
    write_tars(tmp_path, {"a.lr.png": FILES["0.png"], "a.hr.png": FILES["1.png"]}, 1)
    with WebServer(served(tmp_path)) as server:
        assert_same(list(open_source(f"http://{server.host}/train-0000.tar?download=true")), [(IMAGES[1], IMAGES[0])])


def test_a_server_that_ignores_ranges_is_not_asked_for_each_image(tmp_path):
    write_tars(tmp_path, FILES, 1)
    with WebServer(served(tmp_path), has_ranges=False) as server:
        source = open_source(f"http://{server.host}/train-0000.tar")
        assert_same(source[0], IMAGES[0])
        server.requests.clear()
        assert_same(list(source), IMAGES)
        assert not server.requests


def test_a_seek_in_a_remote_video_fetches_a_part(tmp_path):
    clip = np.concatenate([panning(20, 96, 96, seed=seed) for seed in range(6)])
    path = write_video(tmp_path / "a.mp4", clip, options={"g": "5", "crf": "5", "preset": "ultrafast"})
    write_zip(tmp_path / "a.zip", {"a.mp4": path.read_bytes()}, zipfile.ZIP_STORED)
    with WebServer(served(tmp_path)) as server:
        for name in ("a.mp4", "a.zip"):
            clips = open_clips(f"http://{server.host}/{name}", frames=3)
            server.sent = 0
            assert_same(clips[100], open_clips(path, frames=3)[100])
            assert 0 < server.sent < path.stat().st_size / 2


def test_a_remote_zarr_is_tried_again_cached_and_never_black(tmp_path):
    add_array(zarr.open_group(tmp_path / "a.zarr", mode="w"), "img", PICTURE, (32, 32, 3))
    with WebServer(served(tmp_path)) as server:
        url = f"http://{server.host}/a.zarr/img"
        source = open_source(url)
        server.faults += [503, 403]
        assert_same(source[0], PICTURE)
        cached = open_source(url, cache=tmp_path / "cache")
        cached[0]
        server.sent = 0
        assert_same(cached[0], PICTURE)
        assert server.sent == 0
        server.faults += [503] * 200
        with pytest.raises(Unreachable, match="503"):
            source[0]


def test_a_lost_chunk_is_told_from_a_blank_one(tmp_path):
    framed = np.pad(PICTURE[:20, :20], [(3, 41), (3, 41), (0, 0)])
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    add_array(group, "framed", framed, (32, 32, 3))
    add_array(group, "whole", PICTURE, (32, 32, 3))
    assert_same(list(open_source(tmp_path / "a.zarr")), [framed, PICTURE])
    chunks = sorted(path for path in (tmp_path / "a.zarr/whole").rglob("*0") if path.is_file())
    chunks[0].write_bytes(b"?" * 50)
    with pytest.raises(ImageError, match=r"a\.zarr/whole cannot be read"):
        open_source(tmp_path / "a.zarr/whole")[0]
    chunks[0].unlink()
    with pytest.raises(ImageError, match="lacks the chunk whole/"):
        open_source(tmp_path / "a.zarr/whole")[0]
    assert_same(open_source([group["whole"]])[0][32:], PICTURE[32:])


@pytest.mark.parametrize("axes", ["tczyx", "czyx", "cyx", "zyx"])
def test_ome_zarr_gives_its_finest_level_and_no_labels(axes, tmp_path):
    sizes = {"t": 1, "c": 2, "z": 3, "y": 16, "x": 20}
    finest = noise([sizes[axis] for axis in axes], "uint16")
    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="w")
    add_array(group, "0", finest)
    add_array(group, "1", finest[..., ::2, ::2])
    add_array(group.create_group("labels").create_group("cells"), "0", np.ones((3, 16, 20), np.uint16))
    group.attrs["multiscales"] = [{"axes": [{"name": a} for a in axes], "datasets": [{"path": "0"}, {"path": "1"}]}]
    expected = np.moveaxis(finest, axes.index("c"), -1).reshape(-1, 16, 20, 2) if "c" in axes else finest
    assert_same(list(open_source(tmp_path / "a.ome.zarr", mode=None)), list(expected))


def test_vast_arrays_are_refused_before_memory_is_taken(tmp_path):
    zarr.open(tmp_path / "a.zarr", mode="w", shape=(10**5, 10**5, 3), chunks=(256, 256, 3), dtype="u1")
    zarr.open(tmp_path / "b.zarr", mode="w", shape=(10**10, 8, 8, 3), chunks=(1, 8, 8, 3), dtype="u1")
    with pytest.raises(ImageError, match="SRDATA_MAX_PIXELS"):
        open_source(tmp_path / "a.zarr")[0]
    with pytest.raises(ImageError, match="10,000,000,000 items"):
        open_source(tmp_path / "b.zarr")


def test_hdf5_with_odd_links_that_h5py_has_open_too(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["group/raw"], file["gone"] = PICTURE, h5py.SoftLink("/nothing")
        file.update({f"group/again{number}": file["group"] for number in range(8)})
    with h5py.File(path, "r"):
        source = open_source(path)
    with h5py.File(path, "r"):
        assert_same(list(source), [PICTURE])


def test_zip_names_in_utf8_without_the_flag(tmp_path):
    path = write_zip(tmp_path / "a.zip", {"cafXX.png": FILES["0.png"]})
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))
    assert names(open_source(path)) == ["café.png"]


@pytest.mark.skipif(not shutil.which("zip"), reason="needs Info-ZIP")
def test_a_split_zip_is_named_so(tmp_path):
    srdata.write_image(tmp_path / "a.png", noise((256, 256, 3)))
    subprocess.run(["zip", "-q", "-s", "64k", "parts.zip", "a.png"], cwd=tmp_path, check=True)
    with pytest.raises(ImageError, match="split zip"):
        open_source(tmp_path / "parts.zip")


@pytest.mark.parametrize("given", [["frame.0000", "frame.0001"], ["22.05", "22.06", "23.05", "23.06"]])
def test_dots_in_the_names_of_a_plain_tar(given, tmp_path):
    files = {
        name + ending: data for name in given for ending, data in ((".png", FILES["0.png"]), (".txt", name.encode()))
    }
    assert texts(open_source(write_tars(tmp_path, files, 1))) == given


def test_joined_tars_in_a_folder_with_brackets(tmp_path):
    write_tars(tmp_path, FILES, 3)
    (folder := tmp_path / "shards [v2]").mkdir()
    (folder / "all-0.tar").write_bytes(b"".join(path.read_bytes() for path in sorted(tmp_path.glob("*.tar"))))
    assert_same(list(open_source(folder / "all-*.tar")), IMAGES)


def test_a_shard_whose_first_sample_has_no_caption(tmp_path):
    source = open_source(write_tars(tmp_path, FILES | {"1.txt": b"one"}, 1))
    assert texts(source[[1]]) == ["one"]


def test_links_in_a_tar_are_followed(tmp_path, told):
    def write(target):
        with tarfile.open(tmp_path / "a.tar", "w") as archive:
            link, member = tarfile.TarInfo("a/link.png"), tarfile.TarInfo("b/0.png")
            link.type, link.linkname, member.size = tarfile.SYMTYPE, target, len(FILES["0.png"])
            archive.addfile(link)
            archive.addfile(member, io.BytesIO(FILES["0.png"]))
        return tmp_path / "a.tar"

    assert_same(list(open_source(write("../b/0.png"))), IMAGES[:1] * 2)
    assert not told()
    with pytest.raises(ImageError, match=r"a/link\.png as a link to /mnt/0\.png.*tar -h"):
        open_source(write("/mnt/0.png"))


def test_a_sparse_member(tmp_path):
    array = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "u1", (512, 512, 3))
    array[300] = 7
    array.flush()
    if subprocess.run(["tar", "-S", "-cf", "a.tar", "a.npy"], cwd=tmp_path, check=False).returncode:
        pytest.skip("needs GNU tar")
    assert_same(open_source(tmp_path / "a.tar")[0], np.array(array))


def test_a_file_system_that_reads_ahead_is_asked_not_to(tmp_path):
    """Hugging Face's is of this kind."""
    import fsspec
    from fsspec.spec import AbstractBufferedFile

    write_tars(tmp_path, {f"{number}.png": encode_image(PICTURE, ".png") for number in range(50)}, 1)
    data, fetched = (tmp_path / "train-0000.tar").read_bytes(), []

    class Buffered(AbstractBufferedFile):
        def _fetch_range(self, start, end):
            fetched.append(len(part := data[start:end]))
            return part

    class Hub(fsspec.AbstractFileSystem):
        protocol = "hub"

        def info(self, path, **_):
            return {"name": path, "size": len(data), "type": "file", "blob_id": "1"}

        def _open(self, path, mode="rb", **options):
            return Buffered(self, path, mode, **options)

    fsspec.register_implementation("hub", Hub, clobber=True)
    source = open_source("hub://data/a.tar")
    fetched.clear()
    assert_same(source[0], PICTURE)
    assert sum(fetched) < len(data) / 40
