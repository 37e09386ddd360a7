"""A round trip through a video codec, with every option pinned that would make it depend on the machine."""

import os
from fractions import Fraction
from types import ModuleType
from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.pyav import converted, load_av
from srdata._plan.ops import VideoCodec

_EXACT_MPEG = {"flags": "+bitexact", "dct": "int", "idct": "simple", "strict": "-2"}
# The encoder, its options, the decoder, and the least height and width that the encoder is given.
# libx265 corrupts memory on frames that are only one of its 64-pixel blocks wide, and its bytes vary on
# those that are one block tall.
_CODECS: dict[str, tuple[str, dict[str, str], str, tuple[int, int]]] = {
    "h264": ("libx264", {"x264-params": "cpu-independent=1"}, "h264", (16, 16)),
    "h265": ("libx265", {"x265-params": "pools=none:frame-threads=1:log-level=none:info=0"}, "hevc", (72, 136)),
    "vp9": ("libvpx-vp9", {"cpu-used": "4"}, "vp9", (16, 16)),
    "av1": ("libsvtav1", {"preset": "10", "svtav1-params": "lp=1"}, "libdav1d", (64, 64)),
    "mpeg2": ("mpeg2video", _EXACT_MPEG, "mpeg2video", (16, 16)),
    "mpeg4": ("mpeg4", _EXACT_MPEG, "mpeg4", (16, 16)),
}


def round_trip(frames: np.ndarray, op: VideoCodec) -> np.ndarray:
    """Of uint8 (T, H, W, C), with one channel or three."""
    av = load_av("VideoCodec")
    count, height, width, channels = frames.shape
    _, _, decoder_name, least = _CODECS[op.codec]
    tall, wide = (max(side + side % 2, low) for side, low in zip((height, width), least, strict=True))
    padded = np.pad(frames, [(0, 0), (0, tall - height), (0, wide - width), (0, 3 - channels)], "edge")
    to_yuv = av.video.reformatter.VideoReformatter()
    to_rgb = av.video.reformatter.VideoReformatter()
    try:
        encoder = _encoder(av, op, tall, wide)
        packets = []
        for number, image in enumerate(padded):
            frame = converted(to_yuv, av.VideoFrame.from_numpy_buffer(image, "rgb24"), "yuv420p")
            frame.pts = number
            packets += encoder.encode(frame)
        decoder = av.CodecContext.create(decoder_name, "r")
        decoder.thread_count = 1
        decoder.options = {"flags": "+bitexact", "idct": "simple"}
        decoded = [frame for packet in [*packets, *encoder.encode(None), None] for frame in decoder.decode(packet)]
    except av.FFmpegError as error:
        raise ImageError(
            f"{op.codec} cannot code {height}x{width} pixels at {_rate(op)} ({error}). Crop before VideoCodec, or "
            "choose another rate or codec."
        ) from None
    if len(decoded) != count:
        raise ImageError(f"{op.codec} kept {len(decoded)} of {count} frames at {_rate(op)}. Allow it more bits.")
    result = np.empty_like(frames)
    for place, frame in zip(result, decoded, strict=True):
        # Our chroma is centred, but decoders label it as sited on the left. Bare planes have no label.
        bare = av.VideoFrame.from_numpy_buffer(frame.to_ndarray(), "yuv420p")
        rgb = converted(to_rgb, bare, "rgb24").to_ndarray()[:height, :width]
        place[...] = rgb if channels == 3 else rgb[..., 1:2]
    return result


def _encoder(av: ModuleType, op: VideoCodec, height: int, width: int) -> Any:
    name, options, _, _ = _CODECS[op.codec]
    if op.codec == "av1":
        os.environ.setdefault("SVT_LOG", "1")  # its only switch for a banner of twenty lines with every clip
    encoder = av.CodecContext.create(name, "w")
    encoder.height = height
    encoder.width = width
    encoder.pix_fmt = "yuv420p"
    encoder.thread_count = 1
    encoder.time_base = Fraction(1, op.fps)
    encoder.framerate = Fraction(op.fps)
    encoder.bit_rate = op.bitrate
    if op.bitrate:
        rate = {}
    elif options is _EXACT_MPEG:  # They have no CRF, so they get the fixed step that it stands for in H.264.
        step = str(min(max(round(0.85 * 2 ** ((op.quality - 12) / 6)), 1), 31))
        rate = {"qmin": step, "qmax": step}
        encoder.bit_rate = 10**6
    else:
        rate = {"crf": str(max(op.quality, int(op.codec == "av1")))}  # to SVT-AV1, 0 means "not given"
    encoder.options = options | rate
    return encoder


def _rate(op: VideoCodec) -> str:
    return f"bitrate={op.bitrate}" if op.bitrate else f"crf={op.quality}"
