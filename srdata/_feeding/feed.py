"""Sources and pipelines, checked against each other: what every loader draws its samples from."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata._feeding.delivery import ROLES, Delivery, check_stackable
from srdata._feeding.fields import OF_THE_VISIT, Fields
from srdata._feeding.mixing import Interleaving, Mix, parts_of
from srdata._feeding.sampler import Key, Sampler
from srdata._feeding.samples import Sample, check_pipeline, named_error, run_sample
from srdata._feeding.shapes import Shapes, checked_shapes, ragged_role
from srdata._feeding.strand import Reading, Strand, Visit, check_patching
from srdata._pipeline.following import companion_scale
from srdata._pipeline.pipeline import Pipeline
from srdata._sources.faults import Faults
from srdata._sources.open import as_source
from srdata._sources.source import META, columns_of, label_of, lacking, value_of


class Feed:
    def __init__(
        self,
        source: Any,
        pipeline: Pipeline | None,
        delivery: Delivery,
        fields: Sequence[str] | None = None,
        kernel_size: int = 21,
        patches: int = 1,
        skip_flat: float | None = None,
        small: str = "error",
        *,
        allow_ragged: bool = True,
    ) -> None:
        patching, self._interleaving = check_patching(patches, skip_flat, small), None
        if isinstance(source, Mix):
            if pipeline is not None:
                raise TypeError(
                    f"pipeline is {checks.brief(pipeline)}, but a mix has its own. Give batch_size= by name."
                )
            self.strands = [
                Strand(part.source, part.pipeline, patching, name) for name, part in parts_of(source).items()
            ]
            self._interleaving = Interleaving(self.strands, [part.quota for part in parts_of(source).values()])
        else:
            pipeline = check_pipeline(pipeline)
            self.strands = [Strand(as_source(source), pipeline, patching)]
        self.length, self.patches = len(source if self._interleaving else self.strands[0].source), patching.patches
        self.pipelines = [strand.pipeline for strand in self.strands]
        self.fields = None if fields is None else Fields(fields, self._columns(fields), self.pipelines, kernel_size)
        ragged = next(filter(None, map(ragged_role, self.pipelines)), None) if allow_ragged else None
        self.delivery = delivery._replace(ragged=ragged)

    def sampler(self, batch_size: int, shuffle: bool, repeats: int, drop_last: bool, epoch: int | None) -> Sampler:
        """The order of the visits, for one process."""
        visits, rest = divmod(checks.integer("batch_size", batch_size, 1), self.patches)
        if rest:
            raise ValueError(
                f"batch_size is {batch_size}, and each image gives {self.patches} rows. Give a multiple of that."
            )
        order = self._interleaving or self.strands[0].order
        options: dict[str, Any] = {
            "seed": self.pipelines[0].seed,
            "epoch": epoch,
            "order": order,
            "patches": self.patches,
        }
        return Sampler(self.length, visits, shuffle, repeats, drop_last, **options)

    def check(self, check: bool, batch_size: int) -> Shapes | None:
        """If asked to, read every header, and refuse what would fail later. Returns the shapes that will be made."""
        if not checks.flag("check", check):
            return None
        found = [checked_shapes(each.source, each.pipeline, self.delivery.dtype, each.variant) for each in self.strands]
        shapes = {role: set().union(*(each[role] for each in found)) for role in ROLES}
        for role in ROLES:
            if batch_size > 1 and role != self.delivery.ragged:
                check_stackable(role, shapes[role])
        for strand in self.strands:
            self._check_columns(strand)
        return shapes

    def visit(self, key: Key) -> Visit:
        return (
            self._interleaving.visit(key)
            if self._interleaving
            else Visit(self.strands[0], key.index % self.length, key)
        )

    def name(self, key: Key) -> str:
        strand, item, _ = self.visit(key)
        return strand.source.name(item) + (f" in {strand.name}" if strand.name else "")

    def read(self, key: Key) -> Reading:
        strand, item, drawn = self.visit(key)
        reading = strand.read(item, drawn)
        if not self.fields:
            return reading
        own = {"name": lambda: strand.source.name(item)} | (
            {"source": lambda: strand.name} if self._interleaving else {}
        )
        return reading._replace(
            column=functools.cache(lambda name: own[name]() if name in own else reading.column(name))
        )

    def samples(self, keys: Sequence[Key]) -> list[Sample]:
        """A row for each patch of each visit."""
        samples = []
        for key in keys:
            try:
                images, plans, tell, column = self.read(key)
                samples += [
                    run_sample(plan, images, tell, key.index, self.fields, with_flat_draws(column, flat))
                    for plan, flat in plans
                ]
            except Exception as error:
                raise named_error(error, self.name(key), *key) from error
        return samples

    def _columns(self, fields: Any) -> dict[str, str]:
        """Those that all the sources have."""
        first, *others = (columns_of(strand.source) for strand in self.strands)
        shared = {name: kind for name, kind in first.items() if all(each.get(name) == kind for each in others)}
        for strand in self.strands if others and isinstance(fields, (list, tuple)) else ():
            held = {name for each in (first, *others) for name in each} - {*columns_of(strand.source), *OF_THE_VISIT}
            if absent := [name for name in fields if name in held]:
                raise ValueError(
                    f"fields has {absent[0]!r}, which {strand.name} lacks. Give every source that field. To give all "
                    f"its images one value, open it with meta={{{absent[0]!r}: ''}}."
                )
        return shared | {name: META for name in OF_THE_VISIT if name != "source" or self._interleaving}

    def _check_columns(self, strand: Strand) -> None:
        source, faults = strand.source, Faults()
        for name, kind in self.fields.kinds.items() if self.fields else ():
            if name not in OF_THE_VISIT:
                faults.add(f"These have no {name}. Add it, or leave the image out:", lacking(source, name))
            if kind != META and not faults:
                companion_scale(
                    f"{name} of {source.name(0)}", value_of(source, 0, name).shape, source.headers(0)[0].shape
                )
        if faults:
            raise ImageError(faults.report(label_of(source)))


def with_flat_draws(column: Callable[[str], Any], count: int) -> Callable[[str], Any]:
    return lambda name: count if name == "flat_draws" else column(name)
