import functools

import numpy as np
import pytest
import tensorflow as tf
import torch

import srdata
from srdata._tables.borders import BORDERS
from srdata._tables.conventions import GRIDS, LIBRARIES
from srdata._tables.kernels import RADIUS
from srdata.tf import pixel_shuffle, pixel_unshuffle, resize
from tests.marks import slow, slow_except

# Both sides sum up to some tens of float32 products of about 1, in different orders.
FLOAT32_SUMS = 2e-6


def batch_of(size, dtype=np.uint8):
    values = np.random.default_rng(0).random((2, *size, 3))
    return (values * (np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1)).astype(dtype)


def assert_as_numpy(got, images, *arguments, **options):
    expected = np.stack([srdata.resize(image, *arguments, **options) for image in images])
    tolerance = {"float32": FLOAT32_SUMS, "float64": 1e-14}.get(images.dtype.name, 0)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(got.numpy(), expected, rtol=0, atol=tolerance, err_msg=str((arguments, options)))


def for_any_size(function, dtype, *more, **options):
    signature = [tf.TensorSpec((None, None, None, 3), dtype), *more]
    return tf.function(function, input_signature=signature, autograph=False, **options)


@pytest.fixture(params=["eager", "as a graph on a CPU", "as on other devices"])
def route(request, monkeypatch):
    """Each way to the result. All run eagerly here, since tracing hundreds of graphs would take minutes."""
    if request.param != "eager":
        monkeypatch.setattr("srdata.tf._resize._is_array", lambda batch: False)
    if request.param == "as on other devices":
        monkeypatch.setattr(tf.__internal__, "execute_fn_for_device", lambda branches, default: default())


@pytest.mark.parametrize("dtype", [np.uint8, slow(np.uint16), np.float32, slow(np.float64)])
@pytest.mark.parametrize("like", slow_except(LIBRARIES, "matlab", "pillow"))
def test_resize_gives_the_results_of_numpy(like, dtype, route):
    images = batch_of((23, 30), dtype)
    for kernel in RADIUS:
        for target in ({"factor": 1 / 4}, {"size": (31, 11)}, {"size": (9, 30)}, {"factor": 1}):
            options = {"kernel": kernel, "like": like} | target
            assert_as_numpy(resize(images, **options), images, **options)


@pytest.mark.parametrize("like", ["matlab", slow("pillow"), slow("opencv")])
def test_int16_keeps_its_negative_values_and_clips_at_both_ends(like, route):
    images = np.random.default_rng(0).choice(np.array([-32768, -1001, -2, 0, 7, 32767], np.int16), (1, 12, 20, 3))
    for factor in (1 / 2, (2, 3)):
        options = {"factor": factor, "like": like}
        assert_as_numpy(resize(images, **options), images, **options)
        if route == "eager":  # a graph is the same on every route
            assert_as_numpy(for_any_size(functools.partial(resize, **options), tf.int16)(images), images, **options)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("grid", GRIDS)
def test_resize_takes_every_option(border, grid, route):
    images = batch_of((17, 12))
    options = {"border": border, "grid": grid, "rounding": "once", "antialias": False}
    assert_as_numpy(resize(images, (7, 25), **options), images, (7, 25), **options)


@pytest.mark.parametrize("seed", slow_except(range(8), 2, 4))
def test_a_graph_gives_the_results_of_numpy_over_many_blocks(seed):
    rng = np.random.default_rng(seed)
    dtype = [np.uint8, np.uint16, np.float32, np.float64][seed % 4]
    images = batch_of(rng.integers(40, 150, 2), dtype)
    target = (
        {"size": rng.integers(9, 200, 2).tolist()}
        if seed < 4
        else {"factor": rng.choice([1 / 4, 1 / 3, 0.7, 2], 2).tolist()}
    )
    options = target | {"border": rng.choice(BORDERS).item(), "rounding": rng.choice(["each", "once"]).item()}
    function = functools.partial(resize, **options)
    for graph in (tf.function(function, autograph=False), for_any_size(function, dtype)):
        assert_as_numpy(graph(images), images, **options)


@pytest.mark.parametrize("factor", [1 / 8, 1 / 4, 1 / 2, 2, 4])
def test_ties_round_as_in_numpy_where_float32_holds_the_sums(factor, route):
    images = np.random.default_rng(0).choice(np.array([0, 128, 255], np.uint8), (2, 64, 96, 3))
    for kernel in ("box", "bilinear", "bicubic"):
        assert_as_numpy(resize(images, factor=factor, kernel=kernel), images, factor=factor, kernel=kernel)


@pytest.mark.parametrize("factor", [1 / 4, slow(0.7), slow(3), (1, 2), slow((2, 1))])
def test_a_value_that_is_not_finite_reaches_only_its_neighbours(factor):
    function = functools.partial(resize, factor=factor)
    graphs = tf.function(function), for_any_size(function, tf.float32)
    for place, value in [((0, 0, 0, 0), np.nan), ((1, 37, 45, 2), np.inf), ((1, -1, -1, 1), np.nan)]:
        images = batch_of((68, 90), np.float32)
        images[place] = value
        expected = np.stack([srdata.resize(image, factor=factor) for image in images])
        for graph in graphs:
            np.testing.assert_array_equal(np.isfinite(graph(images)), np.isfinite(expected))


