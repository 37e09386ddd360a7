"""What is known about each source: from the manifest, and from the jobs that have run since it was written."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from srdata._base.errors import ImageError
from srdata._generate.settings import Settings
from srdata._generate.workspace import MADE, Written, files_of, pending_name
from srdata._sources.manifest import MANIFEST, SourceRecord, lines_of, parse_record


class Known(NamedTuple):
    stem: str
    has_pairs: bool
    offset: int | None  # in the manifest
    has_pending: bool


class Records:
    """Only where each record lies is kept in memory."""

    def __init__(self, out: Path, settings: Settings) -> None:
        self._out = out
        self._lr_names = list(settings.pipelines)
        self.known: dict[str, Known] = {}
        if (out / MANIFEST).exists():
            for offset, line in lines_of(out / MANIFEST):
                self._note(line, offset)
        for pending in (out / MADE).glob("*.json"):
            self._note(pending.read_bytes(), None)

    def published(self, name: str) -> SourceRecord | None:
        if name not in self.known or (offset := self.known[name].offset) is None:
            return None
        with (self._out / MANIFEST).open("rb") as file:
            file.seek(offset)
            return parse_record(file.readline(), self._lr_names)

    def pending(self, name: str) -> SourceRecord | None:
        if name not in self.known or not self.known[name].has_pending:
            return None
        return parse_record((self._out / pending_name(name)).read_bytes(), self._lr_names)

    def latest(self, name: str) -> SourceRecord | None:
        return self.pending(name) or self.published(name)

    def files(self, name: str) -> set[Written]:
        """All that the records of a source name."""
        return files_of(self.published(name), self.pending(name))

    def orphans(self, names: list[str]) -> list[str]:
        """The sources that have pairs, but are not among these."""
        return sorted(name for name in self.known.keys() - names if self.known[name].has_pairs)

    def _note(self, line: bytes, offset: int | None) -> None:
        with contextlib.suppress(ImageError):  # the source of a damaged record is simply made again
            record = parse_record(line, self._lr_names)
            is_pending = offset is None
            if is_pending and record.source in self.known:
                offset = self.known[record.source].offset
            self.known[record.source] = Known(record.stem, bool(record.pairs), offset, is_pending)
