"""tf.data gets what the other loaders do, with static shapes."""

import numpy as np
import pytest
import tensorflow as tf

import srdata
import srdata.tf
from tests.science.cases import CASES, case


def expected(name):
    fields = ["valid", *["motion"] * (name == "recipe")]
    options = {"repeats": 2, "shuffle": False, "fields": fields}
    return next(iter(srdata.batches(CASES[name][0], case(name)[0], 2, **options))), options


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize("name", ["recipe", "raw pair", "middle", "one target", "thin and thick", "percentiles"])
def test_a_dataset_has_the_same_batches(name, check):
    reference, options = expected(name)
    dataset = srdata.tf.dataset(CASES[name][0], case(name)[0], 2, check=check, **options)
    np.testing.assert_equal(next(dataset.as_numpy_iterator()), dict(reference))
    assert not check or all(dataset.element_spec[key].shape == reference[key].shape for key in reference)


@pytest.mark.parametrize("name", ["recipe", "raw pair", "no-data", "window"])
def test_map_fn_has_the_same_samples(name):
    (reference, options), (pipeline, images) = expected(name), case(name)
    elements = tf.data.Dataset.from_tensors(dict(zip(("hr", "lr"), images, strict=False), index=0))
    sample = next(elements.map(srdata.tf.map_fn(pipeline, 0, fields=options["fields"])).as_numpy_iterator())
    np.testing.assert_equal(sample, {key: value[0] for key, value in reference.items()})
