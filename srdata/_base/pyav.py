"""PyAV, and the one way in which it converts colours without error."""

from types import ModuleType
from typing import Any

from srdata._base.errors import SetupError, require


def load_av(purpose: str) -> ModuleType:
    av = require("av", extra="video", purpose=purpose)
    if int(av.__version__.partition(".")[0]) < 18:
        raise SetupError(f"{purpose} needs PyAV 18 or later, and found {av.__version__}. Run `pip install -U av`.")
    return av


def converted(reformatter: Any, frame: Any, format: str, **options: Any) -> Any:
    """The default conversion darkens by a level, and its bytes depend on the CPU."""
    how = load_av("Video").video.reformatter.Interpolation
    exact = how.BICUBIC | how.ACCURATE_RND | how.BITEXACT | how.FULL_CHR_H_INT | how.FULL_CHR_H_INP
    return reformatter.reformat(frame, format=format, interpolation=exact, threads=1, **options)
