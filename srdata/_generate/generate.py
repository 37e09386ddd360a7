"""Making a dataset of pairs on disk."""

import contextlib
import dataclasses
import errno
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from srdata._base import checks
from srdata._base.errors import ImageError, require
from srdata._base.notices import WarnOnce
from srdata._feeding.levels import check_levels_of, check_white_of
from srdata._generate.estimate import estimate
from srdata._generate.finish import finish
from srdata._generate.inputs import SourceInputs, check_links, find_inputs
from srdata._generate.item import Item
from srdata._generate.jobs import Run, SourceJob
from srdata._generate.layout import CannotBeStored, draws
from srdata._generate.naming import assign_stems, folded, tell_of_shared_base_names
from srdata._generate.on_ray import check_ray, run_jobs
from srdata._generate.records import Records
from srdata._generate.report import GenerationReport
from srdata._generate.settings import Settings, check_settings
from srdata._generate.shards import ShardLock, check_shard
from srdata._generate.workspace import PRIVATE, check_output, prepare
from srdata._images.images import as_path
from srdata._pipeline.pipeline import Pipeline
from srdata._plan.ledger import tolerance_of
from srdata._sources.carrying import carried_columns
from srdata._sources.faults import SKIP_REMEDY, Faults
from srdata._sources.locator import as_place
from srdata._sources.measuring import refuse_misaligned
from srdata._sources.opening import check_opening
from srdata._sources.skipping import tell_skipped
from srdata._sources.source import Source, in_reading_order, label_of, options_of_clips, shards_of


class UnusableSources(ImageError):
    """The run has come to its end, but some sources gave no pairs."""


