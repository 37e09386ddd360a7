"""The result of `srdata check` as one HTML page, with no script and nothing to fetch."""

import dataclasses
import functools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from srdata._base.arrays import WHITE
from srdata._base.files import write_atomically
from srdata._base.ownership import check_file_name
from srdata._base.urls import is_url
from srdata._quality.check.alignment import TOLERANCE, excess, in_pixels, is_off
from srdata._quality.check.examine import Examined
from srdata._quality.check.findings import Finding
from srdata._quality.check.overlay import overlay
from srdata._quality.check.report import SetReport
from srdata._quality.check.stills import read_stills
from srdata._quality.pages import as_address, as_html, check_own_page, head
from srdata._sources.source import Source, label_of

_OVERLAYS = 6
_FILES_OPEN, _FILES_LISTED = 8, 1000
_MOST_DOTS = 2000
# The caption of each plot, and the kinds whose values go down and across it.
_PLOTS = {
    "Shift: x across, y down": ("shift",),
    "Drift: x across, y down": ("drift",),
    "At the corners: rotation across, shear down": ("shear", "rotation"),
}


def check_page_path(path: Path) -> None:
    check_file_name(path, "--html", ".html", ".htm")
    check_own_page(path, "srdata check")


def write_page(path: Path, reports: list[SetReport]) -> None:
    check_page_path(path)
    parts = [
        head("srdata check"),
        *(part for report in reports for part in _section(_without_folders(report))),
        "</html>\n",
    ]
    write_atomically(path, "\n".join(parts).encode())


def _without_folders(report: SetReport) -> SetReport:
    """A page gets passed on, so it names the images and their folder, but not where that lies."""
    places = [Path(place) for place in re.split(" with |, ", report.label) if not is_url(place)]
    if report.matched:
        places += [Path(label_of(source)) for source in report.matched[:2] if isinstance(source, Source)]
    parents = {parent for place in places for parent in (place.absolute().parent, place.resolve().parent)}
    starts = sorted((f"{parent}{os.sep}" for parent in parents if parent.name), key=len, reverse=True)

    def shortened(text: str) -> str:
        return functools.reduce(lambda left, start: left.replace(start, ""), starts, text)

    findings = [
        dataclasses.replace(
            finding,
            message=shortened(finding.message),
            files=[(shortened(name), shortened(detail)) for name, detail in finding.files],
        )
        for finding in report.findings
    ]
    pairs = [dataclasses.replace(pair, name=shortened(pair.name)) for pair in report.pairs]
    return dataclasses.replace(report, label=shortened(report.label), findings=findings, pairs=pairs)


def _section(report: SetReport) -> Iterator[str]:
    pinned = all(bound.pairs for bound in report.bounds.values())
    tone = "bad" if not report.ok else "good" if pinned else "warn"
    yield f'<h1 class="{tone}">{as_html(report.headline)}</h1><p class="note">{as_html(report.label)}</p>'
    yield f"<p>{as_html(' '.join(report.qualifications()))}</p>"
    yield "<dl>" + "".join(f"<dt>{title}</dt><dd>{as_html(text)}</dd>" for title, text in report.summary()) + "</dl>"
    yield from map(_finding, report.findings)
    if measured := [pair for pair in report.pairs if pair.shift.reliable]:
        yield '<h2>Alignment</h2><p class="note">A dot for each pair that measures reliably, in HR pixels. '
        yield 'The green square is the tolerance.</p><div class="figures">'
        yield "".join(_plot(measured, caption, kinds) for caption, kinds in _PLOTS.items()) + "</div>"
    if worst := sorted((pair for pair in report.pairs if pair.scale), key=_badness, reverse=True)[:_OVERLAYS]:
        yield '<h2>The worst pairs</h2><p class="note">HR is magenta and LR is green, so they are gray where they '
        yield "agree. A shift gives an edge one colour and the opposite edge the other.</p>"
        yield '<div class="figures">' + "".join(_overlay(report, pair) for pair in worst) + "</div>"


