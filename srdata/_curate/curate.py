"""`srdata.curate`."""

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.files import write_atomically
from srdata._base.urls import is_url
from srdata._base.wording import counted, printable
from srdata._curate.listing import check_csv_path, check_list_path, csv_text, list_text
from srdata._curate.measuring import Measurements
from srdata._curate.page import write_page
from srdata._curate.thresholds import DEFAULTS, REASONS, check_thresholds
from srdata._curate.verdicts import Verdicts, judge
from srdata._generate.on_ray import check_ray
from srdata._images.images import as_path
from srdata._sources.clips import clips_for_command
from srdata._sources.faults import refuse
from srdata._sources.locator import as_place
from srdata._sources.open import PathOrUrl, as_source, is_open, open_table
from srdata._sources.opening import Opening, check_opening
from srdata._sources.pairs import in_pages
from srdata._sources.selection import SelectionOrigin, is_selection, read_selection
from srdata._sources.source import Source, label_of, options_of_clips


def curate(
    src: PathOrUrl | Sequence[Any],
    *,
    not_in: PathOrUrl | Source | Sequence[PathOrUrl | Source] = (),
    min_side: int = int(DEFAULTS["min_side"]),
    min_contrast: float = DEFAULTS["min_contrast"],
    min_quality: float = DEFAULTS["min_quality"],
    max_softness: float = DEFAULTS["max_softness"],
    max_ripple: float = DEFAULTS["max_ripple"],
    max_bars: float = DEFAULTS["max_bars"],
    min_motion: float = DEFAULTS["min_motion"],
    max_likeness: float = DEFAULTS["max_likeness"],
    keep_duplicates: bool = False,
    lr: PathOrUrl | Sequence[PathOrUrl] | None = None,
    mode: str | None = "rgb",
    workers: int | None = None,
    ray: bool | str = False,
    **source_options: Any,
) -> "Curation":
    """Choose the pictures that are good enough to be HR. No file is changed.

    The result's `kept` is a source, and its `dropped` gives each other picture's reason by its name: "unreadable",
    "small", "flat", "blocky", "soft", "bars", "static", "duplicate" or "leak", whichever applies first. `save(path)`
    writes a list that loaders open, `save_csv(path)` the measures, and `save_html(path)` a page of the pictures.

    Measures are kept in the user's cache, so a stopped run goes on, and one with other thresholds decodes nothing.

    Args:
        src: Give whatever `open_source` takes or gives, or a result of `open_clips`. A pair is judged by its HR, and a
            clip by its middle frame.
        not_in: Drop every copy of a picture in these places or sources, such as test sets.
        min_side: A picture is small if its shorter side has fewer pixels.
        min_contrast: A picture is flat if its 32x32 thumbnail has less local contrast, in levels of 255.
        min_quality: A picture of any format is blocky if its pixels show a lower JPEG quality.
        max_softness, max_ripple: A picture is soft if fine detail falls by more dB in its sharpest parts, or if
            enlarging has left a stronger periodic ripple, in percent.
        max_bars: A picture has bars if bands of one colour take a larger share of its height or width.
        min_motion: A clip is static if its frames change by less on average, in levels of 255. Try 1.
        max_likeness: Two pictures are copies if their edges correlate more than this. The one with the most pixels and
            the least compression stays.
        keep_duplicates: Keep copies within `src`, and drop only copies of the pictures in `not_in`.
        workers, ray: These are as for `generate`.
        lr, mode, source_options: These are as for `open_source`.

    >>> srdata.write_image("photos/icon.png", np.zeros((32, 32, 3), np.uint8))
    >>> found = srdata.curate("photos", min_side=400)
    >>> len(found.kept), found.dropped
    (4, {'icon.png': 'small'})
    """
    thresholds = check_thresholds(locals())
    workers = None if workers is None else checks.integer("workers", workers, 1)
    keep_duplicates = checks.flag("keep_duplicates", keep_duplicates)
    check_ray(ray)
    opening = check_opening(mode, **source_options)._replace(unreadable="keep")
    if isinstance(src, Source) and is_open(src, lr, opening):
        source = src
    else:
        source = Source(in_pages(open_table(src, lr, opening), opening.unreadable))
    others = [not_in] if isinstance(not_in, (str, os.PathLike, Source)) else not_in
    other_sources = [as_source(other, None) for other in others]
    with contextlib.ExitStack() as stores:
        *references, measured = (
            stores.enter_context(contextlib.closing(Measurements(each))) for each in (*other_sources, source)
        )
        for reference in references:
            reference.fill(workers, ray=False)
            remedy = "These cannot be read, so their copies would not be found. Mend them, or leave them out of not_in:"
            refuse(remedy, reference.errors.values(), label_of(reference.source))
        measured.fill(workers, ray)
        verdicts = judge(measured, references, thresholds, not keep_duplicates)
    return Curation(verdicts, _origin_of(src, lr, opening))


