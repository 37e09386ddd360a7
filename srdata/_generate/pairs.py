"""From one item of a source to its encoded pairs."""

import contextlib
import hashlib
import itertools
import math
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from srdata._base.arrays import WHITE
from srdata._base.errors import ImageError
from srdata._base.flatness import detail
from srdata._base.rng import text_key
from srdata._base.telling import Notice, Tally, Tell
from srdata._generate.item import Item
from srdata._generate.layout import Draw, TooSmall, draws, on_companion, on_lr, plan_of_tile
from srdata._generate.naming import pair_name
from srdata._generate.registering import aligned
from srdata._generate.settings import Settings, hr_steps
from srdata._images.decoding import Header, in_memory
from srdata._images.formats.png import is_plain_png
from srdata._images.formats.stored import Bands, channels_of, shape_of
from srdata._images.images import can_hold, decode_header, encode_image
from srdata._images.labels import npy_bytes
from srdata._pipeline.following import follow
from srdata._pipeline.pair import as_sources, run
from srdata._plan.plan import ledger_of
from srdata._plan.step import Step
from srdata._plan.steps.moves import Window
from srdata._sources.carrying import arrays_of, fields_of
from srdata._sources.encoded import Held, each_file_read_once
from srdata._sources.manifest import HR, RAW, ImageRecord, PairRecord, Place, SourceRecord
from srdata._sources.source import MASK, folder_of
from srdata._version import VERSION

Put = Callable[[str, bytes], Place]  # stores an image, given the name that it would have in a folder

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


def make_record(settings: Settings, item: Item, stem: str, put: Put, notices: Tally) -> SourceRecord:
    """Make a source's pairs, and hand each image to `put`. A fault of the source goes into the record."""
    blank = SourceRecord(name := item.name, stem, VERSION)
    found: dict[str, Notice] = {}  # a source counts once, however many of its pages and copies give a notice
    try:
        facts = item.facts()
        if not settings.align:
            next(draws(settings, name, facts, 0))  # refuses an unfit image before it is decoded
        is_huge = math.prod(facts[0].header.shape) > _HUGE_VALUES
        with _one_huge_image if is_huge else contextlib.nullcontext(), each_file_read_once() as files:
            record = blank._replace(sha256=item.checksum(settings), sample_index=text_key(name))
            for page in range(facts[0].pages):
                maker = _Maker(settings, record, item, files, page, put, lambda each: found.update({each.what: each}))
                if page + 1 == facts[0].pages:
                    files.clear()
                record = maker.make()
    except MemoryError:
        return blank._replace(error=f"{name} does not fit in memory. Use fewer workers, or cut it into parts.")
    except ValueError as error:
        return refused(settings, blank, item, error)
    for notice in found.values():
        notices.add(notice, name)
    return record


def refused(settings: Settings, blank: SourceRecord, item: Item, error: Exception) -> SourceRecord:
    if isinstance(error, TooSmall) and settings.small == "skip":
        return blank._replace(skipped=True)
    reason = str(error)
    if (folder := folder_of(item.source)) and item.position is not None:  # a manifest holds no path of this machine
        reason = reason.replace(str(folder / item.source.name(item.position)), item.name)
    return blank._replace(error=reason if reason.startswith(f"{item.name} ") else f"{item.name}: {reason}")


