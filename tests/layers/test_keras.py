"""srdata's layers in a Keras model, saved in each form and served."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import srdata.tf
from srdata.tf.layers import PixelShuffle, PixelUnshuffle, Resize
from tests.forking import run_script
from tests.marks import slow

pytestmark = pytest.mark.filterwarnings("ignore")

# Both sides sum up to some tens of float32 products of about 1, in different orders.
FLOAT32_SUMS = 2e-6


def of_any_size():
    return [
        Resize(factor=1 / 4),
        Resize(factor=(2, 4), like="tensorflow"),
        Resize(factor=1 / 2, like="opencv", border="mirror"),
        PixelShuffle((2, 3), order="phase_shift"),
        PixelShuffle(2),
        PixelUnshuffle((2, 3), order="torch"),
        PixelUnshuffle(2),
    ]


def of_one_size():
    return [Resize((7, 31), kernel="lanczos3"), Resize(factor=1 / 2, like="tensorflow")]


def model_of(layers, size=(None, None), dtype="float32"):
    images = keras.Input((*size, 12), dtype=dtype)
    return keras.Model(images, [layer(images) for layer in layers])


def batch(*shape):
    return np.random.default_rng(0).random((*shape, 12), np.float32)


def assert_serves(results, layers, images):
    for result, layer in zip(results, layers, strict=True):
        np.testing.assert_allclose(result, layer(images), rtol=0, atol=FLOAT32_SUMS, err_msg=str(layer.get_config()))


def test_layers_give_what_the_functions_give_and_declare_it():
    images = (batch(2, 8, 6) * 255).astype(np.uint8)
    cases = [
        (Resize, srdata.tf.resize, {"factor": (1 / 2, 3), "kernel": "area", "rounding": "once", "grid": "origin"}),
        (Resize, srdata.tf.resize, {"size": (3, 5), "like": "pillow", "antialias": False, "border": "mirror"}),
        (PixelShuffle, srdata.tf.pixel_shuffle, {"scale": 2, "order": "phase_shift"}),
        (PixelUnshuffle, srdata.tf.pixel_unshuffle, {"scale": (2, 3), "order": "torch"}),
    ]
    for kind, function, options in cases:
        layer, expected = kind.from_config(kind(**options).get_config()), function(images, **options)
        np.testing.assert_array_equal(layer(images), expected, strict=True)
        declared = layer(keras.Input((8, 6, 12), dtype="uint8"))
        assert (declared.shape, declared.dtype) == ((None, *expected.shape[1:]), "uint8")


def test_a_model_trains_through_the_layers_in_xla():
    layers = [keras.layers.Conv2D(12, 1), PixelShuffle(2), Resize(factor=1 / 2)]
    model, images = keras.Sequential([keras.Input((None, None, 12)), *layers]), batch(2, 6, 6)
    model.compile(keras.optimizers.SGD(0.05), loss="mse", jit_compile=True)
    first, second = (model.train_on_batch(images, images[..., :3]) for _ in range(2))
    assert model.jit_compile and second < first


@pytest.mark.slow
def test_a_keras_file_loads_in_a_new_process(tmp_path):
    layers = [*of_any_size(), *of_one_size(), keras.layers.Lambda(srdata.tf.resize, arguments={"factor": 2})]
    model_of(layers).save(tmp_path / "model.keras")
    np.save(tmp_path / "images.npy", images := batch(2, 10, 18))
    script = """
import keras, numpy as np, srdata.tf
np.savez("results.npz", *keras.saving.load_model("model.keras").predict(np.load("images.npy"), verbose=0))
"""
    (tmp_path / "load.py").write_text(script)
    run_script("load.py", cwd=tmp_path)
    with np.load(tmp_path / "results.npz") as results:
        assert_serves(results.values(), layers, images)


@pytest.mark.parametrize("size", [(10, 18), slow((None, None))], ids=["known", "unknown"])
def test_a_saved_model_and_tflite_serve_the_same_values(size, tmp_path):
    layers = of_any_size() + (of_one_size() if size[0] else [])
    model_of(layers, size).export(tmp_path, verbose=False)
    saved = tf.saved_model.load(tmp_path)
    converted = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert()
    runner = Interpreter(model_content=converted).get_signature_runner()
    (name,) = runner.get_input_details()
    for images in [batch(2, 10, 18)] + ([] if size[0] else [batch(1, 26, 6), batch(3, 2, 12)]):
        assert_serves(saved.serve(images), layers, images)
        results = runner(**{name: images})
        assert_serves([results[f"output_{number}"] for number in range(len(layers))], layers, images)


@pytest.mark.slow
@pytest.mark.parametrize("number", range(2))
def test_weights_that_need_python_are_refused_when_saved(number, tmp_path):
    layer = of_one_size()[number]
    model = model_of([layer])
    assert not layer.supports_jit
    with pytest.raises(ValueError, match=r"needs Python.*Fix the height and width"):
        model.export(tmp_path, verbose=False)
    with pytest.raises(Exception, match="PyFunc"):
        tf.lite.TFLiteConverter.from_keras_model(model).convert()


def test_the_refusal_reaches_out_of_a_branch_and_an_inner_function(tmp_path):
    inner = tf.function(lambda x: tf.cond(x[0, 0, 0] > 0, lambda: srdata.tf.resize(x, (2, 2)), lambda: x))
    module = tf.Module()
    module.serve = tf.function(lambda x: inner(x), input_signature=[tf.TensorSpec((None, None, 3))])
    with pytest.raises(ValueError, match="needs Python"):
        tf.saved_model.save(module, str(tmp_path))


def test_tflite_converts_a_keras_model_directly():
    layers, images = [Resize(factor=1 / 2)], batch(1, 10, 18)
    interpreter = Interpreter(
        model_content=tf.lite.TFLiteConverter.from_keras_model(model_of(layers, (10, 18))).convert()
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], images)
    interpreter.invoke()
    assert_serves([interpreter.get_tensor(interpreter.get_output_details()[0]["index"])], layers, images)


def test_integers_are_refused_by_tflite():
    with pytest.raises(Exception, match="f64"):
        tf.lite.TFLiteConverter.from_keras_model(model_of([Resize(factor=2)], (4, 4), "uint8")).convert()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Resize, "Give either size"),
        (lambda: Resize(factor=2, kernel="cubic"), "Did you mean 'bicubic'"),
        (lambda: PixelShuffle(0), "scale is 0"),
        (lambda: PixelUnshuffle(2, order="phaseshift"), "Did you mean 'phase_shift'"),
        (lambda: PixelShuffle(3)(keras.Input((4, 4, 12))), "12 channels.*multiple of 9"),
    ],
)
def test_bad_options_are_named_when_the_model_is_built(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
