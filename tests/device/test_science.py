"""Volumes, bursts, raw data and no-data on a device, against the CPU."""

import numpy as np
import pytest
import torch

import srdata
from srdata import Pipeline
from srdata._plan import ops
from srdata._plan.operation import OPS
from srdata.torch import _device, degrade
from tests.science.cases import CASES

CASE_OF = {ops.Accumulate: "slices", ops.Affine: "burst", ops.PackMosaic: "burst", ops.UnpackMosaic: "raw pair"}
CASE_OF |= dict.fromkeys((ops.MarkMissing, ops.Replace, ops.Where, ops.Divide), "no-data")
pytestmark = pytest.mark.filterwarnings("ignore:The step .* cannot run on the device")


def batch_of(name, **options):
    items, steps, settings = CASES[name]
    pipeline = Pipeline(steps, seed=0, **settings)
    loader = srdata.torch.loader(items, pipeline, 2, repeats=2, shuffle=False, num_workers=0, **options)
    return next(iter(loader))


def assert_alike(name, device, most, **options):
    on_device, on_cpu = batch_of(name, device=device, **options), batch_of(name, **options)
    assert on_device.keys() == on_cpu.keys()
    for key in on_cpu.keys() - {"index"}:
        assert on_device[key].device.type == device.type
        np.testing.assert_allclose(on_device[key].cpu(), on_cpu[key], rtol=0, atol=most)


@pytest.mark.parametrize("name", sorted(set(CASE_OF.values())))
def test_each_operation_agrees_with_the_cpu(name, device, monkeypatch):
    programs, execute = [], _device.execute
    monkeypatch.setattr(_device, "execute", lambda program, *rest: programs.append(program) or execute(program, *rest))
    # An interpolated value that lies within float32's error of a half may be rounded either way.
    most = {"burst": 1, "no-data": 1}.get(name, 0)
    assert_alike(name, device, most, dtype=torch.int16 if name == "no-data" else torch.uint8)
    assert {op for op in CASE_OF if CASE_OF[op] == name} <= {OPS[launch[0]] for launch in programs[0].launches}


@pytest.mark.parametrize("name", CASES)
def test_crossed_cases_agree_with_the_cpu(name, device):
    # One photon of the brightest noise is 1/83 of white.
    assert_alike(name, device, 0.013 if name == "recipe" else 1.001 / 255, fields=["valid"])


def test_crossed_fields_reach_the_device(device):
    assert_alike("thin and thick", device, 0, fields=["lr_up", "hr_plain"], dtype=torch.uint8)
    assert_alike("burst", device, 1.001 / 255, fields=["motion"])
    with pytest.raises(ValueError, match="a device cannot make of an LR with no-data"):
        batch_of("no-data", device=device, fields=["lr_up"])


@pytest.mark.parametrize("name", ["slices", "recipe", "interlace", "middle", "percentiles", "lost slices"])
def test_crossed_cases_are_degraded_where_they_lie(name, device):
    (image,), steps, settings = CASES[name]
    pipeline = Pipeline(steps, seed=0, **settings | ({"nodata": np.nan} if name == "lost slices" else {}))
    batch = degrade(
        pipeline, torch.from_numpy(np.stack([image] * 2)).movedim(-1, -3).to(device), indices=[0, 1], epoch=0
    )
    for role in ("hr", "lr"):
        np.testing.assert_allclose(
            batch[role].cpu(), batch_of(name)[role], atol=0.013 if name == "recipe" else 1.001 / 255
        )
