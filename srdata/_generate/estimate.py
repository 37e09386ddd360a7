"""A dry run: counts from every header, and sizes from a few sources that are made in memory."""

from pathlib import Path

from srdata._base.notices import NoticeCounts
from srdata._base.threads import Progress
from srdata._base.wording import format_bytes
from srdata._generate.item import Item
from srdata._generate.layout import draws
from srdata._generate.make_record import blank_record, make_record, refused
from srdata._generate.report import GenerationReport, report_of
from srdata._generate.settings import Settings
from srdata._sources.make_pack import free_space
from srdata._sources.manifest import Location

_SAMPLES = 8


def estimate(settings: Settings, items: list[Item], out: Path, progress: Progress) -> GenerationReport:
    report = GenerationReport(_noun=settings.noun, _is_estimate=True)
    raw_sizes = {}
    for place, item in enumerate(items):
        counts = _count(settings, item)
        report += counts
        if counts.pairs:
            raw_sizes[place] = counts.size
        progress(report.sources, len(items))

    usable = list(raw_sizes)
    count = min(_SAMPLES, len(raw_sizes))
    sample = [usable[(2 * number + 1) * len(usable) // (2 * count)] for number in range(count)]
    raw = encoded = 0
    for place in sample:
        record = make_record(
            settings, items[place], items[place].name, lambda name, *_: Location(name), NoticeCounts(), set()
        )
        if not record.error:
            raw += raw_sizes[place]
            encoded += report_of(record, settings).size
    if raw:
        report.size = report.size * encoded // raw

    if settings.skip_flat:
        report._notes.append("The count includes flat tiles, which only their pixels can show.")
    needed = report.size * (2 if settings.output.is_gathered else 1)
    if needed > report.size:
        report._notes.append(f"While the pairs are gathered, they take about {format_bytes(needed)}.")
    free = free_space(out)[1]
    report._notes.append(f"The disk has {format_bytes(free)} free{', which is too little' if free < needed else ''}.")
    return report


def _count(settings: Settings, item: Item) -> GenerationReport:
    """Its size is that of the raw pixels."""
    counts = GenerationReport(sources=1)
    name = item.name
    try:
        first = item.facts()
        for notice in first[0].notices:
            counts._notices.add(notice, name)
        for page in range(first[0].pages):
            facts = item.facts(page) if page else first
            for draw in draws(settings, name, facts, page):
                counts.pairs += draw.pairs
                counts.size += draw.size
                counts.padded |= draw.is_padded
    except ValueError as error:
        counts = report_of(refused(settings, blank_record(name, name), item, error), settings)
        counts.unreadable.update(getattr(error, "files", ()))
    return counts
