"""Drawn combinations of volumes, bursts, raw data, bands, no-data and levels with all that takes a pipeline.

Each works, or is refused by name before any sample is made. SRDATA_CROSSED_SEEDS=100:2000 tries other seeds,
and SRDATA_CROSSED_LOADERS="numpy device" only some loaders.
"""

import contextlib
import dataclasses
import json
import os
import random
import re

import numpy as np
import pytest

import srdata
import srdata.torch
from srdata import Plan
from srdata._images import decoding
from srdata._sources.source import facts_of, value_of
from tests.crossing import SIZES, VALUES, draw_case, stored, with_other_values
from tests.marks import slow_except

QUICK = (0, 1, 4, 7)  # none of these may be refused
if span := os.environ.get("SRDATA_CROSSED_SEEDS"):
    SEEDS = list(range(*map(int, span.split(":"))))
else:
    SEEDS = slow_except(range(36), *QUICK)
PICTURES = ("hr", "lr", "lr_up", "hr_plain")
MOVES = {"window", "orient", "frame_window", "take_frame", "reverse_frames", "mirror_frames"}
ROUGH = re.compile("jpeg|bc1|palette|dither|codec")  # these magnify a last bit


@pytest.fixture(autouse=True)
def small_files_are_read_by_tiles(monkeypatch):
    monkeypatch.setattr(decoding, "LARGE_BYTES", 100)


