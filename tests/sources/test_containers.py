"""Archives, Parquet, arrays and buckets."""

import json
import pickle
import traceback
import zipfile

import numpy as np
import pytest

import srdata
from srdata import ImageError, Pipeline, open_source
from srdata import transforms as T
from srdata._images.images import encode_image
from srdata._sources.containers import archives, remote
from tests.sources.pictures import assert_same, fill, noise
from tests.sources.stores import SECRET, Server, write_tars, write_zip

PIPELINE = Pipeline([T.RandomCrop(16), T.Downscale(2), T.GaussianNoise()], seed=0)
COUNT, SHARDS = 48, 16


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    import datasets
    import h5py
    import zarr

    folder = tmp_path_factory.mktemp("stores")
    images = fill(folder / "photos", {f"{number:03}.png": (64, 80, 3) for number in range(COUNT)})
    files = {name: (folder / "photos" / name).read_bytes() for name in images}
    write_zip(folder / "deflated.zip", {f"photos/{name}": data for name, data in files.items()})
    write_zip(folder / "stored.zip", files | {"__MACOSX/._000.png": b"no image"}, zipfile.ZIP_STORED)
    write_zip(folder / "lzma.zip", files, zipfile.ZIP_LZMA)
    members = {}
    for name, data in files.items():
        members |= {name: data, name[:3] + ".txt": f"about {name}".encode(), name[:3] + ".json": b'{"rank": 3}'}
    write_tars(folder / "shards", members, SHARDS)
    rows = {
        "image": [{"bytes": data, "path": name} for name, data in files.items()],
        "text": [f"about {n}" for n in files],
    }
    table = datasets.Dataset.from_dict(rows).cast_column("image", datasets.Image())
    (folder / "data").mkdir()
    for shard in range(2):
        table.shard(2, shard, contiguous=True).to_parquet(
            folder / f"data/train-{shard:05}-of-00002.parquet", batch_size=6
        )
    stack = np.stack(list(images.values()))
    zarr.open_array(folder / "stack.zarr", mode="w", shape=stack.shape, dtype="u1", chunks=(1, 32, 32, 3))[:] = stack
    with h5py.File(folder / "stack.h5", "w") as file:
        file["train/hr"] = stack.transpose(0, 3, 1, 2)
    return folder, table


@pytest.fixture(scope="module")
def bucket(stores):
    server = Server()
    server.upload(stores[0], "stores")
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", (0.01, 0.01))
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)


def samples(source, **options):
    """An epoch's LR bytes by index, in the order in which they came."""
    batches = srdata.batches(source, PIPELINE, 4, **options)
    return {
        int(index): lr.tobytes() for batch in batches for index, lr in zip(batch["index"], batch["lr"], strict=True)
    }


SHARDED = "shards/train-{0000..0015}.tar"
PLACES = [
    "deflated.zip",
    "deflated.zip/photos",
    "stored.zip",
    "lzma.zip",
    SHARDED,
    "shards/*.tar",
    "data/train-*.parquet",
]


@pytest.mark.parametrize("place", [*PLACES, "stack.zarr", "stack.h5/train/hr"])
def test_each_container_gives_the_folders_samples(stores, place, told):
    source = pickle.loads(pickle.dumps(open_source(f"{stores[0]}/{place}")))
    assert samples(source) == samples(stores[0] / "photos") and not told()
    assert source.name(5) == ("00000005" if "stack" in place else "005.png")


@pytest.mark.parametrize("place", ["photos", "photos/{n}.png", "deflated.zip", SHARDED, "data/*.parquet", "stack.zarr"])
@pytest.mark.parametrize("cached", [False, True])
def test_so_does_a_bucket(stores, bucket, place, cached, tmp_path):
    source = open_source(f"s3://stores/{place}", storage_options=bucket.options, cache=tmp_path if cached else None)
    assert samples(source[:12]) == samples(open_source(stores[0] / "photos")[:12])


