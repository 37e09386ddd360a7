"""Where srdata keeps what it can make again, out of other users' reach."""

import contextlib
import errno
import os
import tempfile
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    """The folder `name` in the user's cache, made if need be. Raises OSError where that cannot be done."""
    chosen = os.environ.get("XDG_CACHE_HOME")  # platformdirs does not heed it on every system
    try:
        root = Path(chosen, "srdata") if chosen else platformdirs.user_cache_path("srdata", appauthor=False)
    except RuntimeError as error:
        raise FileNotFoundError(f"There is no cache folder ({error}). Set XDG_CACHE_HOME.") from None
    if not chosen and not root.is_absolute():
        raise FileNotFoundError("This user has no home, and so no cache folder. Set XDG_CACHE_HOME.")
    return private_folder(root.absolute(), name)


def private_folder(parent: Path, name: str) -> Path:
    """A folder that only this user can enter, made if need be. Users who share `parent` each get their own."""
    parent.mkdir(parents=True, exist_ok=True)
    user = os.getuid() if hasattr(os, "getuid") else 0  # Windows gives every file the owner 0
    for folder in (parent / name, parent / f"{name}-{user}"):
        folder.mkdir(0o700, exist_ok=True)
        status = folder.stat()
        if status.st_uid == user or status.st_uid == _owner_of_new_files(folder):
            if status.st_mode & 0o077:
                with contextlib.suppress(OSError):  # some file systems have no modes
                    folder.chmod(0o700)
            return folder
    raise PermissionError(errno.EACCES, "It belongs to another user", str(folder))


def _owner_of_new_files(folder: Path) -> int | None:
    """Network drives may give a user's files to another number than the user's own."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            return os.fstat(file.fileno()).st_uid
    except OSError:
        return None
