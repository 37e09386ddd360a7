"""Text: files as any editor saves them, and quantities as messages word them."""

import codecs

# UTF-32 comes first, since one of its marks begins with one of UTF-16's.
_ENCODING_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def marked_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, if a file's first four bytes hold the byte-order mark of one."""
    return next((encoding for mark, encoding in _ENCODING_BY_MARK.items() if start.startswith(mark)), None)


def decode_text(data: bytes, name: str) -> str:
    try:
        return data.decode(marked_encoding(data) or "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{name}, line {line}: the byte {data[error.start]:#x} is not UTF-8. Save the file as UTF-8."
        ) from None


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