@pytest.mark.parametrize("shape", [(0, 8, 8, 3), (2, 4, 16, 16), (1, 1, 1, 1)])
def test_empty_batches_feature_maps_and_single_pixels_resize_without_a_word(shape, told):
    function = functools.partial(resize, factor=2)
    for run in (function, tf.function(function)):
        expected = np.ones((shape[0], 2 * shape[1], 2 * shape[2], shape[3]), np.float32)
        np.testing.assert_allclose(run(tf.ones(shape)), expected, rtol=0, atol=FLOAT32_SUMS, strict=True)
    assert not told()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_resize_compiles_with_xla(dtype):
    images = batch_of((24, 31), dtype)
    compiled = tf.function(lambda x: resize(x, (9, 40), like="pillow"), jit_compile=True)
    assert compiled.get_concrete_function(images).output_shapes == (2, 9, 40, 3)
    assert_as_numpy(compiled(images), images, (9, 40), like="pillow")


@pytest.mark.parametrize("like", slow_except(LIBRARIES, "pillow"))
def test_sizes_may_be_unknown_until_run_time(like):
    to_size = for_any_size(lambda x, size: resize(x, size, like=like), tf.uint8, tf.TensorSpec((2,), tf.int32))
    to_fixed = for_any_size(lambda x: resize(x, (8, 9), like=like), tf.uint8)
    by_factor = for_any_size(lambda x: resize(x, factor=0.3, like=like), tf.uint8)
    assert to_fixed.get_concrete_function().output_shapes.as_list() == [None, 8, 9, 3]
    for images in (batch_of((40, 9)), batch_of((11, 37))):
        assert_as_numpy(to_size(images, [11, 13]), images, (11, 13), like=like)
        assert_as_numpy(to_fixed(images), images, (8, 9), like=like)
        assert_as_numpy(by_factor(images), images, factor=0.3, like=like)


@pytest.mark.parametrize("like", ["matlab", slow("opencv"), slow("torch")])
@pytest.mark.parametrize("kernel", slow_except(RADIUS, "bicubic"))
def test_a_factor_on_unknown_sizes_holds_at_every_border(like, kernel):
    cases = zip((1 / 3, 0.7, 2.5, 0.5, 4), BORDERS, ("center", "origin", "center", "center", "center"), strict=True)
    cases = [{"factor": f, "border": border, "grid": grid, "kernel": kernel, "like": like} for f, border, grid in cases]
    cases.append(cases[0] | {"border": "renormalize", "antialias": True})
    run = for_any_size(lambda x: [resize(x, **options) for options in cases], tf.uint8)
    for images in (batch_of((3, 25)), batch_of((20, 7))):
        for got, options in zip(run(images), cases, strict=True):
            assert_as_numpy(got, images, **options)


def test_a_factor_on_unknown_sizes_needs_no_python(tmp_path):
    module = tf.Module()
    module.shrink = for_any_size(lambda x: resize(x, factor=1 / 4), tf.uint8, jit_compile=True)
    tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    for images in (batch_of((21, 32)), batch_of((1, 9))):
        assert_as_numpy(loaded.shrink(images), images, factor=1 / 4)


