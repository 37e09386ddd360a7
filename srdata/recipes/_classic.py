"""The degradations of the classical benchmarks. BI, BD and DN follow Zhang et al., "Residual Dense Network" (2018)."""

import dataclasses

from srdata import transforms as T
from srdata.recipes._recipe import recipe, whole_scale
from srdata.transforms._ranges import Range


def bicubic(
    scale: float | T.Choice,
    *,
    kernel: str | T.Choice = "bicubic",
    like: str = "matlab",
    antialias: bool | None = None,
    border: str | None = None,
    grid: str | None = None,
    rounding: str | None = None,
) -> T.Compose:
    """Shrink by MATLAB's bicubic, as the published benchmark files were made. Papers call this BI.

    The options are those of `srdata.resize`.

    >>> srdata.Pipeline(recipes.bicubic(4))(srdata.read_image("photos/0001.png"))
    <Pair of uint8: hr (480, 640, 3), lr (120, 160, 3)>
    """
    step = T.Downscale(
        scale, kernel=kernel, like=like, antialias=antialias, border=border, grid=grid, rounding=rounding
    )
    return recipe("bicubic", step._arguments(), [dataclasses.replace(step, label="resize")])


def bd(scale: int = 3) -> T.Compose:
    """Blur by a Gaussian of σ 1.6, and sample the middle of each block. Papers call this BD.

    The kernel's side is 7 at odd scales, and 12 at even ones.
    """
    scale = whole_scale("bd", scale)
    return recipe(
        "bd", {"scale": scale}, [T.BlurSubsample(scale, sigma=1.6, size=7 if scale % 2 else 12, label="blur")]
    )


def dn(scale: int = 3) -> T.Compose:
    """Shrink by bicubic, and add Gaussian noise of σ 30. Papers call this DN."""
    scale = whole_scale("dn", scale)
    return recipe(
        "dn", {"scale": scale}, [T.Downscale(scale, label="resize"), T.GaussianNoise(sigma=30, label="noise")]
    )


def classical(scale: int, *, blur: Range | None = None, noise: Range = (0, 25)) -> T.Compose:
    """Blur, shrink and add noise, which is the model of blind super-resolution.

    The Gaussian is isotropic half the time, with sigmas from `blur`: by default 0.2 up to the scale.
    """
    scale = whole_scale("classical", scale)
    round_blur, oval_blur = (
        T.GaussianBlur((0.2, scale) if blur is None else blur, isotropic=isotropic) for isotropic in (True, False)
    )
    add_noise = T.GaussianNoise(noise, label="noise")
    return recipe(
        "classical",
        {"scale": scale, "blur": round_blur.sigma, "noise": add_noise.sigma},
        [T.OneOf([round_blur, oval_blur], label="blur"), T.Downscale(scale, label="resize"), add_noise],
    )
