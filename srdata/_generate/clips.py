"""Making a dataset of clips on disk, in the layout of REDS: hr/CLIP/00000000.png and lr_x4/CLIP/00000000.png."""

import hashlib
import json
import secrets
import shutil
from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.files import real_path, write_atomically
from srdata._base.rng import text_key
from srdata._base.threads import Progress, in_threads, worker_count
from srdata._generate.report import Report
from srdata._generate.settings import ByKind, plain_pipeline
from srdata._generate.workspace import differences_of
from srdata._images.decoding import Header
from srdata._images.images import can_hold, encode_image
from srdata._pipeline.pipeline import Pipeline, with_settings
from srdata._sources.clips import spacing_of
from srdata._sources.sides import holds_pairs
from srdata._sources.source import Source, folder_of, label_of

_SETTINGS, _UNFINISHED, _CHECKSUMS = "clips.json", ".unfinished", ".checksums"


def generate_clips(
    clips: Source, out: Path, pipelines: Any, options: set[str], workers: int | None, progress: Progress | None
) -> Report:
    """Clip `i` gets the draw of index `i`. A rerun makes those that are missing, or whose footage has changed."""
    if unused := sorted(options - {"workers", "progress"}):
        raise ValueError(f"A dataset of clips does not take {', '.join(unused)}. Leave that out.")
    if isinstance(pipelines, ByKind):
        pipelines = pipelines.pairs if holds_pairs(clips) else pipelines.images
    pipeline = pipelines[0] if isinstance(pipelines, (list, tuple)) and len(pipelines) == 1 else pipelines
    if not isinstance(pipeline, Pipeline):
        raise ValueError(
            f"pipeline is {checks.brief(pipeline)}, and a dataset of clips has one scale. Give one Pipeline."
        )
    pipeline = with_settings(pipeline, seed=pipeline.seed or 0)
    names, lengths = _names(clips), list(spacing_of(clips) or ())
    hr, lr = clips.headers(0)
    scale = lr and str(Fraction(hr.shape[1], lr.shape[1]))
    _prepare(clips, out, {"version": 1, "pipeline": plain_pipeline(pipeline, scale), "frames": lengths, "clips": names})

    def make(index: int) -> Report:
        note, hr = out / _CHECKSUMS / f"{text_key(names[index]):016x}", out / "hr" / names[index]
        try:
            sides = item if isinstance(item := clips[index], tuple) else (item,)
            checksum = " ".join(hashlib.sha256(np.ascontiguousarray(side).data).hexdigest() for side in sides).encode()
            if hr.is_dir() and note.is_file() and note.read_bytes() == checksum:
                return Report(sources=1, pairs=len(list(hr.iterdir())), reused=1)
            pair = pipeline(*sides, index=index)
        except (ValueError, OSError) as error:
            return Report(sources=1, _errors=[f"{clips.name(index)}: {error}"])
        suffix, size = ".png" if can_hold(".png", Header(pair.hr.shape[1:], pair.hr.dtype)) else ".tif", 0
        work, lr = out / _UNFINISHED / secrets.token_hex(8), out / f"lr_x{pair.plan.scale:g}" / names[index]
        for side, frames in (("lr", pair.lr), ("hr", pair.hr)):
            (work / side).mkdir(parents=True)
            for number, frame in enumerate(frames):
                size += (work / side / f"{number:08}{suffix}").write_bytes(encode_image(frame, suffix))
        # HR leaves first and enters last, so no stop leaves it beside another draw's LR.
        note.unlink(missing_ok=True)
        for old, new in ((hr, work / "old-hr"), (lr, work / "old-lr"), (work / "lr", lr), (work / "hr", hr)):
            new.parent.mkdir(parents=True, exist_ok=True)
            if old.exists():
                old.rename(new)
        write_atomically(note, checksum)
        shutil.rmtree(work)
        return Report(sources=1, pairs=len(pair.hr), size=size)

    report = Report(_noun="clip")
    for counts in in_threads(make, range(len(clips)), worker_count(workers)):
        report += counts
        if progress:
            progress(report.sources, len(clips))
    shutil.rmtree(out / _UNFINISHED, ignore_errors=True)
    report.finished = not report._errors
    return report


def _names(clips: Source) -> list[str]:
    """A sequence that gives one clip lends it its name. Others are told apart by their first frames."""
    firsts = [Path(clips.name(index)) for index in range(len(clips))]
    firsts = [Path(*(part for part in first.parts if part not in (first.anchor, ".."))) for first in firsts]
    uses = Counter(first.parent for first in firsts)
    above = {folder for each in uses for folder in each.parents} | {Path()}
    return [
        (first.parent if uses[first.parent] == 1 and first.parent not in above else first.with_suffix("")).as_posix()
        for first in firsts
    ]


def _prepare(clips: Source, out: Path, settings: dict[str, Any]) -> None:
    marker = out / _SETTINGS
    if real_path(out).is_relative_to(real_path(folder_of(clips) or Path(label_of(clips)))):
        raise ValueError(f"The output {out} lies inside the sources. Write beside that folder instead.")
    if marker.is_file() and (difference := next(differences_of(_stored(marker), settings), None)):
        raise ValueError(f"{out} was made from other clips, or with another pipeline: {difference}. Give a new folder.")
    if not marker.is_file() and out.exists() and any(out.iterdir()):
        raise ValueError(f"{out} is not empty, and is no dataset of clips. Give a new or empty folder.")
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(marker, json.dumps(settings).encode())
    (out / _CHECKSUMS).mkdir(exist_ok=True)


def _stored(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError):
        raise ValueError(f"{path} is damaged. Generate into a new folder.") from None
