import copy
import multiprocessing
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader, Subset

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata.torch import Collate, PairDataset
from tests.adapters.common import assert_torch_batch, images, patches, write_folder

START_METHODS = [method for method in ("fork", "spawn") if method in multiprocessing.get_all_start_methods()]
QUICKEST = START_METHODS[0]

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork.*:DeprecationWarning")


@pytest.mark.parametrize(
    ("workers", "method", "persistent"),
    [(0, None, False), (1, QUICKEST, False), (4, QUICKEST, False), *((2, method, True) for method in START_METHODS)],
)
def test_a_dataloader_gives_the_bytes_of_numpy_in_every_epoch(workers, method, persistent):
    source, pipeline = images(), patches()
    dataset = PairDataset(source, pipeline)
    batches = DataLoader(dataset, 2, num_workers=workers, multiprocessing_context=method, persistent_workers=persistent)
    for epoch in range(2):
        dataset.set_epoch(epoch)
        seen = []
        for batch in batches:
            assert_torch_batch(batch, source, pipeline, epoch)
            seen += batch["index"].tolist()
        assert seen == list(range(5))


@pytest.mark.parametrize("seed", [None, 0])
def test_four_items_two_workers_and_two_epochs_give_eight_draws(seed):
    dataset = PairDataset(images()[:1] * 4, patches(seed))
    drawn = set()
    for epoch in range(2):
        if seed is not None:
            dataset.set_epoch(epoch)
        batches = DataLoader(dataset, num_workers=2, multiprocessing_context=QUICKEST)
        drawn |= {batch["lr"].numpy().tobytes() for batch in batches}
    assert len(drawn) == 8


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda dataset: pickle.loads(pickle.dumps(dataset))])
def test_a_copy_has_its_own_epoch_which_still_reaches_persistent_workers(clone):
    source, pipeline = images(), patches()
    original = PairDataset(source, pipeline, epoch=7)
    dataset = clone(original)
    batches = DataLoader(dataset, 5, num_workers=1, persistent_workers=True, multiprocessing_context=QUICKEST)
    for epoch in range(2):
        dataset.set_epoch(epoch)
        assert_torch_batch(*batches, source, pipeline, epoch)
    assert_torch_batch(*DataLoader(original, 5), source, pipeline, 7)


def test_an_untold_epoch_is_an_error_only_where_epochs_would_repeat():
    with pytest.raises(ValueError, match=r"set_epoch.*srdata.torch.loader.*epoch=0.*leave the seed out"):
        PairDataset(images(), patches())[0]
    fixed = srdata.Pipeline([recipes.bicubic(4), T.CenterCrop(32)], seed=0)
    assert PairDataset(images(), fixed)[0]["lr"].shape == (3, 8, 8)


def test_it_is_a_sequence_that_torch_can_wrap():
    dataset = PairDataset(images(), patches(), epoch=0)
    assert [sample["index"] for sample in dataset] == [0, 1, 2, 3, 4]
    assert torch.equal(dataset[-1]["lr"], dataset[np.int64(4)]["lr"])
    (batch,) = DataLoader(ConcatDataset([Subset(dataset, [3]), dataset]), 6)
    assert batch["index"].tolist() == [3, 0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("dtype", "top", "white", "channels"),
    [
        (np.uint8, 255, None, ()),
        (np.uint8, 255, None, (4,)),
        (np.uint16, 65535, None, (3,)),
        (np.uint16, 4095, 4095, (7,)),
        (np.float32, 1, None, (2,)),
        (np.float64, 255, 255, (3,)),
    ],
)
def test_white_becomes_one_for_any_depth_and_channels(dtype, top, white, channels):
    source, pipeline = images(dtype=dtype, top=top, channels=channels), patches(white_level=white)
    (batch,) = DataLoader(PairDataset(source, pipeline, epoch=0), 5)
    assert_torch_batch(batch, source, pipeline, 0, white=top)
    assert batch["hr"].max() == 1


