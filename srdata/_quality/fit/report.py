"""What either fit hands to the command."""

from typing import NamedTuple

import numpy as np

from srdata._pipeline.pipeline import Pipeline


class TitledImage(NamedTuple):
    title: str
    image: np.ndarray  # (H, W, C), with white at 255


class Fitted(NamedTuple):
    pipeline: Pipeline
    report: str
    comparisons: list[list[TitledImage]]  # each is a real picture, and then made ones
    has_pairs: bool = False  # whether the pictures of a comparison show one scene
