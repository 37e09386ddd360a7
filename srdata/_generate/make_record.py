"""From one item of a source to the record of its pairs."""

import contextlib
import math
import threading

from msgspec.structs import replace

from srdata._base.notices import Notice, NoticeCounts
from srdata._base.rng import text_key
from srdata._generate.item import Item
from srdata._generate.layout import TooSmall, draws
from srdata._generate.maker import Maker, Put
from srdata._generate.settings import Settings
from srdata._sources.encoded import each_file_read_once
from srdata._sources.manifest import SourceRecord
from srdata._sources.source import folder_of
from srdata._version import VERSION

# Images of more values take gigabytes each, so the threads of a process take them one at a time.
_HUGE_VALUES = 2**28
_one_huge_image = threading.Lock()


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
                maker = Maker(settings, record, content, files, page, put, lambda new: found.update({new.what: new}))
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
