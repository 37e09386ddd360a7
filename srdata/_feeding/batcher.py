"""The core of every loader: sources and pipelines, checked against each other, and the way from keys to a batch."""

import functools
import itertools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.entries import OF_EVERY_BATCH, OF_THE_VISIT
from srdata._base.errors import ImageError
from srdata._base.notices import Notice
from srdata._feeding.cursor import Cursor
from srdata._feeding.delivery import ROLES, Allocate, Arrays, Delivery, check_stackable
from srdata._feeding.fields import VALID, Fields
from srdata._feeding.inputs import Inputs, Patching, VisitOrigin, check_patching, named_error
from srdata._feeding.keeping import Lock, budget_of
from srdata._feeding.levels import check_white_of, declares_alpha
from srdata._feeding.mixing import Component
from srdata._feeding.options import Options, check_keys
from srdata._feeding.orders import reuse_spacing
from srdata._feeding.pixels import make_pixels
from srdata._feeding.raw_pairs import check_pattern_of
from srdata._feeding.reading import CacheOptions, ItemReader
from srdata._feeding.sampler import MOST_REUSE, Key, Keys, stand_ins
from srdata._feeding.schedules import schedule_of
from srdata._feeding.seeding import for_epoch
from srdata._feeding.shapes import Shapes, checked_shapes, moves_hr, ragged_role, too_small
from srdata._pipeline.following import companion_scale, frames_followed
from srdata._pipeline.percentiles import Percentiles
from srdata._pipeline.pipeline import Pipeline, is_random, percentiles_needed
from srdata._sources.faults import Faults, check_unreadable
from srdata._sources.measuring import refuse_misaligned
from srdata._sources.skipping import is_files_fault, tell_skipped, with_headers, with_remedy
from srdata._sources.source import MASK, META, Source, columns_of, facts_of, label_of, lacking, table_of, tell, value_of
from srdata.transforms._draft import Variant

_TOO_SMALL = {
    "skip": Notice("The pipeline's crop does not fit, and so training leaves out", 'To use them, give small="pad".'),
    "pad": Notice("The pipeline's crop does not fit, and so it pads", 'To leave them out, give small="skip".'),
}


def make_batch(batcher: "Batcher", keys: Keys, delivery: Delivery, allocate: Allocate) -> Arrays:
    """Every loader's batches are made here."""
    return make_pixels(batcher.inputs(keys), delivery, allocate)