def test_captions_come_from_members_columns_and_rows(stores):
    folder, table = stores
    for source in (f"{folder}/{SHARDED}", f"{folder}/data/*.parquet", table):
        batch = next(iter(srdata.batches(source, PIPELINE, 4, fields=["text"])))
        assert batch["text"] == [f"about {index:03}.png" for index in batch["index"]]
    assert next(iter(srdata.batches(f"{folder}/{SHARDED}", PIPELINE, 2, fields=["rank"])))["rank"].tolist() == [3, 3]


def test_an_epoch_fetches_each_shard_once(stores, bucket, tmp_path):
    size = sum(path.stat().st_size for path in (stores[0] / "shards").iterdir())
    options = {"storage_options": bucket.options, "cache": tmp_path, "cache_size": size / 4e6 + 1e-3}  # and checksums
    loader = srdata.batches(open_source(f"s3://stores/{SHARDED}", **options), PIPELINE, 2, num_workers=0)
    bucket.sent.clear()
    orders = [np.concatenate([batch["index"] for batch in loader]).tolist() for _ in range(2)]
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(COUNT)) and orders[0] != orders[1]
    assert sum(bucket.sent.values()) <= 2 * size
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.block")) <= size / 4 + 1000


def test_an_order_of_shards_resumes_and_ignores_workers(stores, bucket, tmp_path):
    source = open_source(f"s3://stores/{SHARDED}", storage_options=bucket.options, cache=tmp_path)
    whole = list(samples(source).items())
    assert list(samples(source, start_step=5, num_workers=0).items()) == whole[20:]
    pytest.importorskip("torch")
    loader = srdata.torch.loader(source, PIPELINE, 4, num_workers=2)
    assert [lr.permute(1, 2, 0).numpy().tobytes() for batch in loader for lr in batch["lr"]] == [lr for _, lr in whole]
    with pytest.raises(ValueError, match="saved with order='16 shards"):
        srdata.batches(stores[0] / "photos", PIPELINE, 4).load_state_dict(loader.state_dict())


def test_a_dropped_connection_is_tried_again_and_a_dead_server_is_named(stores, tmp_path):
    server, expected = Server(), samples(f"{stores[0]}/{SHARDED}")
    url = server.upload(stores[0] / "shards", "failing") + "/*.tar"
    loader = srdata.batches(open_source(url, storage_options=server.options), PIPELINE, 4, num_workers=0)
    run = iter(loader)
    for _ in range(3):
        server.drops = 2
        batch = next(run)
        assert server.drops == 0 and [lr.tobytes() for lr in batch["lr"]] == [expected[at] for at in batch["index"]]
    server.stop()
    with pytest.raises(OSError, match=r"train-00\d\d.tar cannot be read.*No sample has been skipped") as caught:
        next(run)
    state = loader.state_dict()
    assert state["step"] == 3 and SECRET not in "".join(traceback.format_exception(caught.value)) + json.dumps(state)


def test_generate_reads_a_bucket_and_keeps_no_key(stores, bucket, tmp_path):
    url, options = "s3://stores/shards/train-000{0..1}.tar", {"storage_options": bucket.options}
    assert srdata.generate(url, tmp_path / "out", PIPELINE, format="webdataset", **options).pairs == 6
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    remote = open_source(bucket.upload(tmp_path / "out", "generated"), **options)
    assert_same(list(remote), list(open_source(tmp_path / "out")))
    assert next(iter(srdata.batches(remote, Pipeline([]), shuffle=False, fields=["text"])))["text"] == ["about 000.png"]
    with pytest.raises(FileNotFoundError, match=r"s3://stores/nothing\.zip does not exist"):
        open_source("s3://stores/nothing.zip", **options)


