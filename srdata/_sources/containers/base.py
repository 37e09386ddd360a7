"""What every container has."""

import abc
import contextlib
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, NamedTuple

import numpy as np

from srdata._images.images import IMAGE_SUFFIXES
from srdata._images.video import VIDEO_SUFFIXES
from srdata._sources.containers.storage import Disk, File
from srdata._sources.folders import images_among, no_images, suffix_of, visible
from srdata._sources.names import Names
from srdata._sources.patterns import Pattern, is_pattern

PLACES_IN_WORDS = (
    "a folder of images, a pattern, a list file, a zip, tar or Parquet file, an LMDB, a pack or a generated dataset"
)


class Listing(NamedTuple):
    """Some image or video files of a container."""

    container: "Container"
    keys: Sequence[str]
    label: str
    prefix: str = ""  # that the keys share, and the items' names leave out
    pattern: Pattern | None = None  # that those names match
    own_names: Sequence[str] | None = None  # where the keys are no names
    is_folder: bool = False  # of which no file was picked

    def names(self) -> list[str]:
        if self.own_names is not None:
            return list(self.own_names)
        return [key[len(self.prefix) :] for key in self.keys] if self.prefix else list(self.keys)

    def name(self, row: int) -> str:
        return self.keys[row][len(self.prefix) :] if self.own_names is None else self.own_names[row]

    def compact(self) -> "Listing":
        return self._replace(keys=Names.of(self.keys), own_names=self.own_names and Names.of(self.own_names))


def missing(place: str) -> FileNotFoundError:
    return FileNotFoundError(f"{place} does not exist. Give {PLACES_IN_WORDS}.")


class Container(abc.ABC):
    """Files by their relative, slash-separated names. It can be pickled, and shared by threads and forked workers.

    A new kind defines the four abstract methods and how it is recognised, and joins CONTAINERS in locator.py.
    """

    suffix: ClassVar[str] = ""  # of the files that `of_files` opens
    sidecars: ClassVar[tuple[str, ...]] = ()  # the endings of the files beside images that give fields unasked
    label: str  # what messages call it. It holds no credentials
    root: Path | None = None  # the folder, if its files lie loose on the disk
    is_remote = False
    shards_at_once = 8  # how many shards an order may draw on together

    @classmethod
    def of_files(cls, files: list[File], storage: Disk, label: str) -> "Container":
        """Open one file that has its `suffix`, or several as shards."""
        raise NotImplementedError

    @classmethod
    def at(cls, path: Path) -> "Container | None":
        """Open a local place, if it is of a kind that no suffix shows."""
        return None

    @abc.abstractmethod
    def find(self, glob: str) -> list[str]:
        """The sorted names of at least those files that match."""

    @abc.abstractmethod
    def has(self, name: str) -> bool: ...

    @abc.abstractmethod
    def read(self, name: str) -> bytes: ...

    @abc.abstractmethod
    def stamps(self, names: Sequence[str]) -> np.ndarray:
        """Two numbers for each name: which file it leads to, and one that changes with the content. 0 if not known."""

    def open(self, name: str, *, in_parts: bool = False) -> BinaryIO:
        return io.BytesIO(self.read(name))

    def size_in_parts(self, name: str) -> int:
        """The bytes of a file, if opening it `in_parts` reads only what is asked for. Otherwise 0."""
        return 0

    def stream(self, name: str) -> BinaryIO:
        """Open a large file, of which only parts will be read."""
        return self.open(name)

    def listing(self, inner: str, label: str, as_footage: bool) -> Listing:
        """The images of a file, a folder or a pattern within it."""
        if inner and self.has(inner):
            return Listing(self, [inner], label, inner[: inner.rfind("/") + 1])
        if is_pattern(inner):
            return self._matching(inner, label, as_footage)
        prefix = f"{inner}/" if inner else ""
        if not (under := [name for name in self.find("**") if name.startswith(prefix)]):
            raise missing(label)
        if not (keys := images_among(under, label, as_footage=as_footage)):
            raise no_images(label, under)
        return Listing(self, keys, label, prefix, is_folder=True)

    def parts(self, listing: Listing, named: set[str]) -> dict[str, Listing]:
        """The images by their titles, in matching order, if each sample has several. The user has `named` some."""
        return {}

    def fields(self) -> dict[str, Callable[[int], Any]]:
        """For each column of metadata that it holds, a function of the row."""
        return {}

    def _matching(self, text: str, label: str, as_footage: bool) -> Listing:
        folders = itertools.takewhile(lambda part: not is_pattern(part), text.split("/")[:-1])
        fixed = "".join(f"{part}/" for part in folders)
        pattern = Pattern(text[len(fixed) :])
        names = visible(name[len(fixed) :] for name in self.candidates(text) if name.startswith(fixed))
        found = list(filter(pattern.readings, names))
        images = [fixed + name for name in found if suffix_of(name) in IMAGE_SUFFIXES]
        videos = [fixed + name for name in found if suffix_of(name) in VIDEO_SUFFIXES]
        if keys := (videos or images) if as_footage else (images or videos):
            return Listing(self, keys, label, fixed, pattern)
        # A pattern may match folders of frames, as in "*/truth".
        if not suffix_of(text) and not text.endswith("/{file}.*"):
            with contextlib.suppress(FileNotFoundError):
                return self._matching(f"{text}/{{file}}.*", label, as_footage)
        example = next((f", which has files such as {name}" for name in self.find(f"{fixed}*")[:1]), "")
        raise FileNotFoundError(
            f"{label} does not exist, and as a pattern it matches no image in {self.label}{example}."
        )

    def candidates(self, pattern: str) -> list[str]:
        """The sorted names of at least those files that match one of srdata's patterns."""
        return self.find(Pattern(pattern).glob)

    def describe(self, name: str) -> str:
        return f"{name} in {self.label}"

    def paths(self, names: Sequence[str], place: str) -> Iterator[Path]:
        """What holds these files on the local disk. `place` is what the user gave to find them."""
        return iter(())

    def shards(self, names: Sequence[str]) -> np.ndarray | None:
        """For each name, the file that holds it and the part of that file, where it pays to read those together."""
        return None

    @property
    def location(self) -> str:
        """What tells it from others, from any working directory."""
        return self.label


class Indexed(Container):
    """A container that has listed all its files, with a row of numbers for each. The first two are its stamps."""

    def __init__(self, names: list[str], rows: np.ndarray) -> None:
        order = sorted(range(len(names)), key=names.__getitem__)
        self._names = Names.of(names[at] for at in order)
        self._rows = rows[order]

    def find(self, glob: str) -> list[str]:
        return list(self._names)

    def has(self, name: str) -> bool:
        return self._names.place_of(name) is not None

    def stamps(self, names: Sequence[str]) -> np.ndarray:
        return self._rows_of(names)[:, :2]

    def _row(self, name: str) -> list[int]:
        if (place := self._names.place_of(name)) is None:
            raise FileNotFoundError(f"{self.describe(name)} does not exist.")
        return self._rows[place].tolist()

    def _rows_of(self, names: Sequence[str]) -> np.ndarray:
        if 20 * len(names) < len(self._names):
            return np.array(list(map(self._row, names)), np.int64).reshape(-1, self._rows.shape[1])
        places = {name: place for place, name in enumerate(self._names)}
        return self._rows[[places[name] for name in names]]
