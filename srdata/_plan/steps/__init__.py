"""Every kind of step. Importing this makes them all known to stored plans."""

from srdata._plan.steps import (  # noqa: F401
    blur,
    burst,
    camera,
    channels,
    chroma,
    codecs,
    crop,
    frames,
    levels,
    noise,
    palette,
    raw,
    resample,
    tone,
    video,
    warp,
)