def test_a_members_name_never_becomes_a_path(tmp_path):
    data = encode_image(noise((32, 32, 3)), ".png")
    write_zip(tmp_path / "odd.zip", dict.fromkeys(["../up.png", "/root.png", "a//b.png", "ok.png"], data))
    count = len(open_source(tmp_path / "odd.zip"))
    assert srdata.generate(tmp_path / "odd.zip", tmp_path / "deep/out", PIPELINE).pairs == count >= 3
    assert len(list((tmp_path / "deep/out/hr").rglob("*.png"))) * 2 == len(list(tmp_path.rglob("*.png"))) == 2 * count


def test_a_member_that_inflates_too_far_is_refused(tmp_path, monkeypatch):
    write_zip(tmp_path / "large.zip", {"a.png": encode_image(noise((8, 8, 3)), ".png") + bytes(2**25)})
    monkeypatch.setenv("SRDATA_MAX_PIXELS", "1000")
    with pytest.raises(ImageError, match=r"a\.png in .*large\.zip would inflate"):
        open_source(tmp_path / "large.zip")[0]


@pytest.mark.parametrize("name", ["deflated.zip", "shards/train-0000.tar", "data/train-00000-of-00002.parquet"])
def test_a_container_that_is_cut_short_is_named(stores, name, tmp_path):
    (path := tmp_path / name.rpartition("/")[2]).write_bytes((stores[0] / name).read_bytes()[:20_000])
    with pytest.raises(ImageError, match=path.name):
        samples(path)


def test_a_large_member_is_inflated_as_it_is_read(stores, monkeypatch, tmp_path):
    monkeypatch.setattr(archives, "_INFLATED_AT_ONCE", 0)
    path = write_zip(tmp_path / "a.zip", {"a.tif": encode_image(image := noise((64, 64, 3)), ".tif") + bytes(9999)})
    assert np.array_equal(open_source(path)[0], image)
    path.write_bytes(path.read_bytes()[:40] + bytes(8) + path.read_bytes()[48:])
    with pytest.raises(ImageError, match=r"a\.tif in .*a\.zip is damaged"):
        open_source(path)[0]


def test_a_missing_shard_is_named(stores):
    with pytest.raises(FileNotFoundError, match=r"train-0016\.tar"):
        open_source(f"{stores[0]}/shards/train-{{0000..0016}}.tar")


def test_a_large_array_is_read_only_under_the_patch(tmp_path):
    import zarr

    array = zarr.open_array(tmp_path / "scene.zarr", mode="w", shape=(4096, 4096, 3), dtype="u1", chunks=(64, 64, 3))
    array[2016:2080, 2016:2080], array[:64, :64] = (middle := noise((64, 64, 3))), 1
    next(path for path in sorted((tmp_path / "scene.zarr").rglob("0*")) if path.is_file()).write_bytes(b"damaged")
    batch = next(iter(srdata.batches(tmp_path / "scene.zarr", Pipeline([T.CenterCrop(64)]), dtype="uint8")))
    assert np.array_equal(batch["hr"][0], middle)


def test_the_index_spares_headers_but_misses_no_change(tmp_path, monkeypatch):
    from srdata._sources import encoded

    fill(tmp_path / "photos", {f"{number}.png": (32, 32, 3) for number in range(5)})
    read, inspect = [], encoded.inspect
    monkeypatch.setattr(encoded, "WORTH_AN_INDEX", 0)
    monkeypatch.setattr(
        encoded, "inspect", lambda file, name, *rest, **more: read.append(name) or inspect(file, name, *rest, **more)
    )
    for _ in range(2):
        srdata.batches(open_source(tmp_path / "photos", mode="rgb", cache=tmp_path / "cache"), PIPELINE)
    assert len(read) == len(list((tmp_path / "photos").iterdir())) == 5
    fill(tmp_path / "photos", {"3.png": (8, 8, 3)})
    with pytest.raises(ImageError, match=r"3\.png"):
        srdata.batches(open_source(tmp_path / "photos", mode="rgb", cache=tmp_path / "cache"), PIPELINE)
    assert len(read) == 6
