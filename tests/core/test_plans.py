"""Plans as JSON: replay, the stored format, and strangers' files.

`python -m tests.core.test_plans` stores a plan for each new kind of step.
"""

import copy
import dataclasses
import hashlib
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata import Pipeline, Plan
from srdata import transforms as T
from srdata._base import checks
from srdata._plan.step import KINDS, stored
from tests.cases import RECIPES, STEPS, per_channel_steps, sort_colours
from tests.reference import textured_image

FUNCTIONS = {"sort": lambda image, seed=None: sort_colours(image)}
CHAINS = {**STEPS, **{name: [recipe(2), T.RandomCrop(16)] for name, recipe in RECIPES.items()}}
DRAWN = CHAINS | {f"{name} per channel": steps for name, steps in per_channel_steps(3).items()}
RECORD = Path(__file__).with_name("plans.jsonl")
STORED = [json.loads(line) for line in RECORD.read_text().splitlines()]


def counted_image(shape, dtype):
    """A picture that depends on no library's random stream."""
    values = (np.arange(np.prod(shape)) ** 2 // 7 % 251).reshape(shape)
    return values.astype(dtype) if np.dtype(dtype).kind == "u" else (values / 256).astype(dtype)


def digest(pair):
    return hashlib.sha256(pair.hr.tobytes() + pair.lr.tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", CHAINS)
def test_a_plan_replays_from_json(name):
    for shape, dtype in [((50, 61, 3), np.uint8), ((50, 61), np.float32), ((50, 61, 4), np.uint16)]:
        image, pipeline = textured_image(shape, dtype), Pipeline(CHAINS[name], seed=0)
        pair = pipeline(image, index=4, epoch=1)
        plan = Plan.from_json(pair.plan.to_json(), functions=FUNCTIONS)
        assert plan == pair.plan == pipeline.plan(shape, dtype, index=4, epoch=1) and hash(plan) == hash(pair.plan)
        assert (plan.hr_shape, plan.lr_shape, plan.dtype) == (pair.hr.shape, pair.lr.shape, dtype)
        assert digest(srdata.apply(plan, image)) == digest(pair)


@pytest.mark.parametrize("entry", STORED, ids=lambda entry: entry["name"])
def test_stored_plans_are_still_drawn_and_give_the_same_pixels(entry):
    plan = Plan.from_json(json.dumps(entry["plan"]), functions=FUNCTIONS)
    assert plan == Pipeline(DRAWN[entry["name"]], seed=1).plan((40, 46, 3), index=2, epoch=3)
    pair = srdata.apply(plan, counted_image((40, 46, 3), np.uint8))
    if entry["name"] != "webp":  # libwebp's encoder may change
        assert digest(pair) == entry["digest"]


def test_the_stored_plans_hold_every_kind_of_step():
    elsewhere = {"video_codec", "warp"}  # stored in tests/video and tests/quality
    science = (Path(__file__).parents[1] / "science" / "plans.jsonl").read_text()
    here = {step["step"] for entry in STORED for step in entry["plan"]["steps"]}
    assert here | set(re.findall(r'"step": "(\w+)"', science)) == set(KINDS) - elsewhere


def test_a_plan_reads_well():
    plan = Pipeline([T.GaussianBlur(1.5), T.Downscale(4), T.JPEG(70)]).plan((301, 502, 3))
    lines = str(plan).splitlines()
    assert lines[0] == "301x502 uint8 -> hr 300x500, lr 75x125 (x4, aligned)"
    assert [line.split()[:2] for line in lines[1:]] == [
        ["both", "window:"],
        ["lr", "bell_blur:"],
        ["lr", "resample:"],
        ["lr", "jpeg:"],
    ]
    assert "sigma_x 1.5" in lines[2] and "quality 70" in lines[4]


def test_a_plan_fits_only_its_own_source():
    plan = Pipeline(T.Downscale(2)).plan((8, 8))
    for sources in ([np.zeros((8, 9), np.uint8)], [np.zeros((8, 8))], [np.zeros((8, 8), np.uint8)] * 2):
        with pytest.raises(srdata.ImageError, match="was drawn for"):
            srdata.apply(plan, *sources)


def test_a_function_must_be_supplied_again():
    plan = Plan.from_json(Pipeline(T.Apply(np.sort), allow_shift=True).plan((4, 4)).to_json())
    with pytest.raises(ValueError, match=r"functions=\{'sort'"):
        srdata.apply(plan, np.zeros((4, 4), np.uint8))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":2', '"version":3', "Upgrade"),
        ('"format":"srdata-plan"', '"format":"other"', "format"),
        ('"kernel"', '"kernal"', "Step 1 .* Did you mean 'kernel'"),
        ('"top":2', '"top":7', "Step 2 .* leaves an image of 8x8"),
        ('"top":2', '"top":0', r"shifts LR by \(\+2, \+0\)"),
        ('"grid":"center"', '"grid":"origin"', "shifts LR"),
        ("{", "[" * 100_000, "not JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_plan_is_explained(old, new, message):
    text = Pipeline([T.Downscale(2), T.CenterCrop(4)]).plan((8, 8)).to_json()
    with pytest.raises(ValueError, match=message):
        Plan.from_json(text.replace(old, new, 1))


@pytest.mark.slow
def test_fuzzed_plans_give_a_pair_or_a_clear_error(monkeypatch):
    monkeypatch.setenv("SRDATA_MAX_PIXELS", "2e5")
    rng, outcomes = random.Random(0), {"ran": 0, "refused": 0}
    odd = [
        0,
        1,
        -1,
        2,
        3,
        17,
        255,
        256,
        2**24,
        2**64,
        10**400,
        0.5,
        1e-30,
        1e30,
        float("nan"),
        None,
        True,
        "",
        "hr",
        "both",
    ]
    odd += [[], [1, 1], [3, 2**24], [2**24, 1], [300, 300], [[1]], [[1, 2], [3]], [[0, 0], [0, 1]], {}]
    steps = [step for entry in STORED for step in entry["plan"]["steps"]]
    for _ in range(4000):
        document = copy.deepcopy(rng.choice(STORED)["plan"]) | {"allow_shift": True}
        document["shape"] = rng.choice([[40, 46, 3], [40, 46, 3], [40, 46], [1, 1, 3], [2, 3, 5]])
        document["dtype"] = rng.choice(["uint8", "uint16", "float32", "float64"])
        for _ in range(rng.randrange(3)):
            document["steps"].insert(rng.randrange(len(document["steps"]) + 1), dict(rng.choice(steps)))
        for victim in rng.choices([document, *document["steps"] * 3], k=rng.randrange(3)):
            key = rng.choice(list(victim))
            victim[key] = rng.choice(odd + [step[key] for step in steps if key in step][:40])
        try:
            plan = Plan.from_json(json.dumps(document), functions=FUNCTIONS)
            pair = srdata.apply(plan, counted_image(document["shape"], plan.dtype))
        except ValueError as error:
            assert str(error).endswith((".", "?")), error  # our own message, and none of NumPy's
            outcomes["refused"] += 1
        else:
            assert (pair.hr.shape, pair.lr.shape) == (plan.hr_shape, plan.lr_shape) and str(plan)
            outcomes["ran"] += 1
    assert min(outcomes.values()) > 400


def test_a_step_can_gain_a_field(monkeypatch):
    text = Pipeline(T.BitDepth(3)).plan((8, 8)).to_json()
    monkeypatch.setitem(KINDS, "quantize", KINDS["quantize"])  # so that it is put back

    @dataclasses.dataclass(frozen=True)
    class Grown(KINDS["quantize"], kind="quantize"):
        dither: bool = stored(checks.flag, default=False)

    assert Plan.from_json(text).to_json() == text
    later = text.replace('"levels":7', '"levels":7,"dither":true')
    assert Plan.from_json(later).to_json() == later != text


def store_new_kinds():
    known = {step["step"] for entry in STORED for step in entry["plan"]["steps"]}
    for name, steps in DRAWN.items():
        pair = Pipeline(steps, seed=1)(counted_image((40, 46, 3), np.uint8), index=2, epoch=3)
        entry = {"name": name, "digest": digest(pair), "plan": json.loads(pair.plan.to_json())}
        if new := {step["step"] for step in entry["plan"]["steps"]} - known:
            known |= new
            with RECORD.open("a") as file:
                print(json.dumps(entry, separators=(",", ":")), file=file)
            print(f"Stored {name!r}, for {', '.join(sorted(new))}.")


if __name__ == "__main__":
    store_new_kinds()
