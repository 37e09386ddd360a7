"""Opening two sets of images as pairs, without refusing those that have faults."""

from pathlib import Path
from typing import Any, NamedTuple

from srdata._images.decoding import Facts, Reading, check_reading
from srdata._sources.files import Files
from srdata._sources.manifest import DESCRIPTION, check_finished
from srdata._sources.match_names import Pairing
from srdata._sources.open import open_place, open_source
from srdata._sources.pack import Pack
from srdata._sources.pages import PageItems
from srdata._sources.pairs import Pairs, match_by_name, split_by_role
from srdata._sources.source import Source, facts_of


class Matched(NamedTuple):
    """The images that have a partner, in matching order, and the names of those that do not."""

    hr: Source
    lr: Source | None  # None where the items of `hr` are already pairs
    pairing: Pairing

    def names(self, index: int) -> tuple[str, str]:
        return self.hr.name(index), (self.hr if self.lr is None else self.lr).name(index)

    def facts(self, index: int) -> tuple[Facts, ...]:
        """Of HR, and of LR."""
        return facts_of(self.hr, index) + (() if self.lr is None else facts_of(self.lr, index))

    def read(self, index: int) -> Any:
        """(hr, lr). The error for a pair that cannot be read names every file at fault."""
        images, errors = [], []
        for source in (self.hr, self.lr):
            try:
                if source is not None:
                    images.append(source[index])
            except (ValueError, OSError) as error:
                errors.append(str(error))
        if errors:
            raise ValueError(" ".join(errors))
        return images[0] if self.lr is None else tuple(images)


def match(hr_path: Path, lr_path: Path, pages: str | None = None) -> Matched:
    """Pair by name as `open_source` does, with the channels as stored."""
    hr, lr, pairing = _match_files(hr_path, lr_path, check_reading(None, pages))
    if pages == "items":
        PageItems(Pairs(hr, lr))  # refuses stacks of different lengths
        return Matched(PageItems(hr), PageItems(lr), pairing)
    return Matched(hr, lr, pairing)


def _match_files(hr_path: Path, lr_path: Path, reading: Reading) -> tuple[Source, Source, Pairing]:
    hr = _open_files(hr_path, reading)
    lr = hr if lr_path.exists() and hr_path.samefile(lr_path) else _open_files(lr_path, reading)
    if len(hr) == len(lr) == 1 and hr_path.is_file() and lr_path.is_file():  # the caller has paired these
        return hr, lr, Pairing([(hr.name(0), lr.name(0))], [], [], [])
    hr_is_list, lr_is_list = (isinstance(s, Files) and path.is_file() for s, path in ((hr, hr_path), (lr, lr_path)))
    if hr is lr:
        hr, lr = split_by_role(hr)
    return match_by_name(hr, lr, hr_is_list=hr_is_list, lr_is_list=lr_is_list, repeats=False)


def open_single(path: Path, pages: str | None = None) -> Source:
    """A source of single images."""
    files = _open_files(path, check_reading(None, pages))
    return PageItems(files) if pages == "items" else files


def _open_files(path: Path, reading: Reading) -> Source:
    if is_generated(path) or _holds_pairs(source := open_place(path, reading)):
        raise ValueError(f"{path} holds pairs. Give a set of single images here, such as one folder of them.")
    return source


def open_paired(path: Path, lr_name: str | None = None, pages: str | None = None) -> Matched:
    """A source that pairs its own images: a generated dataset, a list, a pack, or names like 1_HR and 1_LR."""
    reading, generated = check_reading(None, pages), is_generated(path)
    source = open_source(path, lr_name, None) if generated else open_place(path, reading)
    if _holds_pairs(source):
        has_stacks = pages == "items" and not (generated or isinstance(source, Pack))
        return Matched(PageItems(source) if has_stacks else source, None, Pairing([], [], [], []))
    if split_by_role(source)[0] is source:
        raise ValueError(f"{path} holds single images, not pairs. Give the LR images too: srdata check HR LR")
    return match(path, path, pages)


def is_generated(path: Path) -> bool:
    """An unfinished dataset is refused here, since that matters more than how it was given."""
    if found := (path / DESCRIPTION).exists():
        check_finished(path)
    return found


def _holds_pairs(source: Source) -> bool:
    try:
        return source.headers(0)[1] is not None
    except (ValueError, OSError):  # sources of pairs vouch for their headers on opening, so this is a single file
        return False
