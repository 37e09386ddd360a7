"""Finding the source images, and keeping the output away from them."""

import os
from collections import Counter
from pathlib import Path

from srdata._base.files import real_path
from srdata._base.telling import Notice
from srdata._images.images import IMAGE_SUFFIXES
from srdata._sources.folders import require_images, suffix_of
from srdata._sources.listfile import locate, read_list
from srdata._sources.lmdb import DATA_FILE
from srdata._sources.manifest import DESCRIPTION, refuse_unfinished
from srdata._sources.pack import is_pack
from srdata._sources.roles import tell_of_mixed_roles

_KINDS = "Give a folder of images, a list file or one image."
_REPEATED = Notice("Pairs are made only once for repeats of", "List each once; `copies` makes more draws of all.")


def find_sources(src: Path, out: Path) -> tuple[Path, list[str]]:
    """An absolute folder, and the sorted names of the source images within it."""
    if not src.exists():
        raise FileNotFoundError(f"{src} does not exist. {_KINDS}")
    if (src / DESCRIPTION).exists():
        raise ValueError(f"{src} is a generated dataset, with LR images among the rest. Give its sources, or its hr.")
    if (src / DATA_FILE).exists() or not (src.is_dir() or src.is_file()) or (src.is_file() and is_pack(src)):
        raise ValueError(f"{src} is a database, pack or device, and pairs are made from image files. {_KINDS}")
    refuse_unfinished(src)
    if src.is_dir():
        _refuse_inside(out, src)
        root, names = src, require_images(src)
        tell_of_mixed_roles(names, src)
    elif suffix_of(src.name) in IMAGE_SUFFIXES:
        root, names = src.parent, [src.name]
    else:
        root, names = _listed(src)
    _check_apart(root, names, out, is_walked=src.is_dir())
    return root.absolute(), names


def is_behind_broken_link(root: Path, name: str) -> bool:
    return any((root / folder).is_symlink() and not (root / folder).exists() for folder in Path(name).parents)


def _listed(path: Path) -> tuple[Path, list[str]]:
    root, listed = locate(path, read_list(path))
    if listed.lr:
        raise ValueError(f"{path} lists ready-made pairs, and LR is what is to be made. List only the HR images.")
    paths = Counter(os.path.normpath(root / name) for name in listed.hr)
    if repeated := [each for each, count in paths.items() if count > 1]:
        _REPEATED.warn(len(repeated), path, Path(repeated[0]).name)
    if not all(Path(each).is_relative_to(root) for each in paths):
        root = Path(os.path.commonpath([Path(each).parent for each in paths]))
    return root, sorted(Path(each).relative_to(root).as_posix() for each in paths)


def _check_apart(root: Path, names: list[str], out: Path, *, is_walked: bool) -> None:
    """Links can put a source inside the output, or the output inside a folder of sources, under any name."""
    real_out = real_path(out)
    folders = {above for folder in {name.rpartition("/")[0] for name in names} for above in Path(folder, "x").parents}
    links = [name for name in names if (root / name).is_symlink()]
    for name in [*sorted(map(str, folders)), *links]:
        if is_walked:
            _refuse_inside(out, root / name)
        if Path(os.path.realpath(root / name)).is_relative_to(real_out):
            raise ValueError(f"{root / name} is a source, and lies inside the output {out}. Write somewhere else.")


def _refuse_inside(out: Path, folder: Path) -> None:
    if real_path(out).is_relative_to(os.path.realpath(folder)):
        raise ValueError(
            f"The output {out} lies inside the sources in {folder}, where its files would be taken for more sources. "
            "Write beside that folder instead."
        )
