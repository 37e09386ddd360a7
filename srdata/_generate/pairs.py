"""From one item of a source to its encoded pairs."""

import contextlib
import hashlib
import math
import threading
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from srdata._base.arrays import WHITE, detail
from srdata._base.errors import ImageError
from srdata._base.notices import Notice, NoticeCounts, Tell
from srdata._base.rng import text_key
from srdata._generate.item import Item
from srdata._generate.layout import DrawnCopy, TooSmall, channels_in, draws, on_companion, on_lr, plan_of_tile
from srdata._generate.naming import pair_name
from srdata._generate.registering import aligned
from srdata._generate.settings import Settings, hr_steps
from srdata._images.decoding import Header
from srdata._images.formats.png import is_plain_png, without_notes
from srdata._images.formats.stored import Bands, Notes, channels_of, shape_of
from srdata._images.images import can_hold, decode_header, encode_image
from srdata._images.labels import npy_bytes
from srdata._pipeline.following import follow
from srdata._pipeline.pair import as_sources, run
from srdata._plan.plan import Plan, ledger_of
from srdata._plan.steps.crop import Window
from srdata._sources.carrying import Content
from srdata._sources.encoded import Held, each_file_read_once
from srdata._sources.manifest import HR, RAW, BandsRecord, FrameRecord, ImageRecord, Location, PairRecord, SourceRecord
from srdata._sources.source import MASK, VALID, folder_of
from srdata._version import VERSION

Put = Callable[[str, bytes, str], Location]  # stores an image, given its name in a folder, its bytes and their checksum

# Images of more values take gigabytes each, so the threads of a process take them one at a time.
_HUGE_VALUES = 2**28
_one_huge_image = threading.Lock()
_NO_ALPHA = Notice(
    "The last channel is tagged and treated as alpha, but is seldom opaque or clear, in",
    'If it is a band, such as near infrared, give alpha="band" (--alpha band); if not, alpha="premultiply".',
)


class _Encoded(NamedTuple):
    data: bytes
    sha256: str
    shape: tuple[int, ...]


def blank_record(name: str, stem: str) -> SourceRecord:
    return SourceRecord(name, stem, VERSION, None, None, None, skipped=False, padded=False, flat_tiles=0, pairs=())


def make_record(
    settings: Settings, item: Item, stem: str, put: Put, notices: NoticeCounts, unreadable: set[str]
) -> SourceRecord:
    """Make a source's pairs, and hand each image to `put`. A fault of the source goes into the record.

    A source that cannot be read is also added to `unreadable`.
    """
    name = item.name
    record = blank = blank_record(name, stem)
    found: dict[str, Notice] = {}  # a source counts once, however many of its pages and copies give a notice
    try:
        facts = item.facts()
        if not settings.align:
            next(draws(settings, name, facts, 0))  # refuses an unfit image before it is decoded
        is_huge = math.prod(facts[0].header.shape) > _HUGE_VALUES
        with _one_huge_image if is_huge else contextlib.nullcontext(), each_file_read_once() as files:
            for page in range(facts[0].pages):
                content = item.content(settings, page)
                if page == 0:
                    record = replace(blank, sha256=item.checksum(settings, content), sample_index=text_key(name))
                maker = _Maker(settings, record, content, files, page, put, lambda new: found.update({new.what: new}))
                del content
                if page + 1 == facts[0].pages:
                    files.clear()
                record = maker.make()
    except MemoryError:
        return replace(blank, error=f"{name} does not fit in memory. Use fewer workers, or cut it into parts.")
    except ValueError as error:
        unreadable.update(getattr(error, "files", ()))
        return refused(settings, blank, item, error)
    for notice in found.values():
        notices.add(notice, name)
    return record


def refused(settings: Settings, blank: SourceRecord, item: Item, error: Exception) -> SourceRecord:
    if isinstance(error, TooSmall) and settings.small == "skip":
        return replace(blank, skipped=True)
    reason = str(error)
    if (folder := folder_of(item.source)) and item.position is not None:
        reason = reason.replace(str(folder / item.source.name(item.position)), item.name)
    return replace(blank, error=reason if reason.startswith(f"{item.name} ") else f"{item.name}: {reason}")


