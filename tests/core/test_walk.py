"""The compiled planner, against the tables that define it."""

import cProfile
import pstats
import random

import numpy as np
import pytest

from srdata import ImageError, Pipeline, recipes
from srdata import transforms as T
from srdata._feeding.batch_memory import fresh_array
from srdata._feeding.delivery import Delivery
from srdata._feeding.feed import Feed
from srdata._feeding.options import Options
from srdata._feeding.sampler import Keys
from srdata._feeding.staging import stage_inputs
from srdata._plan import ops, quick_blurs
from srdata._plan.graph import Graph
from srdata._plan.pixels import pixel_format
from srdata._plan.tap_rules import tap_rule
from srdata._tables import blurs, conventions, kernels
from srdata._tables.borders import BORDERS
from srdata._tables.resampling import Pass, axis_taps


def dense(start, weights, length):
    table = np.zeros((len(start), length), weights.dtype)
    np.put_along_axis(table, start[:, None] + np.arange(weights.shape[1]), weights, 1)
    return table


def draws(count, kernel_names, grids=("center",)):
    rng = random.Random(0)
    for _ in range(count):
        lengths = [rng.randint(1, rng.choice([6, 40, 500])) for _ in range(2)]
        options = rng.choice(list(conventions.LIBRARIES)), rng.choice([True, False]), rng.choice(BORDERS)
        low = rng.choice([0, rng.randrange(lengths[1])])
        high = rng.choice([lengths[1], rng.randint(low + 1, lengths[1])])
        yield *lengths, conventions.resolve(rng.choice(kernel_names), *options, rng.choice(grids)), low, high


def needs_of(taps, length_in, length_out, low, high):
    graph = Graph(pixel_format(1, np.dtype("f4"), None, None, None), [(length_in, 1)])
    node = graph.add(ops.ResamplePass(0, False, taps), graph.hr, size=(length_out, 1))
    return graph.tasks({node: (low, high, 0, 1)})[1].needs[:2]


def test_a_rule_gives_the_tables_weights_in_every_bit():
    for length_in, length_out, method, low, high in draws(4000, ["area", "bilinear", "bicubic"]):
        if rule := tap_rule(length_in, length_out, method):
            first, end = needs_of(rule, length_in, length_out, low, high)
            start, weights = rule.rows(low, high, first, end)
            assert first <= start.min() and start.max() + weights.shape[1] <= end <= length_in
            taps = axis_taps(conventions.Axis(length_in, length_out), method)
            expected = dense(taps.start[low:high], taps.single[low:high], length_in)
            np.testing.assert_array_equal(dense(start, weights, length_in), expected, str(method))


def test_the_walk_covers_what_a_table_reads_and_little_more():
    for length_in, length_out, method, low, high in draws(3000, list(kernels.RADIUS), conventions.GRIDS):
        taps = axis_taps(conventions.Axis(length_in, length_out), method)
        first, end = needs_of(Pass(0, taps, False, False), length_in, length_out, low, high)
        least, most = taps.span(low, high)
        assert 0 <= first <= least and most <= end <= length_in
        if method.grid == "center" and least > 0 and most < length_in:
            assert end - first <= most - least + taps.count + 3


def test_quick_blurs_equal_their_definitions_to_float32():
    rng = random.Random(0)
    for _ in range(300):
        side, profile = rng.randrange(1, 60, 2), rng.choice(["gaussian", "plateau"])
        shape = rng.uniform(0, 5), rng.uniform(0, 5), rng.uniform(-180, 180), rng.choice([1, rng.uniform(0.3, 8)])
        for quick, defined in (
            (quick_blurs.bell(profile, (side, side), *shape), blurs.bell(profile, side, *shape)),
            (quick_blurs.sinc(side, cutoff := rng.uniform(0.1, np.pi)), blurs.sinc(side, cutoff)),
        ):
            padded = [np.pad(k, [((side - n) // 2,) * 2 for n in k.shape]) for k in (quick, defined)]
            np.testing.assert_allclose(*padded, rtol=0, atol=3e-7 * defined.max())


def test_a_patch_of_a_huge_source_is_not_refused_for_what_is_never_computed():
    image = np.broadcast_to(np.uint8(90), (30_000, 20_000, 3))
    enlarging = [T.Rescale(1.5), T.Downscale(4)]
    assert (Pipeline([*enlarging, T.RandomCrop(256)])(image).lr == 90).all()
    with pytest.raises(ImageError, match="An image within the plan is 45000x30000"):
        Pipeline(enlarging)(image)


def test_planning_a_sample_takes_few_calls():
    pipeline = Pipeline([T.RandomCrop(400), recipes.realesrgan(4), T.RandomCrop(256)], seed=0)
    feed = Feed([np.zeros((480, 480, 3), np.uint8)], pipeline, Options())
    stage_inputs(feed.inputs(Keys(1, np.arange(64))), Delivery(), fresh_array)
    with cProfile.Profile() as profile:
        stage_inputs(feed.inputs(Keys(0, np.arange(64))), Delivery(), fresh_array)
    assert pstats.Stats(profile).total_calls / 64 < 1100
