"""Shares that carry over, mixes of whole batches, and stages."""

import itertools
import json
from collections import Counter

import numpy as np
import pytest

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata._feeding import reading
from tests.adapters.common import assert_sample, images, patches, write_folder
from tests.adapters.test_loader_contract import STATEFUL, every_loader, stream, with_a_state
from tests.marks import slow_except


def by(scale, size):
    return srdata.Pipeline([recipes.bicubic(scale), T.GaussianNoise((1, 9)), T.RandomCrop(size)], seed=0)


def scales(**options):
    return srdata.mix({"x2": (images(), by(2, 16), 2), "x4": (images(), by(4, 32), 1)}, per_batch=True, **options)


def growing(source=None):
    return srdata.stages(source or images(), [(4, by(4, 16), 3), (2, by(4, 32), 2), (3, by(4, 16), 6)])


def passes(batches, count):
    return [batch for _ in range(count) for batch in batches]


def patches_of(batches):
    return [row.tobytes() for batch in batches for row in batch["lr"]]


@pytest.mark.parametrize("share", [0.14, 0.06, 0.03, 1 / 300])
def test_a_share_that_an_epoch_cannot_hold_carries_over(share):
    mixed = srdata.mix({"a": (images(), by(2, 8), 1 - share), "b": (images(), by(2, 8), share)})
    found = passes(srdata.batches(mixed, batch_size=10, fields=["source"], num_workers=0), 30)
    assert sum(batch["source"].count("b") for batch in found) == round(300 * share)
    assert len(set(patches_of(found))) == 300


def test_a_state_with_rounded_shares_keeps_its_order():
    def make(*weights):
        parts = {name: (images(), patches(), weight) for name, weight in zip("ab", weights, strict=True)}
        return srdata.batches(srdata.mix(parts), batch_size=4, num_workers=0)

    stored = {"version": 1, "step": 4, "length": 10, "batch_size": 4, "shuffle": True, "repeats": 1}
    stored |= {"drop_last": False, "world_size": 1, "seed": 0, "epoch": None, "order": "9 of a, 1 of b"}
    resumed, again = make(0.86, 0.14), make(0.86, 0.14)
    resumed.load_state_dict(stored)
    again.load_state_dict(resumed.state_dict())
    assert stream(resumed, 4) == stream(again, 4) == stream(make(9, 1), 5)[4:] != stream(make(0.86, 0.14), 5)[4:]
    with pytest.raises(ValueError, match="saved with order='9 of a"):
        make(0.7, 0.3).load_state_dict(stored)


@pytest.mark.parametrize("options", [{}, {"reuse": 3}, {"patches": 2}, {"shuffle": False}], ids=str)
def test_each_batch_is_of_one_part_on_all_ranks_and_new(options):
    options |= {"batch_size": 4, "fields": ["source", "scale"], "world_size": 3, "num_workers": 0}
    ranks = [passes(srdata.batches(scales(length=13), rank=rank, **options), 3) for rank in range(3)]
    turns = Counter()
    for step in zip(*ranks, strict=True):
        (name,) = {name for batch in step for name in batch["source"]}
        assert {batch["hr"].shape for batch in step} == {(4, 16, 16, 3) if name == "x2" else (4, 32, 32, 3)}
        assert {f"x{scale:g}" for batch in step for scale in batch["scale"]} == {name}
        turns[name] += 1
    assert turns["x2"] == 2 * turns["x4"]
    visits = patches_of(itertools.chain(*ranks))[:: options.get("patches", 1)]
    assert len(set(visits)) == len(visits)


@every_loader
def test_stills_take_turns_with_clips(make):
    clips = [np.stack([image] * 3) for image in images()]
    mixed = srdata.mix({"stills": (images(), by(2, 16), 1), "clips": (clips, by(4, 16), 1)}, 8, per_batch=True)
    found = list(make(mixed, batch_size=2, fields=["scale"]))
    assert [(len(batch["hr"].shape), int(batch["scale"][0])) for batch in found] == [(4, 2), (5, 4)] * 2


