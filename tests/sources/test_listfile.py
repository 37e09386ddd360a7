import random

import pytest

from srdata import ImageError, open_source
from srdata._sources.listfile import MAX_LINE, read_list
from tests.sources.pictures import assert_same, fill


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8"):
        (tmp_path / "list.txt").write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return read_list(tmp_path / "list.txt")

    return run


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("a.png (480,480,3)", "a.png"),
        ("a.png (480, 480, 3) 1", "a.png"),
        ("n01/a.JPEG 17", "n01/a.JPEG"),
        ("  a.png\t# blurred, unlike b.png", "a.png"),
        ("my photos/a, b (1).png", "my photos/a, b (1).png"),
        ("a.jpg.png", "a.jpg.png"),
        ('"a.png copy.png"', "a.png copy.png"),
        ("'it's.png'", "it's.png"),
        ("sub\\a.png,,", "sub/a.png"),
        ("filename\na.png", "a.png"),
    ],
)
def test_forms_of_one_name(read, line, name):
    assert read(line)[:2] == ([name], [])


@pytest.mark.parametrize(
    "text",
    [
        "h r.png, l r.png",
        "h r.png l r.png",
        "h r.png\tl r.png",
        '"h r.png";"l r.png";',
        '"h r.png"," l r.png"',
        "gt_path,lq_path\nh r.png,l r.png",
        'hr, lr\n# a note, "unclosed\n"h r.png" , "l r.png" ',
        'hr,note,lr\r\nh r.png,"two\r\n\r\nx.png, y.png",l r.png\r\n',
        "sep=;\nLR;HR\nl r.png;h r.png",
        ',hr,note,lr\n0,h r.png,"sharp, unlike x.png",l r.png',
    ],
)
def test_forms_of_a_pair(read, text):
    assert read(text)[:2] == (["h r.png"], ["l r.png"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(read, encoding, newline):
    text = newline.join(["# training set", "café.png", "", "b.png", "café.png", ""])
    assert read(text, encoding).hr == ["café.png", "b.png", "café.png"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a.png\nb.pgn", r"line 2, is 'b\.pgn'"),
        ("a.pgn\nb.png", r"line 1, is 'a\.pgn'"),
        ("a.png, b.pgn", "line 1"),
        ("a.png b.png c.png", "line 1"),
        ("a.png\nb.png, c.png", "line 2.*only pairs, or only single"),
        ("hr,lr\na.png,", "line 2"),
        ('hr,note\na.png,"unclosed\nb.png,\nc.png,"x"', "line 2.*quotes"),
        ('"a.png (4","4","3)"', "line 1"),
        ("# nothing", "lists no images"),
        (b"PK\3\4\0\0", "Of archives, .zip"),
        ("a" * MAX_LINE + ".png", "longer than 10,000"),
    ],
    ids=range(11),
)
def test_a_line_that_is_not_understood_is_never_skipped(read, text, reason):
    with pytest.raises(ValueError, match=rf"list\.txt.*{reason}"):
        read(text)


@pytest.mark.parametrize("place", ["data/hr/list.txt", "data/list.txt", "data/hr/meta_info/list.txt"])
def test_a_list_may_lie_in_beside_or_below_its_folder(place, tmp_path):
    images = fill(tmp_path / "data/hr", {"a.png": (4, 4, 3)})
    (tmp_path / place).parent.mkdir(exist_ok=True)
    (tmp_path / place).write_text("a.png (4,4,3)\n")
    assert_same(list(open_source(tmp_path / place)), [images["a.png"]])


def test_absolute_names_and_pairs(tmp_path):
    hr, lr = fill(tmp_path, {"far/away/x.png": (4, 4, 3), "y.png": (2, 2, 3)}).values()
    (tmp_path / "list.txt").write_text(f"{tmp_path / 'far/away/x.png'}, y.png")
    assert_same(list(open_source(tmp_path / "list.txt")), [(hr, lr)])


@pytest.mark.parametrize("listed", ["cafe\u0301.png".encode(), "caf\u00e9.png".encode("cp1252")])
def test_accents_as_macos_and_windows_write_them(listed, tmp_path):
    images = fill(tmp_path, {"caf\u00e9.png": (4, 4, 3)})
    (tmp_path / "list.txt").write_bytes(listed)
    assert_same(list(open_source(tmp_path / "list.txt")), list(images.values()))


def test_the_folder_is_not_guessed_among_several(tmp_path):
    fill(tmp_path, {"hr/a.png": (4, 4), "lr/a.png": (2, 2)})
    (tmp_path / "list.txt").write_text("a.png")
    with pytest.raises(ValueError, match=r"in each of .*hr, .*lr\. Give the one"):
        open_source(tmp_path / "list.txt")


@pytest.mark.parametrize("count", [2, 1100])
def test_missing_files_are_named_at_once(count, tmp_path):
    fill(tmp_path, {"a.png": (4, 4)})
    (tmp_path / "list.txt").write_text("\n".join(["a.png", *(f"{index}.png" for index in range(count))]))
    with pytest.raises(ImageError, match=rf"has {count:,} faults\.\n.*\n  0\.png\n  1\.png") as caught:
        open_source(tmp_path / "list.txt")
    assert str(caught.value).endswith("1.png" if count == 2 else "and 100 more")


def test_any_bytes_give_a_source_or_an_error_that_names_the_list(tmp_path):
    fill(tmp_path, {"a.png": (4, 4), "b.png": (2, 2)})
    path, rng, opened = tmp_path / "list.txt", random.Random(0), 0
    pieces = [b"a.png", b"b.png", b"\n"] * 8 + [bytes([byte]) for byte in b" ,;\t\"'#\\/.\r\0\xff(1"]
    pieces += [
        b"\xff\xfe",
        b"\xef\xbb\xbf",
        b"hr,lr\n",
        b"path\n",
        b"..",
        b"x" * 300,
        b" " * 3000,
        b".png" * 1000,
        b"'\"" * 1500,
    ]
    for _ in range(1500):
        path.write_bytes(b"".join(rng.choices(pieces, k=rng.randrange(7))))
        try:
            source = open_source(path)
        except ValueError as error:
            assert "list.txt" in str(error)
        else:
            opened += 1
            assert all(source.headers(index)[0].shape in ((4, 4, 3), (2, 2, 3)) for index in range(len(source)))
    assert opened > 50


def test_a_heading_above_the_column_titles(read):
    assert read("Pairs of May,,\n,,\nData,,Other\nlr,hr,note\nb.png,a.png,x\n")[:2] == (
        ["a.png"],
        ["b.png"],
    )
    with pytest.raises(ValueError, match="line 1, is"):
        read("a.pgn\nb.png\n")
