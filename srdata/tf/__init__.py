"""srdata for TensorFlow. Images are NHWC tensors, and pairs are `(lr, hr)`, as Keras expects."""

from srdata._base.errors import require

require("tensorflow", extra="tf", purpose="srdata.tf")

from srdata.tf import layers  # noqa: E402
from srdata.tf._dataset import dataset  # noqa: E402
from srdata.tf._map import map_fn  # noqa: E402
from srdata.tf._resize import resize  # noqa: E402
from srdata.tf._shuffle import pixel_shuffle, pixel_unshuffle  # noqa: E402

__all__ = ["dataset", "layers", "map_fn", "pixel_shuffle", "pixel_unshuffle", "resize"]
