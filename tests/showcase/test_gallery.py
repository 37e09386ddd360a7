import re

import numpy as np
import pytest

from docs import gallery
from srdata import Pipeline, read_image, recipes
from srdata import transforms as T
from srdata._showcase import pictures

NOT_TRANSFORMS = {"Choice", "Drift", "LogUniform", "Rng", "Transform"}


def test_every_transform_and_recipe_is_shown():
    shown = set(re.findall(r"(\w+)\(", gallery.markdown()))
    assert {*T.__all__, *recipes.__all__} - NOT_TRANSFORMS - shown == set()


def test_every_example_but_clip_changes_the_chart():
    chart = pictures.chart(gallery.SIDE)
    unchanged = [
        transform
        for family in gallery.FAMILIES
        for transform in family.examples
        if np.array_equal(getattr(gallery.draw(Pipeline(transform), chart, family.index)[1], family.shows), chart)
    ]
    assert unchanged == [T.Clip()]


@pytest.mark.slow
def test_the_script_writes_the_page_that_is_in_the_docs(tmp_path):
    gallery.write_gallery(tmp_path)
    page = (gallery.DOCS / "gallery.md").read_text(encoding="utf-8")
    assert (tmp_path / "gallery.md").read_text(encoding="utf-8") == page, "Run python -m docs.gallery"
    # Pixels are not compared, since codecs and font rendering differ from version to version.
    for name in re.findall(r"!\[.*?\]\((.*?)\)", page):
        assert read_image(tmp_path / name).shape[1] == read_image(gallery.DOCS / name).shape[1]
        assert (gallery.DOCS / name).stat().st_size < 500_000
