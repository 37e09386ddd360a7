"""From the facts about pairs to faults in their names, sizes, formats and colours."""

import dataclasses
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from fractions import Fraction
from operator import mod

import numpy as np

from srdata._base import checks
from srdata._images.decoding import Header
from srdata._images.formats.stored import channels_of
from srdata._quality.check.examine import Examined
from srdata._sources.match_names import Pairing

# One measurement gives either, and in dark or hazy pairs it is the scene's colours that decide which.
_OFFSETS = {"brightness", "colour"}
_NO_PAIR = "same-file"  # nothing was compared, so there is nothing to accept

# In 8-bit levels. Heavy JPEG alone moves the colour of one flat patch by several.
_PAIR_OFFSET = 4.0
_SET_OFFSET = 1.0
_TRUNCATION = -0.35  # cutting fractions off gives -0.5
_REMAKE = "make LR again with `srdata generate`"

# Each kind of fault, as the verdict words it.
FAULTS = {
    "orphan": "orphans",
    "ambiguous": "ambiguous names",
    "unreadable": "unreadable files",
    "changed": "changed files",
    "ratio": "wrong size ratios",
    "patch": "a patch that does not fit",
    "depth": "mixed depths",
    "channels": "mixed channels",
    "scene": "mismatched scenes",
    "same-file": "files paired with themselves",
    "copy": "copies of HR",
    "swapped": "swapped red and blue",
    "brightness": "a brightness offset",
    "colour": "a colour offset",
    "timing": "LR that is early or late",
    "smeared": "a no-data value mixed into LR",
    "shift": "a shift",
    "drift": "drift",
    "rotation": "a rotation",
    "shear": "a shear",
}
WARNINGS = "untrimmed", "unmeasured", "nodata", "left-out"  # the kinds that are never faults


@dataclasses.dataclass(frozen=True)
class Finding:
    """One thing that `check` found: its `kind`, such as "shift", a `message`, a `remedy` and the `files` concerned."""

    kind: str
    message: str
    remedy: str
    files: list[tuple[str, str]]  # a name, and a detail or ""
    fault: bool = True  # otherwise a warning, or accepted
    accepted: bool = False


def about(
    kind: str, files: Iterable[tuple[str, str]], message: str, remedy: str, *, fault: bool = True
) -> Iterator[Finding]:
    """A finding, if there are files to name."""
    if listed := list(files):
        yield Finding(kind, message, remedy, listed, fault)


def name_findings(pairing: Pairing, partner: str = "LR") -> Iterator[Finding]:
    for side, other, orphans in (("HR", partner, pairing.hr_orphans), (partner, "HR", pairing.lr_orphans)):
        yield from about(
            "orphan",
            ((name, "") for name in orphans),
            f"These {side} images are orphans: no {other} image has a matching name.",
            f"Add the {other} images, or rename or remove these.",
        )
    yield from about(
        "ambiguous",
        ((", ".join(hr), f"matches {', '.join(lr)}") for hr, lr in pairing.ambiguous),
        "These names match in more than one way.",
        f"Keep one {partner} image for each HR image, such as the folder of one scale.",
    )


def fits(pair: Examined, scale: Fraction | None) -> bool:
    """Whether HR has the size that the scale asks, once it is trimmed."""
    return scale is not None and pair.scale == scale and min(pair.leftover) >= 0


