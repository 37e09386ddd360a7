"""The unit of work: one source. A job may be run any number of times, anywhere, and always leaves the same bytes."""

import contextlib
import errno
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from srdata._base.errors import ImageError
from srdata._base.files import atomic_path, write_atomically
from srdata._io.generated import Store
from srdata._io.manifest import DESCRIPTION, Place, SourceRecord
from srdata._io.names import encode_name
from srdata._offline.pairs import Put, make_record
from srdata._offline.report import Report, report_of
from srdata._offline.settings import Settings
from srdata._offline.workspace import notice_name, receipt_name, spool_name
from srdata._version import VERSION


class Job(NamedTuple):
    name: str
    stem: str
    earlier: SourceRecord | None


class Work:
    """What all the jobs of a run share."""

    def __init__(self, settings: Settings, root: Path, out: Path) -> None:
        self._settings, self._root, self._out = settings, root, out
        self._store = Store(out)

    def do(self, job: Job) -> Report:
        for path in (self._root, self._out / DESCRIPTION):
            if not path.exists():
                raise FileNotFoundError(
                    f"A worker cannot see {path}. Every node needs the sources and the output, under the same paths."
                )
        if job.earlier and self._is_current(job.earlier, job.stem):
            return report_of(job.earlier, self._settings, reused=True)
        with self._spool(job) if self._settings.output.is_gathered else self._files(job) as put:
            record = make_record(self._settings, self._root, job.name, job.stem, put)
        return self._settle(job, record)

    def give_up(self, job: Job, reason: str) -> Report:
        return self._settle(job, SourceRecord(job.name, job.stem, VERSION, error=f"{job.name} {reason}"))

    def _is_current(self, record: SourceRecord, stem: str) -> bool:
        """Only checksums are trusted: dates change in a copy, and a power cut can leave a file of the right size."""
        try:
            if record.stem != stem or record.sha256 is None or record.sha256 != _sha256(self._root / record.source):
                return False
            for pair in record.pairs:
                for image in pair.images.values():
                    self._store.read_verified(image)
        except (ImageError, OSError):
            return False
        return True

    def _settle(self, job: Job, record: SourceRecord) -> Report:
        """The receipt comes last, so a job that has one is whole."""
        if record != job.earlier:
            write_atomically(self._out / receipt_name(job.name), record.to_bytes())
        return report_of(record, self._settings)

    @contextlib.contextmanager
    def _files(self, job: Job) -> Iterator[Put]:
        notice = self._out / notice_name(job.name)

        def put(name: str, data: bytes) -> Place:
            if not notice.exists():
                write_atomically(notice, encode_name(job.stem))
            try:
                (self._out / name).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self._out / name, data)
            except OSError as error:
                if error.errno not in (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL):
                    raise
                raise ImageError(f"The name {name} cannot be written ({error.strerror}). Rename the source.") from None
            return Place(name)

        yield put

    @contextlib.contextmanager
    def _spool(self, job: Job) -> Iterator[Put]:
        name = spool_name(job.name)
        with atomic_path(self._out / name) as partial, partial.open("wb") as file:

            def put(_: str, data: bytes) -> Place:
                place = Place(name, file.tell())
                file.write(data)
                return place

            yield put


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
