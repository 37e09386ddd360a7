"""Reading video files."""

import itertools
import shutil
import subprocess
from functools import partial

import numpy as np
import pytest

import srdata
from srdata._base.pyav import converted
from srdata._images.video import Video
from tests.video.footage import panning, pyav, shifts, smooth_colours, write_video

av = pyav()
X264 = {"x264-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}
X265 = {"x265-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0:open-gop=1:log-level=none:pools=none"}
MPEG = {"g": "12", "bf": "2"}
FILES = {
    "open.mp4": ("libx264", X264),
    "open.mkv": ("libx264", X264),
    "open.ts": ("libx264", X264),
    "open.avi": ("libx264", X264),
    "open.flv": ("libx264", X264),
    "raw.h264": ("libx264", X264),
    "closed.mov": ("libx264", {"g": "12"}),
    "refresh.mp4": ("libx264", {"x264-params": "keyint=12:intra-refresh=1:bframes=0"}),
    "hevc.mp4": ("libx265", X265),
    "hevc.mkv": ("libx265", X265),
    "vp9.webm": ("libvpx-vp9", {"g": "12", "cpu-used": "8"}),
    "mpeg2.mpg": ("mpeg2video", MPEG),
    "mpeg2.ts": ("mpeg2video", MPEG),
    "mpeg4.avi": ("mpeg4", MPEG),
    "mpeg4.mp4": ("mpeg4", MPEG),
    "plain.y4m": ("rawvideo", None),
}


def opened(path):
    return Video(partial(path.open, "rb"), path.name)


def read(video, first, count=1):
    return [frame() for frame in itertools.islice(video.frames_from(first), count)]


def in_order(path, numbers=None):
    """What a player shows."""
    reformatter = av.video.reformatter.VideoReformatter()
    with av.open(str(path)) as container:
        return [
            converted(reformatter, frame, "rgb24").to_ndarray() if numbers is None or at in numbers else None
            for at, frame in enumerate(container.decode(video=0))
        ]


@pytest.mark.parametrize("name", FILES)
def test_any_frame_is_exactly_that_frame(name, tmp_path):
    path = write_video(tmp_path / name, panning(50, 32, 128), *FILES[name])
    video, expected = opened(path), in_order(path)
    assert video.count == len(expected) == 50
    for first in np.random.default_rng(0).permutation(50):
        assert np.array_equal(read(video, first, 3), expected[first : first + 3]), first


@pytest.mark.parametrize("name", ["bottle-detection.mp4", "car-detection.mp4"])
def test_real_footage(name, reference_data):
    video = opened(path := reference_data / "video" / name)
    numbers = [video.count - 1, 0, *np.random.default_rng(0).integers(video.count, size=4)]
    expected = in_order(path, numbers)
    assert video.count == len(expected)
    assert all(np.array_equal(read(video, at)[0], expected[at]) for at in numbers)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_file_that_was_cut_from_a_longer_one_without_encoding(suffix, tmp_path):
    whole = write_video(tmp_path / "whole.mp4", panning(50, 32, 128), *FILES["open.mp4"])
    with av.open(str(whole)) as source, av.open(str(part := tmp_path / f"part{suffix}"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        start = [at for at, packet in enumerate(packets) if packet.is_keyframe][1]
        zero = packets[start].pts + 2 * packets[start].duration  # in mp4, an edit list then hides two frames
        for packet in packets[start:]:
            packet.stream, packet.pts, packet.dts = stream, packet.pts - zero, packet.dts - zero
            target.mux(packet)
    video, expected = opened(part), in_order(part)
    assert video.count == len(expected)
    assert all(np.array_equal(read(video, at)[0], frame) for at, frame in enumerate(expected))


def yuv_frame(rgb, red, blue, *, is_full=False, bits=8, chroma_from=None):
    """4:2:0 by the textbook: chroma is averaged over pairs of rows, from the even columns of `chroma_from`."""
    weights, unit = np.array([red, 1 - red - blue, blue]), 2 ** (bits - 8)
    colour = (rgb if chroma_from is None else chroma_from)[:, ::2] / 255
    colour = (colour[::2] + colour[1::2]) / 2
    u, v = ((colour[..., at] - colour @ weights) / (2 - 2 * weights[at]) for at in (2, 0))
    black, span, chroma_span = (0, 255, 255) if is_full else (16, 219, 224)
    planes = [black + span * (rgb / 255 @ weights), 128 + chroma_span * u, 128 + chroma_span * v]
    frame = av.VideoFrame(rgb.shape[1], rgb.shape[0], "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        rows = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16).reshape(plane.height, -1)
        rows[:, : plane.width] = np.round(values * unit)
    return frame


@pytest.mark.parametrize(
    ("width", "matrix", "tags"),
    [
        (64, (0.299, 0.114), {}),
        (1280, (0.2126, 0.0722), {}),
        (64, (0.2126, 0.0722), {"colorspace": 1}),
        (1280, (0.299, 0.114), {"colorspace": 6}),
        (64, (0.2627, 0.0593), {"colorspace": 9}),
        (64, (0.2126, 0.0722), {"colorspace": 1, "color_range": 2}),
    ],
)
@pytest.mark.parametrize("bits", [8, 10])
def test_matrix_range_depth_and_left_siting(width, matrix, tags, bits, tmp_path):
    rgb = smooth_colours(48, width)
    frame = yuv_frame(rgb, *matrix, is_full="color_range" in tags, bits=bits)
    path = write_video(tmp_path / "a.mp4", [frame], options={"qp": "0"}, pix_fmt=frame.format.name, **tags)
    (found,) = read(opened(path), 0)
    assert found.dtype == (np.uint8 if bits == 8 else np.uint16)
    found = found / (1 if bits == 8 else 257)
    assert np.abs(found - rgb).mean() < 0.7 and np.abs(shifts(rgb, found)).max() < 0.05


def test_centred_chroma(tmp_path):
    rgb = smooth_colours(48, 64)
    frame = yuv_frame(rgb, 0.299, 0.114, chroma_from=smooth_colours(48, 64, 0.5))
    path = write_video(tmp_path / "a.mp4", [frame], options={"qp": "0", "x264-params": "chromaloc=1"})
    assert np.abs(shifts(rgb, read(opened(path), 0)[0])).max() < 0.05


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation(turns, tmp_path):
    plain, turned = (write_video(tmp_path / f"{at}.mp4", panning(2), rotation=90 * at) for at in (0, turns))
    assert np.array_equal(read(opened(turned), 1)[0], np.rot90(in_order(plain)[1], turns))


@pytest.mark.parametrize("name", ["open.mp4", "fast.mp4", "open.mkv", "mpeg4.avi"])
@pytest.mark.parametrize("share", [0, 0.02, 0.6])
def test_a_file_that_is_cut_short_is_named(name, share, tmp_path):
    muxer = {"movflags": "faststart"} if name == "fast.mp4" else None
    path = write_video(tmp_path / name, panning(50, 32, 128), *FILES.get(name, ()), muxer=muxer)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(srdata.ImageError, match=name):
        opened(path)


def test_damage_is_named_and_spares_the_other_frames(tmp_path):
    path = write_video(tmp_path / "a.mp4", panning(50, 32, 128), *FILES["closed.mov"])
    expected, data = in_order(path), bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 400] = bytes(400)
    path.write_bytes(data)
    video = opened(path)
    with pytest.raises(srdata.ImageError, match=r"a\.mp4 is damaged"):
        read(video, 0, 50)
    assert np.array_equal(read(video, 49)[0], expected[49])


def joined(tmp_path, parts, codec="libx264", options=X264):
    paths = [write_video(tmp_path / f"{at}.ts", part, codec, options) for at, part in enumerate(parts)]
    (tmp_path / "joined.ts").write_bytes(b"".join(path.read_bytes() for path in paths))
    return tmp_path / "joined.ts", paths


@pytest.mark.parametrize(("codec", "options"), [("libx264", X264), ("libx264", {"bf": "0"}), ("mpeg2video", MPEG)])
def test_transport_streams_that_were_joined(codec, options, tmp_path):
    path, parts = joined(tmp_path, [panning(19 + seed, 32, 128, seed=seed) for seed in range(3)], codec, options)
    expected = [frame for part in parts for frame in in_order(part)]
    video = opened(path)
    assert video.count == len(expected)
    for number in (45, 3, 18, 19, 59):
        assert np.array_equal(read(video, number)[0], expected[number])


def test_a_transport_stream_that_lost_a_packet_is_named(tmp_path):
    path = write_video(tmp_path / "a.ts", panning(30, 96, 128, speed=9), options=X264 | {"crf": "5"})
    data, expected = path.read_bytes(), in_order(path)
    # The demuxer marks no loss in the packets from which it learns the streams.
    within_a_frame = [at for at in range(188 * 60, len(data) - 188 * 40, 188) if data[at + 1 : at + 3] == b"\1\0"]
    for at in within_a_frame[:: len(within_a_frame) // 60]:
        path.write_bytes(data[:at] + data[at + 188 :])
        with pytest.raises(srdata.ImageError, match=r"a\.ts .*damaged"):
            read(opened(path), 0, len(expected))


def test_a_change_of_size_is_named_on_opening(tmp_path):
    path, _ = joined(tmp_path, [panning(20, 32, 128), panning(20, 64, 128)])
    with pytest.raises(srdata.ImageError, match=r"joined\.ts begins .* \(32, 128\), and ends with \(64, 128\)"):
        opened(path)


def test_a_title_that_is_not_utf_8_does_not_keep_a_video_shut(tmp_path):
    path = tmp_path / "walk.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 25)
        stream.codec_context.width = stream.codec_context.height = 32
        container.metadata["title"] = "MARKER"
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")))
        container.mux(stream.encode())
    path.write_bytes(path.read_bytes().replace(b"MARKER", b"caf\xe9 \xff"))
    assert opened(path).count == 3


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_video_is_turned_and_then_mirrored_as_its_matrix_says(degrees, is_mirrored, tmp_path):
    av, clip = pyav(), panning(2, 16, 24)
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        stream = container.add_stream("png", 25, width=24, height=16, pix_fmt="rgb24")
        stream.set_display_rotation(degrees, hflip=is_mirrored)
        for frame in clip:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode(None))
    turned = np.rot90(clip, degrees // 90, (1, 2))
    assert np.array_equal(srdata.open_clips(tmp_path / "a.mov")[0], turned[:, :, ::-1] if is_mirrored else turned)


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "rawvideo"), ("a.mov", "rawvideo"), ("b.mov", "qtrle")])
def test_a_palette_survives_a_seek(name, codec, tmp_path):
    av, indices = pyav(), panning(40, 16, 16)[..., 0].copy()
    if codec == "qtrle":
        palette = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 4, 1)
        frames = [av.VideoFrame.from_ndarray(frame, "gray") for frame in indices]
    else:
        palette = np.random.default_rng(0).integers(256, size=(256, 4), dtype=np.uint8) | np.uint8([255, 0, 0, 0])
        frames = [av.VideoFrame.from_ndarray((frame, palette), "pal8") for frame in indices]
    path = write_video(tmp_path / name, frames, codec, pix_fmt=frames[0].format.name)
    for number in (30, 0, 13):
        assert np.array_equal(srdata.open_source(path)[number], palette[indices[number], 1:])


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="PyAV cannot encode in two passes")
def test_hidden_frames_of_vp8_are_not_counted(tmp_path):
    command = "ffmpeg -v error -y -f lavfi -i testsrc2=s=160x96:r=25:d=3 -c:v libvpx -b:v 200k -auto-alt-ref 1"
    command += " -lag-in-frames 16 -enc_time_base 1/1000 -pass {} a.webm"
    for number in (1, 2):
        subprocess.run(command.format(number).split(), cwd=tmp_path, check=True)
    assert len(list(srdata.open_source(tmp_path / "a.webm"))) == 75
