import datasets
import numpy as np
import pytest
from datasets.fingerprint import Hasher
from PIL import Image
from torch.utils.data import DataLoader

from srdata.torch import Collate, loader
from tests.adapters.common import assert_torch_batch, images, patches, write_folder


@pytest.fixture
def photos(tmp_path):
    paths = [str(path) for path in sorted(write_folder(tmp_path / "hr", images()).iterdir())]
    return datasets.Dataset.from_dict({"image": paths}).cast_column("image", datasets.Image())


def assert_rows(rows, epoch):
    for index, (row, image) in enumerate(zip(rows, images(), strict=True)):
        pair = patches()(image, index=index, epoch=epoch)
        np.testing.assert_array_equal(np.asarray(row["hr"]), pair.hr, strict=True)
        np.testing.assert_array_equal(np.asarray(row["lr"]), pair.lr, strict=True)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("processes", [None, 2])
def test_map_gives_the_bytes_of_numpy(photos, processes):
    pipeline = patches()

    def make_pair(row, index):
        pair = pipeline(row["image"], index=index)
        return {"hr": Image.fromarray(pair.hr), "lr": Image.fromarray(pair.lr)}

    assert_rows(photos.map(make_pair, with_indices=True, remove_columns="image", num_proc=processes), epoch=0)


def test_with_transform_gives_the_bytes_of_numpy(photos):
    pipeline = patches()

    def make_pairs(rows):
        pairs = [pipeline(image, index=i, epoch=3) for image, i in zip(rows["image"], rows["index"], strict=True)]
        return {"hr": [pair.hr for pair in pairs], "lr": [pair.lr for pair in pairs]}

    assert_rows(photos.add_column("index", range(len(photos))).with_transform(make_pairs), epoch=3)


def test_the_cache_of_map_can_tell_pipelines_apart():
    used = patches()
    used(images()[0], index=0)
    assert Hasher.hash(used) == Hasher.hash(patches()) != Hasher.hash(patches(seed=1))


def test_rows_and_columns_feed_torch(photos):
    numbered = photos.add_column("index", range(len(photos)))
    assert_torch_batch(*DataLoader(numbered, 5, collate_fn=Collate(patches(), epoch=0)), images(), patches(), 0)
    assert_torch_batch(*loader(photos["image"], patches(), 5), images(), patches(), 0)
