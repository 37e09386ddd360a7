import itertools
import threading
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import srdata
import srdata.torch
from srdata import recipes
from srdata import transforms as T
from srdata.tf import dataset, map_fn
from tests.adapters.common import assert_sample, images, patches, write_folder
from tests.forking import run_script

Dataset = tf.data.Dataset
SAME_SIZE = [(48, 64)] * 4


def as_bytes(pairs):
    return [(lr.numpy().tobytes(), hr.numpy().tobytes()) for lr, hr in pairs]


def static(data):
    return [spec.shape.as_list() for spec in data.element_spec]


def of_any_size(pictures):
    return Dataset.from_generator(lambda: pictures, output_signature=tf.TensorSpec((None, None, 3), tf.uint8))


def assert_in_order(pairs, source, pipeline, epoch=0, white=255):
    for index, (lr, hr) in zip(range(len(source)), pairs, strict=True):
        assert_sample(hr, lr, source, pipeline, epoch, index, white)


def test_a_file_without_a_zero_byte_is_no_path_and_a_path_with_a_signature_is_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("BM3D.pgm").write_bytes(content := b"P5\n2 2\n255\n" + bytes([7] * 4))
    pairs = Dataset.from_tensor_slices([content, b"BM3D.pgm"]).map(map_fn(srdata.Pipeline([]), dtype=tf.uint8))
    assert as_bytes(pairs) == [(bytes([7] * 12),) * 2] * 2


@pytest.mark.parametrize("form", ["image", "path", "bytes", "dict", "dict with index", "image with label"])
def test_map_gives_the_bytes_of_numpy_with_static_shapes(form, tmp_path):
    source, pipeline = images(), patches()
    paths = Dataset.from_tensor_slices(
        [str(path) for path in sorted(write_folder(tmp_path / "café", source).iterdir())]
    )
    numbered = of_any_size(source).enumerate()
    elements = {
        "image": numbered,
        "path": paths.enumerate(),
        "bytes": paths.map(tf.io.read_file).enumerate(),
        "dict": paths.map(lambda path: {"image": path, "label": 3}).enumerate(),
        "dict with index": numbered.map(lambda index, image: {"hr": image, "index": index}),
        "image with label": of_any_size(source).map(lambda image: (image, 7)).enumerate(),
    }[form]
    pairs = elements.map(map_fn(pipeline, epoch=2), num_parallel_calls=4)
    assert static(pairs) == [[8, 8, 3], [32, 32, 3]]
    assert_in_order(pairs, source, pipeline, epoch=2)


def test_map_takes_ready_made_pairs():
    source = [(image, image[::2, ::2]) for image in images(SAME_SIZE)]
    hr, lr = map(np.stack, zip(*source, strict=True))
    pipeline = srdata.Pipeline([T.RandomCrop(16), T.RandomFlip()], seed=0)
    for elements in (Dataset.from_tensor_slices((hr, lr)), Dataset.from_tensor_slices({"hr": hr, "lr": lr})):
        pairs = elements.enumerate().map(map_fn(pipeline, epoch=0))
        assert static(pairs) == [[8, 8, 3], [16, 16, 3]]
        assert_in_order(pairs, source, pipeline)
    pairs = Dataset.zip(of_any_size(hr), of_any_size(lr)).enumerate().map(map_fn(pipeline, epoch=0))
    assert static(pairs) == [[None, None, 3], [16, 16, 3]]  # the scale is in the data
    assert_in_order(pairs, source, pipeline)


@pytest.mark.parametrize(
    ("steps", "shape", "expected"),
    [
        ([recipes.bicubic(4)], (41, 66, 3), [[10, 16, 3], [40, 64, 3]]),
        ([recipes.bicubic(4)], (None, 66, 1), [[None, None, 1], [None, None, 1]]),
        ([recipes.bicubic(2), T.RandomCrop((8, 16))], (None, None), [[4, 8, 1], [8, 16, 1]]),
        ([T.RandomCrop((8, 16)), T.RandomFlip()], (40, 40, 3), [[8, 16, 3], [8, 16, 3]]),
        ([T.RandomCrop((8, 16)), T.RandomFlip(transpose=True)], (40, 40, 3), [[None, None, 3], [None, None, 3]]),
        ([T.ScaledCrop(10)], (None, None, 3), [[10, 10, 3], [None, None, 3]]),
        ([recipes.realesrgan(4), T.RandomCrop(32)], None, [[8, 8, None], [32, 32, None]]),
    ],
)
def test_a_side_is_static_only_if_it_cannot_vary(steps, shape, expected):
    traced = tf.function(map_fn(srdata.Pipeline(steps))).get_concrete_function(tf.TensorSpec(shape, tf.uint8))
    assert [found.as_list() for found in traced.output_shapes] == expected


