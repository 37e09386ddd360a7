"""An index or a cached block serves only the file that it was made from."""

import os
import pickle
import random
import shutil
import stat

import numpy as np
import pytest

import srdata
from srdata import ImageError, Pipeline, open_source
from srdata._images.images import encode_image
from srdata._sources import encoded
from srdata._sources.containers import archives, remote
from srdata._sources.containers.cache import BlockCache, IndexFile
from srdata._sources.pack import write_pack
from tests.sources import stores
from tests.sources.stores import Server, WebServer, write_tars, write_zip

FIRST, SECOND = [10, 20, 30], [30, 10, 20]
ARCHIVES = ["a.tar", "a.zip", "a.parquet"]


@pytest.fixture(autouse=True)
def always_indexed(monkeypatch, tmp_path):
    monkeypatch.setattr(archives, "_WORTH_AN_INDEX", 0)
    monkeypatch.setattr(encoded, "WORTH_AN_INDEX", 0)
    monkeypatch.setattr(remote, "PAUSES", (0.01, 0.01))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))


@pytest.fixture(scope="module")
def s3():
    server = Server()
    yield server
    server.stop()


def write(path, values, shape=(16, 24, 3)):
    """Pictures that are named after their one value, in a file whose size and date do not depend on their order."""
    images = {f"{value}.bmp": np.full(shape, value, np.uint8) for value in values}
    files = {name: encode_image(image, ".bmp") for name, image in images.items()}
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".tar":
        write_tars(path.parent, files, 1)
        (path.parent / "train-0000.tar").replace(path)
    elif path.suffix == ".zip":
        write_zip(path, files, 0)
    elif path.suffix == ".parquet":
        import pyarrow.parquet

        table = pyarrow.table({"image": [{"bytes": data, "path": name} for name, data in files.items()]})
        pyarrow.parquet.write_table(table, path, compression="none", row_group_size=1)
    elif path.suffix == ".h5":
        import h5py

        with h5py.File(path, "w") as file:
            file.update(images)
    elif path.suffix == ".lmdb":
        import lmdb

        with lmdb.open(str(path)) as database, database.begin(write=True) as transaction:
            for name, data in files.items():
                transaction.put(name.encode(), data)
    os.utime(path / "data.mdb" if path.is_dir() else path, (1e9, 1e9))
    return path


def overwrite(path, new):
    path.write_bytes(new.read_bytes())
    os.utime(path, (1e9, 1e9))


def assert_right(source):
    assert {source.name(at): image.mean() for at, image in enumerate(source)} == {f"{n}.bmp": n for n in FIRST}


@pytest.mark.parametrize("replace", [lambda path, new: new.replace(path), overwrite], ids=["moved", "overwritten"])
@pytest.mark.parametrize("name", [*ARCHIVES, "a.h5"])
def test_a_local_file_of_the_same_size_and_date(name, replace, tmp_path):
    path = write(tmp_path / name, FIRST)
    source = open_source(path, mode="rgb")  # which reads nothing yet
    replace(path, write(tmp_path / "new" / name, SECOND))
    for opened in (source, pickle.loads(pickle.dumps(source))):
        with pytest.raises(ImageError, match=r"has been replaced|a\.zip is damaged"):
            opened[0]
    del source, opened
    if name != "a.h5":  # the error still holds the old handle, which HDF5 would share
        assert_right(open_source(path))


@pytest.mark.parametrize("name", ["a.tar", "a.zip"])
def test_new_permissions_do_not_end_a_run(name, tmp_path):
    source = open_source(path := write(tmp_path / name, FIRST))
    path.chmod(0o440)
    assert_right(source)


@pytest.mark.parametrize("name", [*ARCHIVES, "a.lmdb"])
def test_the_headers_of_a_replaced_file_are_read_again(name, tmp_path):
    path, crop = write(tmp_path / name, FIRST), Pipeline([srdata.transforms.RandomCrop((16, 24))])
    srdata.batches(path, crop)
    new, inside = write(tmp_path / "new" / name, FIRST, (24, 16, 3)), "data.mdb" * path.is_dir()
    overwrite(path / inside, new / inside)
    with pytest.raises(ImageError, match="3 faults"):
        srdata.batches(path, crop)


