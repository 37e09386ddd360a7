"""Plans as JSON. A plan that is read passes every check that the transforms would have made."""

import dataclasses
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.arrays import INT16, WHITE, check_shape
from srdata._base.errors import suggestion
from srdata._base.levels import check_levels
from srdata._base.limits import MAX_SIDE
from srdata._plan.ledger import Ledger, allow_shift_of, tolerance_of
from srdata._plan.pixels import check_alpha, check_nodata, pixel_format
from srdata._plan.script import HR, LR, TARGETS, VERSION, extent_of, origin_of
from srdata._plan.step import KINDS, Step, stored_defaults, stored_fields
from srdata._plan.steps import channels, codecs, warp

FORMAT = "srdata-plan"
_KEYS = ("format", "version", "shape", "lr_shape", "dtype", "white_level", "allow_shift", "steps")


def dump(ledger: Ledger, tolerance: float) -> str:
    return text_of(document_of(ledger, tolerance))


def document_of(ledger: Ledger, tolerance: float) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for _, step in ledger.steps:
        if isinstance(step, codecs.Function) and named.setdefault(step.name, step.function) != step.function:
            raise ValueError(f"Two functions are called {step.name!r}, and JSON holds only names. Give each a name=.")
    steps = [{"step": step.kind, "on": target, **_values(step)} for target, step in ledger.steps]
    pixels = ledger.origin.pixels
    source = ledger.shape, ledger.lr_shape, pixels.dtype.name, pixels.levels.white
    document = dict(zip(_KEYS, (FORMAT, ledger.version, *source, allow_shift_of(tolerance), steps), strict=True))
    if pixels.levels.black or pixels.dtype == INT16:
        document["black_level"] = pixels.levels.black
    if pixels.has_alpha:
        document["alpha"] = "premultiply"
    if pixels.nodata is not None:
        document["nodata"] = pixels.nodata
    return document


def text_of(document: dict[str, Any]) -> str:
    return json.dumps(_plain(document), separators=(",", ":"))


def _plain(value: Any) -> Any:
    """Whole numbers as integers, so that equal plans have equal text."""
    if isinstance(value, Step):
        return _plain({"step": value.kind, **_values(value)})
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _values(step: Step) -> dict[str, Any]:
    held = {name: getattr(step, name) for name in stored_fields(step)}
    defaults = stored_defaults(step)
    return {name: value for name, value in held.items() if name not in defaults or value != defaults[name]}


def parse(text: str | bytes) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The plan is not JSON ({error}). Pass the text that Plan.to_json gave.") from None


def load(document: object, functions: Mapping[str, Callable[..., Any]]) -> tuple[Ledger, float]:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"The JSON does not have the format {FORMAT!r}. Pass the text that Plan.to_json gave.")
    place = "The plan"
    try:
        if checks.integer("version", document.get("version"), 1) > VERSION:
            raise ValueError(f"version is {document['version']}, and this srdata reads up to {VERSION}. Upgrade it.")
        check_keys(document, _KEYS, optional=("black_level", "alpha", "nodata"))
        shape = _shape("shape", document["shape"])
        pixels = pixel_format(
            extent_of(shape).channels,
            np.dtype(checks.one_of("dtype", document["dtype"], [dtype.name for dtype in WHITE])),
            *check_levels(document.get("black_level"), document["white_level"]),
            check_alpha(document.get("alpha")),
            check_nodata("nodata", document.get("nodata")),
        )
        tolerance = tolerance_of("allow_shift", document["allow_shift"])
        if not isinstance(document["steps"], list):
            raise ValueError(f"steps is {checks.brief(document['steps'])}. Give a list.")
        lr_shape = None if document["lr_shape"] is None else _shape("lr_shape", document["lr_shape"])
        warped = any(isinstance(entry, dict) and entry.get("step") == warp.Warp.kind for entry in document["steps"])
        ledger = Ledger(origin_of(shape, pixels, lr_shape, warped=warped))
        ledger.version = document["version"]
        for number, entry in enumerate(document["steps"], 1):
            place = f"Step {number} of the plan"
            _add_step(ledger, entry, functions)
        if ledger.hr_pixels.with_channels(0) != ledger.pixels.with_channels(0):
            raise ValueError("it makes floats of only one image. Give the other a value_window step too.")
        if ledger.is_integer and not (ledger.hr_integral and ledger.lr_integral):
            raise ValueError("it leaves an integer image unrounded. End the plan with a quantize step.")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from None
    return ledger, tolerance


def _read_step(entry: Any, *, is_inner: bool = False) -> Step:
    """An inner one is that of a channel, and is on the image that its outer step is on."""
    if not isinstance(entry, dict):
        raise ValueError(f"it is {checks.brief(entry)}. Give an object.")
    kind = KINDS[checks.one_of("step", entry.get("step"), KINDS)]
    fields = stored_fields(kind)
    defaults = stored_defaults(kind)
    required = ["step"] if is_inner else ["step", "on"]
    check_keys(entry, required + [name for name in fields if name not in defaults], optional=defaults)
    if kind is channels.PerChannel and isinstance(entry["steps"], list) and not is_inner:
        entry = entry | {"steps": [_read_step(each, is_inner=True) for each in entry["steps"]]}
    return kind(**{name: check(name, entry[name]) for name, check in fields.items() if name in entry})


def _add_step(ledger: Ledger, entry: Any, functions: Mapping[str, Callable[..., Any]]) -> None:
    step = _read_step(entry)
    target = checks.one_of("on", entry["on"], TARGETS)
    if isinstance(step, codecs.Function):
        step = dataclasses.replace(step, function=functions.get(step.name))
    if target != LR:
        step.check(ledger.hr, ledger.hr_integral, ledger.hr_pixels)
    if target != HR:
        step.check(ledger.lr, ledger.lr_integral, ledger.pixels)
    ledger.add(step, target)


def check_keys(entry: dict[str, Any], required: Collection[str], optional: Collection[str]) -> None:
    known = [*required, *optional]
    for key in entry:
        if key not in known:
            raise ValueError(f"the key {checks.brief(key)} is not known. {suggestion(key, known)}")
    for key in required:
        if key not in entry:
            raise ValueError(f"the key {key!r} is missing. Add it.")


def _shape(name: str, value: Any) -> tuple[int, ...]:
    if not isinstance(value, list):
        raise ValueError(f"{name} is {checks.brief(value)}. Give [height, width] or [height, width, channels].")
    shape = tuple(checks.integer(name, side, 1, MAX_SIDE) for side in value)
    check_shape(shape[len(shape) == 4 :], name)
    return shape