def _finding(finding: Finding) -> str:
    files = finding.files
    items = [f"<li><code>{as_html(name)}</code> {as_html(detail)}</li>" for name, detail in files[:_FILES_LISTED]]
    if len(files) > _FILES_LISTED:
        items.append(f"<li>and {len(files) - _FILES_LISTED:,} more, which --json lists</li>")
    listing = f"<ul>{''.join(items)}</ul>" if items else ""
    if len(files) > _FILES_OPEN:
        listing = f"<details><summary>{len(files):,} files</summary>{listing}</details>"
    remedy = re.sub("`(.*?)`", r"<code>\1</code>", as_html(finding.remedy))
    tone, title = ("bad", "Fault") if finding.fault else ("warn", "Accepted" if finding.accepted else "Warning")
    return (
        f'<article class="{tone}"><p><strong>{title}: {as_html(finding.message)}</strong></p>'
        f"<p>{remedy}</p>{listing}</article>"
    )


def _badness(pair: Examined) -> tuple[bool, float]:
    # A drift moves each edge by half its size.
    moves = (excess(pair.shift, kind, pair.radius, 2) / (2 if kind == "drift" else 1) for kind in TOLERANCE)
    return pair.unrelated, max(moves)


def _point(pair: Examined, kinds: tuple[str, ...]) -> list[float]:
    return [value for kind in kinds for value, _ in in_pixels(pair.shift, kind, pair.radius)]


def _plot(pairs: list[Examined], caption: str, kinds: tuple[str, ...]) -> str:
    """A scatter plot, with y downwards as in the images."""
    pairs = [pair for pair in pairs if math.isfinite(sum(_point(pair, kinds)))]
    if not pairs:
        return ""
    ranked = sorted(pairs, key=lambda pair: -max(excess(pair.shift, kind, pair.radius) for kind in kinds))
    step = math.ceil(len(ranked) / _MOST_DOTS)
    shown = ranked[:100] + ranked[100::step]
    points = [_point(pair, kinds) for pair in shown]
    reach = 2.0 ** math.ceil(math.log2(max(0.5, 1.05 * max(abs(value) for point in points for value in point))))
    unit = 100 / reach
    down, across = TOLERANCE[kinds[0]] * unit, TOLERANCE[kinds[-1]] * unit
    ticks = "".join(
        f'<text x="{at}" y="116" text-anchor="middle">{at / unit:g}</text>'
        f'<text x="-105" y="{at + 4}" text-anchor="end">{at / unit:g}</text>'
        f'<path d="M{at} -100V100M-100 {at}H100"/>'
        for at in range(-100, 101, 50)
    )
    dots = "".join(
        f'<circle class="{"bad" if any(is_off(pair, kind) for kind in kinds) else "good"}" '
        f'cx="{x * unit:.1f}" cy="{y * unit:.1f}" r="3"><title>{as_html(pair.name)}</title></circle>'
        for pair, (y, x) in zip(shown, points, strict=True)
    )
    thinned = f", {len(shown):,} of {len(pairs):,} pairs" if len(shown) < len(pairs) else ""
    return (
        f'<figure><svg viewBox="-140 -108 255 230" role="img" aria-label="{caption}">{ticks}'
        f'<rect x="{-across:.1f}" y="{-down:.1f}" width="{2 * across:.1f}" height="{2 * down:.1f}"/>{dots}</svg>'
        f"<figcaption>{caption}{thinned}</figcaption></figure>"
    )


def _overlay(report: SetReport, pair: Examined) -> str:
    assert report.matched is not None and pair.scale is not None
    hr, lr = read_stills(report.matched, pair.index)[:2]
    near_corner = any(is_off(pair, kind) for kind in TOLERANCE if kind != "shift")
    used = pair.levels.span / WHITE[pair.hr.dtype]
    picture, (top, left) = overlay(hr, lr, float(pair.scale), near_corner=near_corner, used=used)
    return (
        f'<figure><img src="{as_address(picture)}" alt="HR and LR of {as_html(pair.name)}, overlaid">'
        f"<figcaption><strong>{as_html(pair.name)}</strong> from row {top}, column {left}<br>"
        f"{as_html(str(pair.shift))}</figcaption></figure>"
    )