def test_an_unseeded_pipeline_draws_anew_for_every_element_and_pass():
    image, to_pair = tf.constant(images()[0]), map_fn(patches(seed=None))
    repeated = Dataset.from_tensors(image).repeat(4).map(to_pair, num_parallel_calls=2)
    captured = Dataset.range(4).map(lambda _: to_pair(image))  # an optimiser would like to fold this
    for pairs in (repeated, captured):
        assert len(set(as_bytes(pairs) + as_bytes(pairs))) == 8


def test_the_epoch_may_be_a_variable_a_tensor_or_an_entry():
    source, pipeline = images(SAME_SIZE), patches()
    numbered, variable = Dataset.from_tensor_slices(np.stack(source)).enumerate(), tf.Variable(0)
    by_variable = numbered.map(map_fn(pipeline, variable))
    by_tensor = list(Dataset.range(2).flat_map(lambda epoch: numbered.map(map_fn(pipeline, epoch))))
    for epoch in range(2):
        variable.assign(epoch)
        assert_in_order(by_variable, source, pipeline, epoch)
        assert_in_order(by_tensor[4 * epoch : 4 * epoch + 4], source, pipeline, epoch)
    entries = numbered.map(lambda index, image: {"image": image, "index": index, "epoch": 5})
    assert_in_order(entries.map(map_fn(pipeline)), source, pipeline, 5)


def test_map_never_writes_to_its_input():
    def spoil(image):
        image += 1
        return image

    (image,) = images([(8, 8)])
    elements = Dataset.from_tensors(image).repeat(3)
    for lr, hr in elements.map(map_fn(srdata.Pipeline(T.Apply(spoil)), dtype=tf.uint8)):
        np.testing.assert_array_equal(lr, image + 1, strict=True)
        np.testing.assert_array_equal(hr, image, strict=True)


def test_map_runs_calls_side_by_side():
    meeting = threading.Barrier(2, timeout=120)

    def meet(image):
        meeting.wait()
        return image

    options = tf.data.Options()
    options.threading.private_threadpool_size = 4
    elements = Dataset.from_tensor_slices(np.stack(images(SAME_SIZE))).with_options(options)
    untried = srdata.Pipeline(T.Apply(meet), allow_shift=True)
    assert len(list(elements.map(map_fn(untried), num_parallel_calls=2))) == 4


def test_deep_images_are_divided_by_the_white_level():
    source, pipeline = images(SAME_SIZE, np.uint16, 4095, channels=()), patches(white_level=4095)
    pairs = Dataset.from_tensor_slices(np.stack(source)).enumerate().map(map_fn(pipeline, epoch=0))
    assert_in_order(pairs, source, pipeline, white=4095)


@pytest.mark.parametrize(
    ("prepare", "to_pair", "message"),
    [
        (lambda data: data, map_fn(patches(), epoch=0), r"told the index.*enumerate\(\)"),
        (Dataset.enumerate, map_fn(patches()), r"told the epoch.*srdata.tf.dataset.*epoch=0"),
        (lambda data: data.batch(2), map_fn(patches(None)), r"put .map\(\) before .batch\(\)"),
        (lambda data: data.map(lambda x: x[:20]), map_fn(patches(None)), "RandomCrop.* needs 32x32"),
        (lambda data: data.map(lambda x: tf.cast(x, tf.int32)), map_fn(patches(None)), "dtype int32"),
        (lambda data: data, map_fn(patches(None), dtype=tf.uint16), "dtype=uint16 was asked for"),
    ],
)
def test_map_refuses_when_the_graph_is_built(prepare, to_pair, message):
    with pytest.raises(ValueError, match=message):
        prepare(Dataset.from_tensor_slices(np.stack(images(SAME_SIZE)))).map(to_pair)


def test_errors_name_the_file(tmp_path):
    folder = write_folder(tmp_path / "hr", images([(20, 64), (64, 64), (64, 9)]))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"0.png: RandomCrop"):
        list(Dataset.from_tensors(str(folder / "0.png")).map(map_fn(patches(None))))
    with pytest.raises(srdata.ImageError, match=r"(?s)2 faults.*0.png.*2.png"):
        dataset(folder, patches())
    unchecked = dataset(folder, patches(), shuffle=False, check=False)
    assert static(unchecked) == [[1, 8, 8, 3], [1, 32, 32, 3]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"0.png, epoch 0, index 0: RandomCrop"):
        list(unchecked)


