"""Text files, as any editor saves them."""

import codecs

# UTF-32 comes first, since one of its marks begins with one of UTF-16's.
_ENCODING_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def decode_text(data: bytes, name: str) -> str:
    encoding = next((encoding for mark, encoding in _ENCODING_BY_MARK.items() if data.startswith(mark)), "utf-8-sig")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{name}, line {line}: the byte {data[error.start]:#x} is not UTF-8. Save the file as UTF-8."
        ) from None
