"""The frames of a video file, by number and exactly."""

import contextlib
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.limits import check_pixels
from srdata._base.notices import Notice
from srdata._base.pyav import converted, load_av, open_video
from srdata._images.decoding import Facts, Header

if TYPE_CHECKING:
    import av

VIDEO_SUFFIXES = frozenset(
    ".264 .265 .3gp .avi .flv .h264 .h265 .hevc .ivf .m2ts .m2v .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .nut .ogv .ts "
    ".webm .wmv .y4m".split()
)
MATRICES = {"bt601": "ITU601", "bt709": "ITU709", "bt2020": "BT2020"}  # with PyAV's names
_UNTAGGED = 2
_TAGS = {1: "bt709", 5: "bt601", 6: "bt601", 9: "bt2020"}
_SLACK = 0.25  # seconds by which a whole file may end before the end that it declares
_JOINT = 2  # packets by which the demuxer's mark of damage precedes the first keyframe of the next file
_REMEDY = "Copy it again, or leave it out."
_ALPHA = Notice("A video's alpha is not read, which leaves it out of", "To keep it, extract PNG frames.", noun="frame")

_JUMPS = Notice(
    "Frames are missing or unevenly timed, and are read as if they were even, in the videos that hold",
    "If a file is damaged, copy it again. If its frame rate varies, `skip_cuts` leaves out the largest jumps.",
    noun="frame",
)


class Video:
    """Frames are numbered from 0 as they are shown. Nothing stays open, so threads and processes can share it."""

    def __init__(self, open_file: Callable[[], Any], name: str) -> None:
        self._open_file = open_file
        self.name = name
        self._times: np.ndarray | None = None  # of each frame, where they can be trusted
        with self._opened() as (container, stream):
            check_pixels(name, stream.codec_context.height, stream.codec_context.width)
            self._has_palette = getattr(stream.codec_context.format, "has_palette", False)
            times, keys, last_key = self._scan(container, stream)
            # AVI stores no times. Like raw streams, it gets them in the order of decoding.
            is_guess = stream.codec_context.has_b_frames and (container.format.name == "avi" or _ascends(times))
            last_size = _size_in(last_key, stream) if len(keys) > 1 else None
        if keys and None not in times and len(set(times)) == len(times) and not is_guess:
            # What precedes the first keyframe refers to pictures that the file does not hold.
            self._times = np.sort([time for time in times if time >= keys[0]])
            self._keys = np.sort(keys)
        self.count = len(self._times) if self._times is not None else sum(1 for _ in self._decoded(None))
        with contextlib.closing(self._decoded(None)) as frames:
            if not self.count or (first := next(frames, None)) is None:
                raise ImageError(f"{name} holds no frame that can be decoded. {_REMEDY}")
            self._turn = _turn_of(first)  # a stream may say it only with its first frame
            is_guessed = first.colorspace == _UNTAGGED and not (first.format.is_rgb or first.format.has_palette)
            matrix = _as_players_guess(first) if is_guessed else _TAGS.get(first.colorspace)
            pixels = self._rgb(load_av(name).video.reformatter.VideoReformatter(), first, matrix)
        if last_size not in (None, (first.height, first.width)):
            raise ImageError(
                f"{name} begins with frames of size {first.height, first.width}, and ends with {last_size}. "
                "Split the file where it changes."
            )
        has_alpha = not first.format.has_palette and any(component.is_alpha for component in first.format.components)
        steps = np.diff([] if self._times is None else self._times)
        jumps = len(steps) > 1 and bool(steps.max() > 1.75 * np.median(steps))
        self.facts = Facts(
            Header(pixels.shape, pixels.dtype),
            notices=(_ALPHA,) * has_alpha + (_JUMPS,) * jumps,
            pages=self.count,
            matrix=matrix,
            is_matrix_guessed=is_guessed,
        )

    def frames_from(self, number: int) -> Generator[Callable[..., np.ndarray], None, None]:
        """For each frame from this one on, a function that gives it as upright RGB, in uint8 or uint16.

        It may be given a matrix in place of the guessed one.
        """
        reformatter = load_av(self.name).video.reformatter.VideoReformatter()
        for start in self._starts(number):
            with contextlib.closing(self._decoded(start)) as frames:
                for count, frame in enumerate(frames):
                    now, wanted = (count, number) if self._times is None else (frame.pts, self._times[number])
                    if now is None or now > wanted:
                        break
                    if now == wanted:
                        yield partial(self._pixels, reformatter, frame, number)
                        if (number := number + 1) == self.count:
                            return
        raise ImageError(f"{self.name} is damaged: its frame {number} cannot be decoded. {_REMEDY}")

    def is_on_the_way(self, earlier: int, number: int) -> bool:
        """Whether decoding on from the `earlier` frame is no more work than seeking."""
        if earlier > number or self._times is None:
            return earlier <= number
        return number - earlier < 16 or self._keys[self._key_for(number)] <= self._times[earlier]

    def _key_for(self, number: int) -> int:
        """The last keyframe that is *shown* by then, which also suits open GOPs."""
        assert self._times is not None
        return int(np.searchsorted(self._keys, self._times[number], "right")) - 1

    def _starts(self, number: int) -> list[tuple[int, int] | None]:
        """Where to seek, and the keyframe to decode from. Some containers overshoot, so there are fallbacks."""
        if self._times is None:
            return [None]
        at = self._key_for(number)
        tries = [(at, at), (at - 1, at), (at - 3, at - 2)]
        return [*((int(self._keys[seek]), int(self._keys[key])) for seek, key in tries if seek > 0), None]

    def _decoded(self, start: tuple[int, int] | None) -> Any:
        with self._opened() as (container, stream):
            stream.codec_context.thread_count = 1
            if stream.codec_context.name == "hevc":  # the others mark the frames in which they paint over damage
                stream.codec_context.options = {"err_detect": "explode"}
            if start:
                try:
                    if self._has_palette:  # which may come only with the first packet
                        next(container.demux(stream)).decode()
                    container.seek(start[0], stream=stream)
                except load_av(self.name).FFmpegError:
                    return
            first = None
            for packet in container.demux(stream):
                if first is None and packet.is_keyframe and (not start or (packet.pts or 0) >= start[1]):
                    first = packet
                    if start and packet.pts != start[1]:
                        return
                if first is None:
                    continue
                for frame in packet.decode():
                    if self._times is not None and frame.pts is not None and frame.pts < first.pts:
                        continue
                    if frame.is_corrupt:
                        raise ImageError(f"{self.name} is damaged at {frame.time or 0:.2f} s. {_REMEDY}")
                    yield frame

    def _scan(
        self, container: "av.container.InputContainer", stream: "av.VideoStream"
    ) -> tuple[list[Any], list[Any], Any]:
        """The times of the frames and of the keyframes, from their packets; and the last keyframe's packet."""
        times: list[int | None] = []
        keys: list[int | None] = []
        end, last_key = 0.0, None
        flaws: list[int] = []  # the numbers of the packets that are marked as damaged
        for packet in container.demux():
            if not packet.size:
                continue
            if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, (time + (packet.duration or 0)) * float(packet.time_base))
            if packet.stream.index == stream.index:
                flaws += [len(times)] * packet.is_corrupt
                if packet.is_keyframe:
                    last_key = packet
                    if container.format.name == "mpegts" and flaws[-1:] == [len(times) - _JOINT]:
                        flaws.pop()  # where two files were joined, the count of transport packets starts anew
                keys += [packet.pts] * packet.is_keyframe
                times += [packet.pts] * (not packet.is_discard and not _is_hidden(packet, stream.codec_context.name))
        declared = (container.duration or 0) / 1e6 + min(container.start_time or 0, 0) / 1e6
        if container.format.name == "avi":  # its duration is reckoned from the size of the file
            declared = stream.frames * float(stream.time_base or 0)
        if flaws or (end and end < declared - _SLACK - 1 / float(stream.average_rate or 25)):
            raise ImageError(f"{self.name} is cut short or damaged: it has {end:.2f} of {declared:.2f} s. {_REMEDY}")
        return times, keys, last_key

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        av = load_av(f"Reading {self.name}")
        with self._open_file() as file:
            try:
                with open_video(av, file) as container:
                    if (stream := container.streams.best("video")) is None or stream.codec_context is None:
                        raise ImageError(
                            f"{self.name} holds no video that PyAV can decode. Convert it, or leave it out."
                        )
                    yield container, stream
            except (av.FFmpegError, OSError) as error:
                reason = error.strerror or error
                raise ImageError(f"{self.name} is damaged, cut short or no video ({reason}). {_REMEDY}") from None

    def _pixels(
        self,
        reformatter: "av.video.reformatter.VideoReformatter",
        frame: "av.VideoFrame",
        number: int,
        matrix: str | None = None,
    ) -> np.ndarray:
        pixels = self._rgb(reformatter, frame, matrix or self.facts.matrix)
        if (pixels.shape, pixels.dtype) != self.facts.header:
            raise ImageError(
                f"{self.name} begins with frames of shape {self.facts.header.shape}, and its frame {number} is "
                f"{pixels.dtype} of shape {pixels.shape}. Split the file where it changes."
            )
        return pixels

    def _rgb(
        self, reformatter: "av.video.reformatter.VideoReformatter", frame: "av.VideoFrame", matrix: str | None
    ) -> np.ndarray:
        format = "rgb48le" if frame.format.components[0].bits > 8 else "rgb24"
        colours = MATRICES[matrix] if matrix and frame.colorspace == _UNTAGGED else None
        try:
            pixels = converted(reformatter, frame, format, src_colorspace=colours).to_ndarray()
        except load_av(self.name).FFmpegError as error:
            raise ImageError(
                f"{self.name} has colours that PyAV cannot convert ({error}). Extract its frames."
            ) from None
        is_swapped, down, across = self._turn
        return np.ascontiguousarray((pixels.swapaxes(0, 1) if is_swapped else pixels)[::down, ::across])


