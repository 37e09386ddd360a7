"""What a generated dataset says about itself. docs/formats.md gives the format.

The description holds the settings, and the manifest has one line of JSON for each source. Either may come from
anywhere, so every field is checked, and no path may lead out of the dataset.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from srdata._base import checks
from srdata._base.arrays import WHITE
from srdata._base.errors import ImageError
from srdata._base.limits import MAX_FRAMES, MAX_SIDE
from srdata._images.formats.stored import Bands, channels_of

DESCRIPTION, MANIFEST = "srdata-dataset.json", "manifest.jsonl"
CLIPS_OF_VERSION_1 = "clips.json"  # marks a dataset of clips from before they had a manifest
FORMAT, VERSION = "srdata-dataset", 3
HR = "hr"
RAW = ".raw"  # the suffix of pixels that are not encoded

_NUMBER = "$number"
_DTYPES = [dtype.name for dtype in WHITE]
_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Shape = Annotated[tuple[Annotated[int, Meta(ge=1, le=MAX_SIDE)], ...], Meta(min_length=2, max_length=4)]
_Parsed = TypeVar("_Parsed")


class Description(NamedTuple):
    srdata: str  # the version that began the dataset
    settings: dict[str, Any]
    files: dict[str, int] | None  # the size of the manifest and of each list or container; None until it is finished

    @property
    def lr_names(self) -> list[str]:
        return list(self.settings["pipelines"])

    @property
    def columns(self) -> dict[str, str]:
        """The kind of each field, mask and guide, by its name."""
        return self.settings.get("columns") or {}

    def to_bytes(self) -> bytes:
        return json.dumps({"format": FORMAT, "version": VERSION, **self._asdict()}, indent=2).encode() + b"\n"


class Location(NamedTuple):
    """Where an image's bytes are: from `offset` in a file, or under `key` in an LMDB."""

    file: str
    offset: int = 0
    key: str | None = None


class ImageRecord(Struct, frozen=True):
    file: str
    offset: _Count
    key: str | None
    size: _Count
    sha256: str
    shape: _Shape

    @property
    def place(self) -> Location:
        return Location(self.file, self.offset, self.key)


class BandsRecord(Struct, frozen=True):
    colours: int
    alpha: bool


class FrameRecord(Struct, frozen=True):
    number: _Count
    count: Annotated[int, Meta(ge=1, le=MAX_FRAMES)]


class PairRecord(Struct, frozen=True, omit_defaults=True):
    """A still, one frame of a clip, or a pair of which a side is a whole clip or volume in one file."""

    name: str
    suffix: str
    copy: _Count
    dtype: str
    images: dict[str, ImageRecord]  # HR, then each LR by its name
    plans: dict[str, str]  # for each LR. The first frame of a clip has the clip's, and the others have none
    stored_bands: BandsRecord | None = msgspec.field(default=None, name="bands")
    page: _Count | None = None
    frame: FrameRecord | None = None
    extras: dict[str, Literal[".png", ".npy"]] | None = None  # of each mask and guide, which follow LR in `images`
    fields: dict[str, Any] | None = None
    alignment: dict[str, Any] | None = None  # what `srdata align` found: matrix, lens, window, error, valid
    nodata: float | None = None

    @property
    def bands(self) -> Bands | None:
        return Bands(self.stored_bands.colours, self.stored_bands.alpha) if self.stored_bands else None

    def suffix_of(self, role: str) -> str:
        return (self.extras or {}).get(role, self.suffix)

    def file_of(self, role: str) -> str:
        """The name that an image has in a dataset of folders."""
        return f"{role}/{self.name}{self.suffix_of(role)}"


class SourceRecord(Struct, frozen=True):
    """No field has a default, so that a damaged key cannot pass for a source without pairs."""

    source: str
    stem: str  # what the names of its pairs begin with
    srdata: str
    sha256: str | None
    sample_index: int | None
    error: str | None
    skipped: bool
    padded: bool
    flat_tiles: _Count
    pairs: tuple[PairRecord, ...]

    def to_bytes(self) -> bytes:
        return strict_json(msgspec.to_builtins(self), separators=(",", ":")) + b"\n"

    def images(self) -> Iterator[ImageRecord]:
        return (image for pair in self.pairs for image in pair.images.values())


class _Format(Struct):
    format: Literal["srdata-dataset"]
    version: Annotated[int, Meta(ge=1)]


class _StoredDescription(Struct):
    srdata: str
    settings: dict[str, Any]
    files: dict[str, _Count] | None


class _SettingsForReaders(Struct):
    format: str
    pipelines: dict[str, Any]
    columns: dict[str, Literal["meta", "mask", "guide"]] | None = None


