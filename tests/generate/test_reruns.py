"""A rerun never harms a dataset, nor anything of the user's own."""

import errno
import fcntl
import os

import pytest

import srdata
from srdata import transforms as T
from tests.generate.support import FORMATS, assert_same, bicubic, names_in, noisy, pairs_of, picture, put, snapshot


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("prune", [False, True])
def test_sources_on_a_disk_that_is_not_mounted(src, out, tmp_path, format, prune):
    links = tmp_path / "links"
    links.mkdir()
    put(links, "here.png", picture())
    (links / "sub").symlink_to(src / "sub")
    for name in ("0.png", "2.png"):
        (links / name).symlink_to(src / name)
    srdata.generate(links, out, noisy(), format=format)
    whole = snapshot(out)
    src.rename(tmp_path / "unmounted")
    with pytest.raises(srdata.ImageError, match=r"(?s)Mount or restore.*sub, which leads to"):
        srdata.generate(links, out, noisy(), format=format, prune=prune)
    with pytest.raises(srdata.ImageError, match=r"(?s)5 faults.*0\.png.*earlier pair stayed.*sub/5\.png"):
        srdata.generate(links / "**/*.png", out, noisy(), format=format, prune=prune)
    assert snapshot(out) == whole
    (tmp_path / "unmounted").rename(src)
    assert srdata.generate(links, out, noisy(), format=format).reused == 6


@pytest.mark.parametrize("format", ["png", "lmdb", "pack"])
def test_a_source_that_goes_bad_keeps_its_pairs_through_an_update(src, out, format):
    def refuse_dark(image):
        if image.max() == 0:
            raise ValueError("too dark")
        return image

    def run(**options):
        pipeline = srdata.Pipeline([T.RandomCrop(16), T.Apply(refuse_dark)], seed=0)
        return srdata.generate(src, out, pipeline, format=format, copies=6, small="skip", **options)

    run()
    before = pairs_of(out)
    (src / "0.png").write_bytes((src / "0.png").read_bytes()[:200])
    half_dark = picture((16, 64, 3))
    half_dark[:, 30:] = 0
    put(src, "2.png", half_dark)  # fails after some of its pairs have been made
    put(src, "4.png", picture((8, 8, 3)))
    put(src, "new.png", picture())
    with pytest.raises(
        srdata.ImageError, match=r"(?s)0\.png is cut short.*2\.png: too dark.*4\.png has become too small"
    ):
        run()
    after = pairs_of(out)
    assert len(after) == len(before) + 6
    for name in before:
        assert_same(after[name], before[name])
    with pytest.raises(srdata.ImageError, match="2 faults"):
        run(prune=True)
    assert set(after) - set(pairs_of(out)) == {f"4_c{copy}" for copy in range(6)}


def test_only_files_that_srdata_wrote_are_removed_or_replaced(src, out):
    srdata.generate(src, out, bicubic(), tile=32)
    own = ["hr/0_s001.tif", "hr/0_s099.png", "lr_x4/2_s001.tif", "hr/sub/1_s001.tif", "hr/new_s001.png"]
    for name in own:
        put(out, name, picture(seed=9))
    (out / "hr/.mine.partial").write_text("notes")
    before = {name: checksum for name, checksum in snapshot(out).items() if name in [*own, "hr/.mine.partial"]}
    put(src, "0.png", picture((32, 32, 3)))
    put(src, "new.png", picture())
    (src / "sub/1.png").unlink()
    with pytest.raises(srdata.ImageError, match=r"new\.png: .*hr/new_s001\.png.*of your own"):
        srdata.generate(src, out, bicubic(), tile=32, prune=True)
    assert before.items() <= snapshot(out).items()
    assert not {"hr/0_s002.png", "lr_x4/sub/1_s001.png"} & set(names_in(out))


def test_a_new_source_may_take_a_pruned_ones_name(tmp_path, out):
    put(tmp_path / "src", "a.png", picture(seed=0))
    srdata.generate(tmp_path / "src", out, bicubic())
    (tmp_path / "src/a.png").unlink()
    put(tmp_path / "src", "a.bmp", picture(seed=1))
    srdata.generate(tmp_path / "src", out, bicubic(), prune=True)
    assert_same(pairs_of(out)["a"][:1], [picture(seed=1)])


@pytest.mark.parametrize("format", ["png", "lmdb", "webdataset"])
def test_a_reader_never_gets_the_pixels_of_a_later_update(src, out, format):
    srdata.generate(src, out, bicubic(), format=format)
    source = srdata.open_source(out)
    put(src, "0.png", picture((33, 50, 3), seed=99))  # noise, so its files have the same sizes
    srdata.generate(src, out, bicubic(), format=format)
    with pytest.raises(srdata.ImageError, match="changed"):
        source[0]


def test_the_list_is_read_back_whole(tmp_path, out):
    names = ['"q.png', "#1.png", "#2.png", " b.png", "'c'.png", "a.png", "d.png, e.png", "f.png 7.png"]
    for name in names:
        put(tmp_path / "src", name, picture())
    srdata.generate(tmp_path / "src", out, bicubic())
    (out / "hr/moved.txt").write_bytes((out / "meta_info.txt").read_bytes() + b"#a.png (32,48,3)\n")
    for listing in ("meta_info.txt", "hr/moved.txt"):
        for lr in (None, out / "lr_x4"):
            source = srdata.open_source(out / listing, lr)
            assert [source.name(index) for index in range(len(source))] == sorted(names)


def test_base_names_that_basicsr_would_confuse(tmp_path, told):
    for name in ("a/0001.png", "b/0001.png", "b/0002.png"):
        put(tmp_path / "src", name, picture())
    srdata.generate(tmp_path / "src", tmp_path / "folders", bicubic())
    (message,) = told()
    assert all(word in message for word in ("BasicSR", "2 images", "a/0001", "lmdb"))
    srdata.generate(tmp_path / "src", tmp_path / "database", bicubic(), format="lmdb")
    assert not told()


def test_repeats_in_a_list_are_told(src, out, told):
    (src / "list.txt").write_text("0.png\n2.png\n./0.png\n")
    assert srdata.generate(src / "list.txt", out, bicubic()).pairs == 2
    assert "such as 0.png" in told()[0]


@pytest.mark.parametrize("dry_run", [False, True])
def test_absurd_counts_are_refused_at_once(src, out, dry_run):
    with pytest.raises(ValueError, match=r"copies is 1000000000000.*1,000,000"):
        srdata.generate(src, out, noisy(), copies=10**12, dry_run=dry_run)
    with pytest.raises(srdata.ImageError, match="above the limit of 1,000,000 for one source"):
        srdata.generate(src, out, noisy(), copies=10**6, tile=4, dry_run=dry_run)


@pytest.mark.filterwarnings("ignore:flock")
@pytest.mark.parametrize("code", [errno.ENOTSUP, errno.ENOSYS])
def test_a_file_system_without_locks(src, out, monkeypatch, told, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert srdata.generate(src, out, bicubic()).finished
    assert code == errno.ENOSYS or "no locks" in told()[0]  # for the one, filelock may mark its lock with a file


def test_a_loop_of_links_is_explained(src, out, tmp_path, cli):
    loop = tmp_path / "loop"
    loop.symlink_to("loop")
    commands = [["generate", src, loop], ["generate", src, loop / "out"], ["pack", src, loop], ["demo", loop]]
    for arguments in [*commands, ["preview", src, "--out", loop / "a.png"]]:
        result = cli(*arguments)
        assert (result.returncode, "loop of links" in result.stderr) == (2, True), result.stderr
