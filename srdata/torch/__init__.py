"""srdata for PyTorch. Images are NCHW tensors."""

from srdata._base.errors import require

require("torch", extra="torch", purpose="srdata.torch")

from srdata.torch._dataset import Collate, PairDataset  # noqa: E402
from srdata.torch._degrade import degrade  # noqa: E402
from srdata.torch._evaluate import evaluate  # noqa: E402
from srdata.torch._filter import filter2d  # noqa: E402
from srdata.torch._loader import Loader, loader  # noqa: E402
from srdata.torch._metrics import psnr, ssim  # noqa: E402
from srdata.torch._mixing import cutblur, cutmix, mixup  # noqa: E402
from srdata.torch._resize import resize  # noqa: E402
from srdata.torch._samplers import KeySampler  # noqa: E402
from srdata.torch._shuffle import pixel_shuffle, pixel_unshuffle  # noqa: E402
from srdata.torch._upscale import upscale  # noqa: E402

__all__ = [
    "Collate",
    "KeySampler",
    "Loader",
    "PairDataset",
    "cutblur",
    "cutmix",
    "degrade",
    "evaluate",
    "filter2d",
    "loader",
    "mixup",
    "pixel_shuffle",
    "pixel_unshuffle",
    "psnr",
    "resize",
    "ssim",
    "upscale",
]
