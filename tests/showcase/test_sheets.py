import numpy as np

from srdata._images import sheets


def ink(picture):
    return (np.asarray(picture) != sheets.PAPER).any(axis=2)


def test_a_long_name_wraps_and_stays_whole():
    name = "abcdefghij" * 12
    wrapped, single = sheets.text(name, 200), sheets.text(name, 2000)
    assert wrapped.height > single.height
    assert "".join(sheets._wrap(name, 200, 13)) == name


def test_lines_break_between_steps():
    lines = sheets._wrap(sheets.ARROW.join(["Gaussian blur 1.0"] * 3), 190, 13)
    assert [line.strip(" »") for line in lines] == ["Gaussian blur 1.0"] * 3


def test_endless_text_is_cut_short():
    assert sheets.text("word " * 500, 200, max_lines=3).height == 3 * sheets.text("word", 200).height


def test_characters_that_the_font_lacks_are_escaped():
    np.testing.assert_array_equal(sheets.text("写\n\udcff", 200), sheets.text(r"\u5199\n\udcff", 200))


def test_a_grid_fills_its_rows_first():
    black = sheets.enlarged(np.zeros((1, 1), np.uint8), (1, 2))
    assert ink(sheets.grid([black] * 3, 2, gap=1)).tolist() == [[1, 1, 0, 1, 1], [0] * 5, [1, 1, 0, 0, 0]]
