"""Every kind of step. Importing this makes them all known to stored plans."""

from srdata._plan.steps import blurs, codecs, moves, resampling, values, warps

__all__ = ["blurs", "codecs", "moves", "resampling", "values", "warps"]