@pytest.mark.parametrize("options", [{}, {"rank": 1, "world_size": 2, "drop_last": True}, {"epoch": 3}])
def test_dataset_gives_the_batches_of_the_torch_loader(options):
    source, pipeline = images(), patches()
    data = dataset(source, pipeline, 2, repeats=3, **options)
    batches = srdata.torch.loader(source, pipeline, 2, repeats=3, **options)
    assert len(data) == len(batches)
    for epoch in range(3):
        for (lr, hr), batch in zip(data, batches, strict=True):
            for place, index in enumerate(batch["index"].tolist()):
                assert_sample(hr[place], lr[place], source, pipeline, options.get("epoch", epoch), index)
            assert lr.numpy().tobytes() == batch["lr"].permute(0, 2, 3, 1).numpy().tobytes()


def test_dataset_has_the_static_shapes_that_it_can_promise():
    assert static(dataset(images(), patches(), 5)) == [[5, 8, 8, 3], [5, 32, 32, 3]]
    assert static(dataset(images(), patches(), 2)) == [[None, 8, 8, 3], [None, 32, 32, 3]]
    whole = srdata.Pipeline(recipes.bicubic(4))
    validation = dataset(images(), whole, shuffle=False, dtype=tf.uint8)
    assert static(validation) == [[1, None, None, 3]] * 2
    for (lr, _), image in zip(validation, images(), strict=True):
        np.testing.assert_array_equal(lr[0], whole(image).lr, strict=True)
    with pytest.raises(srdata.ImageError, match="cannot share a batch"):
        dataset(images(), whole, 2)


def test_repeat_and_start_step_follow_the_same_stream():
    unbroken = as_bytes(dataset(images(), patches(), 2).repeat(4))
    assert len(set(unbroken)) == 12
    resumed = dataset(images(), patches(), 2, start_step=4)
    assert as_bytes(resumed) + as_bytes(resumed) == unbroken[4:10]


@pytest.mark.parametrize("taken", [3, 4])  # at the end of an epoch, and within one
def test_iterators_can_be_checkpointed(tmp_path, taken):
    def mapped():
        return Dataset.from_tensor_slices(np.stack(images(SAME_SIZE))).repeat(3).enumerate().map(map_fn(patches(), 0))

    def unseeded():
        return Dataset.from_tensor_slices(np.stack(images(SAME_SIZE))).repeat(3).map(map_fn(patches(None)))

    for make in (mapped, unseeded, lambda: dataset(images(), patches(), 2).repeat()):
        broken = iter(make())
        as_bytes(itertools.islice(broken, taken))
        path = tf.train.Checkpoint(iterator=broken).write(str(tmp_path / "place"))
        resumed = iter(make())
        tf.train.Checkpoint(iterator=resumed).read(path).assert_consumed()
        rest, expected = (as_bytes(itertools.islice(iterator, 8)) for iterator in (resumed, broken))
        assert len(rest) == 8 and (rest == expected) == (make is not unseeded)


@pytest.mark.slow
def test_a_snapshot_is_not_served_to_a_changed_pipeline(tmp_path):
    program = """if True:
        import sys, numpy as np, tensorflow as tf, srdata
        pipeline = srdata.Pipeline(srdata.transforms.Brightness(float(sys.argv[1])))
        data = tf.data.Dataset.from_tensors(np.full((2, 2, 1), 100, np.uint8))
        pairs = list(data.map(srdata.tf.map_fn(pipeline, dtype=tf.uint8)).snapshot("snapshot"))
        assert pairs[0][0][0, 0, 0] == int(sys.argv[2])
    """
    (tmp_path / "program.py").write_text(program)
    for gain, expected in ((0.5, 50), (2, 200)):
        run_script("program.py", gain, expected, cwd=tmp_path)


@pytest.mark.parametrize("options", [{}, {"steps_per_epoch": 3}])
def test_model_fit_sees_each_epoch_in_turn(options):
    seen = []

    class Recorder(keras.Model):
        def call(self, lr):
            return lr

        def train_step(self, pair):
            tf.numpy_function(lambda lr: seen.append(lr.tobytes()), [pair[0]], [])
            return {}

    model = Recorder()
    model.compile(jit_compile=False)
    data = dataset(images(), patches(), 2)
    model.fit(data.repeat() if options else data, epochs=3, shuffle=False, verbose=0, **options)
    assert seen == [lr for lr, _ in as_bytes(dataset(images(), patches(), 2).repeat(3))]