@contextlib.contextmanager
def may_refuse(case, *options):
    """Skip the rest of the test if this is refused, with the name of something that the user wrote."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if case.settings["seed"] in QUICK or not any(name in str(error) for name in (*case.names(), *options)):
            raise
        pytest.skip(f"refused: {' '.join(str(error).split())}")


def missing_in(image, plan):
    """However it is marked."""
    nodata = plan_document(plan).get("nodata")
    values = np.ma.getdata(image)
    is_marked = values == nodata if nodata is not None and not is_normalized(plan) else False
    return np.ma.getmaskarray(image) | np.isnan(values) | is_marked


def plan_document(plan):
    document = json.loads(plan.to_json())
    return document.get("plans", [document])[0]


def is_normalized(plan):
    return any(step.kind in ("value_window", "normalize", "unprocess") for step in plan.steps)


def assert_delivered(shares, image, plan):
    """Black is 0, white is 1, and what is missing is black."""
    document, values = plan_document(plan), np.ma.getdata(image).astype(np.float64)
    black, white = (0, 1) if is_normalized(plan) else (document.get("black_level", 0), document["white_level"])
    expected = np.where(missing_in(image, plan), 0, (values - black) / (white - black))
    # A pair moves a valid value off the one that stands for no data. A loader's floats have no need to.
    is_moved = (image.dtype.kind != "f") & (np.abs(values - document.get("nodata", np.inf)) == 1)
    tolerance = 1e-6 * (1 + np.abs(expected)) + is_moved / (white - black)
    np.testing.assert_array_less(np.abs(shares.reshape(image.shape) - expected), tolerance)


def assert_same(image, expected):
    assert image.dtype == expected.dtype
    np.testing.assert_array_equal(np.ma.getmaskarray(image), np.ma.getmaskarray(expected))
    np.testing.assert_array_equal(np.ma.filled(image, 0), np.ma.filled(expected, 0))


def cut_from(whole, patch, places, whole_places):
    """The parts of a whole pair that lie where the patch's mask says that it does."""
    corner = next(
        corner
        for corner in np.argwhere(whole_places == places.flat[0])
        if np.array_equal(whole_places[tuple(map(slice, corner, corner + places.shape))], places)
    )
    hr = whole.hr[tuple(map(slice, corner, corner + places.shape))]
    axes = range(-len(corner), 0)
    starts = [corner[axis] * whole.lr.shape[axis - 1] // whole_places.shape[axis] for axis in axes]
    window = [slice(start, start + patch.lr.shape[axis - 1]) for axis, start in zip(axes, starts, strict=True)]
    return hr, whole.lr[(..., *window, slice(None))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_call(seed, tmp_path):
    case, item = draw_case(seed), seed % len(SIZES)
    data = case.data
    sides, masks = data.sides(item), {"place": data.places(item)}
    with may_refuse(case):
        pipeline = case.pipeline()
        pair = pipeline(*sides, index=1, masks=masks)
        patch = case.pipeline(has_ending=False)(*sides, index=1, masks=masks)
    plan = pair.plan
    assert plan.shift == plan.drift == (0, 0) and (plan.hr_shape, plan.lr_shape) == (pair.hr.shape, pair.lr.shape)

    # The files hold all of it.
    pipeline.save(tmp_path / "saved.yaml")
    assert srdata.Pipeline.load(tmp_path / "saved.yaml") == pipeline and Plan.from_json(plan.to_json()) == plan
    assert_same(srdata.apply(Plan.from_json(plan.to_json()), *sides).lr, pair.lr)

    # A patch is a crop, and its mask lies where it does.
    whole = case.pipeline(has_crops=False, has_ending=False)(*sides, index=1, masks=masks)
    hr, lr = cut_from(whole, patch, patch.extras["place"], whole.extras["place"])
    assert_same(patch.hr, hr)
    assert_same(patch.lr, lr)
    if {step.kind for step in plan.steps if step.on != "lr"} <= MOVES and not data.has_alpha:
        source = sides[0].reshape(-1, data.channels[0])[pair.extras["place"]]
        assert_same(pair.hr, source.astype(pair.hr.dtype))

    # No valid value takes anything from what is missing, however that is marked.
    for image in (pair.hr, pair.lr):
        assert np.isfinite(np.ma.getdata(image)[~missing_in(image, plan)]).all()
        assert data.gaps or not missing_in(image, plan).any()
    if data.gaps:
        masked = dataclasses.replace(data, gaps="mask").sides(item, hidden=1)
        other = pipeline(*masked, index=1)
        for image, expected in ((pair.hr, other.hr), (pair.lr, other.lr)):
            np.testing.assert_array_equal(missing_in(image, plan), expected.mask)
            np.testing.assert_array_equal(image[~expected.mask], expected.compressed())


def draw_options(rng, case):
    chosen = {
        "reuse": 2,
        "repeats": 2,
        "memory": rng.choice([0, 0.05]),
        "patches": 2,
        "skip_flat": rng.choice([1, 8]),
        "min_valid": rng.choice([0.5, 0.95]),
        "value_range": (-1, 1),
        "keys": {"hr": "gt", "lr": "lq"},
    }
    options = {name: value for name, value in chosen.items() if rng.random() < 0.25}
    fields = {"valid": 0.6, "place": 0.6, "scale": 0.2, "lr_up": 0.15, "hr_plain": 0.2, "kernel": 0.04}
    fields |= {"params": 0.4 * ("label" in repr(case)), "motion": 0.7 if "Burst" in case.names() else 0.01}
    return options | {"fields": ["name", *(name for name, chance in fields.items() if rng.random() < chance)]}


def loader_of(kind, given, options, workers=0):
    if kind == "tf":
        import srdata.tf as adapter

        return adapter.dataset(*given, **options, num_parallel_calls=workers + 1)
    make = srdata.batches if kind == "numpy" else srdata.torch.loader
    return make(*given, **options, num_workers=workers, **({"device": "cpu"} if kind == "device" else {}))


def sides_as_in(source, data, item):
    """A file gives a single plane without an axis of channels."""
    return [side.reshape(header.shape) for side, header in zip(data.sides(item), source.headers(item), strict=False)]


def rows_of(batches, kind):
    """The samples of any loader, as `srdata.batches` has them."""
    rows = []
    for batch in batches:
        batch = {{"gt": "hr", "lq": "lr"}.get(key, key): value for key, value in batch.items()}
        batch |= batch.pop("params", {})
        for place in range(len(batch["index"])):
            row = {key: value[place] for key, value in batch.items()}
            row = {key: value if key in ("name", "source", "plan") else np.asarray(value) for key, value in row.items()}
            if kind == "tf":
                row |= {key: row[key].numpy().decode() for key in ("name", "source") if key in row}
            elif kind != "numpy":
                row |= {key: np.moveaxis(row[key], -3, -1) for key in PICTURES if key in row}
            rows.append(row)
    return rows


def assert_close_on_a_device(image, expected, plan, span):
    """To one level of the source. A count of photons, or a threshold, may tip here and there."""
    document = plan_document(plan)
    is_whole = plan.dtype.kind != "f"
    level = 1 / (document["white_level"] - document.get("black_level", 0)) if is_whole else 0
    error = np.abs(image - expected) / span
    if ROUGH.search(str(plan)):
        assert error.mean() < 0.01
    else:
        assert (error > 2 * level + 1e-4).mean() < 0.02


@pytest.mark.parametrize("seed", SEEDS)
def test_a_loader(seed, tmp_path):
    case, rng = draw_case(seed), random.Random(-seed)
    options = draw_options(rng, case)
    kind = rng.choice(os.environ.get("SRDATA_CROSSED_LOADERS", "numpy torch tf device device").split())
    layout = rng.choice(["plain", "plain", "mix", "whole batches", "stages"])
    if layout == "stages":
        options.pop("repeats", None)
    cases = {"a": case, "b": with_other_values(case, rng)} if layout in ("mix", "whole batches") else {"a": case}
    sources = {name: stored(each.data, rng, tmp_path / name) for name, each in cases.items()}
    options["fields"] += ["source"] * (len(cases) > 1)
    with may_refuse(case, *options, *options["fields"][1:]):
        mixed = {name: (sources[name], each.pipeline_for_source(), 1) for name, each in cases.items()}
        source, pipeline, _ = mixed["a"]
        given = {
            "plain": (source, pipeline, 2),
            "mix": (srdata.mix(mixed, 4), None, 2),
            "whole batches": (srdata.mix(mixed, 4, per_batch=True), None, 2),
            "stages": (srdata.stages(source, [(1, pipeline, 4), (1, pipeline, 2)]),),
        }[layout]
        loader = loader_of(kind, given, options, rng.choice([0, 2]))
    rows = rows_of(loader, kind)
    options |= {"check": False}  # once is enough
    plain = {name: value for name, value in options.items() if name != "memory"}
    plain = rows_of(loader_of("numpy", given, plain | {"fields": [*options["fields"], "plan"]}), "numpy")
    low, high = options.get("value_range", (0, 1))

    for row, expected in zip(rows, plain, strict=True):
        plan, part = expected.pop("plan"), expected.get("source", "a")
        data, source = cases[part].data, sources[part]
        item = next(item for item in range(len(source)) if source.name(item) == expected["name"])
        sides = sides_as_in(source, data, item)
        pair = srdata.apply(plan, *sides, masks={"place": data.places(item)})
        if layout == "plain" and not options.keys() & {"patches", "skip_flat", "min_valid"}:
            assert case.pipeline()(*sides, index=int(row["index"])).plan == plan
        for role in ("hr", "lr"):
            assert_delivered((expected[role] - low) / (high - low), getattr(pair, role), plan)
        assert np.array_equal(expected.get("place", pair.extras["place"]), pair.extras["place"])
        if "valid" in expected:
            is_data = ~missing_in(pair.hr, plan).reshape(expected["hr"].shape).any(-1)
            assert (expected["valid"] <= is_data).all() if data.is_pair else np.array_equal(expected["valid"], is_data)
        for key in PICTURES:
            assert np.isfinite(row.get(key, 0)).all()
            if kind == "device" and key in row:
                assert_close_on_a_device(row[key], expected[key], plan, high - low)
                expected[key] = row[key]
        np.testing.assert_equal(row, expected)

    # It resumes after its first batch.
    if kind == "tf":  # whose passes keep their length
        rest = rows_of(loader_of(kind, given, options | {"start_step": 1}).take(len(loader) - 1), kind)
    else:
        stopped, resumed = (loader_of(kind, given, options) for _ in range(2))
        next(batches := iter(stopped))
        resumed.load_state_dict(json.loads(json.dumps(stopped.state_dict())))
        rest = rows_of(resumed, kind)
        del batches
    np.testing.assert_equal(rest, rows[4 if layout == "stages" else 2 :])


@pytest.mark.parametrize("seed", SEEDS)
def test_generate(seed, tmp_path):
    case, rng = draw_case(seed), random.Random(-seed)
    data, source = case.data, stored(case.data, rng, tmp_path)
    has_crops = rng.random() < 0.5
    parts = {"has_crops": has_crops, "has_ending": has_crops}
    options = {"format": rng.choice(["png", "png", "tiff", "webdataset", "pack"]), "workers": 1}
    options |= {"tile": 24} if not has_crops and rng.random() < 0.5 else {}
    if data.gaps == "mask":  # a file has no mask
        case.settings["nodata"] = VALUES[data.values].nodata
    with may_refuse(case, *options):
        pipeline = case.pipeline_for_source(**parts)
        srdata.generate(source, tmp_path / "out", pipeline, dry_run=True, **options)
    report = srdata.generate(source, tmp_path / "out", pipeline, **options)
    made = srdata.open_source(tmp_path / "out", mode=None)
    records = [json.loads(line) for line in (tmp_path / "out/manifest.jsonl").read_text().splitlines()]
    listed = [(item, record, pair) for item, record in enumerate(records) for pair in record["pairs"]]
    assert len(made) == len(listed) == report.pairs >= len(SIZES)
    for place, (item, record, listing) in enumerate(listed):
        plan, sides = Plan.from_json(*listing["plans"].values()), sides_as_in(source, data, item)
        if "tile" not in options:
            assert case.pipeline(**parts)(*sides, index=record["sample_index"]).plan == plan
        pair = srdata.apply(plan, *sides, masks={"place": data.places(item)})
        assert np.array_equal(value_of(made, place, "place"), pair.extras["place"])
        for image, facts, expected in zip(made[place], facts_of(made, place), (pair.hr, pair.lr), strict=True):
            image, missing = image.reshape(expected.shape), missing_in(expected, plan)
            np.testing.assert_array_equal(np.isnan(image) | (image == facts.nodata), missing)
            np.testing.assert_array_equal(image[~missing], np.ma.getdata(expected)[~missing])
