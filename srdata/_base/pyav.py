"""PyAV, and the one way in which it converts colours without error."""

from types import ModuleType
from typing import Any, BinaryIO

from srdata._base.errors import SetupError, require


def load_av(purpose: str) -> ModuleType:
    av = require("av", extra="video", purpose=purpose)
    if _major_version(av) < 18:
        raise SetupError(f"{purpose} needs PyAV 18 or later, and found {av.__version__}. Run `pip install -U av`.")
    return av


def open_video(av: ModuleType, file: BinaryIO) -> Any:
    # A file may be a playlist in disguise, which must not lead to other files or to the network.
    options: dict[str, object] = {"container_options": {"protocol_whitelist": "none"}}
    if _major_version(av) == 18:  # it refuses titles that are not UTF-8; later ones read them, and lack the option
        options["metadata_errors"] = "ignore"
    return av.open(file, "r", **options)


def converted(reformatter: Any, frame: Any, format: str, **options: Any) -> Any:
    """The default conversion darkens by a level, and its bytes depend on the CPU."""
    how = load_av("Video").video.reformatter.Interpolation
    exact = how.BICUBIC | how.ACCURATE_RND | how.BITEXACT | how.FULL_CHR_H_INT | how.FULL_CHR_H_INP
    return reformatter.reformat(frame, format=format, interpolation=exact, threads=1, **options)


def _major_version(av: ModuleType) -> int:
    return int(av.__version__.partition(".")[0])
