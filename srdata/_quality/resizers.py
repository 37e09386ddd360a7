"""Telling which library's resizer made an LR image, by making it again."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from srdata._base.levels import Levels
from srdata._cpu.resize import resize
from srdata._registration.measure import Shift, exact_shift
from srdata._tables import conventions, grids

_LEVEL = 1.01 / 255  # libraries round in their own ways, which moves a value by one 8-bit level
_STRAY_SHARE = 1e-3  # of the values, that may be further off
_FLOAT_NOISE = 1e-5
_EDGE = 5  # LR pixels that a border rule can reach

# Of resizers that give the same pixels, the first lends its name.
KNOWN: dict[str, dict[str, Any]] = {
    "MATLAB bicubic, symmetric border": {},
    "MATLAB bicubic, replicate border": {"border": "replicate"},
    "MATLAB bicubic on doubles, symmetric border": {"rounding": "once"},
    "MATLAB bicubic on doubles, replicate border": {"border": "replicate", "rounding": "once"},
    **{f"MATLAB {kernel}": {"kernel": kernel} for kernel in ("bilinear", "lanczos2", "lanczos3")},
    "Pillow bicubic": {"like": "pillow"},
    **{
        f"Pillow {kernel}": {"like": "pillow", "kernel": kernel}
        for kernel in ("bilinear", "lanczos3", "hamming", "box")
    },
    "OpenCV cubic, no antialiasing": {"like": "opencv"},
    "OpenCV linear, no antialiasing": {"like": "opencv", "kernel": "bilinear"},
    "OpenCV lanczos4, no antialiasing": {"like": "opencv", "kernel": "lanczos4"},
    "OpenCV area": {"like": "opencv", "kernel": "area"},
    "PyTorch bicubic on uint8, no antialiasing": {"like": "torch"},
    "PyTorch bicubic on floats, no antialiasing": {"like": "torch", "rounding": "once"},
    "PyTorch bilinear on uint8, no antialiasing": {"like": "torch", "kernel": "bilinear"},
    "PyTorch bilinear on floats, no antialiasing": {"like": "torch", "kernel": "bilinear", "rounding": "once"},
    "PyTorch area": {"like": "torch", "kernel": "area", "rounding": "once"},
    **{
        f"PyTorch or TensorFlow {kernel}, antialiased": {"like": "tensorflow", "kernel": kernel, "antialias": True}
        for kernel in ("bicubic", "bilinear", "lanczos3")
    },
    **{
        f"TensorFlow {kernel}, antialiased": {"like": "tensorflow", "kernel": kernel, "antialias": True}
        for kernel in ("lanczos5", "mitchell", "gaussian")
    },
    **{
        f"TensorFlow {kernel}, no antialiasing": {"like": "tensorflow", "kernel": kernel}
        for kernel in ("bicubic", "bilinear", "lanczos3", "lanczos5", "mitchell", "gaussian")
    },
    "TensorFlow 1 bicubic": {"like": "tf1"},
    "TensorFlow 1 bilinear": {"like": "tf1", "kernel": "bilinear"},
    "OpenCV, PyTorch or TensorFlow 1 nearest neighbour": {"like": "opencv", "kernel": "nearest"},
    "Pillow, MATLAB or TensorFlow nearest neighbour": {"like": "pillow", "kernel": "nearest"},
    **{
        f"{library} {kernel}, align_corners": {"like": like, "kernel": kernel, "grid": "corners", "rounding": "once"}
        for library, like, kernel in (
            ("PyTorch", "torch", "bicubic"),
            ("TensorFlow 1", "tf1", "bicubic"),
            ("PyTorch or TensorFlow 1", "torch", "bilinear"),
            ("TensorFlow 1", "tf1", "nearest"),
            ("TensorFlow 1", "tf1", "area"),
        )
    },
    **{
        f"PyTorch {kernel}, antialiased, align_corners": {
            "like": "torch",
            "kernel": kernel,
            "antialias": True,
            "grid": "corners",
            "rounding": "once",
        }
        for kernel in ("bicubic", "bilinear")
    },
}


class Match(NamedTuple):
    """The resizers that come closest to one LR image, all equally."""

    names: tuple[str, ...]  # away from the edges
    with_edges: tuple[str, ...]  # those of them that fit there too; none for a tile that was cut after resizing
    differing: float  # the share of values that they do not reproduce exactly
    shift: Shift  # what their grid does


def identify(hr: np.ndarray, lr: np.ndarray, candidates: Iterable[str], levels: Levels) -> Match | None:
    """The candidates that turn `hr` into `lr`, to within rounding. Both have one dtype and the same channels."""
    inner = tuple(slice(edge := min(_EDGE, side // 4), side - edge) for side in lr.shape[:2])
    scores = {}
    low = min(levels.black, float(lr.min()))
    high = max(levels.white, float(lr.max()))  # LR's maker may have clipped
    for name in candidates:
        made = resize(hr, lr.shape[:2], **KNOWN[name]).astype(np.float32).clip(low, high)
        difference = np.abs(np.subtract(made, lr, dtype=np.float32)) / levels.span
        if score := _score(difference[inner]):
            scores[name] = score, _score(difference)
    if not scores:
        return None
    best = min(score for score, _ in scores.values())
    wholes = {name: whole for name, (score, whole) in scores.items() if score == best}
    shifts = {grid_shift(hr.shape[:2], lr.shape[:2], conventions.resolve(**KNOWN[name])) for name in wholes}
    if len(shifts) > 1:  # a picture so plain that different grids agree on it says nothing about any of them
        return None
    # The right border rule makes the edges no worse than the rest.
    fitting = {name: whole for name, whole in wholes.items() if whole and whole[1] <= 2 * best[1]}
    with_edges = tuple(name for name, whole in fitting.items() if whole == min(fitting.values()))
    return Match(tuple(wholes), with_edges, best[1], shifts.pop())


def _score(difference: np.ndarray) -> tuple[float, float] | None:
    """The sum of the differences, and the share of values that have one. None if rounding cannot explain them."""
    if np.count_nonzero(difference > _LEVEL) > _STRAY_SHARE * difference.size:
        return None
    differing = difference[difference > _FLOAT_NOISE]
    return float(differing.sum(dtype=np.float64)), differing.size / difference.size


def grid_shift(size_in: tuple[int, ...], size_out: tuple[int, ...], method: conventions.Method) -> Shift:
    """The exact shift and drift of a resize."""
    edges = [
        grids.displacement(conventions.Axis(*lengths), method) or (0, 0)
        for lengths in zip(size_in, size_out, strict=True)
    ]
    shifts = [float(first + last) / 2 for first, last in edges]
    drifts = [float(last - first) for first, last in edges]
    return exact_shift(*shifts, *drifts)


def resize_call(*arguments: str, **options: Any) -> str:
    """The call of `srdata.resize` with these options, as source code."""
    written = (f"{name}={json.dumps(value) if isinstance(value, str) else value}" for name, value in options.items())
    return f"srdata.resize({', '.join([*arguments, *written])})"
