"""Going on past files that cannot be read."""

import logging

import numpy as np

from srdata._base.errors import ImageError, Unreachable
from srdata._base.notices import Notice, WarnOnce
from srdata._base.wording import printable
from srdata._sources.faults import SKIP_REMEDY
from srdata._sources.source import Source, facts_table, label_of, table_of

_SKIPPED = Notice("Skipped, since it cannot be read", "")
_log = logging.getLogger("srdata")


def is_files_fault(error: Exception) -> bool:
    """A server that is down, or a bug in a user's dataset, must not pass for a damaged file."""
    return isinstance(error, (ImageError, OSError)) and not isinstance(error, Unreachable)


def with_remedy(error: Exception, name: str) -> Exception:
    """A file's fault, which now names the way past it."""
    error.args = (f"{error} {SKIP_REMEDY}",)
    if isinstance(error, ImageError):
        error.files = [name]
    return error


def tell_skipped(name: str, error: object, warn_once: WarnOnce) -> None:
    """Once for each name, also among forked workers."""
    if warn_once.is_new(_SKIPPED, name):
        reason = str(error) if name.rpartition("/")[2] in str(error) else f"{name}: {error}"
        _log.warning("%s", printable(f"{_SKIPPED.what}: {reason}"))


def with_headers(source: Source) -> np.ndarray:
    """For each item, whether its header can be read. The others are named, and some must be left."""
    found = facts_table(source, np.arange(len(source)))
    if found.errors and len(found.errors) == len(source):
        names = map(source.name, found.errors)
        raise ImageError(f"Nothing in {label_of(source)} can be read. {found.errors[0]}", files=names)
    for index in sorted(found.errors):
        tell_skipped(source.name(index), found.errors[index], table_of(source).warn_once)
    return found.which >= 0