def size_findings(pairs: list[Examined], scale: Fraction | None, patch: int | None) -> Iterator[Finding]:
    misfits = [pair for pair in pairs if not fits(pair, scale)]
    for reason in dict.fromkeys(pair.turned for pair in misfits if pair.turned):
        message, _, remedy = reason.partition(". ")
        turned = (_with_sizes(pair) for pair in misfits if pair.turned == reason)
        yield from about("ratio", turned, f"{message}.", f"{remedy.removesuffix(':')}.")
    misfits = [pair for pair in misfits if not pair.turned]
    reversed_ = all(pair.hr.shape[0] < pair.lr.shape[0] for pair in misfits)
    ratio = "the same multiple of LR's along both axes" if scale is None else f"{float(scale):g} times LR's"
    yield from about(
        "ratio",
        map(_with_sizes, misfits),
        f"The size ratio is wrong: HR's size is not {ratio}.",
        "Give the HR images first, and the LR images second."
        if reversed_
        else f"Trim HR to a multiple of the scale before resizing, or {_REMAKE}. For two shots with a camera, use "
        "`srdata align HR LR OUT`.",
    )
    yield from about(
        "ratio",
        (
            (pair.name, "HR has {} and LR {}".format(*pair.depths))
            for pair in pairs
            if pair.depths and mod(*pair.depths)
        ),
        "In these volumes or clips, HR's slices or frames are no multiple of LR's.",
        "Trim HR to a multiple, or make LR again with T.DownscaleFrames.",
    )
    yield from about(
        "untrimmed",
        (_with_sizes(pair) for pair in pairs if fits(pair, scale) and any(pair.leftover)),
        "These HR images are not a multiple of the scale, so they were compared without their last rows and columns.",
        "Trim their bottom and right before training on them. `srdata score` does so by itself.",
        fault=False,
    )
    if patch is None or scale is None:
        return
    if patch % (step := scale.numerator):
        nearest = " or ".join(str(side) for side in (patch // step * step, patch // step * step + step) if side)
        message = f"A patch of {patch} HR pixels is no whole number of LR pixels at scale {float(scale):g}."
        yield Finding("patch", message, f"Use a patch of {nearest}.", [])
    yield from about(
        "patch",
        (_with_sizes(pair) for pair in pairs if min(pair.hr.shape[:2]) < patch),
        f"These pairs are too small for a patch of {patch} HR pixels.",
        "Remove them, or use a smaller patch.",
    )


def format_findings(pairs: list[Examined], *, generated: bool) -> Iterator[Finding]:
    for kind, describe in (("depth", _depth), ("channels", _channels)):
        described = [(pair.name, describe(pair.hr), describe(pair.lr)) for pair in pairs]
        differing = [pair for pair in pairs if describe(pair.hr) != describe(pair.lr)]
        harmless = kind == "channels" and all(pair.both_gray for pair in differing)
        harmless = harmless or all(pair.other_bands for pair in differing)
        yield from about(
            kind,
            ((name, f"HR {hr}, LR {lr}") for name, hr, lr in described if hr != lr),
            f"In these pairs, HR and LR differ in {kind}.",
            "If that is not meant, convert one side, or make sure that your loader does.",
            fault=not (generated or harmless),  # in a generated dataset, the pipeline asked for it
        )
        # A pair that agrees with itself is sound, as the gray one of Set14 is.
        sound = [(name, hr) for name, hr, lr in described if hr == lr]
        for usual, _ in Counter(text for _, text in sound).most_common(1):
            yield from about(
                kind,
                ((name, text) for name, text in sound if text != usual),
                f"The set has mixed {kind}: these pairs differ from the usual {usual}.",
                f"Convert them to {usual}, or make sure that your loader does.",
                fault=False,
            )


def gap_findings(pairs: list[Examined]) -> Iterator[Finding]:
    yield from about(
        "smeared",
        ((pair.name, "") for pair in pairs if pair.smeared),
        "In these pairs, LR has values far outside HR's range next to HR's pixels without data.",
        "A resizer took the no-data value for a real one. Make LR again with a pipeline that has `nodata=`.",
    )
    yield from about(
        "nodata",
        ((pair.name, "") for pair in pairs if pair.has_gaps and not pair.smeared),
        "These pairs have pixels without data, which were left out.",
        "A pipeline leaves out NaN and a file's declared value too. Give it any other marker as `nodata=`.",
        fault=False,
    )


def copy_findings(pairs: list[Examined], *, generated: bool) -> Iterator[Finding]:
    yield from about(
        "same-file",
        (_with_alias(pair) for pair in pairs if pair.same_file),
        "In these pairs, HR and LR are one and the same file.",
        "Give the HR images first, and then LR images of their own. `srdata generate` makes LR from HR.",
    )
    copies = [_with_alias(pair) for pair in pairs if pair.copied and not pair.same_file]
    yield from about(
        "copy",
        copies,
        "These LR images are copies of HR: they hold the same pixels.",
        "Look for HR images that were given or saved as LR, or for a degradation that did not run.",
        fault=not generated or len(copies) == len(pairs),  # a pipeline may leave a share of its images alone
    )


def colour_findings(pairs: list[Examined]) -> Iterator[Finding]:
    unrelated = [(pair, *pair.orientations) for pair in pairs if pair.unrelated]
    yield from about(
        "scene",
        ((pair.name, f"HR has the EXIF orientation {hr} and LR has {lr}") for pair, hr, lr in unrelated if hr != lr),
        "In these pairs, HR and LR differ in their EXIF orientation, and do not match once it is applied.",
        f"LR was probably made by a reader that ignores it. Give both files the same orientation, or {_REMAKE}.",
    )
    yield from about(
        "scene",
        ((pair.name, f"with {pair.lr_name}") for pair, hr, lr in unrelated if hr == lr),
        "In these pairs, HR and LR do not show the same scene.",
        "Look for files that were renumbered, or for a flip or a large rotation that only one side got.",
    )
    compared = [(pair.name, pair.colours) for pair in pairs if pair.colours and not pair.unrelated]
    yield from about(
        "swapped",
        ((name, "") for name, colours in compared if colours.swapped),
        "Red and blue are swapped between HR and LR.",
        "One side was saved in BGR order, as OpenCV holds images. Save it again as image[..., ::-1].",
    )
    if compared:
        offsets = np.array([colours.offsets for _, colours in compared])
        doubts = np.array([colours.doubt for _, colours in compared])
        yield from _offset_findings([name for name, _ in compared], offsets, doubts)


def _offset_findings(names: list[str], offsets: np.ndarray, doubts: np.ndarray) -> Iterator[Finding]:
    typical = np.median(offsets, axis=0)
    scatter = 1.5 * np.median(np.abs(offsets - typical), axis=0)  # a standard deviation that outliers leave alone
    # A few pairs say little about their scatter, and lossy ones may agree by chance.
    doubt = (4 * scatter + np.median(doubts)) / math.sqrt(len(names)) + _PAIR_OFFSET / len(names) ** 2
    throughout = bool((np.abs(typical) > _SET_OFFSET + doubt).any())
    largest = np.abs(offsets).max(axis=1)
    picked = np.flatnonzero(largest > (_SET_OFFSET if throughout else _PAIR_OFFSET + 4 * scatter.max() + doubts))
    if len(picked):
        shown = typical if throughout else offsets[picked[largest[picked].argmax()]]
        kind = "brightness" if np.ptp(shown) < np.abs(shown).max() / 2 else "colour"
        yield Finding(
            kind,
            f"LR has a {kind} offset against HR: {'typically' if throughout else 'at worst'} {_levels(shown)}.",
            "Low-light and hazy pairs have this by nature. In others, look for a change of gamma, range or colour "
            "profile on one side.",
            [(names[index], _levels(offsets[index])) for index in picked],
        )
    elif (typical + scatter < _TRUNCATION).all():
        yield Finding(
            "brightness",
            f"LR is slightly darker than HR: typically {_levels(typical)}.",
            "A cast to integers cuts fractions off. Round before casting.",
            [],
            fault=False,
        )


def _levels(offsets: np.ndarray) -> str:
    return "red {:+.1f}, green {:+.1f}, blue {:+.1f} levels of 255".format(*offsets)


def _with_sizes(pair: Examined) -> tuple[str, str]:
    return pair.name, "HR {}x{}, LR {}x{}".format(*pair.hr.shape[:2], *pair.lr.shape[:2])


def _with_alias(pair: Examined) -> tuple[str, str]:
    return pair.name, "" if pair.lr_name == pair.name else f"as {pair.lr_name}"


def _depth(header: Header) -> str:
    return header.dtype.name


def _channels(header: Header) -> str:
    count = channels_of(header.shape)
    return {1: "gray", 3: "RGB"}.get(count, f"{count} channels")


def accepted_kinds(given: str | Iterable[str]) -> frozenset[str]:
    """The kinds that these values of the option name. Each may hold several, between commas."""
    words = (word.strip().lower() for word in (given if isinstance(given, str) else ",".join(given)).split(","))
    known = [kind for kind in (*FAULTS, *WARNINGS) if kind != _NO_PAIR]
    kinds = {checks.one_of("accept", "colour" if word == "color" else word, known) for word in words if word}
    return frozenset(kinds | _OFFSETS if kinds & _OFFSETS else kinds)


def judged(finding: Finding, accepted: Collection[str]) -> Finding:
    """The finding marked as accepted, or a fault with the option that would accept it."""
    if finding.kind in accepted:
        return dataclasses.replace(finding, fault=False, accepted=True)
    if finding.fault and finding.kind != _NO_PAIR:
        hint = f"If this is expected, give accept={finding.kind!r} (--accept {finding.kind})."
        return dataclasses.replace(finding, remedy=f"{finding.remedy} {hint}")
    return finding
