"""Opening two sets of images as pairs, without refusing those that have faults."""

from pathlib import Path
from typing import Any, NamedTuple

from srdata._images.decoding import Facts
from srdata._sources.manifest import check_finished
from srdata._sources.match_names import Pairing
from srdata._sources.open import in_pages
from srdata._sources.pairs import Pairs, split_by_role
from srdata._sources.sides import Opening, holds_pairs, is_generated, open_sides
from srdata._sources.source import Source, facts_of, label_of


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
        images, errors = [], []
        for source in (self.hr, self.lr):
            try:
                if source is not None:
                    images.append(source[index])
            except (ValueError, OSError) as error:
                errors.append(str(error))
        if errors:
            raise ValueError(" ".join(errors))
        return images[0] if self.lr is None else tuple(images)


def match(hr: str, lr: str | None, opening: Opening) -> Matched:
    """Pair as `open_source` does. Without `lr`, the place must pair its own images, if only by names like 1_HR."""
    if lr is not None and is_generated(hr) and lr not in lr_names_of(hr):
        raise _holds_pairs(hr)
    sides = open_sides(hr, lr, opening, repeats=False)
    if sides.lr is None and not holds_pairs(sides.hr):
        if split_by_role(sides.hr)[0] is sides.hr:
            raise ValueError(
                f"{label_of(sides.hr)} holds single images, not pairs. Give the LR images too: srdata check HR LR"
            )
        sides = open_sides(hr, hr, opening, repeats=False)
    if sides.lr is None:
        return Matched(in_pages(sides.hr, opening), None, sides.pairing)
    if opening.reading.pages == "items":
        in_pages(Pairs(sides.hr, sides.lr), opening)  # refuses stacks of different lengths
    return Matched(in_pages(sides.hr, opening), in_pages(sides.lr, opening), sides.pairing)


def lr_names_of(place: str) -> list[str]:
    """The scales of a generated dataset. An unfinished one is refused, which matters more than how it was given."""
    return check_finished(Path(place)).lr_names


def open_single(place: str, opening: Opening) -> Source:
    """A source of single images."""
    if (
        (is_generated(place) and lr_names_of(place))
        or (sides := open_sides(place, None, opening)).lr
        or holds_pairs(sides.hr)
    ):
        raise _holds_pairs(place)
    return in_pages(sides.hr, opening)


def _holds_pairs(place: str) -> ValueError:
    return ValueError(f"{place} holds pairs. Give a set of single images here, such as one folder of them.")
