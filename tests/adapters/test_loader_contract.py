"""One contract for the three loaders."""

import inspect
import itertools
import pickle
import random
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
import torch

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata._feeding.options import Options
from tests.adapters.common import assert_sample, images, patches, write_folder

STATEFUL = [srdata.batches, srdata.torch.loader]
LOADERS = [*STATEFUL, srdata.tf.dataset]
every_loader = pytest.mark.parametrize("make", LOADERS, ids=lambda make: make.__name__)
with_a_state = pytest.mark.parametrize("make", STATEFUL, ids=lambda make: make.__name__)


def arrays(batch):
    """HR and LR, as NHWC arrays."""
    if isinstance(batch, tuple):
        return batch[1].numpy(), batch[0].numpy()
    return tuple(x.permute(0, 2, 3, 1).numpy() if torch.is_tensor(x) else x for x in (batch["hr"], batch["lr"]))


def stream(batches, passes):
    return [[(image.shape, image.tobytes()) for image in arrays(batch)] for _ in range(passes) for batch in batches]


@pytest.mark.parametrize("seed", range(12))
def test_all_give_the_same_order_bytes_and_shares(seed):
    rng = random.Random(seed)
    world_size = rng.choice([1, 2, 3])
    options = {
        "shuffle": rng.random() < 0.7,
        "repeats": rng.choice([2, 3]),
        "drop_last": rng.random() < 0.3,
        "epoch": rng.choice([None, None, 4]),
        "rank": rng.randrange(world_size),
        "world_size": world_size,
        "even": rng.choice([None, False]),
        "reuse": rng.choice([1, 1, 3]),
    }
    source, pipeline, batch_size = images(), patches(seed), rng.choice([1, 2, 3])
    made = [make(source, pipeline, batch_size, **options) for make in LOADERS]
    first, *others = (stream(batches, 2) for batches in made)
    assert others == [first, first] and {len(batches) for batches in made} == {len(first) // 2}
    for batch in made[0]:
        for hr, lr, index in zip(*batch.values(), strict=True):
            assert_sample(hr, lr, source, pipeline, options["epoch"] or 2, index)


@every_loader
def test_all_take_the_shared_options_with_the_same_defaults(make):
    parameters = inspect.signature(make).parameters
    assert {name: parameters[name].default for name in Options._fields} == Options._field_defaults


@every_loader
def test_an_image_may_come_with_a_label_or_an_index(make):
    labelled = [(image, torch.tensor(10 + number)) for number, image in enumerate(images())]
    expected = stream(make(images(), patches(), 2), 1)
    assert (
        stream(make(labelled, patches(), 2), 1) == stream(make(list(enumerate(images())), patches(), 2), 1) == expected
    )
    (batch,) = make(labelled, patches(), 5, shuffle=False, fields=["label"])
    assert np.asarray(batch["label"]).tolist() == [10, 11, 12, 13, 14]


@every_loader
def test_clips_come_with_their_masks(make, tmp_path):
    frames = images([(24, 32)] * 4, channels=())
    folder = write_folder(tmp_path / "frames", frames)
    clips = srdata.open_clips(folder, mode="gray", frames=3, masks={"seg": write_folder(tmp_path / "seg", frames)})
    (batch,) = make(clips, srdata.Pipeline(T.RandomCrop(8), seed=0), 2, fields=["seg"], dtype="uint8")
    np.testing.assert_array_equal(batch["seg"], np.asarray(batch["hr"]).reshape(2, 3, 8, 8))


@pytest.mark.parametrize("name", ["flat_draws", "scale", "kernel", "name", "index"])
def test_no_mask_may_take_the_name_of_a_field(name):
    for option in ({"masks": [name]}, {"guides": [name]}):
        for make in (partial(srdata.torch.Collate, patches()), partial(srdata.tf.map_fn, patches())):
            with pytest.raises(ValueError, match=f"'{name}', which is taken"):
                make(**option)
        with pytest.raises(ValueError, match=f"'{name}', which is taken"):
            srdata.open_source([{"hr": image, name: image} for image in images()], **option)


@every_loader
def test_start_step_goes_on_from_there(make):
    unbroken = stream(srdata.batches(images(), patches(), 2, num_workers=0), 3)
    assert stream(make(images(), patches(), 2, start_step=4), 2)[:5] == unbroken[4:]


@pytest.mark.parametrize(("saver", "reader"), [STATEFUL, STATEFUL[::-1]])
def test_a_state_passes_from_one_loader_to_another(saver, reader):
    first, second = saver(images(), patches(), 2), reader(images(), patches(), 2)
    list(itertools.islice(itertools.chain(first, first), 4))
    second.load_state_dict(first.state_dict())
    assert stream(pickle.loads(pickle.dumps(second)), 2) == stream(reader(images(), patches(), 2), 3)[4:]


@with_a_state
def test_a_state_of_version_1_loads_and_a_later_one_is_refused(make):
    stored = {"step": 4, "length": 5, "batch_size": 2, "shuffle": True, "repeats": 1, "drop_last": False}
    stored |= {"world_size": 1, "seed": 0, "epoch": None}
    batches = make(images(), patches(), 2)
    batches.load_state_dict(stored)
    current = stored | {"version": 2, "reuse": 1, "patches": 1, "order": None}
    assert batches.state_dict() == current
    assert stream(batches, 1) == stream(make(images(), patches(), 2), 2)[4:]
    batches.load_state_dict(current)
    with pytest.raises(ValueError, match="version 3"):
        batches.load_state_dict(current | {"version": 3})
    with pytest.raises(ValueError, match="saved with reuse=1, and this loader has reuse=2"):
        make(images(), patches(), 2, reuse=2).load_state_dict(stored)
    batches.load_state_dict(stored | {"world_size": 2})  # a process group might still start
    with pytest.raises(ValueError, match="saved with world_size=2, and this loader has world_size=1"):
        next(iter(batches))


@every_loader
@pytest.mark.parametrize("world_size", [2, 4, 7])
def test_validation_holds_each_image_once(make, world_size, told):
    def together(pipeline, **options):
        loaders = (make(images(), pipeline, rank=rank, world_size=world_size, **options) for rank in range(world_size))
        return sorted(itertools.chain(*(stream(batches, 1) for batches in loaders)))

    whole = srdata.Pipeline(recipes.bicubic(4))
    assert together(whole, shuffle=False) == sorted(stream(make(images(), whole), 1))
    assert together(patches(None), shuffle=False, epoch=0) == sorted(stream(make(images(), patches()), 1))
    padded = 5 + -5 % world_size
    assert len(together(whole, shuffle=False, even=True)) == len(together(patches(), shuffle=False)) == padded
    assert not told()


@every_loader
def test_a_fixed_epoch_gives_fixed_samples_without_a_seed(make):
    mixed = srdata.mix({"a": (images(), patches(None), 1), "b": (images(), patches(None), 2)})
    assert stream(make(images(), patches(None), 2, epoch=3), 2) == 2 * stream(make(images(), patches(), 2, epoch=3), 1)
    assert stream(make(mixed, epoch=0), 1) == stream(make(mixed, epoch=0), 1) != stream(make(mixed), 1)


def test_a_fixed_epoch_fixes_the_samples_of_a_dataset_of_ones_own():
    twins = images([(64, 64)] * 2)
    collate, dataset = srdata.torch.Collate(patches(None), 0), srdata.torch.PairDataset(twins, patches(None), 0)
    assert torch.equal(collate(twins)["lr"], collate(twins[::-1])["lr"].flip(0))
    assert torch.equal(collate(list(enumerate(twins)))["lr"][1], dataset[1]["lr"])
    mapped = tf.data.Dataset.from_tensor_slices(np.stack(twins)).map(srdata.tf.map_fn(patches(None), 0)).batch(2)
    assert stream(mapped, 2) == stream([collate(twins)], 2)


@every_loader
@pytest.mark.parametrize("name", ["WORLD_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_launched_processes_without_ranks_are_refused(make, name, monkeypatch):
    monkeypatch.setenv(name, "4")
    with pytest.raises(ValueError, match=f"{name} is 4.*rank=0, world_size=1"):
        stream(make(images(), patches(), 2), 1)
    assert len(stream(make(images(), patches(), 2, rank=0, world_size=1), 1)) == 3


@every_loader
def test_keys_rename_the_entries(make):
    (plain,) = make(images(), patches(), 5, fields=["scale"])
    (batch,) = make(images(), patches(), 5, fields=["scale"], keys={"hr": "gt", "lr": "hr", "scale": "s"})
    assert set(batch) == {"gt", "hr", "index", "s"}
    for old, new in (("hr", "gt"), ("lr", "hr"), ("scale", "s")):
        np.testing.assert_array_equal(batch[new], plain[old])
    assert set(next(iter(make(images(), patches(), keys={"lr": "lq"})))) == {"hr", "lq", "index"}
    assert set(srdata.torch.PairDataset(images(), patches(), 0, keys={"lr": "lq"})[0]) == {"hr", "lq", "index"}
    with pytest.raises(ValueError, match="keys renames 'gt', which a batch does not have"):
        make(images(), patches(), keys={"gt": "hr"})
    with pytest.raises(ValueError, match="2 entries with the name 'lr'"):
        make(images(), patches(), keys={"hr": "lr"})
    with pytest.raises(TypeError, match="keys is"):
        make(images(), patches(), keys=["gt", "lq"])


@every_loader
def test_the_field_scale_is_hr_over_lr(make):
    drawn = srdata.Pipeline(T.ScaledCrop(10, scale=(1, 4)), seed=0)
    for batch in make(images(), drawn, fields=["scale"]):
        scale = np.asarray(batch["scale"])
        assert scale.dtype == np.float32 and scale.tolist() == [np.float32(batch["hr"][0].shape[1] / 10)]
    pairs = [(image, image[::2, ::2]) for image in images([(8, 8)] * 2)]
    (batch,) = make(pairs, srdata.Pipeline([]), 2, fields=["scale"])
    assert np.asarray(batch["scale"]).tolist() == [2, 2]
    (batch,) = make([{"hr": images()[0], "scale": 7}], patches(), fields=["scale"])
    assert np.asarray(batch["scale"]).tolist() == [7]


@every_loader
def test_int16_comes_from_black_to_white_or_as_it_is(make):
    source = [image.astype(np.int16) * 16 - 1024 for image in images(channels=())]
    pipeline = patches(black_level=-1024, white_level=3071)
    pairs = [pipeline(image, index=index) for index, image in enumerate(source)]
    expected = np.stack([pair.lr for pair in pairs])[..., None]
    (batch,) = make(source, pipeline, 5, shuffle=False)
    np.testing.assert_array_equal(arrays(batch)[1], (expected.astype(np.float32) + 1024) / 4095, strict=True)
    int16 = {srdata.batches: np.int16, srdata.torch.loader: torch.int16}.get(make, tf.int16)
    (batch,) = make(source, pipeline, 5, shuffle=False, dtype=int16)
    np.testing.assert_array_equal(arrays(batch)[1], expected, strict=True)
    with pytest.raises(srdata.ImageError, match="black_level"):
        make(source, patches())


@every_loader
def test_declared_alpha_is_premultiplied_in_silence(make, tmp_path, told):
    source = srdata.open_source(write_folder(tmp_path / "logos", images(channels=(4,))), mode="rgba")
    by_default = stream(make(source, patches()), 1)
    assert by_default == stream(make(source, patches(alpha="premultiply")), 1)
    assert by_default != stream(make(source, patches(alpha="band")), 1) and not told()


def test_batches_gives_lists_where_sizes_vary_and_names_a_bad_item():
    batch = next(iter(srdata.batches(images(), srdata.Pipeline(T.ScaledCrop(10, scale=(1, 4)), seed=0), 3)))
    assert isinstance(batch["hr"], list) and batch["lr"].shape == (3, 10, 10, 3) and batch["index"].dtype == np.int64
    with pytest.raises(srdata.ImageError, match="item 1, epoch 0, index 1: RandomCrop"):
        list(srdata.batches(images([(64, 64), (20, 64)]), patches(), check=False))
