"""How well a fitted recipe explains the pairs that were held out."""

from typing import NamedTuple

import numpy as np

from srdata import transforms as T
from srdata._base.wording import counted, printable
from srdata._cpu.resize import resize
from srdata._pipeline.pipeline import Pipeline
from srdata._quality.fit.report import TitledImage
from srdata._quality.fit.samples import FitSample
from srdata._quality.measures.jpeg import blocks_of

_VISIBLE = 2  # levels of 255


class Trial(NamedTuple):
    """A real LR, and what bicubic, the best of the kernels, and the whole recipe make of its HR."""

    name: str
    real: np.ndarray
    bicubic: np.ndarray
    clean: np.ndarray
    made: np.ndarray

    def panels(self) -> list[TitledImage]:
        return [
            TitledImage(f"Real: {self.name}", self.real),
            TitledImage("Made", self.made),
            TitledImage("Bicubic", self.bicubic),
        ]


def try_out(sample: FitSample, kernels: list[np.ndarray], rest: list[T.Transform], rounding: float) -> Trial:
    """`rounding` is the variance that whole numbers have added to the real LR, and so must add to the made one."""
    real = sample.inner(sample.lr)
    clean = max(map(sample.blurred, kernels), key=lambda image: _psnr(real, image))
    made = Pipeline(rest, seed=0, white_level=255)(clean.clip(0, 255), index=0).lr
    if unit := (12 * rounding) ** 0.5:
        made = np.rint(made / unit) * unit
    return Trial(sample.name, real, sample.toned(resize(sample.hr, sample.lr.shape[:2])), clean, made)


def summary(
    count: int, taught: list[FitSample], kernels: list[np.ndarray], rest: list[T.Transform], trials: list[Trial]
) -> str:
    widths = ", ".join(f"{_width(kernel):.2f}" for kernel in kernels)
    lines = [
        f"{counted(count, 'pair')} at scale {taught[0].scale}: fitted to {len(taught)}, and tried on {len(trials)}.",
        f"Blur: {counted(len(kernels), 'kernel')}, as wide as a Gaussian of sigma {widths} HR px.",
        f"Then: {', '.join(map(repr, rest)) or 'no noise and no JPEG'}.",
        "Held out: PSNR of the real LR against bicubic and against the best kernel;",
        "and in plain areas, what the kernel leaves unexplained, and the grain from one pixel to the next.",
    ]
    for name, real, bicubic, clean, made in trials:
        (theirs, their_grain), (ours, our_grain) = (_in_plain_blocks(image, clean) for image in (real, made))
        scores = f"bicubic {_psnr(real, bicubic):.2f} dB, fitted {_psnr(real, clean):.2f} dB"
        noise = f"noise {theirs:.2f} real, {ours:.2f} made; grain {their_grain:.2f} real, {our_grain:.2f} made"
        lines.append(f"  {printable(name)}: {scores}; {noise}")
    offset = np.median([np.abs(each.lr.mean(axis=(0, 1)) - each.hr.mean(axis=(0, 1))).max() for each in taught])
    if offset > _VISIBLE:
        lines.append(
            f"LR's colours differ from HR's by {offset:.1f} levels of 255. The scores allow for that, and the recipe "
            "leaves it out. `srdata align --match colour` removes it from the pairs."
        )
    return "\n".join(lines)


def _in_plain_blocks(image: np.ndarray, clean: np.ndarray) -> tuple[float, float]:
    """The deviation from `clean`, and that of white noise which would differ as much between neighbours."""
    blocks, cleans = (np.array([blocks_of(plane) for plane in each.transpose(2, 0, 1)]) for each in (image, clean))
    detail = cleans.var(axis=(3, 4)).sum(axis=0)
    is_plain = detail <= np.median(detail)
    noise = (blocks - cleans)[:, is_plain].var(axis=(2, 3), ddof=1)
    grain = np.square(np.diff(np.diff(blocks[:, is_plain], axis=2), axis=3) / 2).mean(axis=(2, 3))
    return float(np.sqrt(np.median(noise))), float(np.sqrt(np.median(grain)))


def _psnr(real: np.ndarray, made: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / (np.mean((real - made) ** 2, dtype=float) + 1e-12)))


def _width(kernel: np.ndarray) -> float:
    """The sigma of a Gaussian with the same energy. Unlike a variance, it does not hang on the faint taps far out."""
    return float(1 / np.sqrt(4 * np.pi * np.sum(kernel**2)))
