"""What makes the plans of frames one clip's plan, and that plan as JSON, which embeds theirs."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from srdata._base import checks
from srdata._base.errors import AlignmentError
from srdata._base.limits import MAX_FRAMES
from srdata._plan import stored_form
from srdata._plan.ledger import LR, Ledger
from srdata._plan.steps.video import VideoCodec

FORMAT, VERSION = "srdata-clip-plan", 1
_KEYS = ("format", "version", "length", "order", "plans")


def check_frames(ledgers: Sequence[Ledger]) -> None:
    first, *others = map(_shared, ledgers) if len(ledgers) > 1 else [None]
    for number, other in enumerate(others, 1):
        if other != first:
            raise unlike_first(number, moves=bool(first and other and other[0] != first[0]))


def unlike_first(frame: int, *, moves: bool) -> ValueError:
    if moves:
        return AlignmentError(
            f"Frame {frame} shows another part of the source than frame 0, or has another size. A clip has one "
            "crop and one scale: let only degradations drift."
        )
    return ValueError(
        f"Frame {frame} differs from frame 0 in its video codec, or in its size there. Frames are coded as "
        "one stream: do not let crf or bitrate drift."
    )


def _shared(ledger: Ledger) -> tuple[Any, Any]:
    streams, replay = [], Ledger(ledger.origin)
    for target, step in ledger.steps:
        if isinstance(step, VideoCodec):
            if target != LR:
                raise ValueError(f"A video codec is on {target}, and codes only the LR of a clip. Put it on lr.")
            streams.append((step, replay.lr.size))
        elif step.may_move:
            replay.add(step, target)
    return (ledger.shape, ledger.lr_shape, ledger.pixels, ledger.hr, ledger.lr.size), streams


def dump(length: int, order: Sequence[int], plans: list[str]) -> str:
    embedded = [json.loads(plan) for plan in (plans[:1] if len(set(plans)) == 1 else plans)]
    return json.dumps(dict(zip(_KEYS, (FORMAT, VERSION, length, order, embedded), strict=True)), separators=(",", ":"))


def load(
    text: str | bytes, functions: Mapping[str, Callable[..., Any]]
) -> tuple[int, list[int], list[tuple[Ledger, float]]] | None:
    """The source's length, the order and the frames; or None if this is not a clip's plan."""
    try:
        document = json.loads(text) if FORMAT in str(text) else None
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        return None
    try:
        if checks.integer("version", document.get("version"), 1) > VERSION:
            raise ValueError(f"version is {document['version']}, and this srdata reads up to {VERSION}. Upgrade it.")
        stored_form.check_keys(document, _KEYS, optional=())
        length = checks.integer("length", document["length"], 1, MAX_FRAMES)
        order, plans = document["order"], document["plans"]
        if not (isinstance(order, list) and 0 < len(order) <= MAX_FRAMES):
            raise ValueError(f"order is {checks.brief(order)}. Give a list of 1 to {MAX_FRAMES:,} frame numbers.")
        if not (isinstance(plans, list) and len(plans) in (1, len(order))):
            raise ValueError(f"plans is {checks.brief(plans)}. Give a list of one plan, or of {len(order)}.")
        ledgers = [stored_form.load(json.dumps(plan), functions) for plan in plans]
        _shared(ledgers[0][0])
        return length, [checks.integer("order", frame, 0, length - 1) for frame in order], ledgers
    except (TypeError, ValueError) as error:
        raise ValueError(f"The clip's plan: {error}") from None
