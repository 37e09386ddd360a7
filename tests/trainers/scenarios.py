"""Training runs with the real trainers. Each asserts that it sees the batches of an unbroken plain loop.

They run in the tests' own process, and as each of two ranks: `python -m tests.trainers.scenarios RANK FOLDER`.
"""

import itertools
import os
import sys
from pathlib import Path

import accelerate
import lightning
import pytest
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import srdata
from srdata import recipes
from srdata.torch import PairDataset, loader
from tests.adapters.common import images, patches

SOURCE, EPOCHS = images([(40, 48)] * 13), 3  # 13 divides among neither ranks nor batches
FIVE, WHOLE = images(), srdata.Pipeline(recipes.bicubic(4))


def make(**options):
    return loader(SOURCE, patches(), 2, **options)


def seen(batch):
    if isinstance(batch, list):
        return list(map(seen, batch))
    return batch["index"].tolist(), batch["lr"].numpy().tobytes()


def place():
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def plain_loop(epochs=EPOCHS):
    rank, world_size = place()
    batches = make(rank=rank, world_size=world_size)
    return [seen(batch) for _ in range(epochs) for batch in batches]


def stops():
    """In the middle of the second epoch, and at its end."""
    steps = len(plain_loop(1))
    return steps + 2, 2 * steps


def from_all_ranks(values):
    gathered = [values] * place()[1]
    if dist.is_initialized():
        dist.all_gather_object(gathered, values)
    return sorted(itertools.chain(*gathered))


class Module(lightning.LightningModule):
    def __init__(self, new_loader=None, asks_for_steps=False, fails_at=None):
        super().__init__()
        self.asks_for_steps, self.fails_at = asks_for_steps, fails_at
        self.gain, self.seen, self.validated = torch.nn.Parameter(torch.ones(())), [], []
        self.train_dataloader = new_loader or self.train_dataloader

    def training_step(self, batch):
        if self.global_step == self.fails_at:
            raise InterruptedError
        self.seen.append(seen(batch))
        return self.gain.square()

    def validation_step(self, batch):
        self.validated += batch["index"].tolist()
        self.log("index", batch["index"].float().mean(), batch_size=len(batch["index"]), sync_dist=True)

    def predict_step(self, batch):
        return batch["index"].tolist()

    def configure_optimizers(self):
        assert not self.asks_for_steps or self.trainer.estimated_stepping_batches
        return torch.optim.SGD(self.parameters(), 0.1)


