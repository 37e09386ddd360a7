"""What a generated dataset says about itself. docs/generate.md gives the format.

The description holds the settings, and the manifest has one line of JSON for each source. Either may come from
anywhere, so every field is checked, and no path may lead out of the dataset.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from srdata._base import checks
from srdata._base.arrays import WHITE
from srdata._base.errors import ImageError
from srdata._base.limits import MAX_SIDE
from srdata._images.formats.stored import Bands, channels_of
from srdata._sources.source import GUIDE, MASK, META

DESCRIPTION, MANIFEST = "srdata-dataset.json", "manifest.jsonl"
FORMAT, VERSION = "srdata-dataset", 1
HR = "hr"
RAW = ".raw"  # the suffix of pixels that are not encoded

_DTYPES = [dtype.name for dtype in WHITE]
_LARGEST = 2**63 - 1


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


class Place(NamedTuple):
    """Where an image's bytes are: from `offset` in a file, or under `key` in an LMDB."""

    file: str
    offset: int = 0
    key: str | None = None


class ImageRecord(NamedTuple):
    place: Place
    size: int
    sha256: str
    shape: tuple[int, ...]


class PairRecord(NamedTuple):
    name: str
    suffix: str
    copy: int
    dtype: str
    images: dict[str, ImageRecord]  # HR, then each LR by its name
    plans: dict[str, str]  # for each LR
    # The manifest leaves these out where they are None.
    bands: Bands | None = None
    page: int | None = None
    extras: dict[str, str] | None = None  # the suffix of each mask and guide, which follow LR in `images`
    fields: dict[str, Any] | None = None
    alignment: dict[str, Any] | None = None  # the `matrix` and the `error` that `srdata align` found

    def suffix_of(self, role: str) -> str:
        return (self.extras or {}).get(role, self.suffix)


class SourceRecord(NamedTuple):
    source: str
    stem: str  # what the names of its pairs begin with
    srdata: str
    sha256: str | None = None
    sample_index: int | None = None
    error: str | None = None
    skipped: bool = False
    padded: bool = False
    flat_tiles: int = 0
    pairs: tuple[PairRecord, ...] = ()

    def to_bytes(self) -> bytes:
        pairs = list(map(_plain_pair, self.pairs))
        return json.dumps(self._asdict() | {"pairs": pairs}, separators=(",", ":")).encode() + b"\n"

    def files(self) -> set[str]:
        """Those that hold its images."""
        return {image.place.file for pair in self.pairs for image in pair.images.values()}


def _plain_pair(pair: PairRecord) -> dict[str, Any]:
    images = {
        role: {**image.place._asdict(), "size": image.size, "sha256": image.sha256, "shape": image.shape}
        for role, image in pair.images.items()
    }
    plain = pair._asdict() | {"images": images, "bands": pair.bands and pair.bands._asdict()}
    return {key: value for key, value in plain.items() if value is not None}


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
        document = _parse(text)
        checks.one_of("format", document.get("format"), [FORMAT])
        if (version := checks.integer("version", document.get("version"), 1)) <= VERSION:
            return _description(document)
    except (TypeError, ValueError) as error:
        raise ImageError(f"{path} is damaged: {error} Copy it again, or generate into a new folder.") from None
    raise ImageError(f"{path} has version {checks.brief(version)}, and this srdata reads up to {VERSION}. Upgrade it.")


def _description(document: dict[str, Any]) -> Description:
    settings = _field(document, "settings", dict)
    _field(settings, "format", str)
    lr_names = [name_inside("a pipeline's name", name) for name in _field(settings, "pipelines", dict)]
    if not lr_names or HR in lr_names:
        raise ValueError(f"pipelines has the names {checks.brief(lr_names)}, where those of LR images belong.")
    for name, kind in (_field(settings, "columns", dict) if settings.get("columns") else {}).items():
        checks.one_of(f"The kind of {checks.brief(name)}", kind, (META, MASK, GUIDE))
    files = _field(document, "files", dict, optional=True)
    for name, size in (files or {}).items():
        checks.integer(name_inside("a name in files", name), size, 0, _LARGEST)
    return Description(_field(document, "srdata", str), settings, files)


