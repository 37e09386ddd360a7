"""What an image's channels are, and turning them into gray, RGB or RGBA."""

import numpy as np

from srdata._base import checks
from srdata._base.arrays import WHITE
from srdata._base.errors import ImageError
from srdata._base.nodata import missing_in
from srdata._base.notices import Notice
from srdata._images.colour import over_white, to_gray
from srdata._images.formats.stored import Bands, channels_of

MODES = {"rgb": (3,), "rgba": (4,), "gray": ()}  # with the shape of a pixel
RGBA = Bands(3, True)

ON_WHITE = Notice(
    "Transparent pixels are laid on white in",
    'Give mode="rgba" to keep alpha, or mode=None to keep every channel, as for a band that is only tagged as alpha.',
)
BANDS_LEFT_OUT = Notice("Bands beyond the colours are left out of", "Give mode=None to keep them.")


def check_mode(mode: object) -> str | None:
    return None if mode is None else checks.one_of("mode", mode, MODES)


def usual_bands(shape: tuple[int, ...]) -> Bands:
    alpha = channels_of(shape) in (2, 4)
    return Bands(channels_of(shape) - alpha, alpha)


def worth_noting(bands: Bands, shape: tuple[int, ...]) -> Bands | None:
    """The bands, unless the number of channels leaves no doubt about them."""
    return None if bands == usual_bands(shape) and not bands.alpha else bands


def bands_of_array(shape: tuple[int, ...], mode: str | None) -> Bands | None:
    """Nothing in an array says that a channel is alpha. Only asking for RGBA does."""
    if channels_of(shape) in (1, 3):
        return None
    return RGBA if mode == "rgba" and channels_of(shape) == 4 else Bands(channels_of(shape), False)


def mode_for(shape: tuple[int, ...], mode: str | None, bands: Bands | None) -> str | None:
    """Bands that are neither gray nor RGB have no RGB form, so the default mode keeps them."""
    return None if mode == "rgb" and (bands or usual_bands(shape)).colours not in (1, 3) else mode


def shape_in_mode(shape: tuple[int, ...], mode: str | None, name: str, bands: Bands | None) -> tuple[int, ...]:
    """The shape that `to_mode` gives, or an error where the bands are not colours."""
    if mode is None:
        return shape
    if (bands or usual_bands(shape)).colours not in (1, 3):
        raise ImageError(
            f"{name} has {channels_of(shape)} bands that are neither gray nor RGB, so it cannot be read with "
            f"mode={mode!r}. Use mode=None, which keeps them all."
        )
    return shape[:3] + (MODES[mode] or (1,)) if len(shape) == 4 else shape[:2] + MODES[mode]


def to_mode_with_holes(
    image: np.ndarray, mode: str | None, bands: Bands | None, nodata: float | None
) -> tuple[np.ndarray, bool]:
    """As `to_mode`. Gray is no data where any colour is, and added alpha is transparent there."""
    result, is_changed = to_mode(image, mode, bands)
    colours, alpha = bands or usual_bands(image.shape)
    if nodata is None or not (mode == "gray" or (mode == "rgba" and not alpha)):
        return result, is_changed
    holes = missing_in((image[..., None] if image.ndim == 2 else image)[..., :colours], nodata).any(axis=-1)
    result = result.copy()
    result[holes] = nodata if mode == "gray" else 0
    return result, is_changed


def to_mode(image: np.ndarray, mode: str | None, bands: Bands | None) -> tuple[np.ndarray, bool]:
    """An image that `shape_in_mode` has accepted, and whether laying it on white changed it.

    Where no arithmetic is needed, it is a view.
    """
    if (mode := mode_for(image.shape, mode, bands)) is None:
        return image, False
    if image.ndim == 4:
        slices, is_changed = to_mode(image.reshape(-1, *image.shape[2:]), mode, bands)
        return slices.reshape(*image.shape[:3], -1), is_changed
    colours, alpha = bands or usual_bands(image.shape)
    image, white = np.atleast_3d(image)[..., : colours + alpha], WHITE[image.dtype]
    if mode == "rgba":
        if (colours, alpha) == RGBA:
            return image, False
        opacity = image[..., -1] if alpha else np.full(image.shape[:2], white, image.dtype)
        return np.dstack([np.broadcast_to(image[..., :colours], (*image.shape[:2], 3)), opacity]), False
    is_changed = False
    if alpha:
        under = image
        image = image[..., :-1]
        if not (under[..., -1] == white).all():
            image = over_white(under)
            is_changed = not np.array_equal(image, under[..., :-1])
    if mode == "gray":
        return to_gray(image) if colours == 3 else image[..., 0], is_changed
    return image if colours == 3 else np.broadcast_to(image, (*image.shape[:2], 3)), is_changed