def trainer(folder, *callbacks, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    ranks = {"devices": place()[1], "strategy": "ddp" if dist.is_initialized() else "auto"}
    saving = {"callbacks": list(callbacks), "enable_checkpointing": bool(callbacks), "default_root_dir": folder}
    return lightning.Trainer(accelerator="cpu", **quiet, **ranks, **saving, **{"max_epochs": EPOCHS} | options)


def fit(folder, batches, *callbacks, validation=None, resume=None, asks=False, fails_at=None, **options):
    module = Module(batches if callable(batches) else None, asks, fails_at)
    trainer(folder, *callbacks, **options).fit(module, None if callable(batches) else batches, validation, None, resume)
    return module.seen


def saver(folder, **when):
    return lightning.pytorch.callbacks.ModelCheckpoint(folder, "{step}", save_top_k=-1, **when)


def lightning_resumes(folder):
    expected, validation = plain_loop(), loader(FIVE, WHOLE, shuffle=False, epoch=0)
    for name, when, options in (
        ("steps", {"every_n_train_steps": 1}, {}),
        ("epochs", {}, {}),
        ("validated", {}, {"validation": validation}),
    ):
        assert fit(folder, make(), saver(folder / name, **when), **options) == expected
        for stop in stops()[0 if when else 1 :]:
            for batches in (make(), make):
                resumed = fit(folder, batches, resume=folder / name / f"step={stop}.ckpt", **options)
                assert resumed == expected[stop:], (name, stop)


def lightning_resumes_a_schedule_that_counts_the_steps(folder):
    expected = plain_loop()
    assert fit(folder, make(), saver(folder, every_n_train_steps=1), asks=True) == expected
    for stop in stops():
        for batches in (make(), plain_loader(workers=1)):
            assert fit(folder, batches, resume=folder / f"step={stop}.ckpt", asks=True) == expected[stop:], stop


def lightning_resumes_after_max_steps(folder):
    expected, resume, done = plain_loop(), None, 0
    for stop in (2, 3, *stops(), len(expected)):
        saving = lightning.pytorch.callbacks.ModelCheckpoint(folder / str(stop), save_last=True)
        assert fit(folder, make(), saving, resume=resume, max_steps=stop, max_epochs=-1) == expected[done:stop], stop
        resume, done = folder / str(stop) / "last.ckpt", stop


def lightning_resumes_after_an_exception(folder):
    expected, (middle, end) = plain_loop(), stops()
    for stop in (middle, end - 1, end):
        with pytest.raises(InterruptedError):
            fit(folder, make(), lightning.pytorch.callbacks.OnExceptionCheckpoint(folder, str(stop)), fails_at=stop)
        assert fit(folder, make(), resume=folder / f"{stop}.ckpt") == expected[stop:], stop


def lightning_resumes_two_loaders(folder):
    def both():
        return [make(), loader(FIVE, patches(), 1 + (place()[1] == 1))]

    expected, steps = fit(folder, both(), saver(folder, every_n_train_steps=1)), len(plain_loop(1))
    assert [long for long, _ in expected] == plain_loop() and len({lr for _, (_, lr) in expected}) == len(expected)
    for stop in range(steps + 2, 2 * steps + 1):
        assert fit(folder, both(), resume=folder / f"step={stop}.ckpt", asks=stop % 2) == expected[stop:], stop


def lightning_resumes_limited_epochs_and_stages(folder):
    def staged():
        return loader(srdata.stages(SOURCE, [(2, patches(), 1), (2, patches(), 3)]))

    for name, new, options in (("limit", make, {"limit_train_batches": 3}), ("stages", staged, {"max_epochs": 1})):
        expected = fit(folder, new(), saver(folder / name, every_n_train_steps=1), **options)
        for stop in (2, 3):
            assert fit(folder, new(), resume=folder / name / f"step={stop}.ckpt", **options) == expected[stop:], stop


class Endless(torch.utils.data.IterableDataset):
    def __iter__(self):
        return itertools.repeat({"index": 0, "lr": torch.zeros(1)})


def lightning_trains_beside_a_loader_without_a_length(folder):
    both = lightning.pytorch.utilities.CombinedLoader([DataLoader(Endless()), make()], "min_size")
    assert [own for _, own in fit(folder, both)] == plain_loop()


def lightning_reloads_looks_and_starts_late(folder):
    expected, steps = plain_loop(EPOCHS + 1), len(plain_loop(1))
    assert fit(folder, make, reload_dataloaders_every_n_epochs=1) == expected[:-steps]
    next(iter(batches := make(num_workers=2)))
    assert fit(folder, batches) == expected[:-steps]
    assert fit(folder, make(start_step=steps)) == expected[steps:]


def lightning_validates_and_predicts_each_image_once(folder):
    module = Module()
    (scores,) = trainer(folder).validate(module, loader(FIVE, WHOLE, shuffle=False, epoch=0), verbose=False)
    assert from_all_ranks(module.validated) == list(range(5)) and scores["index"] == pytest.approx(2)
    predicted = trainer(folder).predict(module, loader(FIVE, WHOLE, shuffle=False, epoch=0))
    assert from_all_ranks(list(itertools.chain(*predicted))) == list(range(5))


def plain_loader(kind=DataLoader, workers=2):
    dataset = PairDataset(SOURCE, patches())
    return kind(dataset, 2, sampler=dataset.sampler(), num_workers=workers)


def lightning_with_a_dataset(folder):
    expected, (middle, end) = plain_loop(), stops()
    assert fit(folder, plain_loader(), saver(folder / "own")) == expected
    for workers in (0, 1):
        assert fit(folder, plain_loader(workers=workers), resume=folder / f"own/step={end}.ckpt") == expected[end:]
    assert fit(folder, plain_loader(StatefulDataLoader), saver(folder / "stateful", every_n_train_steps=1)) == expected
    assert (
        fit(folder, plain_loader(StatefulDataLoader), resume=folder / f"stateful/step={middle}.ckpt")
        == expected[middle:]
    )


def prepared(batches, **options):
    accelerator = accelerate.Accelerator(cpu=True, **options)
    assert accelerator.num_processes == place()[1]
    return accelerator, accelerator.prepare(batches)


def accelerate_resumes(folder):
    expected, steps, found = plain_loop(), len(plain_loop(1)), []
    accelerator, batches = prepared(make(num_workers=2))
    for batch in itertools.chain.from_iterable(itertools.repeat(batches, EPOCHS)):
        found.append(seen(batch))
        if len(found) in stops():
            accelerator.save_state(folder / str(len(found)))
    assert found == expected and len(batches) == steps
    accelerator.wait_for_everyone()
    for stop, loads, skips in itertools.product(stops(), (True, False), (True, False)):
        epoch, skipped = divmod(stop, steps)
        if loads or skips:
            accelerator, batches = prepared(make(num_workers=int(loads)))
            accelerator.load_state(folder / str(stop)) if loads else batches.set_epoch(epoch)
            first = accelerator.skip_first_batches(batches, skipped) if skips else batches
            passes = [first, *[batches] * (EPOCHS - epoch - 1)]
            assert [seen(batch) for each in passes for batch in each] == expected[stop:], (stop, loads, skips)


def accelerate_gathers_each_image_once_and_ends_accumulation(folder):
    for batch_size, count in itertools.product((1, 2, 4), (1, 4, 5)):
        accelerator, batches = prepared(loader(SOURCE[:count], WHOLE, batch_size, shuffle=False, epoch=0))
        gathered = torch.cat([accelerator.gather_for_metrics(batch["index"]) for batch in batches])
        assert sorted(gathered.tolist()) == list(range(count))
    accelerator, batches = prepared(make(), gradient_accumulation_steps=100)
    synced = []
    for _ in batches:
        with accelerator.accumulate():
            synced.append(accelerator.sync_gradients)
    assert synced == [False] * (len(batches) - 1) + [True]


def accelerate_with_a_dataset(folder):
    def passes(dataset):
        _, batches = prepared(DataLoader(dataset, 2))
        return [tuple(batch["lr"].numpy().tobytes() for batch in batches) for _ in range(EPOCHS)]

    assert len(set(passes(PairDataset(SOURCE, patches())))) == EPOCHS
    assert len(set(passes(PairDataset(SOURCE, patches(), epoch=4)))) == 1
    if dist.is_initialized():
        dataset = PairDataset(SOURCE, patches())
        with pytest.raises(ValueError, match="this sampler has already done so"):
            list(prepared(DataLoader(dataset, 2, sampler=dataset.sampler()))[1])


def torchdata_resumes(folder):
    def own(workers):
        dataset = PairDataset(SOURCE, patches())
        return StatefulDataLoader(dataset, 2, sampler=dataset.sampler(), num_workers=workers)

    expected, (middle, end) = plain_loop(), stops()
    for workers in (0, 2):
        batches, found, states = own(workers), [], {}
        for _ in range(EPOCHS):
            for batch in batches:
                found.append(seen(batch))
                states[len(found), "within"] = batches.state_dict()
            states[len(found), "after"] = batches.state_dict()
        assert found == expected
        # A state from within a pass gives the rest of that pass, even if nothing is left of it.
        for stop, when, passes in ((middle, "within", 2), (end, "within", 2), (end, "after", 1)):
            resumed = own(workers)
            resumed.load_state_dict(states[stop, when])
            assert [seen(batch) for _ in range(passes) for batch in resumed] == expected[stop:], (workers, stop, when)


QUICK = [
    lightning_resumes_a_schedule_that_counts_the_steps,
    lightning_resumes_after_max_steps,
    lightning_resumes_after_an_exception,
    lightning_resumes_two_loaders,
    lightning_reloads_looks_and_starts_late,
    lightning_validates_and_predicts_each_image_once,
    lightning_with_a_dataset,
    torchdata_resumes,
    accelerate_resumes,
    accelerate_gathers_each_image_once_and_ends_accumulation,
    accelerate_with_a_dataset,
]
SCENARIOS = [
    *QUICK,
    lightning_resumes,
    lightning_trains_beside_a_loader_without_a_length,
    lightning_resumes_limited_epochs_and_stages,
]


def as_one_of_two_ranks(rank, folder):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2", NODE_RANK="0")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29500")  # asked for, but the ranks meet in a file
    early, later, arrays = make(), make(), srdata.batches(SOURCE, patches(), 2)
    later.load_state_dict(make(rank=0, world_size=2, start_step=6).state_dict())
    dist.init_process_group("gloo", init_method=(folder / "meeting").as_uri(), rank=rank, world_size=2)

    expected = plain_loop()
    assert fit(folder, early) == expected
    assert from_all_ranks([index for indices, _ in expected[:4] for index in indices])[:13] == list(range(13))
    assert [batch["index"].tolist() for batch in arrays] == [indices for indices, _ in expected[:4]]
    model, found = torch.nn.parallel.DistributedDataParallel(torch.nn.Conv2d(3, 1, 1)), []
    for epoch in (1, 2):
        later.sampler.set_epoch(epoch)
        for batch in later:
            model(batch["lr"]).mean().backward()  # a rank with a step too many would wait here for ever
            found.append(seen(batch))
    assert found == expected[6:]
    for scenario in SCENARIOS:
        os.environ["WORLD_SIZE"] = "2"  # Lightning removes it
        scenario(folder / scenario.__name__)
    assert list(map(seen, accelerate.skip_first_batches(make(num_workers=1), 1))) == expected[1:4]
    dist.destroy_process_group()


if __name__ == "__main__":
    as_one_of_two_ranks(int(sys.argv[1]), Path(sys.argv[2]))
