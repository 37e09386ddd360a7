"""Reading a generated dataset: one that an earlier release made, and damaged ones."""

import json
import pickle
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import srdata
from tests.generate.support import assert_same, bicubic, noisy, pairs_of, put, records

VERSION_1 = Path(__file__).with_name("version1")
RAMP = (np.arange(8 * 12 * 3) * 7 % 256).astype(np.uint8).reshape(8, 12, 3)  # the source of that dataset


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "stored")


def test_version_1_is_read_and_made_again(stored, tmp_path):
    source = srdata.open_source(stored)
    assert [source.name(index) for index in range(2)] == ["ramp_s001.png", "ramp_s002.png"]
    assert_same([hr for hr, _ in source], [RAMP[:, :8], RAMP[:, 4:]])
    for pair, images in zip(records(stored)[0]["pairs"], source, strict=True):
        again = srdata.apply(srdata.Plan.from_json(pair["plans"]["lr_x4"]), RAMP)
        assert_same((again.hr, again.lr), images)

    description = json.loads((stored / "srdata-dataset.json").read_text())
    (tmp_path / "pipeline.yaml").write_text(description["settings"]["pipelines"]["lr_x4"]["yaml"])
    assert srdata.Pipeline.load(tmp_path / "pipeline.yaml") == noisy()


def test_version_1_is_updated_and_its_draws_stay(stored, tmp_path):
    before = pairs_of(stored)
    put(tmp_path / "src", "ramp.png", RAMP)
    shutil.rmtree(stored / "lr_x4")
    srdata.generate(tmp_path / "src", stored, noisy(), tile=8)
    assert_same(pairs_of(stored)["ramp_s002"], before["ramp_s002"])


@pytest.mark.parametrize("format", ["png", "lmdb", "webdataset", "pack"])
def test_the_source_can_be_pickled_and_knows_its_headers(src, out, format):
    srdata.generate(src, out, bicubic(), format=format)
    source = srdata.open_source(out, mode="gray")
    first = source[0]
    assert_same(pickle.loads(pickle.dumps(source))[0], first)
    assert [header.shape for header in source.headers(0)] == [image.shape for image in first] == [(32, 48), (8, 12)]


def rewrite(folder, manifest):
    """Replace the manifest as a stranger could, with the size to match."""
    description = json.loads((VERSION_1 / "srdata-dataset.json").read_text())
    description["files"]["manifest.jsonl"] = len(manifest)
    (folder / "srdata-dataset.json").write_text(json.dumps(description))
    (folder / "manifest.jsonl").write_bytes(manifest)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hr/ramp_s001.png", "../stored/hr/ramp_s001.png", "line 1.*a name inside the dataset"),
        ("hr/ramp_s001.png", "/hr/ramp_s001.png", "a name inside the dataset"),
        ("hr/ramp_s001.png", "hr/gone.png", "gone.png cannot be read"),
        ('"size":', '"size":1000000000000', "cut short"),
        ('"shape":[8,8,3]', '"shape":[8,9,3]', "unlike its record"),
        ('"dtype":"uint8"', '"dtype":"object"', "dtype is 'object'"),
        ('"offset":0', '"offset":-1', r"Expected `int` >= 0 - at `\$.pairs\[0\].images.*offset"),
        ('"pairs":', '"pears":', "missing required field `pairs`"),
        ('"pairs":', '"pairs":' + "[" * 100_000, "not JSON"),
    ],
    ids=lambda value: value[:30],
)
def test_a_damaged_manifest(stored, old, new, message):
    rewrite(stored, (stored / "manifest.jsonl").read_text().replace(old, new).encode())
    with pytest.raises(srdata.ImageError, match=message):
        srdata.open_source(stored)[0]


def test_a_cut_manifest_and_a_later_version(stored):
    (stored / "manifest.jsonl").write_bytes(b"")
    with pytest.raises(srdata.ImageError, match="cut short or edited"):
        srdata.open_source(stored)
    (stored / "srdata-dataset.json").write_text('{"format": "srdata-dataset", "version": 4}')
    with pytest.raises(srdata.ImageError, match=r"version 4.*Upgrade"):
        srdata.open_source(stored)


def test_a_dataset_with_no_pairs(src, out):
    assert srdata.generate(src, out, bicubic(), tile=64, small="skip", format="pack").skipped == 6
    with pytest.raises(srdata.ImageError, match="holds no pairs"):
        srdata.open_source(out)


ODD_VALUES = [None, True, -1, 0, 1, 2**70, 1e308, "", ".", "hr", "pack", "\0", "\ud800", "x" * 5000, [], {}, [[]], [0]]


def mutated(text, rng):
    if rng.random() < 0.3:
        data, position = bytearray(text), rng.randrange(len(text))
        data[position : position + rng.choice([0, 1, 1, 50])] = rng.randbytes(rng.randrange(3))
        return bytes(data)
    places = [([document := json.loads(text)], 0)]
    for parent, key in places:
        if isinstance(value := parent[key], (dict, list)):
            places += [(value, each) for each in (value if isinstance(value, dict) else range(len(value)))]
    parent, key = rng.choice(places[1:])
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = rng.choice(ODD_VALUES)
    return json.dumps(document).encode()


def test_fuzzed_files_give_pairs_or_a_clear_error(stored):
    rng, outcomes = random.Random(0), []
    manifest, description = ((stored / name).read_bytes() for name in ("manifest.jsonl", "srdata-dataset.json"))
    for _ in range(2000):
        if rng.random() < 0.7:
            rewrite(stored, mutated(manifest, rng))
        else:
            (stored / "manifest.jsonl").write_bytes(manifest)
            (stored / "srdata-dataset.json").write_bytes(mutated(description, rng))
        try:
            outcomes.append(all(hr.shape == (8, 8, 3) for hr, _ in srdata.open_source(stored)))
        except srdata.ImageError as error:
            assert str(stored) in str(error)
            outcomes.append(None)
    assert set(outcomes) == {True, None}
