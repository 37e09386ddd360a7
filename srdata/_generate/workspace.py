"""The output folder: what earlier runs have left in it, and how a new result takes the place of the old.

.srdata/made/   the work since the dataset was last finished. For each source: its pending record, and either its
                images end to end (a spool) or the names and checksums of those that it wrote (a journal)
.srdata/next/   every file that is about to enter the dataset, and the names of those that leave it

The new description is written to `next` last. From then on, the change is carried through by whichever run comes next.
"""

import contextlib
import hashlib
import itertools
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from srdata._base.errors import ImageError
from srdata._base.files import move_atomically
from srdata._generate.settings import Settings
from srdata._images.formats.stored import channels_of
from srdata._sources.manifest import (
    CLIPS_OF_VERSION_1,
    DESCRIPTION,
    HR,
    MANIFEST,
    Description,
    SourceRecord,
    lines_of,
    name_inside,
    parse_record,
    read_description,
)
from srdata._sources.names import encode_name
from srdata._version import VERSION

PRIVATE = ".srdata"
MADE, NEXT = f"{PRIVATE}/made", f"{PRIVATE}/next"
OBSOLETE, _SPENT = f"{NEXT}/obsolete", f"{NEXT}/spent"


class Written(NamedTuple):
    """A file that srdata has written in a dataset of folders."""

    name: str
    sha256: str


def pending_name(source: str) -> str:
    """A source's record, until it enters the manifest."""
    return f"{MADE}/{_digest(source)}.json"


def spool_name(source: str) -> str:
    """A new name for each attempt, so that one that fails spoils no earlier one."""
    return f"{MADE}/{_digest(source)}.{secrets.token_hex(4)}.bin"


def journal_name(source: str) -> str:
    """Each name is entered before its file is written, so that the files of a killed job are known."""
    return f"{MADE}/{_digest(source)}.names"


def append_names(path: Path, names: Iterable[str]) -> None:
    with path.open("ab") as file:
        file.writelines(encode_name(name) + b"\n" for name in names)