def test_integers_come_unchanged_and_are_never_cut():
    source, pipeline = images(), patches()
    sample = PairDataset(source, pipeline, epoch=0, dtype=torch.uint8)[1]
    np.testing.assert_array_equal(sample["lr"].permute(1, 2, 0).numpy(), pipeline(source[1], index=1).lr, strict=True)
    deep = images(dtype=np.uint16, top=65535)
    assert PairDataset(deep, pipeline, epoch=0, dtype=torch.uint16)[0]["hr"].dtype == torch.uint16
    with pytest.raises(srdata.ImageError, match="dtype=uint8 was asked for, but the image is uint16"):
        PairDataset(deep, pipeline, dtype=torch.uint8)
    with pytest.raises(ValueError, match=r"dtype is torch.float64. Use one of: torch.float32"):
        PairDataset(source, pipeline, dtype=torch.float64)


def test_every_unusable_file_is_named_before_training(tmp_path):
    folder = write_folder(tmp_path / "hr", images([(64, 64), (20, 64), (64, 64), (64, 31), (90, 90)]))
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes()[:200])
    with pytest.raises(srdata.ImageError, match="3 faults") as caught:
        PairDataset(folder, patches())
    assert [f"{number}.png" in str(caught.value) for number in range(5)] == [False, True, True, True, False]


def test_without_the_check_a_sample_names_its_file(tmp_path):
    dataset = PairDataset(write_folder(tmp_path / "hr", images([(64, 64), (20, 64)])), patches(), 3, check=False)
    with pytest.raises(srdata.ImageError, match=r"^1.png, epoch 3, index 1: RandomCrop"):
        dataset[1]


def test_an_error_in_a_users_function_names_the_item():
    def undecodable(image):
        return b"\xff".decode()

    with pytest.raises(RuntimeError, match=r"^item 2, epoch 0, index 2: UnicodeDecodeError"):
        PairDataset(images(), srdata.Pipeline(T.Apply(undecodable)))[2]


def test_a_list_of_transforms_is_not_taken_for_a_pipeline():
    with pytest.raises(TypeError, match=r"pipeline is .*srdata.Pipeline"):
        PairDataset(images(), [T.RandomCrop(8)])


FORMS = {
    "array": lambda index, image: (index, image),
    "pil": lambda index, image: (index, Image.fromarray(image)),
    "tensor": lambda index, image: (torch.tensor(index), torch.from_numpy(image).permute(2, 0, 1)),
    "dict": lambda index, image: {"image": image, "index": index},
}


@pytest.mark.parametrize("form", FORMS)
def test_collate_makes_the_same_bytes_from_any_form(form):
    source, pipeline = images(), patches()
    items = [FORMS[form](*item) for item in enumerate(source)]
    assert_torch_batch(*DataLoader(items, 5, collate_fn=Collate(pipeline, epoch=2)), source, pipeline, 2)


def test_collate_takes_paths_and_pairs(tmp_path):
    source, pipeline = images(), patches()
    paths = sorted(write_folder(tmp_path / "hr", source).iterdir())
    assert_torch_batch(Collate(pipeline, epoch=0)(list(enumerate(paths))), source, pipeline, 0)
    pairs = [(image, srdata.resize(image, factor=1 / 2)) for image in images([(40, 40), (48, 64)])]
    crop = srdata.Pipeline(T.RandomCrop(16), seed=0)
    assert_torch_batch(Collate(crop, epoch=0)(list(enumerate(pairs))), pairs, crop, 0)
    with pytest.raises(srdata.ImageError, match=r"2.png, epoch 0: RandomCrop"):
        Collate(srdata.Pipeline(T.RandomCrop(44)))(paths)


def test_collate_hears_of_epochs_in_persistent_workers():
    source, pipeline = images(), patches()
    collate = Collate(pipeline)
    options = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": QUICKEST}
    batches = DataLoader(list(enumerate(source)), 5, collate_fn=collate, **options)
    for epoch in range(2):
        collate.set_epoch(epoch)
        assert_torch_batch(*batches, source, pipeline, epoch)


