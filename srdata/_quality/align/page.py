"""The page of an aligned dataset: its worst pairs before and after, and those that were left out."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.files import write_atomically
from srdata._base.wording import counted
from srdata._cpu.warp import warp
from srdata._quality.check.overlay import busiest, overlay
from srdata._quality.pages import as_address, as_html, check_own_page, head
from srdata._registration.bands import gray_pair
from srdata._registration.planes import standardised
from srdata._registration.warps import scaling, sides
from srdata._sources.manifest import MANIFEST, lines_of, parse_record, read_description
from srdata._sources.source import Source
from srdata._tables.warp import Lens

PAGE = "alignment.html"
_SHOWN, _LISTED = 6, 1000
_SIDE, _ENLARGED = 42, 3  # of a window, in LR pixels; and how many times it is enlarged


def write_page(out: Path, source: Source, indices: dict[str, int]) -> None:
    lr_names = read_description(out).lr_names
    found = []
    left_out = []
    for _, line in lines_of(out / MANIFEST):
        record = parse_record(line, lr_names)
        if record.pairs and (alignment := record.pairs[0].alignment):
            found.append((alignment["error"], record.source, alignment))
        else:
            left_out.append(record.error or f"{record.source} is too small or too flat for a tile.")
    found.sort(key=lambda each: each[:2], reverse=True)
    tone = "warn" if left_out else "good"
    typical = found[len(found) // 2][0] if found else np.nan
    parts = [head("srdata align")]
    parts.append(f'<h1 class="{tone}">{counted(len(found), "pair")} aligned, {len(left_out):,} left out</h1>')
    parts.append(f"<p>The median error is {typical:.2f} HR px. <code>{MANIFEST}</code> has every matrix and error.</p>")
    if partly := sorted((each["valid"], name) for _, name, each in found if each["valid"] < 1):
        parts.append(f"<p>The mask <code>valid</code> leaves out parts of {counted(len(partly), 'pair')}:</p><ul>")
        parts += [f"<li>{as_html(name)} is {share:.1%} valid.</li>" for share, name in partly[:_LISTED]]
        parts.append("</ul>")
    parts.append("<ul>" + "".join(f"<li>{as_html(reason)}</li>" for reason in left_out[:_LISTED]) + "</ul>")
    parts.append('<p class="note">The pairs with the largest errors follow. HR is magenta and LR is green, so they are')
    parts.append("gray where they agree. Before, HR is only resized to cover LR.</p>")
    for error, name, alignment in found[:_SHOWN]:
        with contextlib.suppress(KeyError, ValueError, OSError):  # the run has named a source that is gone
            figures = "".join(_figures(*source[indices[name]], alignment=alignment))
            parts.append(f'<h2>{as_html(name)}: {error:.2f} HR px</h2><div class="figures">{figures}</div>')
    check_own_page(out / PAGE, "srdata align")
    write_atomically(out / PAGE, "\n".join([*parts, "</html>\n"]).encode())


def _figures(hr: np.ndarray, lr: np.ndarray, *, alignment: dict[str, Any]) -> Iterator[str]:
    hr, lr = gray_pair(hr, lr)
    box = alignment["window"]
    matrix = np.array(alignment["matrix"])
    before = "Before", scaling(min(np.divide(hr.shape, lr.shape))), None
    after = "After", matrix, Lens(**alignment["lens"]) if alignment["lens"] else None
    size = [min(_SIDE, side) for side in sides(box)]
    top, left = np.add(busiest(lr[box[0] : box[1], box[2] : box[3]], size, near_corner=False), (box[0], box[2]))
    ys, xs = (
        start + (np.arange(side * _ENLARGED) + 0.5) / _ENLARGED for start, side in zip((top, left), size, strict=True)
    )
    # Both get one contrast, so that only geometry shows as colour.
    window = standardised(lr[top:, left:][: size[0], : size[1]].copy())
    for title, each, lens in (before, after):
        width = max(1, np.sqrt(abs(np.linalg.det(each[:2, :2]))) / _ENLARGED)
        moved = warp(hr[..., None], each, ys, xs, width, lens)[..., 0]
        picture = overlay(standardised(moved), window, _ENLARGED, near_corner=False)[0]
        yield f'<figure><img src="{as_address(picture)}" alt="{title}"><figcaption>{title}</figcaption></figure>'
