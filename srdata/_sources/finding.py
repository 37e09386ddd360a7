"""What a kind of source is asked, what it answers, and what all kinds share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.notices import Notice, WarnOnce
from srdata._images.video import VIDEO_SUFFIXES
from srdata._sources.containers.base import Listing
from srdata._sources.encoded import ImageFileReader
from srdata._sources.folders import suffix_of
from srdata._sources.locator import Locator
from srdata._sources.matching import Side
from srdata._sources.names import Names
from srdata._sources.opening import Opening
from srdata._sources.roles import choose_roles
from srdata._sources.skipping import tell_skipped
from srdata._sources.table import Table, concatenated
from srdata._sources.videos import Videos

_OTHER_IMAGES = Notice(
    "Only one image of each sample is read from",
    "Give a pattern, or name the others in masks or guides.",
    noun="sample",
)


class Found(NamedTuple):
    """What lies at a place."""

    hr: Side
    lr: Table | None = None  # in matching order, if the place itself pairs its images
    has_used_lr: bool = False  # whether the query's `lr` named something within the place
    is_titled: bool = True  # whether the place says in so many words which side is which
    parts: dict[str, Table] = {}  # the further images of each sample, by their titles  # noqa: RUF012
    is_folder: bool = False  # of which no file was picked, so that it may hold both sides


class Query(NamedTuple):
    place: str
    lr: str | None  # which may name a column, a member or a scale of this place
    root: str | None
    opening: Opening
    locator: Locator
    find: Callable[["Query"], Found]  # for a place that leads to another

    def at(self, place: str, lr: str | None = None) -> Found:
        return self.find(self._replace(place=place, lr=lr, root=None))

    @property
    def named(self) -> set[str]:
        """The titles that masks and guides may stand for."""
        return {title_of(place) for _, place in self.opening.companions.values()}


def title_of(place: str) -> str:
    """A member may be named by its ending, as in ".seg.png"."""
    return place.strip(".").removesuffix(".png")


def table_of_files(files: Listing, opening: Opening) -> Table:
    """Of images, of videos, or of both."""
    files = files.compact()
    if not Names.of(files.own_names or files.keys).may_end_in(VIDEO_SUFFIXES):
        return Table.of(ImageFileReader(files, opening.reading, opening.access.cache))
    names = files.names()
    is_video = np.array([suffix_of(name) in VIDEO_SUFFIXES for name in names])

    def part(rows: np.ndarray) -> Listing:
        own_names = files.own_names and [names[row] for row in rows]
        return files._replace(keys=[files.keys[row] for row in rows.tolist()], own_names=own_names)

    stills = np.flatnonzero(~is_video)
    videos = np.flatnonzero(is_video)
    tables = [Table.of(ImageFileReader(part(stills), opening.reading, opening.access.cache))] if len(stills) else []
    try:
        tables += [Table.of(Videos(part(videos), opening.reading, opening.access.cache))] if len(videos) else []
    except ImageError as error:
        rest = np.flatnonzero(~np.isin(names, error.files))
        if opening.unreadable == "error" or not 0 < len(rest) < len(names):
            raise
        for name in error.files:
            tell_skipped(name, "It is no sound video.", WarnOnce())
        return table_of_files(part(rest), opening)
    return concatenated(tables, files.label).take(np.argsort(np.concatenate([stills, videos])))


def among_parts(query: Query, titles: Sequence[str], table_of: Callable[[str], Table], hr: str | None = None) -> Found:
    """Choose HR and LR among the images that each sample has. `hr` is the title that the place names, if any."""
    taken = {title for title in titles if title in query.named or title_of(title) in query.named}
    lr = query.lr if query.lr in titles else None
    free = [title for title in titles if title not in taken or title in (hr, lr)] or list(titles)
    high, low = choose_roles(free, query.place, hr, lr)
    if query.lr is not None and lr is None:  # LR lies elsewhere
        low = None
    table = table_of(high)
    if hr is None and (unread := [title for title in free if title not in (high, low)]):
        _OTHER_IMAGES._replace(detail=f"not {unread[0]}").warn(len(table), query.place)
    parts = {title_of(title): table_of(title) for title in taken}
    return Found(Side(table), None if low is None else table_of(low), lr is not None, parts=parts)
