"""The library's exceptions, and the wording that its messages share."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType

# What other libraries call things, where the nearest spelling would be a wrong guess.
_OTHER_NAMES = {"reflect": "mirror", "edge": "replicate", "lanczos": "lanczos3", "pil": "pillow", "cv2": "opencv"}


class AlignmentError(ValueError):
    """LR would be shifted or stretched against HR, or their sizes do not fit one scale."""

    __module__ = "srdata"


class ImageError(ValueError):
    """An image or image file cannot be used. The message gives the reason, and `files` lists the unreadable ones."""

    __module__ = "srdata"

    def __init__(self, *args: object, files: Iterable[str] = ()) -> None:
        super().__init__(*args)
        self.files = list(files)


class SetupError(RuntimeError):
    """The environment keeps srdata from working. No file is at fault, so it is never counted as a file's fault."""


class Unreachable(OSError):
    """A remote file cannot be fetched. The file itself may be sound."""


def suggestion(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them all."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(str(word).lower()[:100], by_lower_case, n=1)
    if (meant := _OTHER_NAMES.get(str(word).lower())) in by_lower_case:
        close = [meant]
    if close:
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return f"Use one of: {', '.join(by_lower_case.values())}."


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise ModuleNotFoundError(
            f"{purpose} needs {module}, which is not installed. Run `pip install {module.replace('_', '-')}`, "
            f"or install srdata with its extra: srdata[{extra}].",
            name=module,
        ) from None