def test_a_worker_refuses_a_new_pack_or_zarr(tmp_path):
    import zarr

    def write_both(value):
        zarr.open_array(tmp_path / "a.zarr", mode="w", shape=(8, 8), dtype="u1")[:] = value
        with write_pack(tmp_path / "a.pack") as pack:
            pack.add("a", np.full((8, 8), value, np.uint8))

    write_both(1)
    sent = [pickle.dumps(open_source(tmp_path / name)) for name in ("a.zarr", "a.pack")]
    write_both(2)
    for each in sent:
        with pytest.raises(ImageError, match="has been replaced"):
            pickle.loads(each)[0]


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("name", ARCHIVES)
@pytest.mark.parametrize("scheme", ["s3", "http", "file"])
def test_a_remote_file_that_is_replaced(scheme, name, cached, s3, tmp_path):
    with WebServer({}) as web:

        def publish(values):
            web.files[name] = write(tmp_path / "served" / name, values).read_bytes()
            os.utime(tmp_path / "served" / name, (values[0], values[0]))
            if scheme == "s3":
                return s3.upload(tmp_path / "served", f"replaced-{name[2:]}-{cached}".lower())
            return f"http://{web.host}" if scheme == "http" else f"file://{tmp_path}/served"

        url, cache = f"{publish(FIRST)}/{name}", tmp_path / "cache"
        options = {"storage_options": s3.options if scheme == "s3" else None, "cache": cache if cached else None}
        source = open_source(url, mode="rgb", **options)
        publish(SECOND)
        if cached:  # it has the whole of the old file
            assert_right(pickle.loads(pickle.dumps(source)))
            assert_right(open_source(url, **options))
            shutil.rmtree(cache)
        with pytest.raises(ImageError, match=f"{name} has been replaced"):
            source[0]
        assert_right(open_source(url, **options))


def test_a_server_that_marks_no_versions(tmp_path):
    with WebServer({"a.tar": write(tmp_path / "a.tar", FIRST).read_bytes()}, has_etags=False) as web:
        url = f"http://{web.host}/a.tar"
        source = open_source(url)
        assert_right(open_source(url, cache=tmp_path / "cache"))
        web.files["a.tar"] = write(tmp_path / "a.tar", [20, 30, 11]).read_bytes()
        with pytest.raises(ImageError, match="has been replaced"):
            source[0]
        assert open_source(url, cache=tmp_path / "cache").name(0) == "11.bmp"


def test_a_server_that_keeps_the_mark_of_a_replaced_file(tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "etag_of", lambda _: "the same")
    with WebServer({"a.tar": write(tmp_path / "a.tar", FIRST).read_bytes()}) as web:
        source = open_source(url := f"http://{web.host}/a.tar")
        web.files["a.tar"] = write(tmp_path / "a.tar", SECOND).read_bytes()
        with pytest.raises(ImageError, match="has been replaced"):
            source[0]
        assert_right(open_source(url))


def test_an_image_of_a_shard_is_one_request(tmp_path):
    with WebServer({"a.tar": write(tmp_path / "a.tar", FIRST).read_bytes()}) as web:
        web.faults += [503, 503]
        source = open_source(f"http://{web.host}/a.tar")
        web.requests.clear()
        assert_right(source)
        assert len(web.requests) == len(FIRST)


def test_a_damaged_index_is_never_used(tmp_path):
    index = IndexFile(tmp_path, "key")
    index.save(rows=np.arange(5))
    (path,) = tmp_path.rglob("*.npz")
    good = path.read_bytes()
    assert index.load()["rows"].tolist() == [0, 1, 2, 3, 4]
    for at in range(len(good)):
        for damaged in (good[:at], good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]):
            path.write_bytes(damaged)
            assert index.load() is None


def test_a_damaged_or_deleted_block_is_fetched_again(tmp_path):
    rng = random.Random(0)
    block, cache, fetches = rng.randbytes(200_000), BlockCache(tmp_path / "cache", 10**6), []

    def read(start=0, end=200_000):
        return cache.read("key", lambda: fetches.append(1) or block, len(block), start, end)

    for _ in range(50):
        start, end = sorted(rng.sample(range(len(block) + 1), 2))
        assert read(start, end) == block[start:end]
    (path,) = tmp_path.rglob("*.block")
    good = path.read_bytes()
    for at in [*rng.sample(range(len(good)), 10), len(good) - 1]:
        for damaged in (good[:at], good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]):
            path.write_bytes(damaged)
            assert read() == block and path.read_bytes() == good
    shutil.rmtree(tmp_path / "cache")
    assert read() == read() == block and len(fetches) == 1 + 22 + 1


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_only_their_owner_can_read_the_caches(tmp_path):
    (tmp_path / "cache/srdata-blocks").mkdir(parents=True)  # as an earlier release left it
    url = f"file://{write(tmp_path / 'a.tar', FIRST)}"
    for cache in (tmp_path / "cache", None):
        srdata.batches(open_source(url, cache=cache), Pipeline([]))
    made = [*(tmp_path / "cache").rglob("*"), *(tmp_path / "user").glob("srdata/**/*")]
    assert {".block", ".npz"} <= {path.suffix for path in made}
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in made} == {0}
