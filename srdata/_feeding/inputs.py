"""What the engine is given to make a batch, on the CPU or on a device."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.notices import Tell
from srdata._feeding.fields import Fields
from srdata._pipeline.percentiles import Percentiles
from srdata._pipeline.pipeline import Pipeline

MOST_PATCHES = 4096


class Patching(NamedTuple):
    patches: int = 1
    skip_flat: float | None = None
    small: str = "error"
    min_valid: float | None = None


def check_patching(patches: int, skip_flat: float | None, small: str, min_valid: float | None) -> Patching:
    return Patching(
        checks.integer("patches", patches, 1, MOST_PATCHES),
        None if skip_flat is None else checks.number("skip_flat", skip_flat, 0, 255, above=True),
        checks.one_of("small", small, ("error", "pad", "skip")),
        None if min_valid is None else checks.number("min_valid", min_valid, 0, 1),
    )


class VisitOrigin(NamedTuple):
    """Where a visit's images come from."""

    tell: Tell
    column: Callable[[str], Any]  # the value of a field that is not the plan's
    has_alpha: Callable[[], bool]  # whether its file or its PIL image declares that
    percentiles: Callable[[], Percentiles]
    valid_mask: Callable[[], Any]  # the source's mask of that name, or None
    blamed: Callable[[Exception], Exception]  # an error again, with the item's name, its epoch and its index


class Inputs(NamedTuple):
    """Each list and array has an entry for each visit, and a visit gives `patching.patches` rows of the batch."""

    images: Sequence[Sequence[Any]]  # as from `as_sources`: one image or clip, or HR and LR. Nothing may write to them
    pipelines: Sequence[Pipeline]
    parts: np.ndarray  # which of the pipelines draws, with its own seed
    epochs: np.ndarray  # that it draws with, as int64
    draw_indices: np.ndarray  # likewise. In a mix they are not the batch's
    indices: np.ndarray  # the batch's `index`
    nodata: Sequence[float | None]  # that its file declares
    patching: Patching
    fields: Fields | None
    origin: Callable[[int], VisitOrigin]  # of the visit at a place. It costs microseconds, so it is made only on demand


def named_error(error: Exception, name: str, epoch: int | None, index: int | None) -> Exception:
    """The error again, with what is needed to find its sample and to make it once more."""
    counts = "".join(f", {what} {count}" for what, count in (("epoch", epoch), ("index", index)) if count is not None)
    try:
        return type(error)(f"{name}{counts}: {error}")
    except TypeError:  # its class takes other arguments
        return RuntimeError(f"{name}{counts}: {error!r}")
