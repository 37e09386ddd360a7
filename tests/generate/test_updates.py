"""Running again on a dataset whose sources, or whose own files, have changed."""

import os
import shutil

import pytest

import srdata
from tests.generate.support import assert_same, bicubic, names_in, noisy, pairs_of, picture, put, snapshot

SOME_FORMATS = ["png", "lmdb", "webdataset", "tfrecord", "pack"]


@pytest.mark.parametrize("format", SOME_FORMATS)
def test_an_update_redoes_only_what_changed_and_equals_a_fresh_run(src, out, tmp_path, format):
    def run(folder, **options):
        return srdata.generate(src, folder, noisy(), tile=16, format=format, file_size=0.02, **options)

    run(out)
    before = pairs_of(out)
    put(src, "00.png", picture(seed=10))
    put(src, "2.png", picture((16, 16, 3), seed=11))  # it now has fewer tiles
    shutil.rmtree(src / "sub")
    with pytest.raises(ValueError, match=r"3 source\(s\) that are not in .* such as sub/1.png.*prune"):
        run(out)
    report = run(out, prune=True)
    assert (report.sources, report.reused) == (4, 2)
    assert_same(pairs_of(out)["4_s002"], before["4_s002"])
    run(tmp_path / "fresh")
    assert snapshot(out) == snapshot(tmp_path / "fresh")
    assert not (out / "hr/sub").exists()


@pytest.mark.parametrize("format", SOME_FORMATS)
def test_a_finished_dataset_is_not_written_again(src, out, format):
    (src / "bad.png").write_bytes(b"no image")
    identities = []
    for _ in range(2):
        with pytest.raises(srdata.ImageError, match=r"bad\.png"):
            srdata.generate(src, out, bicubic(), format=format)
        identities.append(
            {name: ((out / name).stat().st_ino, (out / name).stat().st_mtime_ns) for name in names_in(out)}
        )
        os.utime(src / "0.png", (0, 0))
    assert identities[0] == identities[1]
    (src / "bad.png").unlink()
    assert srdata.generate(src, out, bicubic(), format=format).reused == 6
    assert "bad.png" not in (out / "manifest.jsonl").read_text()


def test_a_change_of_content_is_seen_under_the_same_size_and_date(tmp_path, out):
    for seed in range(2):
        put(tmp_path / "src", "a.bmp", picture(seed=seed))
        os.utime(tmp_path / "src/a.bmp", (0, 0))
        srdata.generate(tmp_path / "src", out, bicubic())
        assert_same(pairs_of(out)["a"][:1], [picture(seed=seed)])


def test_a_newcomer_takes_no_existing_name(tmp_path, out):
    put(tmp_path / "src", "a.bmp", picture(seed=0))
    srdata.generate(tmp_path / "src", out, noisy())
    before = snapshot(out / "lr_x4")
    put(tmp_path / "src", "a.png", picture(seed=1))
    srdata.generate(tmp_path / "src", out, noisy())
    assert names_in(out / "lr_x4") == ["a.png", "a.png.png"]
    assert before.items() < snapshot(out / "lr_x4").items()


@pytest.mark.parametrize(
    ("format", "name"),
    [
        ("png", "lr_x4/2.png"),
        ("png", "manifest.jsonl"),
        ("png", "meta_info.txt"),
        ("lmdb", "hr.lmdb/data.mdb"),
        ("webdataset", "shards/000000.tar"),
        ("tfrecord", "shards/000000.tfrecord"),
        ("pack", "lr_x4.pack"),
    ],
)
@pytest.mark.parametrize("damage", ["deleted", "cut"])
def test_damaged_output_is_mended(src, out, format, name, damage):
    srdata.generate(src, out, noisy(), format=format)
    whole = snapshot(out)
    if damage == "deleted":
        (out / name).unlink()
    else:
        os.truncate(out / name, (out / name).stat().st_size // 2)
    srdata.generate(src, out, noisy(), format=format)
    assert snapshot(out) == whole


@pytest.mark.parametrize(("format", "name"), [("png", "hr/2.png"), ("pack", "lr_x4.pack")])
def test_one_wrong_bit_is_mended(src, out, format, name):
    srdata.generate(src, out, noisy(), format=format)
    whole, data = snapshot(out), bytearray((out / name).read_bytes())
    data[200] ^= 1
    (out / name).write_bytes(data)
    assert srdata.generate(src, out, noisy(), format=format).reused == 5
    assert snapshot(out) == whole


def test_the_users_own_files_stay(src, out):
    srdata.generate(src, out, bicubic())
    put(out, "hr/mine.png", picture())
    (out / "hr/0.txt").write_text("a caption")
    put(src, "new.png", picture())
    srdata.generate(src, out, bicubic())
    assert {"mine.png", "0.txt", "new.png"} < set(names_in(out / "hr"))


@pytest.mark.parametrize("format", ["lmdb", "pack"])
def test_an_update_while_the_dataset_is_open(src, out, format):
    srdata.generate(src, out, bicubic(), format=format)
    old = srdata.open_source(out)
    first = old[0]
    put(src, "new.png", picture())
    srdata.generate(src, out, bicubic(), format=format)
    assert_same(pairs_of(out)["0"], first)
    assert (len(old), len(pairs_of(out))) == (6, 7)