def test_collate_keeps_labels_and_other_entries():
    collate, (first, second) = Collate(patches(seed=None)), images()[:2]
    batch = collate([(first, 7), (second, 9)])
    assert batch["label"].tolist() == [7, 9] and batch["index"].tolist() == [-1, -1]
    assert collate([{"hr": first, "name": "a"}, {"hr": second, "name": "b"}])["name"] == ["a", "b"]


def test_collate_lists_the_hr_of_a_scaled_crop_even_in_a_batch_of_one():
    source, pipeline = images(), srdata.Pipeline(T.ScaledCrop(10, scale=(1, 4)), seed=0)
    collate = Collate(pipeline, epoch=0)
    batch = collate(list(enumerate(source)))
    assert batch["lr"].shape == (5, 3, 10, 10) and len({hr.shape for hr in batch["hr"]}) > 1
    assert_torch_batch(batch, source, pipeline, 0)
    assert isinstance(collate([(0, source[0])])["hr"], list)


@pytest.mark.parametrize(
    ("pipeline", "items", "message"),
    [
        (patches(), images(), r"told the index.*\(index, image\)"),
        (patches(), list(enumerate(images())), r"told the epoch.*on the Collate"),
        (patches(None), [{"picture": 0}], r"keys \['picture'\]"),
        (patches(None), [(1, 2, 3)], "3 parts"),
        (patches(None), [torch.zeros(40, 40, 3)], "looks channels-last"),
        (srdata.Pipeline(recipes.bicubic(4)), images(), "cannot share a batch.*crop"),
    ],
)
def test_collate_says_what_is_wrong(pipeline, items, message):
    with pytest.raises(ValueError, match=message):
        Collate(pipeline)(items)


MAPS = {
    "labels": np.zeros((48, 64), np.int64),
    "channels first": torch.zeros(5, 48, 64),
    "of LR's size": np.zeros((12, 16, 1), np.float32),
    "PIL": Image.new("P", (64, 48)),
    "nested": {"masks": [np.zeros((48, 64), bool)]},
}


@pytest.mark.parametrize("name", MAPS)
@pytest.mark.parametrize("steps", [T.RandomFlip(p=0.3), T.RandomCrop(32), recipes.bicubic(5)], ids=repr)
def test_collate_refuses_a_mask_that_would_be_left_behind(name, steps):
    with pytest.raises(srdata.ImageError, match=r"item\['mask'\].* would no longer fit"):
        Collate(srdata.Pipeline(steps))([{"image": images()[0], "mask": MAPS[name]}])


def test_collate_passes_what_no_crop_or_flip_touches():
    others = {"text": "a cat", "tokens": torch.zeros(77), "embedding": torch.zeros(77, 768), "kernel": torch.eye(21)}
    batch = Collate(patches(None))([{"image": image, **others} for image in images([(64, 64), (128, 128)])])
    assert batch["text"] == ["a cat"] * 2 and batch["kernel"].shape == (2, 21, 21)
    batch = Collate(srdata.Pipeline(recipes.bicubic(4)))([{"image": images()[0], "mask": MAPS["labels"]}])
    assert batch["mask"].shape == (1, 48, 64)


def test_another_default_device_changes_nothing():
    source, pipeline = images([(48, 48)] * 4), srdata.Pipeline([recipes.realesrgan(4), T.RandomCrop(32)], seed=0)
    hr = torch.from_numpy(np.stack(source)).permute(0, 3, 1, 2)

    def everything():
        return [
            *srdata.torch.loader(source, pipeline, 2),
            *srdata.torch.loader(source, pipeline, 2, num_workers=1, multiprocessing_context=QUICKEST),
            Collate(pipeline, epoch=0)(list(enumerate(source))),
            PairDataset(source, pipeline, epoch=0)[1],
            srdata.torch.degrade(pipeline, hr, indices=range(4), epoch=0),
        ]

    expected = everything()
    with torch.device("meta"):
        found = everything()
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