def bands_beside(hr: Bands | None, hr_shape: tuple[int, ...], shape: tuple[int, ...]) -> Bands | None:
    """Those of an image that goes with HR. Other channels than HR's are never alpha."""
    channels = channels_of(shape)
    if channels == channels_of(hr_shape):
        return hr
    return None if channels in (1, 3) else Bands(channels, False)


def strict_json(document: object, separators: tuple[str, str] | None = None) -> bytes:
    """JSON has no NaN or infinity, so each is written as in {"$number": "NaN"}."""
    text = json.dumps(document, separators=separators)
    if "NaN" in text or "Infinity" in text:
        text = json.dumps(json.loads(text, parse_constant=lambda name: {_NUMBER: name}), separators=separators)
    return text.encode()


def _number_in(value: dict[str, Any]) -> Any:
    is_number = len(value) == 1 and value.get(_NUMBER) in ("NaN", "Infinity", "-Infinity")
    return float(value[_NUMBER]) if is_number else value


def refuse_unfinished(path: Path) -> None:
    """Refuse a part of a dataset that is being made or updated, where an HR image may be newer than its LR."""
    for whole in dict.fromkeys([os.path.abspath(path), os.path.realpath(path)]):  # noqa: PTH100 (it keeps links)
        folder, part = os.path.split(whole)
        while part:
            if part.startswith((HR, "lr_x", "meta_info.txt")) and _says_unfinished(Path(folder)):
                check_finished(Path(folder))
            folder, part = os.path.split(folder)


def _says_unfinished(folder: Path) -> bool:
    try:
        return read_description(folder).files is None
    except (OSError, ImageError):
        return False


def check_finished(folder: Path) -> Description:
    description = read_description(folder)
    if description.files is None:
        raise ImageError(
            f"{folder} is not finished. Run the same `srdata generate` again, with every shard if it had any."
        )
    return description


def read_description(folder: Path) -> Description:
    return parse_description((folder / DESCRIPTION).read_bytes(), folder / DESCRIPTION)


def parse_description(text: bytes, path: object) -> Description:
    try:
        if (version := _parse(text, _Format).version) <= VERSION:
            return _checked_description(_parse(text, _StoredDescription))
    except ValueError as error:
        raise ImageError(f"{path} is damaged: {error} Copy it again, or generate into a new folder.") from None
    raise ImageError(f"{path} has version {checks.brief(version)}, and this srdata reads up to {VERSION}. Upgrade it.")


def _checked_description(stored: _StoredDescription) -> Description:
    lr_names = list(_convert(stored.settings, _SettingsForReaders).pipelines)
    if not lr_names or HR in lr_names:
        raise ValueError(f"pipelines has the names {checks.brief(lr_names)}, where those of LR images belong.")
    for name in (*lr_names, *(stored.files or ())):
        name_inside("a name", name)
    return Description(stored.srdata, stored.settings, stored.files)


def lines_of(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each line of a manifest, with the offset at which it starts."""
    offset = 0
    with path.open("rb") as file:
        for line in file:
            yield offset, line
            offset += len(line)


def parse_record(line: bytes, lr_names: list[str], where: str = "A record") -> SourceRecord:
    try:
        record = _parse(line, SourceRecord)
        name_inside("stem", record.stem)
        for pair in record.pairs:
            _check_pair(pair, lr_names)
    except (TypeError, ValueError) as error:
        raise ImageError(f"{where} is damaged: {error} Run the same `srdata generate` again to mend it.") from None
    return record


def _check_pair(pair: PairRecord, lr_names: list[str]) -> None:
    checks.one_of("dtype", pair.dtype, _DTYPES)
    for role in (HR, *lr_names, *(pair.extras or ())):
        if role not in pair.images:
            raise ValueError(f"the image {checks.brief(role)} is missing.")
    for role, image in pair.images.items():
        name_inside("name", pair.file_of(role))
        name_inside("file", image.file)
    if bands := pair.bands:
        checks.integer("colours", bands.colours, 1, channels_of(pair.images[HR].shape) - bands.alpha)


def _parse(text: bytes, kind: type[_Parsed]) -> _Parsed:
    try:
        # Unlike msgspec's reader, this one takes the names of files that are not UTF-8.
        document = json.loads(text, object_hook=_number_in if _NUMBER.encode() in text else None)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON ({error}).") from None
    return _convert(document, kind)


def _convert(document: object, kind: type[_Parsed]) -> _Parsed:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"{error}.") from None


def name_inside(key: str, name: str) -> str:
    """A relative, slash-separated name that stays inside the dataset, on any system."""
    if (
        "\\" in name
        or "\0" in name
        or any(part in ("", ".", "..") for part in name.split("/"))
        or (":" in name and PurePath(name).drive)
    ):
        raise ValueError(f"{key} is {checks.brief(name)}, where a name inside the dataset belongs.")
    return name
