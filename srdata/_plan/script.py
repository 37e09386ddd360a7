"""A sample as the backends take it: its source, and the steps that its frames go through."""

from typing import NamedTuple

from srdata._base.levels import check_values, thinned
from srdata._base.nodata import valid_values
from srdata._base.pairs import check_pair_shapes
from srdata._plan.geometry import Size
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step

HR, LR, BOTH = TARGETS = ("hr", "lr", "both")
VERSION = 2  # of what a plan's steps mean


class Extent(NamedTuple):
    """The shape of a still or a clip."""

    length: int  # 0 for a still
    size: Size
    channels: int
    ndim: int  # of one frame

    @property
    def shape(self) -> tuple[int, ...]:
        if self.length:
            return self.length, *self.size, self.channels
        return (*self.size, self.channels)[: self.ndim]


def extent_of(shape: tuple[int, ...]) -> Extent:
    if len(shape) == 4:
        return Extent(shape[0], (shape[1], shape[2]), shape[3], 3)
    return Extent(0, (shape[0], shape[1]), (*shape, 1)[2], len(shape))


class Origin(NamedTuple):
    """The image, or the ready-made pair, that a plan is drawn for."""

    hr: Extent
    lr: Extent | None
    pixels: PixelFormat  # of HR. A ready-made LR differs at most in its channels

    def extent(self, side: int) -> Extent:
        """Of the source from which HR (0) or LR (1) starts."""
        return self.lr if side and self.lr is not None else self.hr

    def of_one_frame(self) -> "Origin":
        return Origin(self.hr._replace(length=0), self.lr and self.lr._replace(length=0), self.pixels)


def origin_of(
    shape: tuple[int, ...], pixels: PixelFormat, lr_shape: tuple[int, ...] | None = None, *, warped: bool = False
) -> Origin:
    """A pair that is `warped` need fit no scale."""
    check_pair_shapes(shape, lr_shape, any_size=warped)
    hr = extent_of(shape)
    lr = None if lr_shape is None else extent_of(lr_shape)
    if lr is not None and lr.channels != hr.channels:
        pixels = pixels._replace(has_alpha=False)
    return Origin(hr, lr, pixels)


class Script:
    """Steps on a source. Those across frames cut the others into stretches, each of which works frame by frame."""

    origin: Origin
    steps: list[tuple[str, Step]]
    cuts: list[int]  # the places of the steps across frames
    stream_at: int  # the place of the last video codec, or -1
    normalized_at: int  # the place of the first step that makes floats from 0 to 1, or -1
    version: int  # under version 1, no blur is approximated, and all that is rounded is clipped to the levels

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.steps = []
        self.cuts = []
        self.stream_at = self.normalized_at = -1
        self.version = VERSION

    @property
    def size(self) -> Size:
        return self.origin.hr.size

    @property
    def has_lr(self) -> bool:
        """Whether LR is ready-made."""
        return self.origin.lr is not None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.origin.hr.shape

    @property
    def lr_shape(self) -> tuple[int, ...] | None:
        return self.origin.lr and self.origin.lr.shape

    @property
    def steps_on_source_levels(self) -> int:
        """How many steps see the source's own black and white."""
        return len(self.steps) if self.normalized_at < 0 else self.normalized_at + 1

    def stretch(self, number: int) -> tuple[int, int]:
        """The first place and the end of the steps that follow so many cuts."""
        first = self.cuts[number - 1] + 1 if number else 0
        return first, self.cuts[number] if number < len(self.cuts) else len(self.steps)

    def stretch_at(self, place: int) -> int:
        number = 0
        for cut in self.cuts:
            number += cut < place
        return number

    def shared_steps(self) -> int:
        """How many of the first steps are on both images."""
        count = 0
        while count < len(self.steps) and self.steps[count][0] == BOTH:
            count += 1
        return count

    def users_of_levels(self) -> list[tuple[str, Step]]:
        pixels = self.origin.pixels
        steps = self.steps[: self.steps_on_source_levels]
        return [(target, step) for target, step in steps if pixels.has_alpha or step.needs_levels(pixels)]

    def check_values(self, image: object) -> None:
        """Refuse a source whose values the steps would ruin. Beginning with a clip of both sides asks for that."""
        pixels = self.origin.pixels
        users = self.users_of_levels()
        if users and (users[0][0], users[0][1].kind) != (BOTH, "clip"):
            keeps_dark = pixels.is_integer and not any(step.clips(pixels)[0] for _, step in users)
            check_values(valid_values(thinned(image), pixels.nodata), pixels.levels, may_be_darker=keeps_dark)


def is_on(target: str, side: int) -> bool:
    return target != (HR if side else LR)


class Drawn:
    """A sample. Its frames differ only in their noise, their drift and their motion.

    Those depend on a frame's number within the clip as it is at that step, as noise depends on a pixel's place. So in
    each stretch, a frame takes the steps of the script with its number there. The first script stands for any other.
    """

    has_missing: bool  # whether no-data has been met in what it reads
    numbers: list[int]  # rising from 0
    scripts: list[Script]

    def __init__(self, numbers: list[int], scripts: list[Script]) -> None:
        self.has_missing = False
        self.numbers = numbers
        self.scripts = scripts

    def script_of(self, frame: int) -> Script:
        low = 0
        high = len(self.numbers) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.numbers[middle] < frame else (low, middle)
        return self.scripts[low if self.numbers[low] == frame else 0]
