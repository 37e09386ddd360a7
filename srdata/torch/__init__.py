"""srdata for PyTorch. Images are NCHW tensors."""

from srdata._base.errors import require

require("torch", extra="torch", purpose="srdata.torch")

from srdata.torch._dataset import Collate, PairDataset  # noqa: E402
from srdata.torch._loader import loader  # noqa: E402

__all__ = ["Collate", "PairDataset", "loader"]
