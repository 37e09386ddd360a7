"""`unreadable="skip"` goes on past damaged files, and the error without it says so."""

import pickle

import numpy as np
import pytest

import srdata
from srdata import transforms as T
from tests.reference import noise_image
from tests.video.footage import write_video

BROKEN = ["2.png", "5.png"]  # the first only in its middle
CROP = srdata.Pipeline([T.RandomCrop(16), T.Downscale(2)], seed=0)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(8):
        srdata.write_image(folder / f"{number}.png", noise_image((32, 32, 3), seed=number) // 16 + 16 * number)
        (folder / f"{number}.txt").write_text(f"picture {number}")
    data = (folder / "2.png").read_bytes()
    (folder / "2.png").write_bytes(data[:500] + bytes(400) + data[900:])
    (folder / "5.png").write_bytes(b"<html>Not found</html>")
    return folder


def rows(loader):
    return [
        (int(index), name, text, np.asarray(hr).tobytes(), int(np.asarray(hr).max()) // 16)
        for batch in loader
        for index, name, text, hr in zip(batch["index"], batch["name"], batch["text"], batch["hr"], strict=True)
    ]


def skipping(folder, make=srdata.batches, **options):
    source = srdata.open_source(folder, meta=".txt")
    return make(source, CROP, 2, fields=["name", "text"], dtype="uint8", unreadable="skip", **options)


@pytest.mark.parametrize("options", [{}, {"check": False}, {"reuse": 2, "memory": 0}], ids=str)
def test_a_stand_in_brings_its_own_fields_and_each_file_is_named_once(folder, told, options):
    loader = skipping(folder, **options)
    seen = rows(loader) + rows(loader)
    assert len(seen) == 16 * options.get("reuse", 1)
    assert all((name, text) == (f"{shown}.png", f"picture {shown}") for _, name, text, _, shown in seen)
    assert {name for _, name, *_ in seen} == {f"{number}.png" for number in (0, 1, 3, 4, 6, 7)}
    assert [sum(name in message for message in told_once) for told_once in [told()] for name in BROKEN] == [1, 1]


def test_ranks_and_workers_agree_on_the_stand_ins(folder):
    pytest.importorskip("torch")
    whole = sorted(rows(skipping(folder, epoch=3)))
    shares = [rows(skipping(folder, epoch=3, rank=rank, world_size=2)) for rank in range(2)]
    assert len(shares[0]) == len(shares[1]) and sorted(shares[0] + shares[1]) == whole
    with_torch = sorted(rows(skipping(folder, srdata.torch.loader, epoch=3, num_workers=2)))
    assert [row[:3] for row in with_torch] == [row[:3] for row in whole]


def test_errors_name_the_option_and_hold_the_files(folder, tmp_path):
    with pytest.raises(srdata.ImageError, match='unreadable="skip"') as at_opening:
        srdata.batches(folder, CROP, 2)
    assert pickle.loads(pickle.dumps(at_opening.value)).files == ["5.png"]
    with pytest.raises(srdata.ImageError, match='unreadable="skip"') as in_generate:
        srdata.generate(folder, tmp_path / "out", CROP)
    assert in_generate.value.files == BROKEN
    (folder / "5.png").unlink()
    with pytest.raises(srdata.ImageError, match='unreadable="skip"') as midway:
        list(srdata.batches(folder, CROP, 2))
    assert midway.value.files == ["2.png"]


def test_only_the_faults_of_files_are_skipped(folder):
    class Buggy:
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return [noise_image((32, 32, 3))][index]

    with pytest.raises(IndexError):
        list(srdata.batches(Buggy(), CROP, 2, unreadable="skip", check=False))
    for chosen in ([2], [5]):
        with pytest.raises(srdata.ImageError, match=r"neither can any|Nothing in"):
            list(srdata.batches(srdata.open_source(folder)[chosen], CROP, 1, unreadable="skip"))
    with pytest.raises(ValueError, match="Did you mean 'skip'"):
        srdata.batches(folder, CROP, 2, unreadable="skipp")


@pytest.mark.parametrize(("command", "out"), [("pack", "a.pack"), ("generate", "out")])
def test_commands(folder, tmp_path, cli, command, out):
    refused = cli(command, folder, tmp_path / out)
    assert refused.returncode and "--unreadable skip" in refused.stderr
    done = cli(command, folder, tmp_path / out, "--unreadable", "skip")
    assert done.returncode == 0 and [done.stderr.count(name) for name in BROKEN] == [1, 1]
    assert len(srdata.open_source(tmp_path / out)) == 6


def test_generate_still_refuses_other_faults(folder, tmp_path):
    assert srdata.generate(folder, tmp_path / "a", CROP, unreadable="skip").unreadable == set(BROKEN)
    assert srdata.generate(folder, tmp_path / "b", CROP, unreadable="skip", dry_run=True).unreadable == {"5.png"}
    srdata.write_image(folder / "tiny.png", noise_image((8, 8, 3)))
    with pytest.raises(srdata.ImageError, match=r"(?s)1 fault.*tiny\.png"):
        srdata.generate(folder, tmp_path / "a", CROP, unreadable="skip")


def test_pairs_and_videos_are_left_out_at_opening(folder, tmp_path, told):
    (lr := tmp_path / "lr").mkdir()
    for number in range(8):
        srdata.write_image(lr / f"{number}.png", np.zeros((16, 16, 3), np.uint8))
    with pytest.raises(srdata.ImageError, match='unreadable="skip"'):
        srdata.open_source(folder, lr)
    assert len(srdata.open_source(folder, lr, unreadable="skip")) == 7
    (videos := tmp_path / "videos").mkdir()
    write_video(videos / "good.mp4", np.zeros((4, 32, 32, 3), np.uint8))
    (videos / "bad.mp4").write_bytes(b"no video")
    assert len(srdata.open_clips(videos, unreadable="skip")) == 1
    assert [name for message in told() for name in ("5.png", "bad.mp4") if name in message] == ["5.png", "bad.mp4"]