def curate_for_command(
    src: str, lr: str | None, frames: str | None, source_options: dict[str, Any], options: dict[str, Any]
) -> "Curation":
    """Clips are opened here, so that their list can still name the place that they came from."""
    if frames is None:
        return curate(src, lr=lr, mode=None, **options, **source_options)
    found = curate(clips_for_command(src, lr, None, frames, source_options | {"unreadable": "skip"}), **options)
    return Curation(found._verdicts, _origin_of(src, lr, check_opening(**source_options)._replace(as_footage=True)))


def _origin_of(src: object, lr: object, opening: Opening) -> SelectionOrigin | None:
    """How to open the same again, if it is one place."""
    if not isinstance(src, (str, os.PathLike)) or not isinstance(lr, (str, os.PathLike, type(None))):
        return None
    place = as_place("src", src)
    if not is_url(place) and is_selection(Path(place)):
        return read_selection(Path(place))[0]
    low = None if lr is None else as_place("lr", lr)
    return SelectionOrigin(1, place, low, opening.root, opening.reading.pages, opening.split, opening.as_footage)


class Curation:
    """`curate` returns this. Its `kept` is a source of the chosen pictures. Print it for the counts."""

    def __init__(self, _verdicts: Verdicts, _origin: SelectionOrigin | None) -> None:
        self._verdicts = _verdicts
        self._origin = _origin
        self._source = _verdicts.measured.source
        self.kept: Source = self._source[_verdicts.is_kept]

    @functools.cached_property
    def dropped(self) -> dict[str, str]:
        """This maps the name of each dropped picture to its reason."""
        return {self._source.name(index): self._verdicts.reason(index) for index in self._dropped_indices()}

    @functools.cached_property
    def twins(self) -> dict[str, str]:
        """This maps each duplicate and each leak to the name of the picture that it is a copy of."""
        twins = self._verdicts.twins
        return {self._source.name(index): twins[index].name for index in self._dropped_indices() if index in twins}

    def __str__(self) -> str:
        counts = Counter(map(self._verdicts.reason, self._dropped_indices()))
        amount = counted(len(self._source), "clip" if options_of_clips(self._source) else "picture")
        head = printable(f"Kept {len(self.kept):,} of {amount} in {label_of(self._source)}.")
        return "\n".join([head, *(f"{counts[reason]:>9,}  {reason}" for reason in REASONS if counts[reason])])

    __repr__ = __str__

    def save(self, path: PathOrUrl) -> None:
        """Write the kept pictures as a list, which `open_source`, `open_clips`, loaders and commands open."""
        path = as_path("path", path)
        check_list_path(path, [Path(label_of(self._source))])
        write_atomically(path, list_text(self._source, self._verdicts.is_kept, self._origin, path).encode())

    def save_csv(self, path: PathOrUrl) -> None:
        """Write every picture's reason, measures and twin."""
        path = as_path("path", path)
        check_csv_path(path)
        write_atomically(path, csv_text(self._verdicts).encode(errors="backslashreplace"))

    def save_html(self, path: PathOrUrl) -> None:
        """Write one page that shows the dropped pictures, and those on either side of each threshold."""
        write_page(as_path("path", path), self._verdicts)

    def _dropped_indices(self) -> list[int]:
        return np.flatnonzero(~self._verdicts.is_kept).tolist()