def generate(
    src: str | os.PathLike[str] | Sequence[Any],
    out: str | os.PathLike[str],
    pipeline: Pipeline | Sequence[Pipeline] | None = None,
    *,
    lr: str | os.PathLike[str] | None = None,
    copies: int = 1,
    tile: int | Sequence[int] | None = None,
    stride: int | Sequence[int] | None = None,
    skip_flat: float | None = None,
    small: str = "error",
    unreadable: str = "error",
    mode: str | None = None,
    pages: str | None = None,
    format: str = "png",
    file_size: float = 256,
    workers: int | None = None,
    shard: str | tuple[int, int] | None = None,
    ray: bool | str = False,
    prune: bool = False,
    dry_run: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **source_options: Any,
) -> GenerationReport:
    """Write aligned pairs, such as `out/hr/a.png` with `out/lr_x4/a.png`, and a manifest. Return the counts.

    The same call again resumes a run that was stopped, and redoes sources that have changed.

    Args:
        src: Give whatever `open_source` takes or gives, or a result of `open_clips`. Each clip becomes a folder of
            frames, such as `out/hr/a/00000000.png`. A volume becomes a TIFF stack, and so does each side of a burst or
            of any clip whose sides differ in length.
        out: Write to this folder, which is new, empty, or was generated with the same settings.
        pipeline: Give one pipeline, or one for each scale, which then share one HR. A pipeline without a seed gets the
            seed 0. Ready-made pairs need none.
        lr: Take ready-made LR images from here, as `open_source` does. The pairs are tiled, converted or degraded
            further.
        copies: Make this many pairs of each image, each with its own draw.
        tile: Cut each pair into tiles of this size in HR pixels, which cover it to its edges. A large tiled TIFF,
            zarr or HDF5 array is then read part by part, and need not fit in memory.
        stride: Start tiles this many HR pixels apart. The default is their size.
        skip_flat: Leave out tiles whose neighbouring HR values differ by less than this on average, in 1/255 of white.
        small: Choose what happens to an image that is smaller than a tile or a crop: "error", "skip" or, with tiles,
            "pad".
        unreadable: "skip" names a source that cannot be read, and ends without an error. The report lists them.
        mode: "rgb", "rgba" or "gray" converts, as `read_image` does. By default the files keep their channels, so that
            nothing is lost before a loader converts them. Alpha is premultiplied in files that declare it, unless the
            pipeline has an `alpha` of its own.
        pages: This says how to read stacks and animations, as for `open_source`.
        format: Store the pairs in folders of "png", "webp" or "tiff", or as "lmdb", "webdataset", "tfrecord" or "pack".
            What PNG or WebP cannot hold is written as TIFF, such as bands, a no-data value, or a GeoTIFF's place.
        file_size: Begin a new tar or TFRecord file after this many megabytes.
        workers: Work on this many images at once. The default is one for each usable core.
        shard: `(i, n)` or "i/n" does one of n shares of the work. The last run to end finishes the dataset.
        ray: True runs on the Ray that this process has joined, or else on a local one. An address joins that cluster.
        prune: Remove the pairs of sources that are no longer in `src`, in place of refusing to go on. A source that
            cannot be read always keeps its pairs.
        dry_run: Write nothing; count the pairs and estimate their size.
        progress: This is called as `progress(done, total)` after each source.
        source_options: These go to `open_source`, such as `trim`, `meta`, `masks` and `cache`. Metadata, masks and
            guides are stored with the pairs.

    Raises:
        ImageError: Some sources could not be used. It names them, and comes after all the others are done.

    >>> srdata.generate("photos", "out", srdata.Pipeline([recipes.bicubic(4)])).pairs
    4
    >>> hr, lr = srdata.open_source("out")[0]
    >>> hr.shape, lr.shape
    ((480, 640, 3), (120, 160, 3))
    """
    out = as_path("out", out)
    if isinstance(src, Source) and mode is not None:
        raise TypeError("src is open already, so mode would do nothing. Give it to open_source.")
    clip_options = options_of_clips(src) if isinstance(src, Source) else None
    if clip_options and (given := [name for name, value in source_options.items() if value]):
        raise TypeError(f"src is open already, so {given[0]} would do nothing. Give it to open_clips.")
    place = src if hasattr(src, "__getitem__") and not isinstance(src, (str, bytes)) else as_place("src", src)
    inputs = find_inputs(place, lr, check_opening(mode, pages, unreadable=unreadable, **source_options), out)
    settings = check_settings(
        pipeline,
        inputs.scale,
        carried_columns(inputs.source),
        copies=copies,
        tile=tile,
        stride=stride,
        skip_flat=skip_flat,
        small=small,
        mode=mode,
        format=format,
        file_size=file_size,
        pages=pages,
    )
    if inputs.holds_volumes:
        settings = dataclasses.replace(settings, volumes=True)
    if inputs.holds_clips:
        frames, interval, mode = clip_options or (None, 1, mode)
        intervals = list(interval) if isinstance(interval, tuple) else interval  # as JSON gives it back
        settings = dataclasses.replace(settings, frames=frames or "all", interval=intervals, mode=mode)
    _try_first_source(inputs, settings)
    for each in settings.pipelines.values():
        check_levels_of(inputs.source, each)
        if skip_flat:
            check_white_of(inputs.source, each)
    strictest = min(tolerance_of("allow_shift", each.allow_shift) for each in settings.pipelines.values())
    refuse_misaligned(inputs.source, strictest, next(iter(settings.pipelines.values())).nodata)
    return write_dataset(
        inputs,
        out,
        settings,
        workers=workers,
        shard=shard,
        ray=ray,
        prune=prune,
        dry_run=dry_run,
        progress=progress,
        unreadable=unreadable,
    )


def _try_first_source(inputs: SourceInputs, settings: Settings) -> None:
    """Settings at which every source would fail are refused now. Any other fault is named when its turn comes."""
    name, index = next(iter(inputs.indices.items()))
    try:
        next(draws(settings, name, Item(inputs.source, index, name).facts(), 0))
    except CannotBeStored:
        raise
    except ValueError:
        return


