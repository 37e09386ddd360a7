"""Collecting what is wrong with a dataset, to name it all in one error."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from srdata._base import checks
from srdata._base.errors import AlignmentError, ImageError
from srdata._base.wording import counted

SKIP_REMEDY = 'To go on without such files, give unreadable="skip" (--unreadable skip).'
_MAX_LINES = 1000  # of each kind


class Misaligned(ImageError, AlignmentError):
    """Faults in a source, among them sizes or pixels that do not fit."""


class Faults:
    """Names, or whole sentences, grouped under the reason that they share."""

    def __init__(self) -> None:
        self._by_reason: defaultdict[str, list[str]] = defaultdict(list)
        self.unreadable: list[str] = []

    def add(self, reason: str, lines: Iterable[str]) -> None:
        for line in lines:
            self._by_reason[reason].append(line)

    def add_unreadable(self, errors: Mapping[str, str]) -> None:
        """By the name of the item."""
        self.add(f"These cannot be read. {SKIP_REMEDY}", dict.fromkeys(errors.values()))
        self.unreadable += errors

    def update(self, other: "Faults") -> None:
        self.unreadable += other.unreadable
        for reason, lines in other._by_reason.items():
            self.add(reason, lines)

    def __len__(self) -> int:
        return sum(map(len, self._by_reason.values()))

    def report(self, subject: object) -> str:
        text = [f"{subject} has {counted(len(self), 'fault')}."]
        for reason, lines in self._by_reason.items():
            text += [reason, *(f"  {line}" for line in lines[:_MAX_LINES])]
            if len(lines) > _MAX_LINES:
                text.append(f"  and {len(lines) - _MAX_LINES:,} more")
        return "\n".join(text)

    def check(self, subject: object) -> None:
        if self:
            raise ImageError(self.report(subject), files=self.unreadable)


def check_unreadable(unreadable: str) -> str:
    return checks.one_of("unreadable", unreadable, ("error", "skip"))


def refuse(reason: str, lines: Iterable[str], subject: object) -> None:
    """Raise an ImageError if there are any lines."""
    faults = Faults()
    faults.add(reason, lines)
    faults.check(subject)
