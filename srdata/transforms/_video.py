"""The codecs of video."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated

from srdata._base import checks
from srdata._base.rng import Rng
from srdata._plan.script import LR
from srdata._plan.steps import video
from srdata._tables import conventions
from srdata.transforms._base import Builtin
from srdata.transforms._codecs import _is_deep
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import (
    Choice,
    Range,
    draw_integer,
    draw_name,
    draw_number,
    integers,
    largest,
    leaves,
    names,
    numbers,
    optional,
)
from srdata.transforms._resample import resample_step

_BILINEAR = conventions.resolve("bilinear")


@dataclass(frozen=True, repr=False)
class VideoCodec(Builtin):
    """Compress all frames by `h264`, `h265`, `vp9`, `av1`, `mpeg2` or `mpeg4`, in 4:2:0. It needs PyAV.

    Give `crf` (by default 18 to 35; higher is worse), or a `bitrate` in bits a second at `fps` frames a second. A still
    is a clip of one frame. The codec needs its whole input, so crop before it for speed.
    """

    codec: Annotated[str | Choice, names(video.LARGEST_CRF)] = "h264"
    _: KW_ONLY
    crf: Annotated[Range | None, optional(integers(0, 63))] = None
    bitrate: Annotated[Range | None, optional(numbers(*video.BITRATES))] = None
    fps: Annotated[int, partial(checks.integer, low=1, high=video.MAX_FPS)] = 25

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.crf is not None and self.bitrate is not None:
            raise ValueError(f"VideoCodec: crf is {self.crf} and bitrate is {self.bitrate}. Give only one.")
        for codec in leaves(self.codec) if self.crf is not None else ():
            checks.integer(f"VideoCodec: crf for {codec}", largest(self.crf), 0, video.LARGEST_CRF[codec])

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        name = draw_name(self.codec, rng)
        if self.bitrate is None:
            crf = rng.integer(18, 35) if self.crf is None else draw_integer(self.crf, rng)
            codec = video.VideoCodec(name, crf, None, self.fps, _is_deep(draft))
        else:
            codec = video.VideoCodec(name, None, round(draw_number(self.bitrate, rng)), self.fps, _is_deep(draft))
        draft.begin_degrading()
        if (size := draft.stream_size(codec)) != draft.lr.size:  # a resize has drifted, and a stream has one size
            draft._add_unlabelled(resample_step(size, _BILINEAR, rounds=False), LR, self)
        draft.degrade(codec)