class _Maker:
    """Holds the large things of one image, and lets go of each as early as it can."""

    def __init__(
        self, settings: Settings, record: SourceRecord, item: Item, files: Held, page: int, put: Put, tell: Tell
    ) -> None:
        self._settings, self._record, self._page, self._put, self._tell = settings, record, page, put, tell
        with item.reading() as index:
            pictures = item.source._pictures(index, page)
            self._fields = fields_of(item.source, index, settings.columns or {})
            self._arrays = arrays_of(item.source, index, settings.columns or {})
        self._images = as_sources(*(in_memory(picture.pixels) for picture in pictures))
        self._facts, image = tuple(picture.facts for picture in pictures), self._images[0]
        pipelines, bands = settings.for_bands(self._facts[0].bands, channels_of(image.shape))
        for notice in itertools.chain(*(facts.notices for facts in self._facts)):
            tell(notice)
        if pipelines is not settings.pipelines and _is_mostly_translucent(image):
            tell(_NO_ALPHA)
        self._aligned, self._alignment = aligned(settings.align, pipelines, self._images)
        # The encoded HR tiles that these steps give, None if flat. As a rule, all copies have the same HR.
        self._hr_steps: list[Step] = []
        self._hr_tiles: dict[Window, _Encoded | None] = {}
        is_png = settings.output.suffixes[0] == ".png" and can_hold(".png", self._facts[0].header, bands)
        data = next(iter(files.values()), b"") if len(pictures) == 1 else b""
        if is_png and not settings.tile and _is_png_of(data, image.shape):
            sha256 = hashlib.sha256(data).hexdigest() if settings.columns else str(record.sha256)
            self._hr_tiles[Window(0, 0, image.shape[:2])] = _Encoded(data, sha256, image.shape)

    def make(self) -> SourceRecord:
        """The record, with this image's pairs added."""
        pairs: list[PairRecord] = []
        record, tiles, is_padded = self._record, 0, False
        for copy, draw in enumerate(draws(self._settings, record.source, self._facts, self._page, self._aligned)):
            pairs += self._make_copy(copy, draw)
            tiles += len(draw.tiles)
            is_padded |= draw.is_padded
        return record._replace(
            pairs=(*record.pairs, *pairs),
            flat_tiles=record.flat_tiles + tiles - len(pairs),
            padded=record.padded or is_padded,
        )

    def _make_copy(self, copy: int, draw: Draw) -> Iterator[PairRecord]:
        settings, first = self._settings, next(iter(draw.plans.values()))
        if hr_steps(first) != self._hr_steps:
            self._hr_steps, self._hr_tiles = hr_steps(first), {}
        hr, lrs = self._degrade(draw)
        kinds = settings.columns or {}
        arrays = {name: follow(first, name, array, kinds[name] == MASK) for name, array in self._arrays.items()}
        if is_last := copy == settings.copies - 1:
            self._images = []
        header = Header(draw.tiles[0].size + hr.shape[2:], hr.dtype)
        suffix = next(each for each in settings.output.suffixes if each == RAW or can_hold(each, header, draw.bands))
        for number, tile in enumerate(draw.tiles):
            if tile not in self._hr_tiles:
                pixels = _cut(hr, tile)
                is_flat = settings.skip_flat and detail(pixels, ledger_of(first).pixels.white) < settings.skip_flat
                self._hr_tiles[tile] = None if is_flat else _encode(pixels, suffix, draw.bands)
            if encoded_hr := (self._hr_tiles.pop(tile) if is_last else self._hr_tiles[tile]):
                name = pair_name(settings, self._record.stem, self._page, copy, number)
                encoded = {HR: encoded_hr}
                plans = {}
                for role, plan in draw.plans.items():
                    encoded[role] = _encode(_cut(lrs[role], on_lr(tile, plan)), suffix, draw.bands)
                    plans[role] = plan_of_tile(plan, tile).to_json()
                extras = {}
                for role, array in arrays.items():
                    part = _cut(array, on_companion(tile, role, array.shape, hr.shape))
                    extras[role], encoded[role] = _encode_companion(part, is_raw=suffix == RAW)
                page = self._page if settings.pages == "items" else None
                pair = PairRecord(name, suffix, copy, hr.dtype.name, {}, plans, draw.bands, page, extras or None)
                yield pair._replace(
                    images=self._store(pair, encoded), fields=self._fields or None, alignment=self._alignment
                )

    def _degrade(self, draw: Draw) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        lrs = {}
        for role, plan in draw.plans.items():
            pair = None  # frees the last scale's HR before the same is made again
            pair = run(plan, self._images, self._tell)
            lrs[role] = pair.lr
        assert pair is not None
        return pair.hr, lrs

    def _store(self, pair: PairRecord, encoded: dict[str, _Encoded]) -> dict[str, ImageRecord]:
        size, limit = sum(len(each.data) for each in encoded.values()), self._settings.output.max_pair_bytes
        if size > limit:
            raise ImageError(f"A pair takes {size:,} bytes, and {self._settings.format} holds {limit:,}. Set `tile`.")
        return {
            role: ImageRecord(self._put(f"{role}/{pair.name}{pair.suffix_of(role)}", data), len(data), sha256, shape)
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
        data = encode_image(image, suffix, bands=bands)
    shape = shape_of(image.shape[0], image.shape[1], channels_of(image.shape))
    return _Encoded(data, hashlib.sha256(data).hexdigest(), shape)


def _encode_companion(array: np.ndarray, *, is_raw: bool) -> tuple[str, _Encoded]:
    """A suffix, and a mask or guide as PNG where that gives it back as it is."""
    if not is_raw and array.dtype.name in ("uint8", "uint16") and array.shape[2:] in ((), (3,)):
        return ".png", _encode(array, ".png", None)
    data = npy_bytes(array)
    return ".npy", _Encoded(data, hashlib.sha256(data).hexdigest(), array.shape)
