"""Fields, patches and mixes. The three loaders must agree on all of them."""

import json
import multiprocessing
from collections import Counter

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.utils.data import DataLoader

import srdata
import srdata.albumentations
import srdata.tf
import srdata.torch
from srdata import ImageError, Pipeline, Plan, recipes
from srdata import transforms as T

FIELDS = ["name", "text", "seg", "depth", "params", "kernel", "lr_up", "hr_plain", "plan"]
BLIND = Pipeline(
    [T.RandomCrop(32), T.RandomFlip(), T.GaussianBlur(sigma=(0.5, 2), label="blur"), T.Downscale(4)], seed=1
)
CROP = Pipeline([T.RandomCrop(16), T.Downscale(2)], seed=2)


def picture(seed, side=48):
    return np.random.default_rng(seed).integers(0, 256, (side, side + 8, 3), np.uint8)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Each mask is a copy of red, and each guide of green."""
    folder = tmp_path_factory.mktemp("annotated")
    for part in ("hr", "seg", "depth"):
        (folder / part).mkdir()
    for number in range(6):
        image = picture(number)
        srdata.write_image(folder / f"hr/{number}.png", image)
        srdata.write_image(folder / f"depth/{number}.png", image[..., 1])
        np.save(folder / f"seg/{number}.npy", image[..., 0].astype(np.int32))
        (folder / f"hr/{number}.txt").write_text(f"Caption {number} \u2014\n", "utf-8")
    return srdata.open_source(
        folder / "hr", meta=".txt", masks={"seg": folder / "seg"}, guides={"depth": folder / "depth"}
    )


def first(loader):
    return next(iter(loader))


def last_channels(tensor):
    return (tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor).numpy()


def test_every_field_is_true(source):
    batch = first(srdata.batches(source, BLIND, 6, fields=FIELDS))
    assert batch["name"] == [f"{index}.png" for index in batch["index"]]
    assert batch["text"] == [f"Caption {index} \u2014" for index in batch["index"]]
    assert batch["seg"].dtype == np.int32 and np.array_equal(batch["seg"], np.rint(batch["hr"][..., 0] * 255))
    assert np.array_equal(batch["depth"], batch["hr"][..., 1:2]) and np.array_equal(batch["hr_plain"], batch["hr"])
    for row, (index, plan) in enumerate(zip(batch["index"], batch["plan"], strict=True)):
        pair = srdata.apply(plan, source[index])
        assert np.array_equal(batch["lr_up"][row], srdata.resize(pair.lr, (32, 32)) / np.float32(255))
        blurred = ndimage.convolve(batch["hr"][row], batch["kernel"][row][..., None], mode="mirror")
        assert np.abs(srdata.resize(blurred, (8, 8)) - batch["lr"][row])[3:5, 3:5].max() < 1.5 / 255
        drawn = {name: value for name, value in plan.params.items() if not isinstance(value, str)}
        assert {name: float(batch["params"][name][row]) for name in drawn} == pytest.approx(
            {name: float(value) for name, value in drawn.items()}
        )
        assert batch["params"].keys() == plan.params.keys()
    plain = first(srdata.batches(source, BLIND, 6))
    assert list(plain) == ["hr", "lr", "index"] and all(np.array_equal(plain[key], batch[key]) for key in plain)


@pytest.mark.parametrize("path", ["cpu", "workers", "device"])
def test_torch_gives_the_same_fields(source, path, monkeypatch):
    options = {"fields": FIELDS, "patches": 2, "value_range": (-1, 1)}
    expected = first(srdata.batches(source, BLIND, 4, **options))
    monkeypatch.setattr("srdata.torch._loader.prefers_cpu_kernels", lambda _: False)
    processes = {"num_workers": 1, "multiprocessing_context": multiprocessing.get_start_method()}
    where = {"cpu": {}, "workers": processes, "device": {"device": "cpu", **processes}}[path]
    batch = first(srdata.torch.loader(source, BLIND, 4, **options, **where))
    assert batch.keys() == expected.keys()
    for name, value in batch.items():
        if name == "params":
            assert all(np.array_equal(value[key], expected[name][key]) for key in expected[name])
        elif isinstance(value, list):
            assert value == expected[name]
        elif path == "device" and name in ("lr", "lr_up"):  # a device may round a value the other way
            assert np.abs(last_channels(value) - expected[name]).max() <= 2.01 / 255
        else:
            assert np.array_equal(last_channels(value), expected[name]), name


def test_tensorflow_gives_the_same_fields(source):
    options = {"fields": FIELDS, "patches": 2, "value_range": (-1, 1)}
    expected = first(srdata.batches(source, BLIND, 4, **options))
    dataset = srdata.tf.dataset(source, BLIND, 4, **options)
    assert dataset.element_spec["kernel"].shape == (4, 21, 21) and dataset.element_spec["lr_up"].shape == (4, 32, 32, 3)
    batch = next(dataset.as_numpy_iterator())
    assert list(map(Plan.from_json, batch.pop("plan"))) == expected.pop("plan")
    assert [text.decode() for text in batch.pop("text")] == expected.pop("text")
    assert [name.decode() for name in batch.pop("name")] == expected.pop("name")
    np.testing.assert_equal(batch, expected)


def test_the_adapters_for_ones_own_dataset_give_them_too(source):
    import albumentations as A
    import tensorflow as tf

    image, names = source[3], ["seg", "depth", "kernel", "lr_up"]
    expected = first(srdata.batches(source, BLIND, 6, shuffle=False, fields=names))
    element = {"image": image, "seg": image[..., 0].astype(np.int32), "depth": image[..., 1], "index": 3, "label": 7}
    options = {"masks": ["seg"], "guides": ["depth"], "fields": names[2:]}
    collated = srdata.torch.Collate(BLIND, 0, **options)([element])
    mapped = first(tf.data.Dataset.from_tensors(element).map(srdata.tf.map_fn(BLIND, 0, **options)))
    plain = first(DataLoader(srdata.torch.PairDataset(source, BLIND, 0, fields=[*names, "params", "plan", "text"]), 6))
    assert collated["label"] == 7 and mapped["label"] == 7 and plain["text"][3].startswith("Caption 3")
    for name in ("hr", "lr", *names):
        for found in (last_channels(collated[name])[0], mapped[name], last_channels(plain[name])[3]):
            assert np.array_equal(found, expected[name][3]), name
    compose = A.Compose([srdata.albumentations.PairTransform(BLIND, 0)], additional_targets={"depth": "image"})
    result = compose(image=image, mask=element["seg"], depth=element["depth"], index=3)
    assert np.array_equal(result["mask"], expected["seg"][3]) and np.array_equal(
        result["depth"], result["image"][..., 1]
    )


def test_hr_plain_is_the_target_before_sharpening():
    steps = [T.RandomCrop(32), T.RandomFlip(), recipes.realesrgan(4)]
    batch = first(srdata.batches([picture(0, 64)], Pipeline(steps, seed=0), fields=["hr_plain"], dtype=np.uint8))
    assert np.array_equal(
        batch["hr_plain"][0], Pipeline([*steps[:2], T.Downscale(4)], seed=0)(picture(0, 64), index=0).hr
    )
    assert not np.array_equal(batch["hr_plain"], batch["hr"])


def test_params_have_the_same_keys_in_every_batch():
    pipeline = Pipeline([T.RandomCrop(32), recipes.realesrgan(4)], seed=0)
    found = [batch["params"] for batch in srdata.batches([picture(0)], pipeline, repeats=24, fields=["params"])]
    assert len({tuple(each) for each in found}) == 1
    assert {bool(each["blur2.applied"][0]) for each in found} == {False, True}


def test_dict_rows_give_their_columns():
    rows = [{"image": picture(n), "caption": f"c{n}", "score": n / 2 if n else 0, "tags": ["a"] * n} for n in range(3)]
    options = {"shuffle": False, "fields": ["caption", "score", "tags"]}
    batch, tensors = first(srdata.batches(rows, CROP, 3, **options)), first(srdata.tf.dataset(rows, CROP, 3, **options))
    assert batch["caption"] == ["c0", "c1", "c2"] and batch["tags"] == list(map(json.loads, tensors["tags"].numpy()))
    assert batch["score"].tolist() == tensors["score"].numpy().tolist() == [0, 0.5, 1]
    del rows[2]["caption"]
    with pytest.raises(ImageError, match=r"(?s)have no caption.*item 2"):
        srdata.batches(rows, CROP, **options)


def test_patches_share_one_read_and_one_degradation():
    class Counting(list):
        reads = 0

        def __getitem__(self, index):
            self.reads += 1
            return super().__getitem__(index)

    images = Counting(picture(n, 96) for n in range(2))
    loader = srdata.batches(images, BLIND, 8, patches=4, fields=["params"], num_workers=0)
    images.reads, (batch,) = 0, loader
    assert images.reads == 2 and batch["index"].tolist() in ([0] * 4 + [1] * 4, [1] * 4 + [0] * 4)
    assert len({row.tobytes() for row in batch["hr"]}) == 8
    sigmas = next(values for name, values in batch["params"].items() if "sigma" in name)
    assert len(set(sigmas[:4])) == len(set(sigmas[4:])) == 1 and sigmas[0] != sigmas[4]
    assert np.array_equal(batch["lr"][::4], first(srdata.batches(images, BLIND, 2))["lr"])
    with pytest.raises(ValueError, match="saved with patches=4"):
        srdata.batches(images, BLIND, 2).load_state_dict(loader.state_dict())


def test_flat_patches_are_drawn_again(told):
    image = np.zeros((64, 64, 3), np.uint8)
    image[:, 40:] = picture(0, 64)[:, :24]
    options = {"repeats": 32, "skip_flat": 20, "fields": ["flat_draws"]}
    batch, plain = (
        first(srdata.batches([image], CROP, 32, **options)),
        first(srdata.batches([image], CROP, 32, repeats=32)),
    )
    assert batch["hr"].std((1, 2, 3)).min() > 0.1 and plain["hr"].std((1, 2, 3)).min() == 0 and not told()
    assert [np.array_equal(*rows) for rows in zip(batch["hr"], plain["hr"], strict=True)] == list(
        batch["flat_draws"] == 0
    )
    assert set(first(srdata.batches([image * 0], CROP, 32, **options))["flat_draws"]) == {16}
    assert "skip_flat" in told()[0]


@pytest.mark.parametrize(("small", "count"), [("skip", 2), ("pad", 3)])
def test_small_images(small, count, told):
    images = [picture(0), picture(1, 20), picture(2)]
    batch = first(srdata.batches(images, BLIND, 3, small=small, fields=["name"]))
    assert batch["hr"].shape == (count, 32, 32, 3) and ("item 1" in batch["name"]) == (small == "pad")
    assert "1 image in The sequence, such as item 1" in told()[0]


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_halves_are_the_nearest_to_float32(name):
    images = [picture(0)]
    expected = torch.from_numpy(first(srdata.batches(images, CROP))["hr"] * 2 - 1).to(getattr(torch, name))
    options = {"dtype": name, "value_range": (-1, 1)}
    assert torch.equal(first(srdata.torch.loader(images, CROP, **options))["hr"].permute(0, 2, 3, 1), expected)
    for hr in (
        first(srdata.batches(images, CROP, **options))["hr"],
        first(srdata.tf.dataset(images, CROP, **options))[1].numpy(),
    ):
        assert hr.dtype.name == name and np.array_equal(hr.astype(np.float32), expected.float())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": ["kernal"]}, "'kernal'.*kernel"),
        ({"fields": "name"}, "Give a list"),
        ({"fields": ["source"]}, "not known here"),
        ({"fields": ["params"]}, "no step has a label"),
        ({"patches": 3}, "batch_size is 4.*multiple"),
        ({"small": "drop"}, "small"),
        ({"value_range": (1, -1)}, "value_range"),
        ({"value_range": (-1, 1), "dtype": "uint8"}, "floating dtype"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        srdata.batches([picture(0)], CROP, 4, **options)


def parts():
    pairs = [(image := picture(10 + n, 300), srdata.resize(image, factor=0.5)) for n in range(3)]
    return {
        "synthetic": ([picture(n, 300) for n in range(5)], CROP, 0.7),
        "real": (pairs, Pipeline([T.RandomCrop(16)], seed=2), 0.3),
    }


def series(mixed, epochs=2, **options):
    """Each source's samples, in their order."""
    loader, found = srdata.batches(mixed, batch_size=4, fields=["source", "name"], num_workers=0, **options), {}
    for batch in (batch for _ in range(epochs) for batch in loader):
        for source, name, hr in zip(batch["source"], batch["name"], batch["hr"], strict=True):
            found.setdefault(source, []).append((name, hr.tobytes()))
    return found


