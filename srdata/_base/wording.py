"""Text: files as any editor saves them, and quantities as messages word them."""

import math

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the last is what Excel and older Notepads save


def decode_text(data: bytes, name: str) -> str:
    import charset_normalizer

    # Its own ranking judges prose, and would misread a caption that is one symbol.
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    if not readings:
        raise ValueError(f"{name} is not text in an encoding that is known. Save it as UTF-8.")
    return str(min(readings, key=lambda reading: reading.encoding == "cp1252"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_bytes(size: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} bytes"


def printable(text: str) -> str:
    """Text in which a file's name can neither start a line nor command the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
