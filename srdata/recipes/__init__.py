"""Published degradations, each as one transform. A recipe never crops."""

from srdata.recipes._bsrgan import bsrgan, bsrgan_plus
from srdata.recipes._burst import burst
from srdata.recipes._classic import bd, bicubic, classical, dn
from srdata.recipes._face import face
from srdata.recipes._realbasicvsr import realbasicvsr
from srdata.recipes._realesrgan import realesrgan

__all__ = ["bd", "bicubic", "bsrgan", "bsrgan_plus", "burst", "classical", "dn", "face", "realbasicvsr", "realesrgan"]