@pytest.mark.parametrize("route", ["eager", "graph", "xla", slow("unknown size"), slow("unknown size in xla")])
def test_the_gradient_is_the_transposed_resize(route):
    target = {"size": (5, 9)} if route == "unknown size" else {"factor": 1 / 2}
    images = batch_of((10, 7), np.float64)
    outer = np.random.default_rng(1).random(resize(images, **target).shape)

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(resize(x, **target) * outer)
        return tape.gradient(loss, x)

    if route != "eager":
        wrap = for_any_size if "unknown" in route else lambda function, _, **options: tf.function(function, **options)
        gradient = wrap(gradient, tf.float64, jit_compile="xla" in route)
    impulses = np.stack([srdata.resize(impulse, **target) for impulse in np.eye(70).reshape(70, 10, 7)])
    expected = np.einsum("pyx,nyxc->npc", impulses, outer).reshape(images.shape)
    np.testing.assert_allclose(gradient(tf.constant(images)), expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("wrap", [lambda function: function, slow(tf.function)], ids=["eager", "graph"])
def test_jacobians_second_and_forward_derivatives_and_vectorized_map(wrap):
    images, direction = tf.constant(batch_of((4, 6), np.float64)[:1]), tf.ones((1, 4, 6, 3), tf.float64)
    shrink = functools.partial(resize, factor=1 / 2)

    def derivatives(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape(persistent=True) as tape:
                tape.watch(x)
                small = shrink(x)
                loss = tf.reduce_sum(small**2) / 2
            slope = tf.reduce_sum(tape.gradient(loss, x))
        with tf.autodiff.ForwardAccumulator(x, direction) as forward:
            again = shrink(x)
        return tape.jacobian(small, x), outer.gradient(slope, x), forward.jvp(again), tf.vectorized_map(shrink, x)

    jacobian, second, along, mapped = wrap(derivatives)(images)
    impulses = np.eye(72).reshape(72, 4, 6, 3)
    matrix = np.stack([srdata.resize(impulse, factor=1 / 2).ravel() for impulse in impulses], 1)
    expected = matrix, matrix.T @ matrix.sum(1), matrix.sum(1), matrix @ np.ravel(images)
    for got, wanted in zip((jacobian, second, along, mapped), expected, strict=True):
        np.testing.assert_allclose(np.ravel(got), np.ravel(wanted), rtol=0, atol=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_loaded_model_trains(jit_compile, tmp_path):
    module, images = tf.Module(), tf.constant(batch_of((20, 36), np.float32))
    module.shrink = for_any_size(lambda x: resize(x, factor=1 / 2), tf.float32)
    tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))

    def gradient(shrink, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            small = shrink(x)
        return tape.gradient(small, x)

    got = tf.function(functools.partial(gradient, loaded.shrink), jit_compile=jit_compile)(images)
    expected = gradient(functools.partial(resize, factor=1 / 2), images)
    np.testing.assert_allclose(got, expected, rtol=0, atol=FLOAT32_SUMS)


def test_a_compiled_graph_holds_no_operation_that_tf32_affects():
    compiled = tf.function(lambda x: resize(x, factor=1 / 3), jit_compile=True)
    program = compiled.experimental_get_compiler_ir(batch_of((9, 9), np.float32))("hlo")
    assert " gather(" in program
    assert " dot(" not in program and " convolution(" not in program


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_half_floats_are_summed_in_float32(dtype, route):
    image = tf.cast(batch_of((16, 16), np.float32)[0], dtype)
    expected = tf.cast(resize(tf.cast(image, tf.float32), factor=1 / 4), dtype)
    assert expected.shape == (4, 4, 3) and tf.reduce_all(resize(image, factor=1 / 4) == expected)


def test_a_size_may_come_from_another_tensor():
    images, other = batch_of((12, 12)), tf.zeros((1, 5, 7, 3))
    by_sides = for_any_size(lambda x: resize(images, (tf.shape(x)[1], 7)), tf.float32)
    for got in (resize(images, other.shape[1:3]), resize(images, tf.shape(other)[1:3]), by_sides(other)):
        assert_as_numpy(got, images, (5, 7))


@pytest.mark.parametrize("scale", [1, 2, 3])
def test_pixel_shuffle_follows_either_framework(scale):
    images = np.random.default_rng(0).random((2, 4, 5, 3 * scale**2), np.float32)
    expected = {
        "torch": torch.pixel_shuffle(torch.from_numpy(images).permute(0, 3, 1, 2), scale).permute(0, 2, 3, 1).numpy(),
        "tensorflow": tf.nn.depth_to_space(images, scale).numpy() if scale > 1 else images,
    }
    for order, large in expected.items():
        np.testing.assert_array_equal(pixel_shuffle(images, scale, order=order), large)
        np.testing.assert_array_equal(pixel_unshuffle(large, scale, order=order), images)
        np.testing.assert_array_equal(pixel_shuffle(images[0], scale, order=order), large[0])
    np.testing.assert_array_equal(pixel_shuffle(images, scale), expected["tensorflow"])


def test_pixel_shuffle_is_differentiable_in_xla_for_any_size():
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            small = pixel_unshuffle(x, 2, order="torch")
            assert small.shape.as_list() == [None, None, None, 12]
            loss = tf.reduce_sum(pixel_shuffle(small, 2, order="torch") * tf.stop_gradient(x))
        return tape.gradient(loss, x)

    images = batch_of((4, 6), np.float32)
    np.testing.assert_array_equal(for_any_size(gradient, tf.float32, jit_compile=True)(images), images)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: resize(tf.zeros((4, 4)), (2, 2)), r"images has shape \(4, 4\)"),
        (lambda: resize(tf.zeros((4, 4, 3), tf.int32), (2, 2)), "dtype int32"),
        (lambda: resize(tf.zeros((0, 4, 3)), (2, 2)), "holds no pixels"),
        (lambda: resize(tf.zeros((4, 4, 3))), "Give either size"),
        (lambda: resize(tf.zeros((4, 4, 3)), 2), "factor=2"),
        (lambda: resize(tf.zeros((4, 4, 3)), (2, 2), kernel="cubic"), "Did you mean 'bicubic'"),
        (lambda: pixel_shuffle(tf.zeros((4, 4, 6)), 2), "6 channels.*multiple of 4"),
        (lambda: pixel_unshuffle(tf.zeros((4, 5, 3)), 2), "4x5.*multiples of 2"),
        (lambda: pixel_shuffle(tf.zeros((4, 4, 4)), 2, order="pytorch"), "Did you mean 'torch'"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
