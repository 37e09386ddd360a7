"""The EXIF orientation."""

from PIL import ExifTags, Image


def exif_orientation(block: bytes) -> int:
    """The orientation in an EXIF block. Where it is missing or garbled, viewers show the picture as stored."""
    exif = Image.Exif()
    try:
        exif.load(block)
        return int(exif.get(ExifTags.Base.Orientation, 1))
    except Exception:  # on a garbled block, Pillow may raise anything
        return 1
