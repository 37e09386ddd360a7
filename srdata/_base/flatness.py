"""What `skip_flat` measures."""

import numpy as np


def detail(image: np.ndarray, white: float) -> float:
    """The mean absolute difference between neighbouring values, down and across, in 1/255 of white."""
    values = image if image.dtype.kind == "f" else image.astype(np.int32)
    steps = [np.abs(np.diff(values, axis=axis)) for axis in (0, 1)]
    total = sum(float(each.sum(dtype=np.float64)) for each in steps)
    return total / max(1, sum(each.size for each in steps)) * 255 / white
