"""Transforms for clips, and the draft of one frame."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, Any

from srdata._base import checks
from srdata._base.rng import Rng
from srdata._plan.geometry import Size
from srdata._plan.ledger import LR
from srdata._plan.steps import video
from srdata._tables import conventions
from srdata.transforms._base import Builtin
from srdata.transforms._codecs import _is_deep
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import (
    Choice,
    FrameRng,
    Range,
    draw_integer,
    draw_number,
    integers,
    largest,
    leaves,
    names,
    numbers,
    optional,
    pick,
    probability,
)
from srdata.transforms._resample import resample_step


class FrameDraft(Draft):
    """The draft of one frame of a clip. All frames draw with the same key, and later ones know the `first`."""

    def __init__(self, *arguments: Any, first: "FrameDraft | None") -> None:
        super().__init__(*arguments)
        self._first, self._has_noise = first or self, False
        self._walks: dict[Any, list[float]] = first._walks if first else {}
        self._stream_sizes: list[Size] = []

    def new_rng(self, key: int) -> Rng:
        return FrameRng(key, self.variant.frame, self._walks)

    def noise_key(self, rng: Rng) -> int:
        self._has_noise = True
        return super().noise_key(rng)

    def stream_size(self) -> Size:
        self._stream_sizes.append(self.lr.size)
        return self._first._stream_sizes[len(self._stream_sizes) - 1]

    @property
    def suits_every_frame(self) -> bool:
        return not (self._has_noise or self._walks)


@dataclass(frozen=True, repr=False)
class RandomReverse(Builtin):
    """Play a clip backwards, with probability `p`. It picks the source frames, wherever it stands in the pipeline."""

    _: KW_ONLY
    p: Annotated[float, probability] = 0.5

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.time_moves += (lambda frames: frames[::-1],)


@dataclass(frozen=True, repr=False)
class MirrorTime(Builtin):
    """Play a clip forwards and then backwards, as 1 2 3 3 2 1. It picks the source frames, wherever it stands."""

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.time_moves += (lambda frames: frames + frames[::-1],)


@dataclass(frozen=True, repr=False)
class VideoCodec(Builtin):
    """A round trip of all frames through `h264`, `h265`, `vp9`, `av1`, `mpeg2` or `mpeg4`, in 4:2:0. It needs PyAV.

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
        codec, crf, bitrate = pick(self.codec, rng), None, None
        if self.bitrate is None:
            crf = draw_integer((18, 35) if self.crf is None else self.crf, rng)
        else:
            bitrate = round(draw_number(self.bitrate, rng))
        draft.begin_degrading()
        if (size := draft.stream_size()) != draft.lr.size:  # a resize has drifted, and a stream has one size
            draft._add_unlabelled(resample_step(size, conventions.resolve("bilinear"), rounds=False), LR, self)
        draft.degrade(video.VideoCodec(codec, crf, bitrate, self.fps, _is_deep(draft)))
