"""The step that codes the frames of a clip as one stream."""

from dataclasses import dataclass
from typing import Any

from srdata._base import checks
from srdata._plan import ops
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import ColourStep, stored

LARGEST_CRF = {"h264": 51, "h265": 51, "vp9": 63, "av1": 63, "mpeg2": 51, "mpeg4": 51}
BITRATES = (1000, 10**8)
MAX_FPS = 240


def _integer_or_none(name: str, value: Any, low: int, high: int) -> int | None:
    return None if value is None else checks.integer(name, value, low, high)


@dataclass(frozen=True)
class VideoCodec(ColourStep, kind="video_codec"):
    """Channels and depth are treated as by the codecs of stills."""

    codec: str = stored(checks.one_of, LARGEST_CRF)
    crf: int | None = stored(_integer_or_none, 0, 63)
    bitrate: int | None = stored(_integer_or_none, *BITRATES)
    fps: int = stored(checks.integer, 1, MAX_FPS)
    keep_depth: bool = stored(checks.flag)
    is_stream = True

    @property
    def parameters(self) -> tuple[str, ...]:  # type: ignore[override]
        return "codec", "bitrate" if self.bitrate else "crf"

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return pixels.white == 255 and not self.keep_depth

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if (self.crf is None) == (self.bitrate is None):
            raise ValueError(f"crf is {self.crf} and bitrate is {self.bitrate}. Set exactly one of them to null.")
        checks.integer(f"crf for {self.codec}", self.crf or 0, 0, LARGEST_CRF[self.codec])

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(ops.VideoCodec(self.crf or 0, self.keep_depth, self.codec, self.bitrate or 0, self.fps), image)

    def caption(self) -> str:
        return f"{self.codec} " + (f"{self.bitrate / 1000:.0f} kbit/s" if self.bitrate else f"crf {self.crf}")
