"""The result of `srdata curate` as one HTML page, with no script and nothing to fetch."""

import base64
import io
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from PIL import Image

from srdata._base.files import write_atomically
from srdata._base.ownership import check_file_name
from srdata._base.progress import shown_progress
from srdata._base.threads import in_threads, worker_count
from srdata._base.wording import counted
from srdata._curate.listing import file_of
from srdata._curate.measuring import Measurements, judged_pixels
from srdata._curate.thresholds import LIKENESS, LIMITS, REASONS, UNREADABLE, Limit
from srdata._curate.verdicts import Verdicts
from srdata._quality.measures.planes import as_bytes
from srdata._quality.pages import as_address, as_html, check_own_page, head
from srdata._sources.selection import relative_path
from srdata._sources.source import label_of, rows_of, table_of

_COMMAND = "srdata curate"
_CROP, _OVERVIEW = (176, 240), (120, 232)  # heights and widths
_MOST_SHOWN, _MOST_NAMED = 300, 5000  # for each reason, so that a browser can still open the page
_ON_EITHER_SIDE = 4
_MEANINGS = {
    "unreadable": "These cannot be decoded to their end.",
    "small": "These have too few pixels.",
    "flat": "These are blank, or nearly so.",
    "blocky": "These bear the marks of a strong JPEG, whatever their format is now.",
    "soft": "These were enlarged or blurred.",
    "bars": "These have bands of one colour along their sides.",
    "static": "Too little moves in these clips.",
    "duplicate": "These are copies of a better picture, which is kept.",
    "leak": "These are copies of a picture that must stay out of training.",
}
_STYLE = """<style>
body { max-width: 68rem; }
h3 { font-size: 1rem; margin: 1.5rem 0 0; }
.cards { display: flex; flex-wrap: wrap; gap: 1.25rem; margin-top: .75rem; }
.card { display: flex; gap: .5rem; border-top: 3px solid var(--tone); padding-top: .5rem; }
.card figure { width: 240px; }
.card img { width: auto; margin-bottom: .25rem; outline: 1px solid var(--faint); }
.card .whole { width: 240px; height: 128px; object-fit: scale-down; background: #888; }
.card .crop { image-rendering: pixelated; }
figcaption b { color: var(--tone); }
figcaption { opacity: 1; }
</style>"""


class _Picture(NamedTuple):
    among: Measurements
    position: int


def check_page_path(path: Path) -> None:
    check_file_name(path, "The page", ".html")
    check_own_page(path, _COMMAND)


def write_page(path: Path, verdicts: Verdicts) -> None:
    check_page_path(path)
    parts = list(_Page(verdicts).parts())
    pictures = list(dict.fromkeys(part for part in parts if isinstance(part, _Picture)))
    drawn = in_threads(lambda picture: _drawn(picture, path.parent), pictures, worker_count())
    by_picture = dict(zip(pictures, shown_progress(drawn, "Drawing the page", len(pictures)), strict=True))
    text = "\n".join(by_picture[part] if isinstance(part, _Picture) else part for part in parts)
    write_atomically(path, text.encode())


