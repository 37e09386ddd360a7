"""A loader's check sees a source as its samples will: with the alpha and the no-data that its files declare."""

import numpy as np
import pytest
import tifffile

import srdata
from srdata import ImageError, Pipeline
from srdata import transforms as T
from tests.reference import textured_image


def test_declared_alpha_counts_before_training(tmp_path):
    srdata.write_image(tmp_path / "a.png", textured_image((24, 24, 4)))
    source = srdata.open_source(tmp_path, mode=None)
    assert len(list(srdata.batches(source, Pipeline(T.GaussianBlur(T.PerChannel(1, 2, 3)))))) == 1
    for steps, settings in (([T.Gamma(T.PerChannel(1, 2, 3, 4))], {}), ([T.Normalize()], {}), ([], {"nodata": 0})):
        with pytest.raises(ImageError, match="alpha='band'"):
            srdata.batches(source, Pipeline(steps, **settings))
        assert len(list(srdata.batches(source, Pipeline(steps, alpha="band", **settings)))) == 1


def pair_declaring(folder, *sides):
    """Each side is a dtype, and the value that its top quarter holds."""
    for name, side, (dtype, nodata) in zip(("hr", "lr"), (16, 8), sides, strict=True):
        image = np.full((side, side), 0.5 if dtype == "float32" else np.iinfo(dtype).max // 2, dtype)
        image[: side // 4] = nodata
        (folder / name).mkdir()
        tifffile.imwrite(folder / name / "a.tif", image, extratags=[(42113, "s", 0, str(nodata))])
    return srdata.open_source(folder / "hr", folder / "lr", mode=None)


def test_a_side_that_declares_nan_leaves_the_other_its_value(tmp_path):
    source = pair_declaring(tmp_path, ("float32", np.nan), ("float32", -9999))
    (batch,) = srdata.batches(source, Pipeline([]))
    assert set(batch["hr"].flat) == set(batch["lr"].flat) == {0, 0.5}


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ([("float32", -9999), ("float32", -1)], "HR declares -9999 for no data and LR -1"),
        ([("uint8", 255), ("uint16", 255)], "means one thing in uint8 and another in uint16"),
    ],
)
def test_sides_whose_values_for_no_data_disagree_are_refused(sides, message, tmp_path):
    source = pair_declaring(tmp_path, *sides)
    with pytest.raises(ImageError, match=message):
        srdata.batches(source, Pipeline([]))
    with pytest.raises(ImageError, match=message):
        srdata.generate(source, tmp_path / "out")
