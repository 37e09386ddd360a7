import os
from html.parser import HTMLParser

import numpy as np
import pytest

from srdata._quality.check.overlay import overlay
from srdata._quality.check.page import check_page_path, write_page
from srdata._quality.check.report import as_text
from srdata._quality.check.sets import check_dataset
from tests.quality.pictures import leaves, shrink, write_set


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]


def test_the_page_holds_its_overlays_and_plots(tmp_path):
    hr, lr = write_set(tmp_path, lambda image: shrink(image, grid="origin"))
    write_page(tmp_path / "page.html", check_dataset(hr, lr))
    page = Page(tmp_path / "page.html")
    assert [image["src"].startswith("data:image/png") for image in page.all("img")] == [True] * 4
    assert not page.all("script") and not any("href" in attributes for _, attributes in page.elements)
    dots = page.all("circle")
    assert [dot["class"] for dot in dots] == ["bad"] * 4 + ["good"] * 8
    assert float(dots[0]["cx"]) == pytest.approx(-75, abs=1)  # -1.5 of a reach of 2


@pytest.mark.skipif(os.name == "nt", reason="Windows allows none of these characters in a name")
def test_file_names_stay_text(tmp_path):
    hr, lr = write_set(tmp_path, lambda image: image[::4, ::4])
    markup = '"><script>x & [red]y.png'
    for folder in (hr, lr):
        (folder / "0.png").rename(folder / markup)
        (folder / "1.png").rename(folder / "two\nlines\x1b[2J.png")
    reports = check_dataset(hr, lr)
    write_page(tmp_path / "page.html", reports)
    page = Page(tmp_path / "page.html")
    assert markup in page.text and not page.all("script")
    assert all(set(image) == {"src", "alt"} for image in page.all("img"))
    assert markup in as_text(reports[0]) and r"two\nlines\x1b[2J.png" in as_text(reports[0])


def test_an_overlay_is_gray_only_where_the_pair_agrees():
    def fringe(**options):
        picture, _ = overlay(leaves(), shrink(leaves(), **options), 4, near_corner=False)
        return np.abs(picture[..., 0].astype(int) - picture[..., 1]).mean()

    assert fringe() < 1 and fringe(grid="origin") > 8


def test_a_page_never_replaces_another_kind_of_file(tmp_path):
    with pytest.raises(ValueError, match=r"ending in \.html"):
        check_page_path(tmp_path / "0001.png")
    with pytest.raises(FileNotFoundError, match="no folder"):
        check_page_path(tmp_path / "missing" / "page.html")
