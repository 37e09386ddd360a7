"""Every kind of step. Importing this makes them all known to stored plans."""

from srdata._plan.steps import blur, camera, channels, codecs, crop, noise, palette, resample, tone, video, warp

__all__ = ["blur", "camera", "channels", "codecs", "crop", "noise", "palette", "resample", "tone", "video", "warp"]
