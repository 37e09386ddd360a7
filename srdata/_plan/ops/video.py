"""The operation that codes the frames of a clip together."""

from dataclasses import dataclass

from srdata._plan.operation import operation
from srdata._plan.ops.codecs import Codec


@operation
@dataclass(slots=True)
class VideoCodec(Codec):
    """`quality` is the CRF, unless there is a `bitrate`. The image holds so many `frames`, one below the other."""

    codec: str
    bitrate: int
    fps: int
    frames: int = 1
    on_host = True
