"""The compiled planner, against the tables that define it."""

import cProfile
import pstats
import random

import numpy as np
import pytest
from scipy import special

from srdata import ImageError, Pipeline, recipes
from srdata import transforms as T
from srdata._feeding.batch_memory import fresh_array
from srdata._feeding.batcher import Batcher
from srdata._feeding.delivery import Delivery
from srdata._feeding.options import Options
from srdata._feeding.sampler import Keys
from srdata._feeding.staging import stage_inputs
from srdata._jit.workspace import workspace
from srdata._plan.operation import TAPS
from srdata._plan.walk import _needs_of_taps
from srdata._tables import blur, conventions, kernels, tap_rules
from srdata._tables.borders import BORDERS
from srdata._tables.resample import axis_taps

FOLDED = [border for border in BORDERS if border != "wrap"]  # test_tiling.py has that one


def dense(start, weights, length):
    table = np.zeros((len(start), length), weights.dtype)
    np.put_along_axis(table, start[:, None] + np.arange(weights.shape[1]), weights, 1)
    return table


def draws(count, kernel_names, grids=("center",)):
    rng = random.Random(0)
    for _ in range(count):
        lengths = [rng.randint(1, rng.choice([6, 40, 500])) for _ in range(2)]
        options = rng.choice(list(conventions.LIBRARIES)), rng.choice([True, False]), rng.choice(FOLDED)
        low = rng.choice([0, rng.randrange(lengths[1])])
        high = rng.choice([lengths[1], rng.randint(low + 1, lengths[1])])
        yield *lengths, conventions.resolve(rng.choice(kernel_names), *options, rng.choice(grids)), low, high


def needs_of(line, length_in, low, high):
    return _needs_of_taps((TAPS, 0, *line), (low, high, 0, 1), (length_in, 1))[:2]


def test_a_rule_gives_the_tables_weights():
    for length_in, length_out, method, low, high in draws(2000, ["area", "bilinear", "bicubic", "point"]):
        if tap_rules.has_rule(length_in, length_out, method):
            taps = axis_taps(conventions.Axis(length_in, length_out), method)
            for rows, bits, table in (
                (tap_rules.in_floats, 0, taps.single),
                (tap_rules.in_doubles, 0, taps.weights),
                (tap_rules.in_doubles, 22, taps.rounded(22).weights),
            ):
                rule = tap_rules.resize_rule(length_in, length_out, method, bits)
                first, end = needs_of((*rule[:4], 0), length_in, low, high)
                with workspace() as space:
                    start, weights = map(np.copy, space.call(rows, rule, (low, high), (first, end)))
                assert first <= start.min() and start.max() + weights.shape[1] <= end <= length_in
                expected = dense(taps.start[low:high], table[low:high], length_in)
                np.testing.assert_allclose(dense(start, weights, length_in), expected, 0, 1e-15, err_msg=str(method))


def test_the_walk_covers_what_a_table_reads_and_little_more():
    for length_in, length_out, method, low, high in draws(3000, list(kernels.RADIUS), conventions.GRIDS):
        taps = axis_taps(conventions.Axis(length_in, length_out), method)
        first, end = needs_of(taps.reach, length_in, low, high)
        least, most = taps.span(low, high)
        assert 0 <= first <= least and most <= end <= length_in
        if method.grid == "center" and least > 0 and most < length_in:
            assert end - first <= most - least + taps.count + 3


def test_blur_kernels_equal_their_formulas_to_float32():
    rng = random.Random(0)
    for _ in range(300):
        side, profile = rng.randrange(1, 60, 2), rng.choice(["gaussian", "plateau"])
        sigmas, angle = (rng.uniform(0.01, 5), rng.uniform(0.01, 5)), rng.uniform(-180, 180)
        beta, cutoff = rng.choice([1, rng.uniform(0.3, 8)]), rng.uniform(0.1, np.pi)
        y, x = np.indices((side, side)) - side // 2
        turned = (x + 1j * y) * np.exp(-1j * np.radians(angle))
        power = ((turned.real / sigmas[0]) ** 2 + (turned.imag / sigmas[1]) ** 2) ** beta
        phase = cutoff * np.abs(turned) + 1e-9
        for made, formula in (
            (
                blur.bell(profile, (side, side), *sigmas, angle, beta),
                1 / (1 + power) if profile == "plateau" else np.exp(-power / 2),
            ),
            (blur.sinc(side, cutoff), special.j1(phase) / phase),
        ):
            padded, expected = np.pad(made, [((side - n) // 2,) * 2 for n in made.shape]), formula / formula.sum()
            np.testing.assert_allclose(padded, expected, rtol=0, atol=3e-7 * expected.max())


def test_a_patch_of_a_huge_source_is_not_refused_for_what_is_never_computed():
    image = np.broadcast_to(np.uint8(90), (30_000, 20_000, 3))
    enlarging = [T.Rescale(1.5), T.Downscale(4)]
    assert (Pipeline([*enlarging, T.RandomCrop(256)])(image).lr == 90).all()
    with pytest.raises(ImageError, match="An image within the plan is 45000x30000"):
        Pipeline(enlarging)(image)


def test_planning_a_sample_takes_few_calls():
    pipeline = Pipeline([T.RandomCrop(400), recipes.realesrgan(4), T.RandomCrop(256)], seed=0)
    batcher = Batcher([np.zeros((480, 480, 3), np.uint8)], pipeline, Options())
    stage_inputs(batcher.inputs(Keys(1, np.arange(64))), Delivery(), fresh_array)
    with cProfile.Profile() as profile:
        stage_inputs(batcher.inputs(Keys(0, np.arange(64))), Delivery(), fresh_array)
    assert pstats.Stats(profile).total_calls / 64 < 200
