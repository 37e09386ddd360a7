"""From the pixels of one image, clip or volume to its encoded pairs."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from srdata._base.arrays import WHITE, detail
from srdata._base.errors import ImageError
from srdata._base.frames import size_of
from srdata._base.notices import Notice, Tell
from srdata._base.windowed import Windowed, middle_of
from srdata._generate.encoding import EncodedImage, choose_suffix, encode, encode_companion, notes_of
from srdata._generate.layout import DrawnCopy, draws, on_companion, on_lr, plan_of_tile
from srdata._generate.naming import pair_name
from srdata._generate.registering import aligned
from srdata._generate.settings import MOTION, Settings, hr_steps
from srdata._images.decoding import Header
from srdata._images.formats.png import is_plain_png, without_notes
from srdata._images.formats.stored import Notes
from srdata._images.images import decode_header
from srdata._pipeline.following import follow
from srdata._pipeline.pair import as_sources, run
from srdata._pipeline.percentiles import Percentiles
from srdata._plan.plan import ClipPlan, Plan, carried_motion, has_motion, ledger_of
from srdata._plan.steps.crop import Window
from srdata._sources.carrying import Content, unmasked
from srdata._sources.encoded import Held
from srdata._sources.manifest import HR, RAW, BandsRecord, FrameRecord, ImageRecord, Location, PairRecord, SourceRecord
from srdata._sources.source import MASK, VALID

Put = Callable[[str, bytes, str], Location]  # stores an image, given its name in a folder, its bytes and their checksum

_BLOCK_VALUES = 2**23  # of HR that are made at a time, from a source that is read part by part
_JUDGED_SIDE = 2048
_NO_ALPHA = Notice(
    "The last channel is tagged and treated as alpha, but is seldom opaque or clear, in",
    'If it is a band, such as near infrared, give alpha="band" (--alpha band); if not, alpha="premultiply".',
)


class _Block(NamedTuple):
    """The pixels of one copy under a window of its HR."""

    window: Window
    hr: np.ndarray
    lrs: dict[str, np.ndarray]
    arrays: dict[str, np.ndarray]  # masks and guides


class Maker:
    """Holds the large things of one item, and lets go of each as early as it can."""

    def __init__(
        self, settings: Settings, record: SourceRecord, content: Content, files: Held, page: int, put: Put, tell: Tell
    ) -> None:
        self._settings = settings
        self._record = record
        self._page = page
        self._put = put
        self._tell = tell
        self._facts = content.facts
        self._fields = content.fields
        self._arrays = content.arrays
        hr, *lr = content.images
        first = next(iter(settings.pipelines.values()))
        self._images = as_sources(hr, lr[0] if lr else None, first.black_level, first.white_level)
        self._is_in_blocks = isinstance(hr, Windowed) and bool(settings.tile) and not settings.align
        self._percentiles = Percentiles()
        pipelines, bands = settings.for_source(self._facts)
        for notice in content.notices:
            tell(notice)
        if first.alpha is None and bands and bands.alpha and _is_mostly_translucent(hr):
            tell(_NO_ALPHA)
        self._aligned = aligned(settings, record.source, pipelines, self._images)
        self._nodata = next(iter(pipelines.values())).nodata
        self._georeference = None if settings.align else self._facts[0].georeference  # aligning moves HR
        # The encoded files of each HR tile that these steps give, none if flat. As a rule, all copies have one HR.
        self._hr_steps: list[object] = []
        self._hr_tiles: dict[tuple[Window, str], list[EncodedImage]] = {}
        if not (lr or settings.tile or settings.frames) and _is_png_of(data := next(iter(files.values()), b""), hr):
            self._hr_tiles[Window(0, 0, size_of(hr.shape)), ".png"] = [EncodedImage.of(without_notes(data), hr.shape)]

    def make(self) -> SourceRecord:
        """The record, with the pairs of this item added."""
        record = self._record
        pairs = list(record.pairs)
        flat_tiles = record.flat_tiles
        is_padded = record.padded
        given = self._aligned.plan if self._aligned else None
        for copy, draw in enumerate(draws(self._settings, record.source, self._facts, self._page, given)):
            plans = {role: self._percentiles.put_in(plan, self._images) for role, plan in draw.plans.items()}
            for of_tile in self._make_copy(copy, draw._replace(plans=plans)):
                pairs += of_tile
                flat_tiles += not of_tile
            is_padded |= draw.is_padded
        return replace(record, pairs=tuple(pairs), flat_tiles=flat_tiles, padded=is_padded)

    def _make_copy(self, copy: int, draw: DrawnCopy) -> Iterator[list[PairRecord]]:
        """The pairs of each tile."""
        settings = self._settings
        if hr_steps(draw.first) != self._hr_steps:
            self._hr_steps = hr_steps(draw.first)
            self._hr_tiles = {}
        is_last = copy == settings.copies - 1
        blank = PairRecord(
            "",
            self._suffix(draw),
            copy,
            draw.first.dtype.name,
            images={},
            plans={},
            stored_bands=BandsRecord(*draw.bands) if draw.bands else None,
            page=self._page if settings.pages == "items" or self._facts[0].pages > 1 else None,
            alignment=self._aligned.record if self._aligned else None,
            nodata=self._notes(draw, draw.first, 0).nodata,
        )
        for number, (block, tile) in enumerate(self._tiles(draw, is_last=is_last)):
            plans = {role: plan_of_tile(plan, tile) for role, plan in draw.plans.items()}
            inner = Window(tile.top - block.window.top, tile.left - block.window.left, tile.size)
            encoded_hr = self._hr_tiles.pop((tile, blank.suffix), None)
            if encoded_hr is None:
                encoded_hr = self._encode_hr(_cut(block.hr, inner), next(iter(plans.values())), draw, blank.suffix)
            if not (is_last or self._is_in_blocks):
                self._hr_tiles[tile, blank.suffix] = encoded_hr
            name = pair_name(settings, self._record.stem, blank.page, copy, number)
            named = replace(blank, name=name, fields=self._fields_of(plans))
            yield list(self._make_tile(named, draw._replace(plans=plans), block, inner, encoded_hr))

    def _notes(self, draw: DrawnCopy, plan: Plan, side: int) -> Notes:
        return notes_of(plan, side, Notes(draw.bands, self._nodata, self._georeference))

    def _suffix(self, draw: DrawnCopy) -> str:
        images = []
        for plan in draw.plans.values():
            of_tile = plan_of_tile(plan, draw.tiles[0])
            for side, shape in enumerate((of_tile.hr_shape, of_tile.lr_shape)):
                header = Header(shape[1:] if draw.frames else shape, plan.dtype)
                images.append((header, self._notes(draw, of_tile, side)))
        return choose_suffix(self._settings.output.suffixes, images)

    def _tiles(self, draw: DrawnCopy, *, is_last: bool) -> Iterator[tuple[_Block, Window]]:
        """Each tile, with pixels that cover it. A patch is a crop, so a large source can be made block by block."""
        done = 0
        for window, tiles in draw.blocks(_BLOCK_VALUES) if self._is_in_blocks else ():
            block, took_all = self._degrade_part(draw, window)
            yield from ((block, tile) for tile in tiles)
            done += len(tiles)
            if took_all:  # some step, such as a function of the user's, would take the whole image for each block
                break
        if done < len(draw.tiles):
            block = self._degrade(draw, Window(0, 0, size_of(draw.first.hr_shape)), self._images)
            if is_last:
                self._images = []
            yield from ((block, tile) for tile in draw.tiles[done:])

    def _degrade_part(self, draw: DrawnCopy, window: Window) -> tuple[_Block, bool]:
        """Also says whether all of the source was read for it."""
        read = [0]

        def counted(pixels: np.ndarray) -> np.ndarray:
            read.append(pixels.size)
            return pixels

        hr, *lr = self._images
        block = self._degrade(draw, window, [hr.converted(counted, hr.shape, hr.dtype), *lr])
        return block, max(read) == math.prod(hr.shape)

    def _degrade(self, draw: DrawnCopy, window: Window, images: list[Any]) -> _Block:
        lrs = {}
        nodata = ledger_of(draw.first).pixels.nodata
        for role, plan in draw.plans.items():
            pair = None  # frees the last scale's HR before the same is made again
            pair = run(plan_of_tile(plan, window), images, self._tell)
            lrs[role] = unmasked(pair.lr, nodata, "It")
        assert pair is not None
        kinds = self._settings.columns or {}
        arrays = {name: follow(pair.plan, name, array, kinds[name] == MASK) for name, array in self._arrays.items()}
        if self._aligned:
            arrays[VALID] = self._aligned.mask(pair.hr.shape)
        return _Block(window, unmasked(pair.hr, nodata, "It"), lrs, arrays)

    def _encode_hr(self, hr: np.ndarray, plan: Plan, draw: DrawnCopy, suffix: str) -> list[EncodedImage]:
        """Nothing for a tile that is too flat."""
        pixels = ledger_of(plan).pixels
        frames = hr if hr.ndim == 4 else [hr]
        least = self._settings.skip_flat
        if least is not None and all(detail(frame, pixels.white, pixels.nodata) < least for frame in frames):
            return []
        notes = self._notes(draw, plan, 0)
        return [encode(part, suffix, notes) for part in (hr if draw.frames else [hr])]

    def _fields_of(self, plans: dict[str, Plan]) -> dict[str, Any] | None:
        """The item's own, with the motion of a burst as it is in this tile."""
        stored = self._fields.get(MOTION)
        motions = [cast(ClipPlan, p).motion if has_motion(p) else carried_motion(p, stored) for p in plans.values()]
        first, *others = (None if motion is None else motion.tolist() for motion in motions)
        if any(other != first for other in others):
            raise ImageError("The bursts of the scales move differently, and share one record. Generate them apart.")
        return self._fields | {MOTION: first} if first else self._fields or None

    def _make_tile(
        self, blank: PairRecord, draw: DrawnCopy, block: _Block, tile: Window, encoded_hr: list[EncodedImage]
    ) -> Iterator[PairRecord]:
        """The plans of `draw` are the tile's own, and `tile` lies within the block."""
        has_frames = block.hr.ndim == 4
        may_be_png = blank.suffix != RAW and (bool(draw.frames) or not has_frames)
        lrs = {role: _cut(block.lrs[role], on_lr(tile, plan)) for role, plan in draw.plans.items()}
        notes = {role: self._notes(draw, plan, 1) for role, plan in draw.plans.items()}
        arrays = {}
        for role, array in block.arrays.items():
            window = on_companion(tile, role, array.shape[has_frames:], block.window.size)
            arrays[role] = _cut(array, window, has_frames=has_frames)
        for number, hr in enumerate(encoded_hr):
            frame = number if draw.frames else ...
            encoded = {HR: hr} | {role: encode(lr[frame], blank.suffix, notes[role]) for role, lr in lrs.items()}
            extras = {}
            for role, array in arrays.items():
                extras[role], encoded[role] = encode_companion(array[frame], may_be_png=may_be_png)
            # A codec ties the frames of a clip together, so they have one plan.
            plans = {} if number else {role: plan.to_json() for role, plan in draw.plans.items()}
            pair = replace(blank, plans=plans, extras=extras or None)
            if draw.frames:
                pair = replace(pair, name=f"{pair.name}/{number:08}", frame=FrameRecord(number, draw.frames))
            yield replace(pair, images=self._store(pair, encoded))

    def _store(self, pair: PairRecord, encoded: dict[str, EncodedImage]) -> dict[str, ImageRecord]:
        size = sum(len(each.data) for each in encoded.values())
        limit = self._settings.output.max_pair_bytes
        if size > limit:
            raise ImageError(f"A pair takes {size:,} bytes, and {self._settings.format} holds {limit:,}. Set `tile`.")
        return {
            role: ImageRecord(*self._put(pair.file_of(role), data, sha256), len(data), sha256, shape)
            for role, (data, sha256, shape) in encoded.items()
        }


def _is_mostly_translucent(image: np.ndarray | Windowed) -> bool:
    alpha = middle_of(image, _JUDGED_SIDE)[::4, ::4, -1]
    return bool(((alpha > 0) & (alpha < WHITE[image.dtype])).mean() > 0.5)


def _is_png_of(data: bytes, hr: np.ndarray | Windowed) -> bool:
    """Whether the source's own file can stand for an unchanged HR. A mode that changed pixels changed their shape."""
    return is_plain_png(data) and decode_header(data, "The source").shape == hr.shape


def _cut(image: np.ndarray, window: Window, *, has_frames: bool = False) -> np.ndarray:
    rows = slice(window.top, window.top + window.size[0])
    columns = slice(window.left, window.left + window.size[1])
    return image[:, rows, columns] if has_frames or image.ndim == 4 else image[rows, columns]
