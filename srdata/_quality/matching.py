"""Opening two sets of images as pairs, without refusing those that have faults."""

from pathlib import Path
from typing import Any, NamedTuple

from srdata._images.decoding import Facts, in_memory
from srdata._sources.kinds import is_generated
from srdata._sources.manifest import check_finished
from srdata._sources.match_names import Pairing
from srdata._sources.matching import split_by_role
from srdata._sources.one_target import with_one_target
from srdata._sources.opening import Opening
from srdata._sources.paired_tables import open_paired_tables
from srdata._sources.pairs import UnequalStacks, in_pages, trimmed
from srdata._sources.patterns import proposed_patterns
from srdata._sources.source import Source, facts_of, holds_pairs, names_of, pictures_of
from srdata._sources.table import Table, paired


class Matched(NamedTuple):
    """The images that have a partner, in matching order, and the names of those that do not."""

    hr: Source
    lr: Source | None  # None where the items of `hr` are already pairs
    pairing: Pairing

    def names(self, index: int) -> tuple[str, str]:
        return self.hr.name(index), (self.hr if self.lr is None else self.lr).name(index)

    def facts(self, index: int) -> tuple[Facts, ...]:
        """Of HR, and of LR."""
        return facts_of(self.hr, index) + (() if self.lr is None else facts_of(self.lr, index))

    def read(self, index: int) -> Any:
        """(hr, lr). The error for a pair that cannot be read names every file at fault."""
        images: list[Any] = []
        errors = []
        for source in (self.hr, self.lr):
            try:
                if source is not None:
                    images += [in_memory(picture.pixels) for picture in pictures_of(source, index)]
            except (ValueError, OSError) as error:
                errors.append(str(error))
        if errors:
            raise ValueError(" ".join(errors))
        return tuple(images)


def match(hr: Any, lr: Any, opening: Opening) -> Matched:
    """Pair as `open_source` does. Without `lr`, the place must pair its own images, if only by names like 1_HR."""
    if lr is not None and isinstance(hr, str) and is_generated(hr) and lr not in lr_names_of(hr):
        raise _holds_pairs(hr)
    opening = opening._replace(is_judged=True)
    sides = open_paired_tables(hr, lr, opening)
    if sides.lr is None and not holds_pairs(Source(sides.hr)):
        high, low = split_by_role(sides.hr)
        if high is sides.hr or 4 * len(low) < len(high):  # a few names may hold a word such as blur by chance
            raise ValueError(
                f"{sides.hr.label} holds single images, not pairs. `srdata curate` judges those. To check pairs, give "
                "the LR images too: srdata check HR LR" + proposed_patterns(sides.hr.names())
            )
        sides = open_paired_tables(hr, hr, opening)
    if sides.lr is None:
        return Matched(Source(in_pages(sides.hr)), None, sides.pairing)
    tables = trimmed(sides.hr, sides.lr) if opening.trim else (sides.hr, sides.lr)
    if opening.as_footage and _has_clip_for_each_target(*tables):
        return Matched(Source(with_one_target(paired(*tables), None, 1)), None, sides.pairing)
    high, low = map(in_pages, tables)
    if high is not tables[0] or low is not tables[1]:
        in_pages(paired(*tables))  # refuses stacks of different lengths
    return Matched(Source(high), Source(low), sides.pairing)


def match_any(hr: Any, lr: Any, opening: Opening) -> Matched:
    """As `match`. It also finds out unasked that stacks are volumes, or that a folder of LR frames shares one HR."""
    if isinstance(hr, Source):
        if lr is not None or not holds_pairs(hr):
            raise ValueError(f"{hr!r} is open already. Give it alone, and open it with its LR images.")
        return Matched(hr, None, Pairing([], [], [], []))
    try:
        matched = match(hr, lr, opening)
    except UnequalStacks:
        if opening.reading.pages:
            raise
        return match(hr, lr, opening._replace(reading=opening.reading._replace(pages="volume")))
    names = names_of(matched.hr)
    if matched.lr is not None and len(matched.pairing.lr_orphans) + len(names) >= 2 * len(set(names)):
        clips = match(hr, lr, opening._replace(as_footage=True))
        return clips if clips.lr is None else matched
    return matched


def _has_clip_for_each_target(hr: Table, lr: Table) -> bool:
    """Whether each HR image has several LR images, in a folder that holds no others."""
    groups = set(zip(hr.names(), (name.rpartition("/")[0] for name in lr.names()), strict=True))
    targets = {target for target, _ in groups}
    folders = {folder for _, folder in groups}
    return 0 < 2 * len(groups) <= len(lr) and len(groups) == len(targets) == len(folders)


def lr_names_of(place: str) -> list[str]:
    """The scales of a generated dataset. An unfinished one is refused, which matters more than how it was given."""
    return check_finished(Path(place)).lr_names


def open_single(place: str, opening: Opening) -> Source:
    """A source of single images."""
    if (
        (is_generated(place) and lr_names_of(place))
        or (sides := open_paired_tables(place, None, opening)).lr is not None
        or holds_pairs(Source(sides.hr))
    ):
        raise _holds_pairs(place)
    return Source(in_pages(sides.hr))


def _holds_pairs(place: str) -> ValueError:
    return ValueError(f"{place} holds pairs. Give a set of single images here, such as one folder of them.")