def test_a_mix_keeps_its_shares_and_draws_anew_at_each_visit():
    found = series(srdata.mix(parts(), length=50))
    assert {name: len(set(samples)) for name, samples in found.items()} == {"synthetic": 70, "real": 30}
    assert set(Counter(name for name, _ in found["synthetic"]).values()) == {14}


def test_adding_a_source_changes_no_others_samples():
    before = series(srdata.mix(parts(), length=40), shuffle=False)
    after = series(srdata.mix({"a copy": parts()["synthetic"]} | parts(), length=40), shuffle=False)
    assert all(after[name] == before[name][: len(after[name])] for name in before)
    assert not set(after["a copy"]) & set(before["synthetic"])


def test_a_mix_shards_and_resumes():
    mixed = srdata.mix({name: (*part[:2], 1) for name, part in parts().items()}, length=48)
    whole, ranks = series(mixed), [series(mixed, rank=rank, world_size=2) for rank in range(2)]
    assert all(sorted(ranks[0][name] + ranks[1][name]) == sorted(whole[name]) for name in whole)
    loader = srdata.torch.loader(mixed, batch_size=4)
    run = iter(loader)
    next(run)
    resumed = srdata.batches(mixed, batch_size=4)
    resumed.load_state_dict(state := json.loads(json.dumps(loader.state_dict())))
    assert np.array_equal(first(resumed)["lr"], expected := last_channels(next(run)["lr"]))
    assert np.array_equal(first(srdata.tf.dataset(mixed, batch_size=4, start_step=1))[0], expected)
    with pytest.raises(ValueError, match="saved with order='24 of real"):
        srdata.batches(srdata.mix(parts(), length=48), batch_size=4).load_state_dict(state)


def test_a_mix_names_what_it_cannot_do(source):
    with pytest.raises(TypeError, match="a mix has its own"):
        srdata.batches(srdata.mix(parts()), 16)
    with pytest.raises(ValueError, match="'text', which real lacks"):
        srdata.batches(srdata.mix({"told": (source, CROP, 1), "real": parts()["real"]}), fields=["text"])
    with pytest.raises(ImageError, match="cannot share a batch"):
        srdata.batches(srdata.mix(parts() | {"large": (source, BLIND, 1)}), batch_size=2)
