"""open_clips, and the commands."""

import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import srdata
from srdata import Pipeline, open_clips, recipes
from srdata import transforms as T
from srdata._quality.check.sets import check_dataset
from srdata._showcase.preview import write_preview
from tests.reference import convolve
from tests.video.footage import panning, write_frames, write_video


def shrunk(clip):
    return Pipeline(T.Downscale(4))(clip).lr


def test_windows_come_in_natural_order_without_pyav(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    a, b = panning(12, 8, 8), panning(5, 8, 8, seed=1)
    write_frames(tmp_path / "clip10", b, "im{}.png"), write_frames(tmp_path / "clip9", a, "im{}.png")
    clips = pickle.loads(pickle.dumps(open_clips(tmp_path, frames=3, interval=2, stride=3)))
    assert np.array_equal(list(clips), [a[0:5:2], a[3:8:2], a[6:11:2], b[0:5:2]])
    assert (clips.name(1), clips.headers(1)[0].shape) == ("clip9/im3.png", (3, 8, 8, 3))
    assert [clip.shape for clip in open_clips(tmp_path, mode="gray")] == [(12, 8, 8, 1), (5, 8, 8, 1)]


def test_gaps_and_short_sequences_are_told(tmp_path, told):
    clip = panning(8, 8, 8)
    write_frames(tmp_path / "a", clip, "{:04}_x4.png").joinpath("0005_x4.png").unlink()
    assert np.array_equal(list(open_clips(tmp_path, frames=4)), [clip[:4], clip[1:5]])
    gap, short = told()
    assert "between a/0004_x4.png and a/0006_x4.png" in gap and "a/0006_x4.png" in short
    with pytest.raises(srdata.ImageError, match=r"spans 6 frames, and the longest sequence .* has 5"):
        open_clips(tmp_path, frames=6)


@pytest.mark.parametrize(
    "lines",
    [["00001/0002"], ["00001/0002 3 (16,16,3)"], [f"00001/0002/im{at}.png (16, 16, 3)" for at in range(3)]],
    ids=["vimeo", "basicsr", "mmagic"],
)
def test_lists_with_ready_made_lr(lines, tmp_path):
    for number in (1, 2):
        write_frames(tmp_path / f"sequences/00001/000{number}", clip := panning(3, 16, 16, seed=number), "im{}.png")
    write_frames(tmp_path / "BIx4/00001/0002", shrunk(clip), "im{}.png")
    (listing := tmp_path / "list.txt").write_text("\r\n".join(lines))
    ((hr, lr),) = open_clips(listing, lr=tmp_path / "BIx4", frames=3, root=tmp_path / "sequences")
    assert np.array_equal(hr, clip) and np.array_equal(lr, shrunk(clip))
    if "png" not in lines[0]:
        assert np.array_equal(list(open_clips(listing)), [clip])
        listing.write_text("00001/0002\n00001/0003")
        with pytest.raises(srdata.ImageError, match="00001/0003"):
            open_clips(listing)


def test_a_frame_of_another_size_is_named(tmp_path):
    write_frames(tmp_path / "a", [*panning(2, 8, 8), *panning(1, 8, 9)])
    with pytest.raises(srdata.ImageError, match=r"a/00000000\.png .* Frame 2"):
        open_clips(tmp_path)[0]


def test_cuts_are_skipped_and_fast_motion_is_not(tmp_path):
    first, second = panning(6, speed=2), panning(5, seed=1)
    write_frames(tmp_path / "a", [*first, *second])
    assert np.array_equal(list(open_clips(tmp_path, frames=5, skip_cuts=True)), [first[:5], first[1:], second])


def test_videos_in_every_kind_of_place(tmp_path):
    (folder := tmp_path / "videos").mkdir()
    for seed, name in enumerate(["a.mp4", "b.mkv"]):
        write_video(folder / name, panning(30, 16, 16, seed=seed), options={"g": "8"})
    frames, clips = srdata.open_source(folder), open_clips(folder, frames=3, interval=2, stride=5)
    whole = np.array(list(frames))
    expected = [whole[30 * video + first :][:5:2] for video in (0, 1) for first in range(0, 26, 5)]
    for index in np.random.default_rng(0).permutation(12):
        assert np.array_equal(clips[index], expected[index])
    srdata.pack(frames, tmp_path / "a.pack")
    (tmp_path / "list.txt").write_text("videos/a.mp4\nvideos/b.mkv")
    zipped = shutil.make_archive(tmp_path / "videos", "zip", folder)
    for place in (tmp_path / "a.pack", zipped, folder / "*.m*", tmp_path / "list.txt"):
        again = pickle.loads(pickle.dumps(open_clips(place, frames=3, interval=2, stride=5)))
        assert np.array_equal(list(again), expected), place


def test_a_video_pairs_with_a_video_or_with_frames(tmp_path):
    clip = panning(4, 64, 64)
    hr = write_video(tmp_path / "big.mp4", clip)
    for lr in (write_video(tmp_path / "small.mp4", shrunk(clip)), write_frames(tmp_path / "small", shrunk(clip))):
        assert [side.shape for side in open_clips(hr, lr=lr, frames=3)[1]] == [(3, 64, 64, 3), (3, 16, 16, 3)]
    with pytest.raises(srdata.ImageError, match="00000003"):
        open_clips(hr, lr=write_video(tmp_path / "short.mp4", shrunk(clip)[:3]), frames=3)


def test_every_broken_video_is_named(tmp_path):
    good = write_video(tmp_path / "good.mp4", panning(3))
    (tmp_path / "cut.mp4").write_bytes(good.read_bytes()[:900])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile good.mp4\n")
    with pytest.raises(srdata.ImageError, match=r"(?s)2 faults.*cut\.mp4.*list\.mp4"):
        open_clips(tmp_path, frames=2)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts open files as Linux lists them")
def test_open_files_are_bounded(tmp_path):
    first = write_video(tmp_path / "0.mp4", panning(3, 16, 16))
    for number in range(1, 20):
        shutil.copy(first, tmp_path / f"{number}.mp4")
    clips, before = open_clips(tmp_path, frames=2), len(list(Path("/proc/self/fd").iterdir()))
    assert len(list(clips)) == 40 and len(list(Path("/proc/self/fd").iterdir())) <= before + 1


def test_the_preview_is_an_animation(tmp_path):
    write_frames(tmp_path / "sharp/a", panning(4))
    for _ in range(2):  # the second replaces the first
        write_preview(tmp_path / "sharp", tmp_path / "p.png", recipe="classical", frames="3", count=2, size=32)
    with Image.open(tmp_path / "p.png") as picture:
        assert picture.n_frames == 3


def findings_for(tmp_path, hr, lr):
    (report,) = check_dataset(write_frames(tmp_path / "hr/a", hr).parent, write_frames(tmp_path / "lr/a", lr).parent)
    return {finding.kind: f"{finding.message} {finding.remedy}" for finding in report.findings}


@pytest.mark.parametrize(("offset", "word"), [(0, "late"), (1, None), (2, "early")])
def test_check_finds_lr_that_is_a_frame_off(offset, word, tmp_path):
    clip = panning(7, 96, 96, speed=4)
    lr = Pipeline([recipes.bd(4), T.GaussianNoise(2)], seed=0)(clip[offset : offset + 5], index=0).lr
    found = findings_for(tmp_path, clip[1:6], lr)
    assert word in found["timing"] if word else "timing" not in found


def test_check_names_the_duf_shift_and_does_not_take_it_for_time(tmp_path):
    scene, line = panning(1, 140, 140)[0], np.exp(-(np.arange(-6, 7) ** 2) / (2 * 1.6**2))
    clip = np.stack([scene[at : at + 128, at : at + 128] for at in range(0, 8, 2)])
    lr = [convolve(frame, np.outer(line, line) / line.sum() ** 2)[::4, ::4].round().astype(np.uint8) for frame in clip]
    found = findings_for(tmp_path, clip, lr)
    assert "DUF" in found["shift"] and "timing" not in found
