"""Clips and video files for the tests."""

from fractions import Fraction

import numpy as np
import pytest

import srdata
from tests.reference import textured_image


def pyav():
    return pytest.importorskip("av", minversion="18")


def panning(count, height=48, width=64, dtype=np.uint8, seed=0, speed=1):
    """A camera that moves to the right by `speed` pixels a frame."""
    scene = textured_image((height, width + speed * count, 3), dtype, seed)
    return np.stack([scene[:, speed * at : speed * at + width] for at in range(count)])


def smooth_colours(height, width, dx=0.0, seed=0):
    """Floats in 0..255, as seen from `dx` pixels further right."""
    y, x = np.indices((height, width, 1))[:2]
    waves = np.random.default_rng(seed).uniform(-0.2, 0.2, (6, 3, 3))
    return 128 + 18 * sum(np.sin(y * along + (x + dx) * across + 40 * phase) for along, across, phase in waves)


def shifts(expected, found):
    """(y, x) by which `found` lies from `expected`, in luma and then in chroma. Both are (..., H, W, 3)."""
    to_yuv = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]]).T
    expected, found = expected @ to_yuv, found @ to_yuv
    result = []
    for part in (slice(0, 1), slice(1, 3)):
        a, b = expected[..., part], found[..., part]
        terms = [*np.gradient((a + b) / 2, axis=(-3, -2)), a - b]
        dy, dx, change = (each[..., 4:-4, 4:-4, :].ravel() for each in terms)
        result.append(np.linalg.lstsq(np.stack([dy, dx], 1), change, rcond=None)[0])
    return np.array(result)


def write_frames(folder, frames, name="{:08}.png"):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        srdata.write_image(folder / name.format(number), frame)
    return folder


def write_video(path, frames, codec="libx264", options=None, pix_fmt="yuv420p", muxer=None, rotation=0, **tags):
    """`frames` are RGB arrays, or PyAV's frames in `pix_fmt`."""
    av = pyav()
    frames = [av.VideoFrame.from_ndarray(np.ascontiguousarray(f), "rgb24") if hasattr(f, "ndim") else f for f in frames]
    with av.open(str(path), "w", options=muxer) as container:
        stream = container.add_stream(codec, 25, options=options)
        stream.codec_context.width, stream.codec_context.height = frames[0].width, frames[0].height
        stream.codec_context.pix_fmt = pix_fmt
        stream.codec_context.thread_count = 1
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
