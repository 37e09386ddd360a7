"""The plans of volumes, bursts, raw data and no-data. To store them anew: python -m tests.science.test_plans"""

import copy
import json
import random
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata import Plan
from srdata._pipeline.pipeline import draw_for, key_of, plan_of
from srdata._pipeline.rows import drawn_in_python
from srdata.transforms._draft import Variant
from tests.core.test_plans import counted_image
from tests.science.cases import CASES, case

FILE = Path(__file__).with_name("plans.jsonl")
STORED = [json.loads(line) for line in FILE.read_text().splitlines()] if FILE.exists() else []
NAMES = [name for name in CASES if name != "codec"]  # its bytes depend on the codec's version


def source_of(document):
    first = document["plans"][0] if "plans" in document else document
    shapes = [shape for shape in (first["shape"], first["lr_shape"]) if shape]
    images = [counted_image(shape, np.uint8 if first["dtype"] == "int16" else first["dtype"]) for shape in shapes]
    images = [image.astype(first["dtype"]) for image in images]
    if "nodata" in first:
        images[0][:7] = first["nodata"]
    return images


def summary(pair):
    """Means that are weighted by place, and so change with any move."""
    sides = [np.nan_to_num(side.astype(float)).ravel() for side in (pair.hr, pair.lr)]
    return [float(np.average(side, weights=np.arange(side.size) % 17 + 1)) for side in sides]


@pytest.mark.parametrize("name", CASES)
def test_compiled_code_draws_what_python_draws(name):
    pipeline, images = case(name)
    for index in range(12):
        draw = draw_for(pipeline, images, key_of(pipeline, index, 0), Variant(patch=index % 3))
        assert plan_of(draw).to_json() == drawn_in_python(draw)[1].to_json()


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored["name"])
def test_a_stored_plan_replays(stored):
    pair = srdata.apply(Plan.from_json(json.dumps(stored["plan"])), *source_of(stored["plan"]))
    np.testing.assert_allclose(summary(pair), stored["summary"], rtol=1e-4)


def test_a_changed_plan_is_refused_or_runs():
    rng, ran = random.Random(0), 0
    for _ in range(600):
        document = copy.deepcopy(rng.choice(STORED)["plan"])
        source, plans = source_of(document), document.get("plans", [document])
        place = rng.randrange(len(plans[0]["steps"]))
        key = rng.choice([*plans[0]["steps"][place], "drop", "twice"])
        value = rng.choice(["hr", "lr", "both"] if key == "on" else [0, 1, 2, 3, 7, 40, -1, True, None])
        for plan in plans if rng.random() < 0.7 else plans[-1:]:
            if key in ("drop", "twice"):
                plan["steps"][place : place + 1] *= 2 * (key == "twice")
            else:
                plan["steps"][place][key] = value
        try:
            plan = Plan.from_json(json.dumps(document))
        except ValueError:
            continue
        pair = srdata.apply(plan, *source)
        assert (pair.hr.shape, pair.lr.shape) == (plan.hr_shape, plan.lr_shape)
        ran += 1
    assert 50 < ran < 400


if __name__ == "__main__":
    with FILE.open("w") as file:
        for name in NAMES:
            pipeline, images = case(name)
            document = json.loads(pipeline(*images, index=1).plan.to_json())
            pair = srdata.apply(Plan.from_json(json.dumps(document)), *source_of(document))
            print(json.dumps({"name": name, "plan": document, "summary": summary(pair)}), file=file)
