"""Captions in the encodings that the manual names."""

import pytest

from srdata._base.wording import decode_text

CAPTIONS = ["", "a", "25°", "3\u00d74", "£5", "5 €", "© 2020", "“café”", "größer"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_short_captions(encoding):
    assert [decode_text(caption.encode(encoding), "a.txt") for caption in CAPTIONS] == CAPTIONS


@pytest.mark.parametrize(
    "data", ["a cat".encode("utf-16-le"), "a cat".encode("utf-16-be"), "猫の写真。".encode("shift_jis")]
)
def test_other_encodings_are_named(data):
    with pytest.raises(ValueError, match=r"a\.txt is not text .* Save it as UTF-8"):
        decode_text(data, "a.txt")
