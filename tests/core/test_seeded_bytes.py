"""What a seed draws never changes, and the pixels are the same on every processor.

The digests of plans in digests.json are those of the first release that had each pipeline. Where a change of a blur's
last bits is meant, record those of the pixels again with `python -m tests.core.test_seeded_bytes`. That also adds a
new recipe or shipped file.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from srdata import Pipeline
from srdata import transforms as T
from srdata._pipeline.file import vocabulary
from tests.cases import RECIPES
from tests.marks import slow_except

RECORD = Path(__file__).with_name("digests.json")
DTYPES = ("uint8", "uint16", "float32")
SHIPPED = {path.name: path for path in vocabulary.SHIPPED.values()}
NAMES = [*RECIPES, *SHIPPED]


def pipelines(name, side):
    """A recipe at several scales, or a shipped file, each followed by a crop and a flip."""
    ending = [T.RandomCrop(side), T.RandomFlip()]
    if name in RECIPES:
        return [Pipeline([RECIPES[name](scale), *ending], seed=5) for scale in (4, 2, 3)]
    return [Pipeline([*Pipeline.load(SHIPPED[name]).transforms, *ending], seed=5)]


def picture(shape, dtype, white):
    """Ramps, edges and texture, from integer arithmetic alone."""
    y, x, channel = np.indices((*shape, 1)[:3])
    values = (y * 3 + x * (channel + 2) + (y // 11 + x // 7) % 2 * 90 + (y * x) ** 2 % 23) % 256
    return (values * white / 255 if dtype == "float32" else values * white // 255).astype(dtype).reshape(shape)


def plans_digest(name):
    each, digest = pipelines(name, 48), hashlib.sha256()
    for index in range(2000):
        shape = (600 + index % 7, 640 + index % 5, 3)[: 2 if index % 10 == 9 else 3]
        plan = each[index % len(each)].plan(shape, DTYPES[index // 3 % 3], index=index, epoch=index % 4)
        digest.update(plan.to_json().replace('"version":2', '"version":1').encode())
    return digest.hexdigest()[:16]


def pairs_digest(name, dtype):
    each, digest = pipelines(name, 48), hashlib.sha256()
    white = {"uint8": 255, "uint16": 65535, "float32": 1}[dtype]
    shape = (101, 130, 3) if name in RECIPES else (420, 430, 3)
    images, index, count = [picture(shape, dtype, white), picture(shape[:2], dtype, white)], 0, 0
    while count < 50:
        pair = each[index % len(each)](images[index % 10 == 9], index=index)
        index += 1
        if '"webp"' not in pair.plan.to_json():  # libwebp's encoder may change
            digest.update(pair.hr.tobytes() + pair.lr.tobytes())
            count += 1
    return digest.hexdigest()[:16]


@pytest.mark.parametrize("name", slow_except(NAMES, "realesrgan"))  # `test_pairs` has the first draws of each
def test_plans(name):
    assert plans_digest(name) == json.loads(RECORD.read_text())[name]["plans"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", NAMES)
def test_pairs(name, dtype):
    assert pairs_digest(name, dtype) == json.loads(RECORD.read_text())[name][dtype]


def test_a_users_transform_keeps_its_draws_under_a_new_name():
    class Haze(T.Transform):
        def draw(self, rng):
            return T.Contrast(rng.uniform())

    class Fog(Haze, salt="Haze"):
        pass

    class Mist(Haze):
        pass

    haze, fog, mist = (Pipeline(kind(), seed=0).plan((8, 8), index=0) for kind in (Haze, Fog, Mist))
    assert haze == fog != mist


if __name__ == "__main__":
    recorded = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for name in NAMES:
        plans = recorded[name]["plans"] if name in recorded else plans_digest(name)
        recorded[name] = {"plans": plans} | {dtype: pairs_digest(name, dtype) for dtype in DTYPES}
    RECORD.write_text(json.dumps(recorded, indent=2) + "\n")
