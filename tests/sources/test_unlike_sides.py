"""Ready-made pairs whose sides differ in their frames or their channels."""

import pickle

import numpy as np
import pytest
import tifffile

import srdata
from srdata import ImageError, open_clips, open_source, write_image
from srdata._sources.measuring import refuse_misaligned
from tests.sources.pictures import assert_same, noise


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_image(path, image)


def panning(seed, frames=7):
    """HR frames that move by two pixels each, and their LR."""
    scene = srdata.resize(np.random.default_rng(seed).integers(0, 256, (24, 30, 3), np.uint8), factor=4)
    high = [scene[:, 2 * number :][:, :96] for number in range(frames)]
    return high, np.stack([srdata.resize(frame, factor=0.5) for frame in high])


@pytest.fixture
def vimeo(tmp_path):
    pairs = []
    for seed, name in enumerate(["00001/0266", "00001/0268", "00002/0004"]):
        high, low = panning(seed)
        save(tmp_path / "target" / name / "im4.png", high[3])
        for number, frame in enumerate(low, 1):
            save(tmp_path / "low_resolution" / name / f"im{number}.png", frame)
        pairs.append((high[3], low))
    (tmp_path / "sep_testlist.txt").write_text("00001/0266\r\n00002/0004\r\n")
    return pairs


def test_the_test_set_of_vimeo(vimeo, tmp_path, told):
    target, low = tmp_path / "target", tmp_path / "low_resolution"
    clips = pickle.loads(pickle.dumps(open_clips(target, low)))
    assert_same(list(clips), vimeo)
    assert clips.name(2) == "00002/0004/im4.png"
    assert [header.shape for header in clips.headers(0)] == [(96, 96, 3), (7, 48, 48, 3)]
    assert_same(list(open_clips(tmp_path / "sep_testlist.txt", low, frames=7)), vimeo[::2])
    assert_same(open_clips(target, low, frames=3)[1][1], vimeo[1][1][2:5])
    assert_same(open_clips(target, low, frames=3, interval=2)[1][1], vimeo[1][1][1:6:2])
    refuse_misaligned(clips)
    assert not told()
    with pytest.raises(ImageError, match="has 9 LR frames around it, of at most 7"):
        open_clips(target, low, frames=9)


def test_a_target_without_frames_and_a_frame_of_another_size_are_named(vimeo, tmp_path):
    save(tmp_path / "target/00003/0001/im4.png", vimeo[0][0])
    save(tmp_path / "low_resolution/00001/0266/im2.png", noise((40, 48, 3)))
    with pytest.raises(ImageError, match=r"(?s)00003/0001/im4\.png.*00001/0266/im2\.png \(40x48\)"):
        open_clips(tmp_path / "target", tmp_path / "low_resolution")


def test_a_shifted_target_is_refused(vimeo, tmp_path):
    for path in (tmp_path / "target").rglob("*.png"):
        write_image(path, np.roll(srdata.read_image(path), 2, 0))
    with pytest.raises(srdata.AlignmentError, match="LR is shifted"):
        refuse_misaligned(open_clips(tmp_path / "target", tmp_path / "low_resolution"))


@pytest.mark.parametrize(
    ("hr", "lr", "places"),
    [
        ("gt/{}/im_rgb.png", "bursts/{}/im_raw_{}.png", ("gt", "bursts")),
        ("hr/{}.png", "lr/{}/{}.png", ("hr", "lr")),
        ("{}/HR.png", "{}/LR{}.png", ("{scene}/HR.png", "{scene}/LR{n}.png")),
    ],
)
def test_raw_bursts(hr, lr, places, tmp_path, told):
    expected = []
    for scene in range(3):
        high, low = panning(scene, 11)
        target, burst = high[0].astype("uint16") * 60, low[..., [0, 1, 1, 2]].astype("uint16") * 60 + 100
        save(tmp_path / hr.format(f"{scene:04}"), target)
        for number, frame in enumerate(burst):
            save(tmp_path / lr.format(f"{scene:04}", number), frame)
        expected.append((target, burst))
    bursts = open_clips(*(tmp_path / place for place in places))
    assert_same(list(bursts), expected)
    assert_same(open_clips(*(tmp_path / place for place in places), frames=4)[0][1], expected[0][1][:4])
    refuse_misaligned(bursts)
    assert not told()


def test_the_default_mode_keeps_measurements_and_converts_pictures(tmp_path, told):
    rgb, deep, bands = noise((16, 16, 3)), noise((8, 8), "uint16"), noise((8, 8, 5), "uint16")
    opaque = np.dstack([rgb[::2, ::2], np.full((8, 8), 255, np.uint8)])
    for folder, image in {"rgb": rgb, "deep": deep, "gray": noise((8, 8)), "opaque": opaque}.items():
        save(tmp_path / folder / "a.png", image)
    (tmp_path / "bands").mkdir()
    tifffile.imwrite(tmp_path / "bands/a.tif", bands, photometric="rgb", extrasamples=["unspecified"] * 2)
    assert_same(open_source(tmp_path / "deep")[0], deep)
    assert open_source(tmp_path / "deep", mode="rgb")[0].shape == (8, 8, 3)
    assert [image.shape[2] for image in open_source([tmp_path / "deep", tmp_path / "rgb"])] == [3, 3]
    assert_same(open_source(tmp_path / "rgb", tmp_path / "deep")[0], (rgb, deep))
    assert_same(open_source(tmp_path / "rgb", tmp_path / "bands")[0], (rgb, bands))
    for pictures in ("gray", "opaque"):
        assert open_source(tmp_path / "rgb", tmp_path / pictures)[0][1].shape == (8, 8, 3)
    assert not told()


def test_a_loader_crops_a_target_with_its_clip(vimeo, tmp_path):
    clips = open_clips(tmp_path / "target", tmp_path / "low_resolution")
    (batch,) = srdata.batches(clips, srdata.Pipeline(srdata.transforms.CenterCrop(32)), 3, shuffle=False, dtype="uint8")
    assert_same(batch["hr"][1], vimeo[1][0][32:64, 32:64])
    assert_same(batch["lr"][1], vimeo[1][1][:, 16:32, 16:32])
