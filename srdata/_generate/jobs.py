"""The unit of work: one source. A job may be run any number of times, anywhere, and always leaves the same bytes."""

import contextlib
import errno
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from srdata._base.errors import ImageError
from srdata._base.files import write_atomically
from srdata._base.notices import NoticeCounts
from srdata._base.ownership import claim, has_checksum
from srdata._base.wording import counted
from srdata._generate.item import Item
from srdata._generate.make_record import blank_record, make_record
from srdata._generate.maker import Put
from srdata._generate.report import GenerationReport, report_of
from srdata._generate.settings import Settings
from srdata._generate.workspace import (
    MADE,
    Written,
    append_to_journal,
    checksums_by_name,
    files_of,
    journal_name,
    pending_name,
    read_journal,
    spool_name,
)
from srdata._sources.containers.lmdb import DATA_FILE
from srdata._sources.generated import DatasetFiles
from srdata._sources.manifest import DESCRIPTION, MANIFEST, Location, SourceRecord, read_description
from srdata._sources.source import Source, folder_of


class SourceJob(NamedTuple):
    name: str
    position: int | None  # in the source
    stem: str
    published: SourceRecord | None  # as the manifest has it
    pending: SourceRecord | None  # made since
    inherited: set[Written]  # the files of a pruned source, whose names it takes over


class Run:
    """What all the jobs of a run share."""

    def __init__(self, settings: Settings, source: Source, out: Path, *, prune: bool) -> None:
        self._settings = settings
        self._source = source
        self._out = out
        self._prune = prune
        self._store = DatasetFiles(out)
        self._is_update = read_description(out).files is not None or (out / MANIFEST).exists()

    def do(self, job: SourceJob) -> GenerationReport:
        item = Item(self._source, job.position, job.name)
        for path in filter(None, (folder_of(self._source), self._out / DESCRIPTION)):
            if not path.exists():
                raise FileNotFoundError(
                    f"A worker cannot see {path}. Every node needs the sources and the output, under the same paths."
                )
        damaged = self._damaged(job.published)
        if earlier := self._reusable(job, item, is_published_whole=not damaged):
            self._write_pending(job, earlier)
            report = report_of(earlier, self._settings, reused=True)
        else:
            report = self._make(job, item)
        if report.pairs and self._settings.output.is_gathered:  # the last pass writes every container anew
            report.replaced = {name for name in damaged if (self._out / name).exists()}
        return report

    def give_up(self, job: SourceJob, reason: str) -> GenerationReport:
        return self._settle(job, replace(blank_record(job.name, job.stem), error=f"{job.name} {reason}"))

    def _reusable(self, job: SourceJob, item: Item, *, is_published_whole: bool) -> SourceRecord | None:
        for record in (job.pending, job.published if is_published_whole else None):
            is_current = record and record.stem == job.stem and self._is_unchanged(item, record)
            if is_current and (record is job.published or not self._damaged(record)):
                return record
        return None

    def _make(self, job: SourceJob, item: Item) -> GenerationReport:
        files = _Files(self._out, job)
        notices = NoticeCounts()
        unreadable = set[str]()
        with self._storing(job, files) as put:
            record = make_record(self._settings, item, job.stem, put, notices, unreadable)
        report = self._settle(job, record)
        report._notices = notices
        report.replaced = files.replaced
        report.unreadable = unreadable
        return report

    def _is_unchanged(self, item: Item, record: SourceRecord) -> bool:
        """Only checksums are trusted: dates change in a copy, and a power cut can leave a file of the right size."""
        try:
            return record.sha256 is not None and record.sha256 == item.checksum(self._settings)
        except ValueError:
            return False

    def _damaged(self, record: SourceRecord | None) -> set[str]:
        """The files in which one of its images is missing or changed."""
        names = set()
        for image in record.images() if record else ():
            try:
                self._store.read_verified(image)
            except ImageError:
                names.add(image.file if image.key is None else f"{image.file}/{DATA_FILE}")
        return names

    def _settle(self, job: SourceJob, record: SourceRecord) -> GenerationReport:
        """A source that gives no pairs keeps those it had. It may only lie on a disk that is not mounted."""
        if not record.pairs and (record.error or not self._prune):
            is_pending_whole = job.pending and job.pending.pairs and not self._damaged(job.pending)
            kept = job.pending if is_pending_whole else job.published
            if kept and kept.pairs:
                self._write_pending(job, kept)
                reason = record.error or f"{job.name} has become too small or too flat. `prune` drops it."
                error = f"{reason} Its {counted(len(kept.pairs), 'earlier pair')} stayed."
                return GenerationReport(sources=1, _errors={job.name: error})
        item = Item(self._source, job.position, job.name)
        self._write_pending(job, replace(record, error=record.error and item.without_paths(record.error)))
        return report_of(record, self._settings)

    def _write_pending(self, job: SourceJob, record: SourceRecord) -> None:
        """The record comes last, so a job that has one is done."""
        if record == job.pending:
            return
        if job.pending:
            append_to_journal(self._out / journal_name(job.name), files_of(job.pending))
        if record == job.published:
            (self._out / pending_name(job.name)).unlink(missing_ok=True)
        else:
            write_atomically(self._out / pending_name(job.name), record.to_bytes())

    @contextlib.contextmanager
    def _storing(self, job: SourceJob, files: "_Files") -> Iterator[Put]:
        """Only a first run writes images under their own names. Others wait in a spool for the last pass."""
        spool = spool_name(job.name)
        is_gathered = self._settings.output.is_gathered

        with contextlib.ExitStack() as stack:
            spooled = functools.cache(lambda: stack.enter_context((self._out / spool).open("wb")))

            def put(name: str, data: bytes, sha256: str) -> Location:
                is_damaged = not is_gathered and files.claim(name, sha256)
                if is_gathered or self._is_update or (job.pending and job.pending.pairs):
                    place = Location(spool, spooled().tell())
                    spooled().write(data)
                    return place
                files.write(name, data, sha256)
                if is_damaged:
                    files.replaced.add(name)
                return Location(name)

            yield put


class _Files:
    """The files of one source in a dataset of folders. A name that cannot be had is a fault of that source."""

    def __init__(self, out: Path, job: SourceJob) -> None:
        self._out = out
        self._journal = out / journal_name(job.name)
        written = job.inherited.union(read_journal(self._journal), files_of(job.published, job.pending))
        self._checksums = checksums_by_name(written)
        self.replaced: set[str] = set()

    def claim(self, name: str, sha256: str) -> bool:
        """Returns whether a damaged file has the name."""
        checksums = {sha256, *self._checksums.get(name, ())}
        with _as_fault_of_name(name):
            for part in name.split("/")[-2:]:  # tries what srdata has named, in a folder that exists
                with contextlib.suppress(FileNotFoundError):
                    os.lstat(f"{self._out}/{MADE}/{part}")
            is_listed = name in self._checksums
            return claim(self._out, name, lambda path: has_checksum(path, checksums), is_listed=is_listed)

    def write(self, name: str, data: bytes, sha256: str) -> None:
        with _as_fault_of_name(name):
            append_to_journal(self._journal, [Written(name, sha256)])
            (self._out / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._out / name, data)


@contextlib.contextmanager
def _as_fault_of_name(name: str) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise ImageError(str(error)) from None
    except OSError as error:
        if error.errno not in (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL):
            raise
        raise ImageError(f"The name {name} cannot be written ({error.strerror}). Rename the source.") from None
