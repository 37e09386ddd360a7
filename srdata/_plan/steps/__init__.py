"""Every kind of step. Importing this makes them all known to stored plans."""

from srdata._plan.steps import blurs, camera, codecs, colours, moves, resampling, values, video, warps

__all__ = ["blurs", "camera", "codecs", "colours", "moves", "resampling", "values", "video", "warps"]