class Batcher:
    def __init__(self, source: object, pipeline: Pipeline | None, options: Options) -> None:
        self.options = options
        self._patching = check_patching(options.patches, options.skip_flat, options.small, options.min_valid)
        self._skips = check_unreadable(options.unreadable) == "skip"
        self._damaged: set[tuple[int, int]] = set()  # the parts and items that have failed
        self._percentiles: dict[tuple[int, int], Percentiles] = {}  # by part and item
        self.schedule = schedule_of(source, pipeline, options, self._prepared)
        self.components, self.length = self.schedule.components, self.schedule.length
        self.pipelines = [component.pipeline for component in self.components]
        self.fields = None
        if options.fields is not None:
            columns = self._columns(options.fields)
            self.fields = Fields(options.fields, columns, self.pipelines, options.kernel_size)
            self.fields.valid_in_some = VALID not in columns and any(_has_valid_mask(c.source) for c in self.components)
        self.new_names = check_keys(options.keys, [*OF_EVERY_BATCH, *(self.fields.names if self.fields else ())])
        self._readers = self._new_readers(is_shared=False)

    @property
    def ragged(self) -> str | None:
        """The image whose size some pipeline draws."""
        return next(filter(None, map(ragged_role, self.pipelines)), None)

    @property
    def has_users_dataset(self) -> bool:
        return any(reader.runs_users_code for reader in self._readers)

    def share_with_processes(self) -> None:
        """Keep pixels where worker processes find each other's. Call it before the first batch."""
        self._readers = self._new_readers(is_shared=True)

    def read_users_datasets_in_turn(self) -> None:
        """Let only one thread at a time into a dataset that may not be made for threads."""
        lock = Lock()
        for reader in self._readers:
            if reader.runs_users_code:
                reader.turn = lock

    def cursor(self, **changes: Any) -> Cursor:
        """A new count of epochs and steps, along the order that the options give."""
        options = self.options._replace(**changes)
        sampler = self.schedule.sampler(options)
        is_fixed = options.epoch is not None or not any(map(is_random, self.pipelines))
        is_validation = is_fixed and not sampler.shuffle
        return Cursor(sampler, options, is_validation=is_validation)

    def check(self, delivery: Delivery) -> Shapes | None:
        """If asked to, read every header, and refuse what would fail later. Returns the shapes that will be made."""
        if not checks.flag("check", self.options.check):
            return None
        variant = Variant(pads=self._patching.small == "pad")
        components = self.components
        if self._skips:
            components = [each._replace(source=each.source[with_headers(each.source)]) for each in components]
        found = [checked_shapes(each.source, each.pipeline, delivery.dtype, variant) for each in components]
        shapes = {role: set().union(*(each[role] for each in found)) for role in ROLES}
        together = found if self.schedule.has_whole_batches else [shapes]
        for of_a_batch, batch_size in zip(together, self.schedule.batch_sizes(self.options), strict=False):
            for role in ROLES:
                if batch_size > 1 and role != delivery.ragged:
                    check_stackable(role, of_a_batch[role])
        for component, own in zip(components, found, strict=True):
            if self.fields:
                self.fields.check_shapes(own["hr"], own["lr"])
            self._check_columns(component.source)
            if self._patching.skip_flat:
                check_white_of(component.source, component.pipeline)
            refuse_misaligned(component.source, component.pipeline.allow_shift, component.pipeline.nodata)
            check_pattern_of(component.source, component.pipeline)
        return shapes

    def inputs(self, keys: Keys) -> Inputs:
        """All that the engine needs for a batch. A picture that is kept or packed costs one look into a dict."""
        visits = self.schedule.visits(keys)
        parts = visits.parts.tolist()
        items = visits.items.tolist()
        ready = [reader.ready for reader in self._readers]

        def visit(place: int) -> _Visit:
            return _Visit(parts[place], items[place], Key(keys.epoch, int(keys.indices[place]), keys.part))

        def origin(place: int) -> VisitOrigin:
            return self._origin(visit(place))

        images: list[Any] = [ready[part].get(item) for part, item in zip(parts, items, strict=True)]
        for place in [place for place, found in enumerate(images) if not found]:
            items[place], images[place] = self._read(visit(place))
        draws = visits.parts, visits.epochs, visits.draw_indices
        declared = [reader.nodata for reader in self._readers]
        nodata = (
            [declared[part].get(item) for part, item in zip(parts, items, strict=True)]
            if any(declared)
            else [None] * len(parts)
        )
        return Inputs(images, self.pipelines, *draws, keys.indices, nodata, self._patching, self.fields, origin)

    def name(self, key: Key) -> str:
        visits = self.schedule.visits(Keys.of([key]))
        component = self.components[visits.parts[0]]
        return component.source.name(int(visits.items[0])) + (f" in {component.name}" if component.name else "")

    def _prepared(self, component: Component) -> Component:
        return _component(
            component.source, for_epoch(component.pipeline, self.options.epoch), self._patching, component.name
        )

    def _read(self, visit: "_Visit") -> tuple[int, Any]:
        """The item that is delivered, which may be a stand-in, and its images."""
        source = self.components[visit.part].source
        first_use = self._first_use(visit.key)
        for item in itertools.chain([visit.item], stand_ins(visit.item, len(source), first_use)):
            if (visit.part, item) in self._damaged:
                continue
            try:
                return item, self._readers[visit.part].images(item, first_use)
            except Exception as error:
                if not is_files_fault(error):
                    raise self._blamed(visit.key, error) from error
                if not self._skips:
                    raise with_remedy(self._blamed(visit.key, error), source.name(item)) from error
                self._damaged.add((visit.part, item))
                tell_skipped(source.name(item), error, table_of(source).warn_once)
        raise ImageError(
            f"{source.name(visit.item)} in {label_of(source)} cannot be read, and neither can any of the images "
            "that were tried in its place. See that the disk is mounted."
        )

    def _first_use(self, key: Key) -> Key:
        """What the samples have in common that `reuse` cuts from one decode."""
        return key._replace(index=key.index % self.schedule.distinct_visits(key.part, self.options))

    def _blamed(self, key: Key, error: Exception) -> Exception:
        return named_error(error, self.name(key), key.epoch, key.index)

    def _origin(self, visit: "_Visit") -> VisitOrigin:
        component = self.components[visit.part]
        values = dict[str, Any]()

        def column(name: str) -> Any:
            if name == "name":
                return component.source.name(visit.item)
            if name == "source" and component.name:
                return component.name
            if name == VALID and self.fields and self.fields.valid_in_some and not _has_valid_mask(component.source):
                return None
            if name not in values:  # all the patches of a visit ask for it
                values[name] = self._readers[visit.part].value(visit.item, self._first_use(visit.key), name)
            return values[name]

        tell_of_item = functools.partial(tell, component.source, visit.item)
        return VisitOrigin(
            tell_of_item,
            column,
            functools.partial(_has_alpha, component.source, visit.item),
            lambda: self._percentiles.setdefault(visit[:2], Percentiles(percentiles_needed(component.pipeline))),
            lambda: column(VALID) if _has_valid_mask(component.source) else None,
            functools.partial(self._blamed, visit.key),
        )

    def _new_readers(self, *, is_shared: bool) -> list[ItemReader]:
        reuse = checks.integer("reuse", self.options.reuse, 1, MOST_REUSE)
        visits = max(self.schedule.batch_sizes(self.options)) // self._patching.patches
        # The pictures that an epoch begins with are needed again at its end, and threads run a little ahead.
        in_use = 2 * reuse_spacing(reuse, visits) + visits if reuse > 1 else 0
        keeping = CacheOptions(budget_of(self.options.memory), is_shared, reuse, in_use)
        companions = [name for name, kind in self.fields.kinds.items() if kind != META] if self.fields else []
        reads_valid = self._patching.min_valid or (self.fields and VALID in self.fields.names)
        uses = [(id(each.source), (each.pipeline.black_level, each.pipeline.white_level)) for each in self.components]
        sharers = Counter(uses)
        readers = {}
        for use, component in dict(zip(uses, self.components, strict=True)).items():
            own = [*companions, VALID] if reads_valid and _has_valid_mask(component.source) else companions
            readers[use] = ItemReader(component.source, keeping._replace(in_use=in_use * sharers[use]), own, use[1])
        return [readers[use] for use in uses]

    def _columns(self, fields: Any) -> dict[str, str]:
        """Those that all the sources have."""
        first, *others = (columns_of(component.source) for component in self.components)
        shared = {name: kind for name, kind in first.items() if all(each.get(name) == kind for each in others)}
        for component in self.components if others and isinstance(fields, (list, tuple)) else ():
            held = {name for each in (first, *others) for name in each} - {VALID, *OF_THE_VISIT}
            held -= {*columns_of(component.source)}
            if absent := [name for name in fields if name in held]:
                raise ValueError(
                    f"fields has {absent[0]!r}, which {component.name} lacks. Give every source that field. To give "
                    f"all its images one value, open it with meta={{{absent[0]!r}: ''}}."
                )
        return shared | {name: META for name in OF_THE_VISIT if name != "source" or self.components[0].name}

    def _check_columns(self, source: Source) -> None:
        if self.fields and "kernel" in self.fields.names and source.headers(0)[1]:
            raise ValueError(
                f'fields has "kernel", but {label_of(source)} holds ready-made LR, whose blur is not known. Leave that '
                "field out."
            )
        faults = Faults()
        for name, kind in self.fields.kinds.items() if self.fields else ():
            if name not in OF_THE_VISIT:
                faults.add(f"These have no {name}. Add it, or leave the image out:", lacking(source, name))
            if kind != META and not faults:
                shape = value_of(source, 0, name).shape
                hr_shape = source.headers(0)[0].shape
                time = int(len(hr_shape) == 4)
                if time:
                    frames_followed(f"{name} of {source.name(0)}", shape, hr_shape[0])
                companion_scale(f"{name} of {source.name(0)}", shape[time:], hr_shape[time:])
        if faults:
            raise ImageError(faults.report(label_of(source)))


class _Visit(NamedTuple):
    part: int
    item: int
    key: Key


def _has_valid_mask(source: Source) -> bool:
    return columns_of(source).get(VALID) == MASK


def _has_alpha(source: Source, item: int) -> bool:
    return declares_alpha(facts_of(source, item)[0])


def _component(source: Source, pipeline: Pipeline, patching: Patching, name: str = "") -> Component:
    """Without the images that `small` leaves out."""
    if patching.patches > 1 and not moves_hr(pipeline):
        raise ValueError(f"patches is {patching.patches}, but the pipeline cuts none. Give it a T.RandomCrop.")
    small = [] if patching.small == "error" else too_small(source, pipeline)
    if patching.small == "skip" and len(small) == len(source):
        raise ValueError(f'Every image in {label_of(source)} is too small. Crop less, or give small="pad".')
    if small:
        _TOO_SMALL[patching.small].warn(len(small), label_of(source), source.name(small[0]))
    if small and patching.small == "skip":
        source = source[np.setdiff1d(np.arange(len(source)), small)]
    return Component(source, pipeline, name)