def read_names(path: Path) -> list[str]:
    """A last line without its end was cut short by a kill."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [name_inside(f"A name in {path}", line.decode("utf-8", "surrogatepass")) for line in lines]


def append_to_journal(path: Path, files: Iterable[Written]) -> None:
    append_names(path, map("\t".join, files))


def read_journal(path: Path) -> list[Written]:
    return [Written(*line.partition("\t")[::2]) for line in read_names(path)]


def files_of(*records: SourceRecord | None) -> set[Written]:
    images = (image for record in records if record for image in record.images())
    return {Written(image.file, image.sha256) for image in images}


def checksums_by_name(files: Iterable[Written]) -> dict[str, set[str]]:
    checksums: dict[str, set[str]] = {}
    for name, sha256 in files:
        checksums.setdefault(name, set()).add(sha256)
    return checksums


def _digest(source: str) -> str:
    return hashlib.blake2b(encode_name(source), digest_size=16).hexdigest()


def check_output(out: Path, settings: Settings) -> None:
    """Refuse a folder that holds anything but this same dataset."""
    if not out.exists():
        return
    if not out.is_dir():
        raise ValueError(f"The output {out} is a file. Give a new or empty folder.")
    # Listed before the description is looked for, since another shard may be writing the two in the other order.
    found = next((path.name for path in out.iterdir() if not path.name.startswith(".")), None)
    if (out / DESCRIPTION).exists():
        there = read_description(out).settings
        if differences := list(_differences({"channels": settings.channels} | there, settings.plain())):
            raise ValueError(
                f"{out} was generated with other settings: {'; '.join(differences)}. "
                "Repeat those to resume or update it, or give another folder."
            )
        if "channels" not in there:
            _refuse_old_alpha(out)
    elif (out / CLIPS_OF_VERSION_1).exists():
        raise ValueError(
            f"{out} holds clips in the format of srdata 0.2, which lists no files, so srdata cannot tell its own from "
            "yours. They still open, but cannot be updated. Generate into a new folder."
        )
    elif found:
        raise ValueError(f"The output {out} holds {found}, and is no generated dataset. Give a new or empty folder.")


def _refuse_old_alpha(out: Path) -> None:
    for record in stored_records(out):
        if any(channels_of(pair.images[HR].shape) not in (1, 3) for pair in record.pairs):
            raise ValueError(
                f"{out} was begun by srdata 0.1, which did not tell alpha from a band, and {record.source} has one. "
                "New pairs would differ from the old. It still opens, but cannot be updated. Give a new folder."
            )


def stored_records(out: Path) -> Iterator[SourceRecord]:
    """Those of the manifest, or else of the run that has not yet written one. Damaged ones are passed over."""
    if (out / MANIFEST).is_file():
        lines = (line for _, line in lines_of(out / MANIFEST))
    else:
        lines = (path.read_bytes() for path in (out / MADE).glob("*.json"))
    for line in lines:
        with contextlib.suppress(ImageError):
            yield parse_record(line, [])


def _differences(there: dict[str, Any], here: dict[str, Any], path: str = "") -> Iterator[str]:
    for key, ours in here.items():
        theirs = there.get(key)
        if theirs == ours:
            continue
        if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
            # A pipeline's summary is the plainest to show, but its YAML decides: the wording of a summary may change.
            if not ours.get("yaml") or _parsed(ours["yaml"]) != _parsed(theirs["yaml"]):
                yield from itertools.islice(_differences(theirs, ours, f"{path}{key}."), 1)
        else:
            theirs, ours = (json.dumps(list(each) if isinstance(each, dict) else each)[:300] for each in (theirs, ours))
            yield f"{path}{key} is {theirs} there and {ours} here"


def _parsed(text: Any) -> Any:
    """Only the content counts, and not how it is laid out."""
    with contextlib.suppress(yaml.YAMLError, AttributeError, RecursionError):
        return yaml.safe_load(text)


def prepare(out: Path, settings: Settings) -> None:
    """Begin the dataset, or clear up after a run that was stopped while it finished."""
    check_output(out, settings)
    if not (out / DESCRIPTION).exists():
        describe(out, Description(VERSION, settings.plain(), None), out)
    publish(out)
    if "channels" not in (begun := read_description(out)).settings:  # so that new pairs may have alpha
        describe(out, begun._replace(settings=begun.settings | {"channels": settings.channels}), out)
    (out / MADE).mkdir(exist_ok=True)


def describe(out: Path, description: Description, folder: Path) -> None:
    """Write a description into `folder`. It cannot be made again, so it is on the disk before it has its name."""
    draft = out / PRIVATE / "draft"
    with draft.open("wb") as file:
        file.write(description.to_bytes())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / DESCRIPTION)


def publish(out: Path) -> None:
    """Move a whole result into place, or discard a partial one. After a stop at any line, it can be called again."""
    staged = out / NEXT
    if (staged / DESCRIPTION).exists():
        old = read_description(out)
        if old.files is not None:
            append_names(out / OBSOLETE, old.files)
            describe(out, old._replace(files=None), out)  # readers refuse it from here on
        for name in read_names(out / OBSOLETE):
            remove(out, name)
        (out / OBSOLETE).unlink(missing_ok=True)  # before new files come, which may have the same names
        for name in staged_names(out):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            move_atomically(staged / name, out / name)  # `hr` may be a link to another disk
        if (out / MADE).exists():
            (out / MADE).replace(out / _SPENT)  # all at once, so that no record outlives its images
        (staged / DESCRIPTION).replace(out / DESCRIPTION)
    if staged.exists():
        shutil.rmtree(staged)


def staged_names(out: Path) -> list[str]:
    """The files that are about to enter the dataset, apart from its description."""
    paths = (path for path in (out / NEXT).rglob("*") if path.is_file() and out / _SPENT not in path.parents)
    return sorted({path.relative_to(out / NEXT).as_posix() for path in paths} - {DESCRIPTION, Path(OBSOLETE).name})


def remove(out: Path, name: str) -> None:
    """Remove a file of the dataset, and the folders that this leaves empty."""
    (out / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        for folder in Path(name).parents[:-1]:
            (out / folder).rmdir()