class _Made(NamedTuple):
    """The pixels of one copy, each as a sequence of frames."""

    hr: np.ndarray
    lrs: dict[str, np.ndarray]
    arrays: dict[str, np.ndarray]  # masks and guides


class _Maker:
    """Holds the large things of one image or clip, and lets go of each as early as it can."""

    def __init__(
        self, settings: Settings, record: SourceRecord, content: Content, files: Held, page: int, put: Put, tell: Tell
    ) -> None:
        self._settings, self._record, self._page, self._put, self._tell = settings, record, page, put, tell
        self._facts, self._fields, self._arrays = content.facts, content.fields, content.arrays
        first, lr = next(iter(settings.pipelines.values())), content.images[1] if len(content.images) > 1 else None
        self._images = as_sources(content.images[0], lr, first.black_level, first.white_level)
        image = content.images[0]
        pipelines, bands = settings.for_bands(self._facts[0].bands, channels_in(image.shape))
        for notice in content.notices:
            tell(notice)
        if pipelines is not settings.pipelines and _is_mostly_translucent(self._frames(image)[0]):
            tell(_NO_ALPHA)
        self._aligned = aligned(settings, record.source, pipelines, self._images)
        # The encoded frames of each HR tile that these steps give, none if flat. As a rule, all copies have one HR.
        self._hr_steps: list[object] = []
        self._hr_tiles: dict[Window, list[_Encoded]] = {}
        may_copy = len(content.images) == 1 and not (settings.tile or settings.frames)
        if may_copy and settings.output.suffixes[0] == ".png" and can_hold(".png", self._facts[0].header, bands):
            data = next(iter(files.values()), b"")
            if _is_png_of(data, image.shape):
                self._hr_tiles[Window(0, 0, image.shape[:2])] = [_encoded(without_notes(data), image.shape)]

    def make(self) -> SourceRecord:
        """The record, with the pairs of this image or clip added."""
        record = self._record
        pairs, flat_tiles, is_padded = list(record.pairs), record.flat_tiles, record.padded
        given = self._aligned.plan if self._aligned else None
        for copy, draw in enumerate(draws(self._settings, record.source, self._facts, self._page, given)):
            for of_tile in self._make_copy(copy, draw):
                pairs += of_tile
                flat_tiles += not of_tile
            is_padded |= draw.is_padded
        return replace(record, pairs=tuple(pairs), flat_tiles=flat_tiles, padded=is_padded)

    def _frames(self, pixels: np.ndarray) -> np.ndarray:
        """A still is a clip of one frame."""
        return pixels if self._settings.frames else pixels[np.newaxis]

    def _make_copy(self, copy: int, draw: DrawnCopy) -> Iterator[list[PairRecord]]:
        """The pairs of each tile."""
        settings, first = self._settings, next(iter(draw.plans.values()))
        if hr_steps(first) != self._hr_steps:
            self._hr_steps, self._hr_tiles = hr_steps(first), {}
        made = self._degrade(draw)
        if is_last := copy == settings.copies - 1:
            self._images = []
        header = Header(draw.tiles[0].size + made.hr.shape[3:], made.hr.dtype)
        suffix = next(each for each in settings.output.suffixes if each == RAW or can_hold(each, header, draw.bands))
        blank = PairRecord(
            "",
            suffix,
            copy,
            made.hr.dtype.name,
            images={},
            plans={},
            stored_bands=BandsRecord(*draw.bands) if draw.bands else None,
            page=self._page if settings.pages == "items" or self._facts[0].pages > 1 else None,
            fields=self._fields or None,
            alignment=self._aligned.record if self._aligned else None,
        )
        for number, tile in enumerate(draw.tiles):
            if tile not in self._hr_tiles:
                frames = [_cut(frame, tile) for frame in made.hr]
                is_flat = self._is_flat(frames, first)
                self._hr_tiles[tile] = [] if is_flat else [_encode(frame, suffix, draw.bands) for frame in frames]
            encoded_hr = self._hr_tiles.pop(tile) if is_last else self._hr_tiles[tile]
            name = pair_name(settings, self._record.stem, blank.page, copy, number)
            yield list(self._make_tile(replace(blank, name=name), draw, made, tile, encoded_hr))

    def _make_tile(
        self, blank: PairRecord, draw: DrawnCopy, made: _Made, tile: Window, encoded_hr: list[_Encoded]
    ) -> Iterator[PairRecord]:
        for number, hr in enumerate(encoded_hr):
            encoded, plans, extras = {HR: hr}, {}, {}
            for role, plan in draw.plans.items():
                encoded[role] = _encode(_cut(made.lrs[role][number], on_lr(tile, plan)), blank.suffix, draw.bands)
                if number == 0:  # a codec ties the frames of a clip together, so they have one plan
                    plans[role] = plan_of_tile(plan, tile).to_json()
            for role, array in made.arrays.items():
                part = _cut(array[number], on_companion(tile, role, array.shape[1:], made.hr.shape[1:]))
                extras[role], encoded[role] = _encode_companion(part, is_raw=blank.suffix == RAW)
            pair = replace(blank, plans=plans, extras=extras or None)
            if self._settings.frames:
                pair = replace(pair, name=f"{pair.name}/{number:08}", frame=FrameRecord(number, len(encoded_hr)))
            yield replace(pair, images=self._store(pair, encoded))

    def _is_flat(self, frames: list[np.ndarray], plan: Plan) -> bool:
        least = self._settings.skip_flat
        return least is not None and all(detail(frame, ledger_of(plan).pixels.white) < least for frame in frames)

    def _degrade(self, draw: DrawnCopy) -> _Made:
        lrs = {}
        for role, plan in draw.plans.items():
            pair = None  # frees the last scale's HR before the same is made again
            pair = run(plan, self._images, self._tell)
            lrs[role] = self._frames(pair.lr)
        assert pair is not None
        kinds = self._settings.columns or {}
        arrays = {
            name: self._frames(follow(pair.plan, name, array, kinds[name] == MASK))
            for name, array in self._arrays.items()
        }
        if self._aligned:
            arrays[VALID] = self._frames(self._aligned.mask(pair.hr.shape))
        return _Made(self._frames(pair.hr), lrs, arrays)

    def _store(self, pair: PairRecord, encoded: dict[str, _Encoded]) -> dict[str, ImageRecord]:
        size, limit = sum(len(each.data) for each in encoded.values()), self._settings.output.max_pair_bytes
        if size > limit:
            raise ImageError(f"A pair takes {size:,} bytes, and {self._settings.format} holds {limit:,}. Set `tile`.")
        return {
            role: ImageRecord(*self._put(pair.file_of(role), data, sha256), len(data), sha256, shape)
            for role, (data, sha256, shape) in encoded.items()
        }


