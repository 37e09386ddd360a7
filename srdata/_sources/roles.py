"""The one vocabulary that tells HR from LR, in the names of files, folders, columns, members and arrays."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from srdata._sources.folders import stem_of

HR, LR = "hr", "lr"
# Marks never mean anything else. Words may, as in low_tide.jpg, so within a file's name they count only by contrast.
HR_MARKS = r"hr|hq|gt"
LR_MARKS = r"(?:lr(?:bi|bd|dn|blur)?|lq|sr)(?:x?\d{1,2})?|bicubic"
_HR_WORDS = r"clean|clear|groundtruth|high|highres|norain|sharp|target|truth"
_LR_WORDS = r"(?:bi|bd)x\d|blur\d?|blurred|blurry|dark|degraded|haze|hazy|input|low|lowres|noisy|rain|rainy"
_SCALE = r"x\d{1,2}"
_OF_IMAGES = re.compile(r"(path|file|name|image|img|video)s?")
_NEUTRAL = re.compile(rf"{_OF_IMAGES.pattern}|res|resolution|quality|frames?|ground|x?\d+")
_SRCNN = {"label": HR, "data": LR}  # the names of arrays since SRCNN, which mean nothing alone

_ROLES = {HR: re.compile(f"{HR_MARKS}|{_HR_WORDS}"), LR: re.compile(f"{LR_MARKS}|{_LR_WORDS}")}
_IS_MARK = re.compile(f"{HR_MARKS}|{_HR_WORDS}|{LR_MARKS}|{_LR_WORDS}|{_SCALE}")
_AMOUNT = r"(?:high|low)[-_ ](?:iso|noise|blur|gain|sigma|compression)"  # in which low is the better one
_PARTS = re.compile(rf"{_AMOUNT}|(?:lrx?|b[id]x|x)\d+|blur\d(?!\d)|[^\W\d_]+|\d+")  # scales, words and numbers
_JOINED = re.compile(r"(?<=[a-z])(?=(?:path|file|name|image|img)s?$)")  # as in hrpath


def role_of(title: str) -> str | None:
    """HR or LR, if the title of a column, a member or an array says so and says nothing else."""
    roles = {_role_of_part(part) for part in _title_parts(title) if not _NEUTRAL.fullmatch(part)}
    return roles.pop() if len(roles) == 1 else None


def is_neutral(title: str) -> bool:
    """Whether a title only says that it is of images, as `image` and `file_name` do."""
    parts = _title_parts(title)
    return not title or (bool(parts) and all(map(_OF_IMAGES.fullmatch, parts)))


def choose_roles(
    titles: Sequence[str], label: str, hr: str | None = None, lr: str | None = None
) -> tuple[str, str | None]:
    """The title of HR, and that of LR if there is one, among those of the images that each sample has."""
    roles = _SRCNN if set(titles) == set(_SRCNN) else {title: role_of(title) for title in titles}
    free = [title for title in titles if title not in (hr, lr)]
    lows = [lr] if lr is not None else [title for title in free if roles[title] == LR and hr is None and len(free) > 1]
    others = [title for title in free if title not in lows]
    marked = [title for title in others if roles[title] == HR]
    highs = [hr] if hr is not None else marked or list(filter(is_neutral, others)) or others
    if len(highs) != 1 or len(lows) > 1:
        example = f"lr={lows[-1]!r}" if lows else "lr='name'"
        raise ValueError(
            f"Each sample of {label} has the images {', '.join(map(repr, titles))}. Say which to read: LR as in "
            f"{example}, and HR as a column, an array or a pattern after the file's name, such as /raw or "
            "/{key}.jpg."
        )
    return highs[0], lows[0] if lows else None


def name_roles(titles: Iterable[str]) -> bool:
    """Whether some of these titles say which side they are of."""
    titles = set(titles)
    return titles == set(_SRCNN) or any(map(role_of, titles))


def split_name(name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The parts of a file's name that tell the scene, and those that may tell its role or scale."""
    parts = _PARTS.findall(stem_of(name).lower())
    marks = tuple(filter(_IS_MARK.fullmatch, parts))
    return tuple(part for part in parts if part not in marks), marks


def roles_by_contrast(names: Sequence[str]) -> list[str | None]:
    """The role that each name gives its image, by those of its words that some other name lacks."""
    marks = [Counter(split_name(name)[1]) for name in names]
    shared = marks[0].copy()
    for own in marks:
        shared &= own
    found = [{_role_of_part(mark) for mark in own - shared} - {None} for own in marks]
    return [roles.pop() if len(roles) == 1 else None for roles in found]


def _role_of_part(part: str) -> str | None:
    return next((role for role, pattern in _ROLES.items() if pattern.fullmatch(part)), None)


def _title_parts(title: str) -> list[str]:
    return _PARTS.findall(_JOINED.sub(" ", stem_of(title[:100]).lower()))
