"""What makes the ledgers of frames one clip's plan, and that plan as JSON, which embeds theirs."""

from collections.abc import Callable, Mapping
from typing import Any

from srdata._base import checks
from srdata._base.errors import AlignmentError
from srdata._base.limits import MAX_FRAMES
from srdata._plan import stored_form
from srdata._plan.ledger import Ledger
from srdata._plan.script import BOTH

FORMAT, VERSION = "srdata-clip-plan", 2
_KEYS = {1: ("format", "version", "length", "order", "plans"), 2: ("format", "version", "numbers", "plans")}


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


def dump(ledgers: Mapping[int, Ledger], tolerance: float) -> str:
    plans = [stored_form.document_of(ledger, tolerance) for ledger in ledgers.values()]
    return stored_form.text_of(dict(zip(_KEYS[VERSION], (FORMAT, VERSION, list(ledgers), plans), strict=True)))


def load(text: str | bytes, functions: Mapping[str, Callable[..., Any]]) -> tuple[dict[int, Ledger], float]:
    """The ledgers by the numbers of their frames, and the tolerance, of the plan of a clip or of a still."""
    document = stored_form.parse(text)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        ledger, tolerance = stored_form.load(document, functions)
        return {0: ledger}, tolerance
    try:
        version = checks.integer("version", document.get("version"), 1)
        if version > VERSION:
            raise ValueError(f"version is {version}, and this srdata reads up to {VERSION}. Upgrade it.")
        stored_form.check_keys(document, _KEYS[version], optional=())
        numbers, plans = _upgraded(document) if version == 1 else (document["numbers"], document["plans"])
        _check_list("numbers", numbers)
        if [checks.integer("numbers", number, 0, MAX_FRAMES) for number in numbers] != sorted({0, *numbers}):
            raise ValueError(f"numbers is {checks.brief(numbers)}. Give frame numbers that rise from 0.")
        if not (isinstance(plans, list) and len(plans) == len(numbers)):
            raise ValueError(f"plans is {checks.brief(plans)}. Give a list of one plan for each of {len(numbers)}.")
        loaded = [stored_form.load(plan, functions) for plan in plans]
        ledgers = {number: ledger for number, (ledger, _) in zip(numbers, loaded, strict=True)}
        _check_alike(ledgers, loaded[0][1])
        return ledgers, loaded[0][1]
    except AlignmentError as error:
        raise AlignmentError(f"The clip's plan: {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"The clip's plan: {error}") from None


def _check_list(name: str, numbers: Any) -> None:
    if not (isinstance(numbers, list) and 0 < len(numbers) <= MAX_FRAMES):
        raise ValueError(f"{name} is {checks.brief(numbers)}. Give a list of 1 to {MAX_FRAMES:,} frame numbers.")


def _upgraded(document: dict[str, Any]) -> tuple[list[int], list[Any]]:
    """Version 1 had the plans of stills, and the `order` in which they took the source's frames."""
    length = checks.integer("length", document["length"], 1, MAX_FRAMES)
    order = document["order"]
    plans = document["plans"]
    _check_list("order", order)
    if not (isinstance(plans, list) and len(plans) in (1, len(order))):
        raise ValueError(f"plans is {checks.brief(plans)}. Give a list of one plan, or of {len(order)}.")
    frames = [checks.integer("order", frame, 0, length - 1) for frame in order]
    kinds = []
    while len(frames) > length and len(frames) % 2 == 0 and frames == frames[::-1]:
        frames = frames[: len(frames) // 2]
        kinds.append("mirror_frames")
    if frames != list(range(length)):
        if frames[::-1] != list(range(length)):
            raise ValueError(f"order is {checks.brief(order)}. Give all the frames, perhaps reversed or mirrored.")
        kinds.insert(0, "reverse_frames")

    def of_clip(plan: Any) -> Any:
        if not (isinstance(plan, dict) and isinstance(plan.get("steps"), list)):
            return plan  # reading it says what is wrong
        shapes = {name: [length, *plan[name]] for name in ("shape", "lr_shape") if isinstance(plan.get(name), list)}
        return plan | shapes | {"steps": [{"step": kind, "on": BOTH} for kind in kinds] + plan["steps"]}

    return list(range(len(plans))), list(map(of_clip, plans))


def _check_alike(ledgers: Mapping[int, Ledger], tolerance: float) -> None:
    first = _in_common(ledgers[0])
    for number, ledger in ledgers.items():
        ledger.check_alignment(tolerance)
        if (own := _in_common(ledger)) != first:
            raise unlike_first(number, moves=own[0] != first[0])


def _in_common(ledger: Ledger) -> tuple[object, object]:
    """What all frames must agree in, so that a stretch of one can follow that of another: places, and then streams."""
    places: list[object] = [ledger.origin, ledger.version, ledger.result(0), ledger.result(1), ledger.hr, ledger.pixels]
    places.append(ledger.stretch_at(ledger.shared_steps()))
    streams = []
    so_far = Ledger(ledger.origin)
    for target, step in ledger.steps:
        if step.is_stream:
            streams.append((step, so_far.result(1), len(so_far.cuts)))
        elif step.across_frames:
            places.append((target, step, so_far.hr, so_far.lr.size, so_far.hr_pixels, so_far.pixels))
        so_far.add(step, target)
    return places, streams
