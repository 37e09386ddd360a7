"""The limits that a picture's measures must keep, and the reason that each gives."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from srdata._base import checks

UNREADABLE, DUPLICATE, LEAK = "unreadable", "duplicate", "leak"


class Limit(NamedTuple):
    option: str  # min_ or max_, and then the measure
    reason: str
    default: float
    largest: float
    meaning: str

    @property
    def measure(self) -> str:
        return self.option[4:]

    @property
    def is_upper(self) -> bool:
        return self.option.startswith("max_")

    def excess(self, values: np.ndarray, threshold: float) -> np.ndarray:
        """Positive for the values that fail. NaN, for a measure that does not apply, is not."""
        return (values - np.float32(threshold)) * (1 if self.is_upper else -1)


# A picture gets the reason of the first that it fails.
LIMITS = (
    Limit("min_side", "small", 256, 1e9, "The shorter side, in pixels."),
    Limit("min_contrast", "flat", 0.75, 255, "The local contrast of a 32x32 thumbnail, in levels of 255."),
    Limit("min_quality", "blocky", 80, 100, "The JPEG quality that the pixels show; 100 if they show none."),
    Limit("max_softness", "soft", 21, 1000, "The steepest fall of detail in the sharpest parts, in dB."),
    Limit("max_ripple", "soft", 10, 1000, "The periodic trace that enlarging leaves, in percent."),
    Limit("max_bars", "bars", 0.02, 1, "The share of the height or of the width that bars take."),
    Limit("min_motion", "static", 0, 255, "The mean change within a clip, in levels of 255."),
)
LIKENESS = Limit("max_likeness", DUPLICATE, 0.75, 1, "The correlation of edges with another picture, up to 1.")
REASONS = (UNREADABLE, *dict.fromkeys(limit.reason for limit in LIMITS), DUPLICATE, LEAK)
DEFAULTS = {limit.option: limit.default for limit in (*LIMITS, LIKENESS)}

Thresholds = dict[str, float]  # by option


def check_thresholds(arguments: Mapping[str, object]) -> Thresholds:
    return {
        limit.option: checks.number(limit.option, arguments[limit.option], 0, limit.largest)
        for limit in (*LIMITS, LIKENESS)
    }