def _is_mostly_translucent(image: np.ndarray) -> bool:
    alpha = image[::4, ::4, -1]
    return bool(((alpha > 0) & (alpha < WHITE[image.dtype])).mean() > 0.5)


def _is_png_of(data: bytes, shape: tuple[int, ...]) -> bool:
    """Whether the source's own file can stand for an unchanged HR. A mode that changed pixels changed their shape."""
    return is_plain_png(data) and decode_header(data, "The source").shape == shape


def _cut(image: np.ndarray, window: Window) -> np.ndarray:
    return image[window.top : window.top + window.size[0], window.left : window.left + window.size[1]]


def _encode(image: np.ndarray, suffix: str, bands: Bands | None) -> _Encoded:
    if suffix == RAW:
        data = image.astype(image.dtype.newbyteorder("<"), copy=False).tobytes()
    else:
        data = encode_image(image, suffix, notes=Notes(bands))
    return _encoded(data, shape_of(image.shape[0], image.shape[1], channels_of(image.shape)))


def _encoded(data: bytes, shape: tuple[int, ...]) -> _Encoded:
    return _Encoded(data, hashlib.sha256(data).hexdigest(), shape)


def _encode_companion(array: np.ndarray, *, is_raw: bool) -> tuple[Literal[".png", ".npy"], _Encoded]:
    """A suffix, and a mask or guide as PNG where that gives it back as it is."""
    if not is_raw and array.dtype.name in ("uint8", "uint16") and array.shape[2:] in ((), (3,)):
        return ".png", _encode(array, ".png", None)
    return ".npy", _encoded(npy_bytes(array), array.shape)