class _Page:
    """Its parts are HTML, and pictures that are yet to be drawn."""

    def __init__(self, verdicts: Verdicts) -> None:
        self._verdicts = verdicts
        self._measured = verdicts.measured
        self._values = {limit: verdicts.values(limit) for limit in (*LIMITS, LIKENESS)}

    def parts(self) -> Iterator[str | _Picture]:
        verdicts = self._verdicts
        dropped = defaultdict(list)
        for index in np.flatnonzero(~verdicts.is_kept).tolist():
            dropped[verdicts.reason(index)].append(index)
        reasons = [reason for reason in REASONS if dropped[reason]]
        yield head(_COMMAND) + _STYLE
        yield f"<h1>Kept {verdicts.is_kept.sum():,} of {counted(len(verdicts.stages), 'picture')}</h1>"
        yield f'<p class="note">{as_html(label_of(self._measured.source))}</p>'
        links = [f'<a href="#{reason}">{len(dropped[reason]):,} {reason}</a>' for reason in reasons]
        yield "<p>" + " · ".join([*links, '<a href="#thresholds">near the thresholds</a>']) + "</p>"
        yield '<p class="note">Below each picture is its sharpest part, pixel for pixel.</p>'
        for reason in reasons:
            yield f'<h2 id="{reason}">{reason.capitalize()}: {len(dropped[reason]):,}</h2><p>{_MEANINGS[reason]}</p>'
            shown = 0 if reason == UNREADABLE else _MOST_SHOWN
            yield from self._cards([(index, verdicts.failed(index)) for index in dropped[reason][:shown]])
            yield self._names(dropped[reason][shown:])
        yield '<h2 id="thresholds">Near the thresholds</h2><p>If the dropped pictures here look sound, or the kept '
        yield "ones do not, run the command again with another threshold. That measures nothing anew.</p>"
        for limit in self._values:
            failing, passing = verdicts.nearest_to(limit, _ON_EITHER_SIDE)
            if failing or passing:
                option = f"--{limit.option.replace('_', '-')} {verdicts.thresholds[limit.option]:g}"
                yield f'<h3><code>{option}</code></h3><p class="note">{limit.meaning}</p>'
                yield from self._cards([(index, limit) for index in failing[::-1]])
                yield from self._cards([(index, limit) for index in passing])
        yield "</html>\n"

    def _cards(self, items: list[tuple[int, Limit | None]]) -> Iterator[str | _Picture]:
        if not items:
            return
        yield '<div class="cards">'
        for index, limit in items:
            assert limit is not None
            reason = self._verdicts.reason(index)
            yield f'<div class="card {"bad" if reason else "good"}">'
            note = f"<b>{reason or 'kept'}</b>, {limit.measure} {self._values[limit][index]:.4g}"
            yield from _figure(_Picture(self._measured, index), self._measured.source.name(index), note)
            if limit is LIKENESS:
                twin = self._verdicts.twins[index]
                yield from _figure(_Picture(twin.among, twin.position), twin.name, "its twin" if reason else "nearest")
            yield "</div>"
        yield "</div>"

    def _names(self, indices: list[int]) -> str:
        source, errors = self._measured.source, self._measured.errors
        items = [
            f"<li><code>{as_html(source.name(index))}</code> {as_html(errors.get(index, ''))}</li>"
            for index in indices[:_MOST_NAMED]
        ]
        if len(indices) > _MOST_NAMED:
            items.append(f"<li>and {len(indices) - _MOST_NAMED:,} more, which --csv lists</li>")
        return f"<ul>{''.join(items)}</ul>" if items else ""


def _figure(picture: _Picture, name: str, note: str) -> Iterator[str | _Picture]:
    height, width = (int(picture.among.column(side)[picture.position]) for side in ("height", "width"))
    yield "<figure>"
    yield picture
    yield f"<figcaption><code>{as_html(name)}</code><br>{height}×{width}, {note}</figcaption></figure>"


def _drawn(picture: _Picture, folder: Path) -> str:
    """The whole picture, which links to its file, and a part of it without loss."""
    measured, index = picture
    try:
        image, has_alpha = judged_pixels(measured.source, index)
        pixels = as_bytes(image[len(image) // 2] if image.ndim == 4 else image, has_alpha)
    except (ValueError, OSError) as error:  # it has changed since it was measured
        return f"<p>{as_html(str(error))}</p>"
    pixels = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
    top, left = (
        max(0, min(int(measured.column(centre)[index]) - side // 2, length - side))
        for centre, side, length in zip(("sharpest_y", "sharpest_x"), _CROP, pixels.shape, strict=False)
    )
    crop = np.ascontiguousarray(pixels[top : top + _CROP[0], left : left + _CROP[1]])
    small = Image.fromarray(pixels)
    data = io.BytesIO()
    small.thumbnail(_OVERVIEW[::-1])
    small.save(data, "JPEG", quality=85)
    address = "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()
    overview = f'<img class="whole" alt="The whole picture" src="{address}">'
    rows = rows_of(measured.source, index)
    if file := file_of(table_of(measured.source), rows[len(rows) // 2]):
        overview = f'<a href="{quote(os.fsencode(relative_path(file, folder)))}">{overview}</a>'
    return f'{overview}<img class="crop" alt="Its sharpest part" src="{as_address(crop)}">'