def write_dataset(
    inputs: SourceInputs,
    out: Path,
    settings: Settings,
    *,
    workers: int | None,
    shard: str | tuple[int, int] | None,
    ray: bool | str,
    prune: bool,
    progress: Callable[[int, int], None] | None,
    dry_run: bool = False,
    unreadable: str = "error",
) -> GenerationReport:
    workers = None if workers is None else checks.integer("workers", workers, 1)
    share = check_shard(shard)
    prune = checks.flag("prune", prune)
    dry_run = checks.flag("dry_run", dry_run)
    if progress is not None and not callable(progress):
        raise TypeError(f"progress is {checks.brief(progress)}. Give a function of (done, total).")
    show = progress or (lambda done, total: None)
    check_ray(ray)
    if settings.output.needs:
        require(settings.output.needs, extra=settings.output.needs, purpose=f"The format {settings.format}")

    label = label_of(inputs.source)
    names = list(inputs.indices)
    check_output(out, settings)
    check_links(out, settings, inputs)
    folder = out.absolute()
    if dry_run:
        items = [Item(inputs.source, inputs.indices[name], name) for name in filter(share.holds, names)]
        return _checked(label, estimate(settings, items, folder, show), unreadable)

    report = GenerationReport(_noun=settings.noun)
    try:
        with contextlib.closing(ShardLock(folder / PRIVATE, share)) as claim:
            with claim.entering():
                prepare(folder, settings)
            records = Records(folder, settings)
            # Sources behind a broken link are not gone, so they stay in the list, and fail by name.
            names = sorted(names + list(filter(inputs.is_behind_broken_link, records.orphans(names))))
            mine = list(filter(share.holds, names))
            jobs = _jobs(inputs, out, settings, records, names, mine, prune=prune)
            show(0, len(mine))
            work = Run(settings, inputs.source, folder, prune=prune)
            with contextlib.closing(run_jobs(work, jobs, workers, ray)) as outcomes:
                for counts in outcomes:
                    report += counts
                    show(report.sources, len(mine))
            with claim.leaving() as is_last:
                report.finished = is_last and finish(folder, settings, names, report, prune=prune)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):  # LMDB gives the last
            raise
        raise OSError(
            error.errno,
            f"{out} cannot be written ({error.strerror}). See that its disk has room, and run the same command again: "
            "it goes on from here.",
        ) from error
    if not report.finished:
        report._notes.append(f"This was {share}. The last shard to end finishes the dataset.")
    return _checked(label, report, unreadable)


def _jobs(
    inputs: SourceInputs,
    out: Path,
    settings: Settings,
    records: Records,
    names: list[str],
    mine: list[str],
    *,
    prune: bool,
) -> Iterator[SourceJob]:
    if (orphans := records.orphans(names)) and not prune:
        raise ValueError(
            f"{out} has pairs from {len(orphans):,} source(s) that are not in {label_of(inputs.source)}, such as "
            f"{orphans[0]}. Check the path of the sources, give another output, or set `prune` to remove those pairs."
        )
    earlier = {name: known.stem for name, known in records.known.items() if known.has_pairs}
    stems = assign_stems(names, earlier, settings)
    if not (settings.output.is_gathered or settings.frames):
        tell_of_shared_base_names(stems.values(), out)
    pruned = {folded(earlier[name]): name for name in orphans}

    def job(name: str) -> SourceJob:
        inherited = records.files(pruned[key]) if (key := folded(stems[name])) in pruned else set()
        return SourceJob(
            name, inputs.indices.get(name), stems[name], records.published(name), records.pending(name), inherited
        )

    turns = (
        {index: turn for turn, index in enumerate(in_reading_order(inputs.source))} if shards_of(inputs.source) else {}
    )
    return map(job, sorted(mine, key=lambda name: turns.get(inputs.indices.get(name, -1), 0)))


def _checked(src: str, report: GenerationReport, unreadable: str) -> GenerationReport:
    report._notices.warn(src)
    errors = dict(sorted(report._errors.items()))
    if unreadable == "skip" and len(report.unreadable) < report.sources:
        for name in sorted(report.unreadable):
            tell_skipped(name, errors.pop(name), WarnOnce())
    if errors:
        faults = Faults()
        files = sorted(report.unreadable)
        faults.add("These give no new pairs. Mend or remove them, and run the same command again:", errors.values())
        remedy = f"\n{SKIP_REMEDY}" if files and unreadable == "error" else ""
        raise UnusableSources(f"{report}\n{faults.report(src)}{remedy}", files=files)
    return report