def _size_in(keyframe: "av.Packet", stream: "av.VideoStream") -> tuple[int, int] | None:
    """None for one that is damaged, which is named when it is read."""
    stream.codec_context.thread_count = 1
    with contextlib.suppress(load_av("Video").FFmpegError):
        for frame in stream.decode(keyframe) + stream.decode(None):
            return frame.height, frame.width
    return None


def _ascends(times: list[Any]) -> bool:
    return None in times or times == sorted(times)


def _as_players_guess(frame: "av.VideoFrame") -> str:
    return "bt709" if frame.width >= 1280 or frame.height > 576 else "bt601"


def _turn_of(frame: "av.VideoFrame") -> tuple[bool, int, int]:
    """Whether to swap the axes, and then the steps along rows and columns. PyAV's `rotation` hides a mirror."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return False, 1, 1
    (x_to_x, x_to_y, _), (y_to_x, y_to_y, _), _ = np.frombuffer(stored, np.int32).reshape(3, 3).tolist()
    is_swapped = abs(x_to_y) > abs(x_to_x)
    down, across = (x_to_y, y_to_x) if is_swapped else (y_to_y, x_to_x)
    return is_swapped, -1 if down < 0 else 1, -1 if across < 0 else 1


def _is_hidden(packet: "av.Packet", codec: str) -> bool:
    """VP8 gives a reference frame that is never shown a packet of its own."""
    return codec == "vp8" and not memoryview(packet)[0] & 0x10