def test_stages_change_at_their_steps_and_repeat_nothing():
    ranks = [srdata.batches(growing(), rank=rank, world_size=2) for rank in range(2)]
    assert list(map(len, ranks)) == [9, 9]
    found = [passes(batches, 2) for batches in ranks]
    for batches in found:
        assert [batch["hr"].shape[:2] for batch in batches] == 2 * ([(3, 16)] * 4 + [(2, 32)] * 2 + [(6, 16)] * 3)
    assert len(set(patches_of(itertools.chain(*found)))) == 2 * 2 * (12 + 4 + 18)
    for step in range(4):  # six samples hold a round of five items
        assert {index % 5 for batches in found for index in batches[step]["index"]} == set(range(5))
        for hr, lr, index in zip(*found[1][step].values(), strict=True):
            assert_sample(hr, lr, images(), by(4, 16), step, index)


@every_loader
@pytest.mark.parametrize("source", [scales, growing])
def test_all_loaders_give_the_same_turns_from_any_step(make, source):
    options = {"batch_size": 2} if source is scales else {}
    unbroken = stream(srdata.batches(source(), num_workers=0, **options), 3)
    assert stream(make(source(), **options), 2) == unbroken[: len(unbroken) * 2 // 3]
    assert stream(make(source(), start_step=6, **options), 2)[:7] == unbroken[6:13]
    assert stream(make(source(), epoch=1, **options), 2) == 2 * unbroken[len(unbroken) // 3 : len(unbroken) * 2 // 3]


@with_a_state
@pytest.mark.parametrize("source", [scales, growing])
def test_turns_resume_anywhere(make, source):
    options = {"rank": 1, "world_size": 2, "reuse": 2, "num_workers": 0}
    whole, resumed, states, unbroken = make(source(), **options), make(source(), **options), [], []
    for batch in itertools.chain(whole, whole, whole):
        unbroken += stream([batch], 1)
        states.append(json.loads(json.dumps(whole.state_dict())))
    for step, state in enumerate(states[: len(whole) + 1], 1):
        resumed.load_state_dict(state)
        assert stream(itertools.islice(itertools.chain(resumed, resumed), 3), 1) == unbroken[step : step + 3]


@pytest.mark.parametrize("context", slow_except(["fork", "spawn"], "fork"))
def test_worker_processes_take_turns_too(context):
    batches = srdata.torch.loader(growing(), num_workers=1, multiprocessing_context=context)
    assert stream(batches, 1) == stream(srdata.batches(growing()), 1)


def test_parts_and_stages_decode_a_shared_source_once(tmp_path, monkeypatch):
    folder, decoded, original = write_folder(tmp_path / "photos", images()), [], reading._images
    monkeypatch.setattr(reading, "_images", lambda *place: decoded.append(place[-1]) or original(*place))
    both = srdata.mix({"x2": (folder, by(2, 16), 1), "x4": (str(folder), by(4, 16), 1)}, per_batch=True)
    for source in (both, growing(folder)):
        decoded.clear()
        passes(srdata.batches(source, num_workers=0), 2)
        assert sorted(decoded) == list(range(5))


def test_turns_name_what_they_cannot_do():
    for schedule, message in (([], "schedule is"), ([(1, patches())], r"schedule\[0\] is"), ([(1, 2, 3)], "pipeline")):
        with pytest.raises(TypeError, match=message):
            srdata.stages(images(), schedule)
    with pytest.raises(ValueError, match=r"steps in schedule\[1\] is 0"):
        srdata.stages(images(), [(1, patches(), 1), (0, patches(), 1)])
    with pytest.raises(TypeError, match="Leave pipeline, batch_size and repeats out"):
        srdata.batches(growing(), batch_size=4)
    with pytest.raises(TypeError, match=r"Give it to srdata\.torch\.loader"):
        srdata.torch.PairDataset(scales())
    with pytest.raises(srdata.ImageError, match="RandomCrop"):  # before the first stage, and not at the second
        srdata.batches(srdata.stages(images(), [(9, patches(), 2), (9, by(4, 400), 2)]))
    with pytest.raises(srdata.ImageError, match="cannot share a batch"):
        srdata.batches(srdata.stages(images(), [(9, patches(), 2), (9, srdata.Pipeline([]), 2)]))
    for make in STATEFUL:
        with pytest.raises(ValueError, match="saved with order='4 steps of 3, then"):
            make(srdata.stages(images(), [(9, by(4, 16), 3)])).load_state_dict(make(growing()).state_dict())
