"""The unit of work: one source. A job may be run any number of times, anywhere, and always leaves the same bytes."""

import contextlib
import errno
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from srdata._base.errors import ImageError
from srdata._base.files import write_atomically
from srdata._base.telling import Tally
from srdata._base.wording import counted
from srdata._generate.item import Item
from srdata._generate.pairs import Put, make_record
from srdata._generate.report import Report, report_of
from srdata._generate.settings import Settings
from srdata._generate.workspace import append_names, journal_name, pending_name, read_names, spool_name
from srdata._sources.generated import Store
from srdata._sources.manifest import DESCRIPTION, MANIFEST, Place, SourceRecord, read_description
from srdata._sources.source import Source, folder_of
from srdata._version import VERSION


class SourceJob(NamedTuple):
    name: str
    position: int | None  # in the source
    stem: str
    published: SourceRecord | None  # as the manifest has it
    pending: SourceRecord | None  # made since
    inherited: set[str]  # the files of a pruned source, whose names it takes over


class Run:
    """What all the jobs of a run share."""

    def __init__(self, settings: Settings, source: Source, out: Path, *, prune: bool) -> None:
        self._settings, self._source, self._out, self._prune = settings, source, out, prune
        self._store = Store(out)
        self._is_update = read_description(out).files is not None or (out / MANIFEST).exists()

    def do(self, job: SourceJob) -> Report:
        item = Item(self._source, job.position, job.name)
        for path in filter(None, (folder_of(self._source), self._out / DESCRIPTION)):
            if not path.exists():
                raise FileNotFoundError(
                    f"A worker cannot see {path}. Every node needs the sources and the output, under the same paths."
                )
        for earlier in filter(None, (job.pending, job.published)):
            if earlier.stem == job.stem and self._is_unchanged(item, earlier) and self._is_intact(earlier):
                self._write_pending(job, earlier)
                return report_of(earlier, self._settings, reused=True)
        notices = Tally()
        with self._storing(job) as put:
            record = make_record(self._settings, item, job.stem, put, notices)
        report = self._settle(job, record)
        report._notices = notices
        return report

    def give_up(self, job: SourceJob, reason: str) -> Report:
        return self._settle(job, SourceRecord(job.name, job.stem, VERSION, error=f"{job.name} {reason}"))

    def _is_unchanged(self, item: Item, record: SourceRecord) -> bool:
        """Only checksums are trusted: dates change in a copy, and a power cut can leave a file of the right size."""
        try:
            return record.sha256 is not None and record.sha256 == item.checksum(self._settings)
        except ValueError:
            return False

    def _is_intact(self, record: SourceRecord) -> bool:
        try:
            for pair in record.pairs:
                for image in pair.images.values():
                    self._store.read_verified(image)
        except ImageError:
            return False
        return True

    def _settle(self, job: SourceJob, record: SourceRecord) -> Report:
        """A source that gives no pairs keeps those it had. It may only lie on a disk that is not mounted."""
        if not record.pairs and (record.error or not self._prune):
            kept = job.pending if job.pending and job.pending.pairs and self._is_intact(job.pending) else job.published
            if kept and kept.pairs:
                self._write_pending(job, kept)
                reason = record.error or f"{job.name} has become too small or too flat. `prune` drops it."
                return Report(sources=1, _errors=[f"{reason} Its {counted(len(kept.pairs), 'earlier pair')} stayed."])
        self._write_pending(job, record)
        return report_of(record, self._settings)

    def _write_pending(self, job: SourceJob, record: SourceRecord) -> None:
        """The record comes last, so a job that has one is done."""
        if record == job.pending:
            return
        if job.pending:
            append_names(self._out / journal_name(job.name), job.pending.files())
        if record == job.published:
            (self._out / pending_name(job.name)).unlink(missing_ok=True)
        else:
            write_atomically(self._out / pending_name(job.name), record.to_bytes())

    @contextlib.contextmanager
    def _storing(self, job: SourceJob) -> Iterator[Put]:
        """Only a first run writes images under their own names. Others wait in a spool for the last pass."""
        journal, spool = self._out / journal_name(job.name), spool_name(job.name)
        is_gathered = self._settings.output.is_gathered
        own = job.inherited.union(read_names(journal), *(each.files() for each in (job.published, job.pending) if each))

        with contextlib.ExitStack() as stack:
            spooled = functools.cache(lambda: stack.enter_context((self._out / spool).open("wb")))

            def put(name: str, data: bytes) -> Place:
                path = self._out / name
                with _as_fault_of_name(name):
                    if not is_gathered and name not in own:
                        _refuse_to_replace(path, name, data)
                        _refuse_to_replace(journal.with_name(path.name), name, data)  # tries the name in a real folder
                    if is_gathered or self._is_update or (job.pending and job.pending.pairs):
                        place = Place(spool, spooled().tell())
                        spooled().write(data)
                        return place
                    append_names(journal, [name])
                    path.parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(path, data)
                return Place(name)

            yield put


def _refuse_to_replace(path: Path, name: str, data: bytes) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        path.lstat()
        if not path.is_file() or path.read_bytes() != data:
            raise ImageError(f"A pair needs the name {name}, and the output has a file of your own there. Move that.")


@contextlib.contextmanager
def _as_fault_of_name(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL):
            raise
        raise ImageError(f"The name {name} cannot be written ({error.strerror}). Rename the source.") from None