def lines_of(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each line of a manifest, with the offset at which it starts."""
    offset = 0
    with path.open("rb") as file:
        for line in file:
            yield offset, line
            offset += len(line)


def parse_record(line: bytes, lr_names: list[str], where: str = "A record") -> SourceRecord:
    try:
        document = _parse(line)
        return SourceRecord(
            _field(document, "source", str),
            name_inside("stem", document.get("stem")),
            _field(document, "srdata", str),
            _field(document, "sha256", str, optional=True),
            _field(document, "sample_index", int, optional=True),
            _field(document, "error", str, optional=True),
            _field(document, "skipped", bool),
            _field(document, "padded", bool),
            _count(document, "flat_tiles"),
            tuple(_pair(pair, lr_names) for pair in _field(document, "pairs", list)),
        )
    except (TypeError, ValueError) as error:
        raise ImageError(f"{where} is damaged: {error} Run the same `srdata generate` again to mend it.") from None


def _pair(pair: Any, lr_names: list[str]) -> PairRecord:
    images, plans = _field(pair, "images", dict), _field(pair, "plans", dict)
    extras = _field(pair, "extras", dict) if "extras" in pair else {}
    return PairRecord(
        name_inside("name", pair.get("name")),
        _field(pair, "suffix", str),
        _count(pair, "copy"),
        checks.one_of("dtype", pair.get("dtype"), _DTYPES),
        {role: _image(_field(images, role, dict)) for role in (HR, *lr_names, *extras)},
        {role: _field(plans, role, str) for role in lr_names},
        _bands(_field(pair, "bands", dict), _image(images[HR]).shape) if "bands" in pair else None,
        _count(pair, "page") if "page" in pair else None,
        {name_inside("a name in extras", role): checks.one_of(role, extras[role], (".png", ".npy")) for role in extras}
        or None,
        _field(pair, "fields", dict) if "fields" in pair else None,
        _field(pair, "alignment", dict) if "alignment" in pair else None,
    )


def _bands(bands: dict[str, Any], shape: tuple[int, ...]) -> Bands:
    alpha = _field(bands, "alpha", bool)
    return Bands(checks.integer("colours", bands.get("colours"), 1, channels_of(shape) - alpha), alpha)


def _image(image: dict[str, Any]) -> ImageRecord:
    shape = _field(image, "shape", list)
    if len(shape) not in (2, 3):
        raise ValueError(f"shape is {checks.brief(shape)}, where two or three numbers belong.")
    return ImageRecord(
        Place(
            name_inside("file", image.get("file")), _count(image, "offset"), _field(image, "key", str, optional=True)
        ),
        _count(image, "size"),
        _field(image, "sha256", str),
        tuple(checks.integer("shape", side, 1, MAX_SIDE) for side in shape),
    )


def _parse(text: bytes) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON ({error}).") from None
    if not isinstance(document, dict):
        raise ValueError(f"it is {checks.brief(document)}, where an object belongs.")
    return document


def _field(document: Any, key: str, kind: type, *, optional: bool = False) -> Any:
    if not isinstance(document, dict) or key not in document:
        raise ValueError(f"{key} is missing.")
    value = document[key]
    if type(value) is not kind and not (optional and value is None):
        raise ValueError(f"{key} is {checks.brief(value)}, where a value of type {kind.__name__} belongs.")
    return value


def _count(document: dict[str, Any], key: str) -> int:
    return checks.integer(key, document.get(key), 0, _LARGEST)


def name_inside(key: str, name: Any) -> str:
    """A relative, slash-separated name that stays inside the dataset, on any system."""
    if (
        not isinstance(name, str)
        or "\\" in name
        or "\0" in name
        or any(part in ("", ".", "..") for part in name.split("/"))
        or (":" in name and PurePath(name).drive)
    ):
        raise ValueError(f"{key} is {checks.brief(name)}, where a name inside the dataset belongs.")
    return name
