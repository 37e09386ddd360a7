"""The output folder: what earlier runs have left in it, and how a new result takes the place of the old.

.srdata/made/   for each source made since the dataset was last finished: its receipt, and its spool or its notice
.srdata/next/   the manifest, lists and containers being written; they are whole once the description is there too
"""

import contextlib
import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from srdata._base.errors import ImageError
from srdata._io.manifest import (
    DESCRIPTION,
    MANIFEST,
    Description,
    SourceRecord,
    lines_of,
    parse_record,
    read_description,
)
from srdata._io.names import encode_name
from srdata._offline.settings import Settings
from srdata._version import VERSION

PRIVATE = ".srdata"
MADE, NEXT = f"{PRIVATE}/made", f"{PRIVATE}/next"


def receipt_name(source: str) -> str:
    """A source's record, until it enters the manifest."""
    return f"{MADE}/{_digest(source)}.json"


def spool_name(source: str) -> str:
    """A source's images, end to end, until they are gathered."""
    return f"{MADE}/{_digest(source)}.bin"


def notice_name(source: str) -> str:
    """The stem under which a source has begun to write files, so that a killed job's can be found."""
    return f"{MADE}/{_digest(source)}.stem"


def noticed_stems(out: Path) -> set[str]:
    return {notice.read_bytes().decode("utf-8", "surrogatepass") for notice in (out / MADE).glob("*.stem")}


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
        if differences := list(_differences(read_description(out).settings, settings.plain())):
            raise ValueError(
                f"{out} was generated with other settings: {'; '.join(differences)}. "
                "Repeat those to resume or update it, or give another folder."
            )
    elif found:
        raise ValueError(f"The output {out} holds {found}, and is no generated dataset. Give a new or empty folder.")


def _differences(there: dict[str, Any], here: dict[str, Any], path: str = "") -> Iterator[str]:
    for key, ours in here.items():
        theirs = there.get(key)
        if theirs == ours:
            continue
        if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
            # A pipeline's summary is the plainest to show, but its YAML decides: the wording of a summary may change.
            if not ours.get("yaml") or ours["yaml"] != theirs["yaml"]:
                yield from itertools.islice(_differences(theirs, ours, f"{path}{key}."), 1)
        else:
            theirs, ours = (json.dumps(list(each) if isinstance(each, dict) else each)[:300] for each in (theirs, ours))
            yield f"{path}{key} is {theirs} there and {ours} here"


def prepare(out: Path, settings: Settings) -> None:
    """Begin the dataset, or clear up after a run that was stopped while it finished."""
    check_output(out, settings)
    if not (out / DESCRIPTION).exists():
        describe(out, Description(VERSION, settings.plain(), None), out)
    publish(out)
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
            for name in [MANIFEST, *old.files]:
                remove(out, name)
            describe(out, old._replace(files=None), out)
        for name in read_description(staged).files or ():
            if (staged / name).exists():
                (out / name).parent.mkdir(exist_ok=True)
                (staged / name).replace(out / name)
        if (out / MADE).exists():
            (out / MADE).replace(staged / "spent")  # all at once, so that no receipt outlives its images
        (staged / DESCRIPTION).replace(out / DESCRIPTION)
    if staged.exists():
        shutil.rmtree(staged)


def remove(out: Path, name: str) -> None:
    """Remove a file of the dataset, and the folders that this leaves empty."""
    (out / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        for folder in Path(name).parents[:-1]:
            (out / folder).rmdir()


class Known(NamedTuple):
    stem: str
    has_pairs: bool
    offset: int | None  # in the manifest; None for a receipt


class Records:
    """The latest record of each source. Only where it lies is kept in memory."""

    def __init__(self, out: Path, settings: Settings) -> None:
        self._out, self._lr_names = out, list(settings.pipelines)
        self.known: dict[str, Known] = {}
        self.has_receipts = False
        if (out / MANIFEST).exists():
            for offset, line in lines_of(out / MANIFEST):
                self._note(line, offset)
        for receipt in (out / MADE).glob("*.json"):
            self.has_receipts = True
            self._note(receipt.read_bytes(), None)

    def _note(self, line: bytes, offset: int | None) -> None:
        with contextlib.suppress(ImageError):  # the source of a damaged record is simply made again
            record = parse_record(line, self._lr_names)
            self.known[record.source] = Known(record.stem, bool(record.pairs), offset)

    def get(self, name: str) -> SourceRecord | None:
        if name not in self.known:
            return None
        offset = self.known[name].offset
        with (self._out / (receipt_name(name) if offset is None else MANIFEST)).open("rb") as file:
            file.seek(offset or 0)
            return parse_record(file.readline(), self._lr_names)

    def orphans(self, names: list[str]) -> list[str]:
        """The sources that have pairs, but are not among these."""
        return sorted(name for name in self.known.keys() - names if self.known[name].has_pairs)
