"""Credentials in a URL reach the server, and nothing else."""

import base64
import pickle
import traceback

import pytest

import srdata
from srdata import Pipeline, open_clips, open_source
from srdata._base.urls import Url
from srdata._images.images import encode_image
from srdata._sources.containers import remote
from tests.sources.pictures import fill, noise
from tests.sources.stores import Server, WebServer, write_tars, write_zip

FORMS = ["http://me:HUSH1@{}", "http://me@lab.org:HUSH/2@{}", "http://HUSH3@{}", "http://{}?sig=HUSH4%2B&x=1"]


@pytest.fixture
def web(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", (0,))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    monkeypatch.chdir(tmp_path)
    fill(tmp_path / "local", {"other.png": (8, 8, 3)})
    sides = {"0.hr.png": 16, "0.lr.png": 8}
    members = {name: encode_image(noise((side, side, 3)), ".png") for name, side in sides.items()}
    write_tars(tmp_path, members, 1)
    files = {"a.tar": (tmp_path / "train-0000.tar").read_bytes(), "junk.tar": b"junk", "junk.parquet": b"junk"}
    for role in ("hr", "lr"):
        archive = write_zip(tmp_path / "a.zip", {"0.png": members[f"0.{role}.png"]})
        files[f"a.zip?side={role}"] = files[f"get?file={role}.zip"] = archive.read_bytes()
    with WebServer(files) as server:
        yield server


def whole_story(error):
    """With the errors that it hides, which debuggers and crash reporters show."""
    if error is None:
        return ""
    own = "".join(traceback.format_exception_only(error)) + repr(error)
    return own + whole_story(error.__cause__) + whole_story(error.__context__)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("https://me:pw@host:8080/a.tar?sig=1", "https://host:8080/a.tar"),
        ("https://me:p/w#d@host/a@2x.png", "https://host/a@2x.png"),
        ("https://host:8080/a@2x.png?token", "https://host:8080/a@2x.png"),
        ("http://me:pw@[::1]:80/a.tar", "http://[::1]:80/a.tar"),
        ("s3://KEY:12/SECRET@bucket/a?.tar", "s3://bucket/a?.tar"),
        ("s3://bucket/day?/split=train/a@1.tar", "s3://bucket/day?/split=train/a@1.tar"),
        ("s3://bucket/a.tar?versionId=3", "s3://bucket/a.tar"),
        ("simplecache::sftp://me:pw@host/a.tar", "simplecache::sftp://host/a.tar"),
        ("abfs://box@account.dfs.core.windows.net/a", "abfs://box@account.dfs.core.windows.net/a"),
        ("hf://datasets/lab/set@main/a.parquet", "hf://datasets/lab/set@main/a.parquet"),
    ],
)
def test_what_is_shown_of_a_url(given, shown):
    url = pickle.loads(pickle.dumps(Url.parse(given)))
    assert url == shown and url.credentials == Url.parse(given).credentials and repr(url) == repr(shown)


@pytest.mark.parametrize("form", FORMS)
def test_they_reach_the_server_and_no_file(form, web, tmp_path, caplog):
    url = form.format(f"{web.host}/a.tar")
    source = open_source(url, cache="cache")
    assert [side.shape[0] for side in source[0]] == [16, 8] and "HUSH" not in repr(source) + caplog.text
    for _, name, authorization in web.requests:
        assert "HUSH" in (base64.b64decode(authorization[6:]).decode() if authorization else name)
    srdata.generate(url, "out", Pipeline([]), workers=1)
    assert not any(b"HUSH" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize("form", FORMS)
def test_no_error_holds_them(form, web, tmp_path):
    def url(name):
        return form.format(f"{web.host}/{name}")

    (tmp_path / "clips.txt").write_text("c00\n")
    names = "no.tar junk.tar junk.parquet no.zarr no.h5 no.pack no.txt no.png no s-{0..1}.tar".split()
    calls = [lambda name=name: open_source(url(name)) for name in names] + [
        lambda: open_source("local", masks={"m": url("a.tar")}),
        lambda: open_source("local", masks=[url("a.tar")]),
        lambda: open_source("local", masks=url("a.tar")),
        lambda: open_source("local", meta=url("no.csv")),
        lambda: open_source("local", lr=url("a.tar")),
        lambda: open_source("local", cache=url("cache")),
        lambda: open_source([url("a.png")]),
        lambda: open_clips("clips.txt", root=url("a.tar")),
        lambda: srdata.read_image(url("a.png")),
        lambda: web.faults.extend([403] * 9) or open_source(url("a.tar")),
    ]
    for call in calls:
        with pytest.raises((OSError, ValueError, TypeError)) as caught:
            call()
        assert "HUSH" not in whole_story(caught.value)


@pytest.mark.parametrize("place", ["a.zip?side={}", "get?file={}.zip"])
def test_a_query_may_choose_the_file(place, web):
    hr, lr = (f"http://{web.host}/{place.format(role)}" for role in ("hr", "lr"))
    assert [side.shape[0] for side in open_source(hr, lr=lr, cache="cache")[0]] == [16, 8]


def test_keys_in_the_url_of_a_bucket(web, tmp_path):
    server = Server()
    server.upload(tmp_path / "local", "keys")
    options = {name: value for name, value in server.options.items() if name not in ("key", "secret")}
    assert open_source("s3://KEY:HUSH/HUSH@keys", storage_options=options)[0].shape == (8, 8, 3)
    for name in ("no.tar", "no.zarr", "no.txt"):
        with pytest.raises((OSError, ValueError)) as caught:
            open_source(f"s3://KEY:HUSH/HUSH@keys/{name}", storage_options=options)
        assert "HUSH" not in whole_story(caught.value)
    server.stop()
