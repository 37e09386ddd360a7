import collections
import dataclasses
import random
import tracemalloc

import pytest

from srdata._feeding.sampler import Sampler


def indices(sampler, epoch=0):
    steps = range(epoch * sampler.steps_per_epoch, (epoch + 1) * sampler.steps_per_epoch)
    return [key.index for step in steps for key in sampler.keys(step).each()]


@pytest.mark.parametrize("length", [1, 2, 3, 16, 17, 100, 1001])
def test_an_epoch_visits_each_repeat_of_each_item_once(length):
    assert sorted(indices(Sampler(length, 7, repeats=3))) == list(range(3 * length))


def test_order_is_pinned():
    assert indices(Sampler(10, 4, seed=0)) == [6, 5, 4, 9, 2, 1, 8, 7, 0, 3]


def test_order_depends_on_seed_and_epoch_but_not_on_batch_size():
    orders = {tuple(indices(Sampler(50, 4, seed=seed), epoch)) for seed in range(3) for epoch in range(3)}
    assert len(orders) == 9
    assert indices(Sampler(50, 4), 2) == indices(Sampler(50, 9), 2)
    assert indices(Sampler(50, 4, shuffle=False), 2) == list(range(50))


def test_all_orders_are_about_equally_likely():
    sampler = Sampler(4, 4)
    counts = collections.Counter(tuple(indices(sampler, epoch)) for epoch in range(2400))
    chi_squared = sum((count - 100) ** 2 / 100 for count in counts.values())
    assert len(counts) == 24 and chi_squared < 49.7  # the 99.9% point for 23 degrees of freedom


@pytest.mark.parametrize(("length", "world_size", "batch_size"), [(10, 2, 5), (11, 2, 5), (9, 4, 2), (2, 5, 3)])
def test_ranks_cover_an_epoch_in_equal_batches(length, world_size, batch_size):
    ranks = [Sampler(length, batch_size, rank=rank, world_size=world_size) for rank in range(world_size)]
    assert len({tuple(len(rank.keys(step).indices) for step in range(rank.steps_per_epoch)) for rank in ranks}) == 1
    seen = [index for rank in ranks for index in indices(rank)]
    assert len(set(seen)) == len(seen) < length + world_size
    assert set(seen) >= set(range(length))


def test_a_step_holds_the_same_samples_however_it_is_split():
    halves = [Sampler(40, 4, rank=rank, world_size=2).keys(7).each() for rank in range(2)]
    assert sorted(halves[0] + halves[1]) == sorted(Sampler(40, 8).keys(7).each())


def test_drop_last_leaves_full_batches_and_drops_other_samples_each_epoch():
    sampler = Sampler(11, 2, drop_last=True, world_size=2)
    assert [len(sampler.keys(step).indices) for step in range(sampler.steps_per_epoch)] == [2, 2]
    assert {index for epoch in range(20) for index in indices(sampler, epoch)} == set(range(11))


@pytest.mark.parametrize("seed", range(60))
def test_reuse_gives_each_use_of_each_visit_once_and_keeps_it_on_its_rank(seed):
    rng = random.Random(seed)
    length, reuse, world_size = rng.choice([1, 5, 33, 100, 257]), rng.choice([2, 3, 6, 32]), rng.choice([1, 2, 3, 8])
    batch_size, repeats = rng.choice([1, 4, 16]), rng.choice([1, 2])
    options = {"repeats": repeats, "reuse": reuse, "world_size": world_size, "padding": "none", "seed": seed}
    visits = length * repeats
    shares = [indices(Sampler(length, batch_size, rank=rank, **options), 1) for rank in range(world_size)]
    assert sorted(index for share in shares for index in share) == list(range(visits * reuse))
    uses = [collections.Counter(index % visits for index in share) for share in shares]
    assert sum(count == reuse for each in uses for count in each.values()) >= visits - visits % world_size
    if visits // world_size >= 2 * batch_size:
        for share in shares:
            for start in range(0, len(share), batch_size):
                batch = [index % visits for index in share[start : start + batch_size]]
                assert len(set(batch)) == len(batch)


def test_reuse_takes_up_new_pictures_evenly():
    order = [index % 1000 for index in indices(Sampler(1000, 16, reuse=32))]
    firsts = sorted({item: at for at, item in reversed(list(enumerate(order)))}.values())
    assert max(collections.Counter(at // 16 for at in firsts if at > 64).values()) == 1


def test_a_fixed_epoch_repeats():
    sampler = Sampler(6, 3, epoch=5)
    assert sampler.keys(0).each() == sampler.keys(2).each() == Sampler(6, 3).keys(10).each()


def test_a_far_step_of_a_huge_epoch_takes_no_memory():
    tracemalloc.start()
    keys = Sampler(10**9, 16, repeats=1000).keys(10**12).each()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(keys)) == 16 and keys[0].epoch == 16
    assert peak < 1_000_000  # a block of steps, where a list of the epoch would take terabytes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size is 0"),
        ({"repeats": 1.5}, "repeats is 1.5"),
        ({"rank": 2, "world_size": 2}, "rank is 2.*from 0 to 1"),
        ({"shuffle": "yes"}, "shuffle is 'yes'"),
        ({"reuse": 0}, "reuse is 0"),
        ({"epoch": -1}, "epoch is -1"),
        ({"batch_size": 8, "drop_last": True}, "5 samples, and a step takes 8"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Sampler(5, **{"batch_size": 2} | options)


@pytest.mark.parametrize("world_size", [2, 3, 4, 8])
@pytest.mark.parametrize("batch_size", [1, 2, 5])
def test_padding_can_come_last_or_be_left_out(world_size, batch_size):
    for length in range(1, 24):
        ranks = [Sampler(length, batch_size, rank=rank, world_size=world_size) for rank in range(world_size)]
        for padding in ("last", "none"):
            shares = [dataclasses.replace(sampler, padding=padding) for sampler in ranks]
            gathered = [
                key.index for step in range(ranks[0].steps_per_epoch) for s in shares for key in s.keys(step).each()
            ]
            assert sorted(gathered[:length]) == list(range(length))
            assert len(gathered) == (length if padding == "none" else ranks[0].samples_per_epoch * world_size)
