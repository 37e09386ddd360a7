import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import accelerate
import pytest
import torch
from accelerate.utils import deepspeed
from torch.utils.data import DataLoader, RandomSampler
from torchdata.stateful_dataloader import StatefulDataLoader

from srdata.torch import PairDataset, loader
from tests.adapters.common import assert_torch_batch, patches
from tests.marks import slow_except
from tests.trainers import scenarios
from tests.trainers.scenarios import SOURCE, make, plain_loop, prepared, seen

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def no_accelerator_is_left():
    yield
    accelerate.state.AcceleratorState._reset_state(True)
    accelerate.state.GradientState._reset_state()


@pytest.mark.parametrize("scenario", slow_except(scenarios.SCENARIOS, *scenarios.QUICK))
def test_in_one_process(scenario, tmp_path, caplog):
    scenario(tmp_path)
    assert not [record for record in caplog.records if record.name == "srdata"]


@pytest.mark.slow
def test_on_two_ranks(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    commands = [[sys.executable, "-Wignore", "-m", scenarios.__name__, str(rank), tmp_path] for rank in range(2)]
    processes = [subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment) for command in commands]
    try:
        assert [process.wait(timeout=900) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()


def test_accelerate_gets_its_batches_on_its_device(monkeypatch):
    monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", "meta")
    accelerator = accelerate.Accelerator()
    batches = accelerator.prepare(make(num_workers=1))
    for each in (batches, accelerator.skip_first_batches(batches, 2)):
        assert {tensor.device.type for batch in each for tensor in batch.values()} == {"meta"}


def test_a_loader_that_is_registered_with_accelerate_still_resumes(tmp_path):
    for resumes in (False, True):
        accelerator, batches = prepared(make())
        accelerator.register_for_checkpointing(batches)
        if resumes:
            accelerator.load_state(tmp_path)
            assert list(map(seen, batches)) == plain_loop(1)[1:]
        else:
            next(iter(batches))
            accelerator.save_state(tmp_path)


def test_a_second_sharding_is_refused():
    batches = make()
    halved = accelerate.data_loader.BatchSamplerShard(batches.batch_sampler, num_processes=2)
    with pytest.raises(ValueError, match="It shards itself"):
        list(DataLoader(batches.dataset, batch_sampler=halved, collate_fn=batches.collate_fn))


@pytest.mark.parametrize("workers", [0, 2])
def test_torchdata_restores_the_epoch_of_a_dataset_without_its_sampler(workers):
    first, resumed = (StatefulDataLoader(PairDataset(SOURCE, patches()), 4, num_workers=workers) for _ in range(2))
    first.dataset.set_epoch(5)
    next(running := iter(first))
    resumed.load_state_dict(first.state_dict())
    assert list(map(seen, resumed)) == list(map(seen, running))
    resumed.load_state_dict(first.state_dict())
    resumed.dataset.set_epoch(6)
    assert_torch_batch(next(iter(resumed)), SOURCE, patches(), 6)


def test_accelerate_counts_on_from_the_epoch_that_torchdata_restores(tmp_path):
    def build():
        config = accelerate.DataLoaderConfiguration(use_stateful_dataloader=True)
        return prepared(DataLoader(PairDataset(SOURCE, patches()), 4), dataloader_config=config)

    accelerator, batches = build()
    batches.set_epoch(5)
    next(iter(batches))
    accelerator.save_state(tmp_path)
    accelerator, batches = build()
    accelerator.load_state(tmp_path)
    for epoch in (5, 6):
        for batch in batches:
            assert_torch_batch(batch, SOURCE, patches(), epoch)


@pytest.mark.parametrize("workers", [0, 2])
def test_drawing_with_replacement_gives_new_patches(workers, told):
    def drawn(sampler):
        batches = list(DataLoader(dataset, sampler=sampler, num_workers=workers))
        for batch in batches:
            assert_torch_batch(batch, SOURCE, patches(), 4)
        return [int(batch["index"]) for batch in batches]

    dataset = PairDataset(SOURCE, patches())
    dataset.set_epoch(4)
    assert dataset[3]["index"] == dataset[3]["index"] == 3
    assert drawn(None) == list(range(13)) and drawn(None) == list(range(13, 26))
    dataset.set_epoch(4)
    indices = drawn(RandomSampler(dataset, True, 60, torch.Generator().manual_seed(0)))
    assert len(set(indices)) == 60 and min(indices) == 0 and not told()


def test_deepspeed_gets_the_batch_size_from_the_loader(monkeypatch):
    class Initialised(Exception):
        pass

    def fill_config(**found):
        raise Initialised(found["train_micro_batch_size_per_gpu"])

    accelerator, plugin = accelerate.Accelerator(cpu=True), accelerate.utils.DeepSpeedPlugin(zero_stage=2)
    # DeepSpeed itself needs a card. accelerate's own branch for it runs up to where it fills in the settings.
    monkeypatch.setitem(sys.modules, "deepspeed", MagicMock())
    monkeypatch.setattr(accelerate.Accelerator, "deepspeed_plugin", plugin)
    for name in ("DummyOptim", "DummyScheduler"):
        monkeypatch.setattr(accelerate.accelerator, name, getattr(deepspeed, name), raising=False)
    monkeypatch.setattr(plugin, "deepspeed_config_process", fill_config)
    batches = loader(SOURCE, patches(), 6, patches=2)
    with pytest.raises(Initialised, match="6"):
        accelerator._prepare_deepspeed(torch.nn.Linear(1, 1), batches)
    assert (batches.batch_size, batches.total_batch_size, batches.total_dataset_length) == (6, 6, 26)
