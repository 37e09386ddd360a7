"""Synthetic raw bursts, after Bhat et al., "Deep Burst Super-Resolution" (CVPR 2021)."""

from srdata import transforms as T
from srdata.recipes._recipe import recipe, whole_scale


def burst(scale: int = 4, *, frames: int = 14, shift: float = 24, rotation: float = 1) -> T.Compose:
    """Make a noisy RGGB burst and its linear target. At scale 4, an HR of (384, 384, 3) gives (14, 48, 48, 4).

    The picture is unprocessed with a random colour matrix and gains. Each frame is moved and turned, shrunk
    bilinearly without antialiasing, mosaicked, and given shot and read noise of one level. Unlike in the published
    bursts, frame 0 is aligned with HR, where theirs lies 1.5 pixels off, and nothing is cut to 8 bits.
    """
    scale = whole_scale("burst", scale)
    moves = T.Burst(frames, shift=shift, rotation=rotation, kernel="bilinear")
    options = {name: getattr(moves, name) for name in burst.__kwdefaults__ or ()}
    changed = {name: value for name, value in options.items() if value != (burst.__kwdefaults__ or {})[name]}
    steps: list[T.Transform] = [
        T.Unprocess(on="both", label="camera"),
        moves,
        T.Downscale(scale, kernel="bilinear", antialias=False, label="resize"),
        T.Mosaic("RGGB"),
        T.RawNoise(label="noise"),
    ]
    return recipe("burst", {"scale": scale} | changed, steps)
