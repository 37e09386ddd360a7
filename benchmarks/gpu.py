"""Check and time everything on a CUDA card, on pictures drawn here: `python -m benchmarks.gpu [--write]`.

`--rehearse` runs the same code on the CPU, at tiny sizes and without Triton. Its figures mean nothing.
"""

import itertools
import os
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import triton
from torch.nn import functional

import srdata
from benchmarks.harness import Table, race
from benchmarks.plain_chains import realesrgan_in_torch
from srdata import recipes
from srdata import transforms as T
from srdata._cpu.delivery import Form
from srdata._feeding.staging import stage
from srdata._gpu import execute
from srdata._pipeline.rows import Rows
from srdata._showcase.pictures import dead_leaves
from srdata.torch import degrade, filter2d, loader, resize

PAGE = Path(__file__).parents[1] / "docs" / "gpu-benchmarks.md"
IS_REAL = "--rehearse" not in sys.argv
DEVICE, BACKEND = ("cuda", "triton") if IS_REAL else ("cpu", "plain")
BATCH, FRAME, WINDOW, PATCH = (64, (1080, 1920), 400, 256) if IS_REAL else (2, (48, 72), 32, 8)
REAL_ESRGAN = srdata.Pipeline([T.RandomCrop(WINDOW), recipes.realesrgan(4), T.RandomCrop(PATCH)], seed=0)
wait = torch.cuda.synchronize if IS_REAL else lambda: None


def lead(ours, theirs):
    """Their time over ours. A loss is bold where the two do not overlap in their middle halves."""
    ratio = f"{theirs.median / ours.median:.2f}×"
    return f"**{ratio}**" if np.quantile(ours.rounds, 0.25) > np.quantile(theirs.rounds, 0.75) else ratio


def on_card(pictures):
    return torch.from_numpy(np.stack(pictures)).to(DEVICE).permute(0, 3, 1, 2)


def race_on_card(calls, repeats=10):
    """Time for `repeats` calls in a row, waiting for the card only after the last."""

    def repeated(call):
        for _ in range(repeats if IS_REAL else 1):
            call()
        wait()

    timings = race(
        {name: lambda call=call: repeated(call) for name, call in calls.items()},
        rounds=7 if IS_REAL else 2,
        seconds=0.02,
    )
    for timing in timings.values():
        timing.rounds = [seconds / repeats for seconds in timing.rounds]
    return timings


def resize_table(pictures):
    rows = {}
    frames = on_card(pictures * 4)
    forms = list(itertools.product(("uint8", "float32"), ("NCHW", "channels-last")))
    for (dtype, layout), factor in itertools.product(forms, (1 / 2, 1 / 3, 1 / 4, 4)):
        images = frames[..., : FRAME[0] // 4, : FRAME[1] // 4] if factor > 1 else frames
        images = images if dtype == "uint8" else images / 255
        images = images.contiguous(memory_format=torch.contiguous_format if layout == "NCHW" else torch.channels_last)
        floats = images.float()

        def interpolate(images=floats, factor=factor):
            return functional.interpolate(images, scale_factor=factor, mode="bicubic", antialias=True)

        expected = srdata.resize(images[-1].permute(1, 2, 0).cpu().numpy(), factor=factor)
        np.testing.assert_allclose(
            resize(images, factor=factor)[-1].permute(1, 2, 0).cpu(), expected, rtol=0, atol=1e-6
        )
        same_work = resize(floats[:1], factor=factor, like="torch", antialias=True) - interpolate(floats[:1])
        assert same_work.abs().max() < 1e-3 * floats.max()
        times = race_on_card({"ours": lambda x=images, f=factor: resize(x, factor=f), "torch": interpolate})
        name = "×4 up, from 270p" if factor > 1 else f"×{1 / factor:.0f} down"
        rows.setdefault(name, [name]).append(f"{times['ours'].median * 1e3:.3g} ms, {lead(*times.values())}")
    return Table(
        "Bicubic resize",
        f"A cell gives srdata's time for {len(frames)} RGB frames of 1080p, and its lead over "
        "`F.interpolate(antialias=True)`. That gets floats, whose conversion is not counted.",
        ["Work", *(", ".join(form) for form in forms)],
        list(rows.values()),
    )


def enlargement_table():
    rows = []
    for factor in (4, 16, 64):
        images = torch.rand(1, 3, PATCH, PATCH, device=DEVICE, requires_grad=True)
        upstream = torch.rand(1, 3, PATCH * factor, PATCH * factor, device=DEVICE)
        forwards = {
            "ours": lambda x, f=factor: resize(x, factor=f, kernel="bilinear", grid="corners"),
            "torch": lambda x, f=factor: functional.interpolate(x, scale_factor=f, mode="bilinear", align_corners=True),
        }

        def both_ways(forward, x=images, upstream=upstream):
            result = forward(x)
            return result.detach(), torch.autograd.grad(result, x, upstream.to(x.dtype))[0]

        if IS_REAL:
            torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        ours = both_ways(forwards["ours"])
        memory = (torch.cuda.max_memory_allocated() - before) / upstream.nbytes
        exact = both_ways(forwards["torch"], images.detach().double().requires_grad_())
        errors = [float((a - b).abs().max() / b.max()) for a, b in zip(ours, exact, strict=True)]
        assert max(errors) < 1e-5 and memory < 1.3
        times = race_on_card({name: lambda f=forward, run=both_ways: run(f) for name, forward in forwards.items()}, 2)
        checked = *(f"{error:.0e}" for error in errors), f"{memory:.2f}×"
        rows.append([f"×{factor}", *checked, *times.values(), lead(*times.values())])
    return Table(
        "Corner-aligned bilinear enlargement",
        "One 256² RGB float32 image goes forward and backward. Errors are relative, against torch in float64.",
        [
            "Factor",
            "Error, forward",
            "Error, gradient",
            "Peak memory over the result",
            "srdata",
            "`F.interpolate`",
            "Lead",
        ],
        rows,
    )


def filter_table(frames):
    images, kernels = frames.contiguous() / 255, torch.rand(BATCH, 21, 21, device=DEVICE) / 220

    def convolution():
        padded = functional.pad(images, (10,) * 4, mode="reflect").flatten(0, 1)[None]
        return functional.conv2d(padded, kernels.repeat_interleave(3, 0)[:, None], groups=3 * BATCH).view_as(images)

    assert (filter2d(images, kernels) - convolution()).abs().max() < 1e-3
    times = race_on_card({"ours": lambda: filter2d(images, kernels), "torch": convolution})
    row = [times["ours"], times["torch"], lead(*times.values())]
    method = f"{BATCH} RGB float32 images of 400² each get their own 21×21 kernel."
    return Table("filter2d", method, ["srdata", "Grouped `F.conv2d`", "srdata's lead"], [row])


def agreement(frames):
    """The median PSNR against the CPU, and how many pairs equal its bytes."""
    batch = degrade(REAL_ESRGAN, frames, indices=range(BATCH), epoch=0, dtype=torch.uint8)
    errors = []
    for index, frame in enumerate(frames.permute(0, 2, 3, 1).cpu().numpy()):
        pair = REAL_ESRGAN(frame, index=index)
        assert np.abs(batch["hr"][index].permute(1, 2, 0).cpu().numpy().astype(int) - pair.hr).max() <= 1
        errors.append(np.mean((batch["lr"][index].permute(1, 2, 0).cpu().numpy().astype(float) - pair.lr) ** 2))
    assert np.median(errors) <= 255**2 / 10**4.5
    return f"Of {BATCH} LR images, {errors.count(0)} equal the CPU's in every byte."


def loader_rate(pictures, seconds=4 if IS_REAL else 0.1, **options):
    batches = iter(loader(pictures, REAL_ESRGAN, BATCH, repeats=10**6, **options))
    for _ in range(4 * options["num_workers"]):
        next(batches)
    wait()
    start, count = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        count += len(next(batches)["lr"].to(DEVICE))
    wait()
    return count / (time.perf_counter() - start)


def chain_table(pictures, frames):
    checked, epochs = agreement(frames), itertools.count()

    def ours(backend):
        os.environ["SRDATA_TORCH_BACKEND"] = backend
        degrade(REAL_ESRGAN, frames, indices=range(BATCH), epoch=next(epochs))
        os.environ["SRDATA_TORCH_BACKEND"] = BACKEND

    rng = np.random.default_rng(0)
    calls = {
        "`degrade`, in one process": lambda: ours(BACKEND),
        "`degrade` without Triton": lambda: ours("plain"),
        "The chain in plain torch, in one process": lambda: realesrgan_in_torch(frames, rng),
    }
    rates = {name: BATCH / timing.median for name, timing in race_on_card(calls, 4).items()}
    cores = len(os.sched_getaffinity(0))
    for workers in sorted({min(4, cores), min(8, cores), max(1, cores - 2)}):
        rates[f'`loader(device="cuda")`, {workers} workers'] = loader_rate(pictures, num_workers=workers, device=DEVICE)
    rates[f"`loader` on the CPU, {workers} workers"] = loader_rate(pictures, num_workers=workers)

    def over_plain(rate):
        ratio = rate / rates["The chain in plain torch, in one process"]
        return f"**{ratio:.2f}×**" if ratio < 0.95 else f"{ratio:.2f}×"  # closer than that is noise

    return Table(
        "Real-ESRGAN pairs",
        f"`[RandomCrop(400), realesrgan(4), RandomCrop(256)]` runs in batches of {BATCH}, with all host work counted. "
        "The plain chain does less: as in the released trainer, a whole batch shares its sizes and its kind of noise, "
        f"and JPEG is imitated in floats. {checked}",
        ["Way", "Pairs a second", "Over the plain chain"],
        [[name, f"{rate:,.0f}", over_plain(rate)] for name, rate in rates.items()],
    )


def replayed(call):
    """Seconds that the card takes for a call's kernels. Replayed from a CUDA graph, they wait for no host."""
    call()  # compiles and checks them
    if IS_REAL:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            call()
        call = graph.replay
    return race_on_card({"": call})[""].median


def kernel_table(frames):
    plans = [REAL_ESRGAN.plan((WINDOW, WINDOW, 3), index=index) for index in range(BATCH)]
    with Rows() as drawn:
        program = stage(drawn.fill(plans), list(range(BATCH)), None, Form("float32"), on_device=True).program
    launches = execute.launches_of(program, frames.permute(0, 2, 3, 1).reshape(-1), None)
    whole, kinds = replayed(lambda: execute.run(launches)), defaultdict(list)
    for launch in launches:
        kinds[launch.op.name].append(launch)
    rows = []
    for name, some in kinds.items():
        seconds = replayed(lambda some=some: execute.run(some))
        rows.append([f"`{name}`", len(some), sum(launch.size for launch in some), seconds])
    rows = [*sorted(rows, key=lambda row: -row[3]), ["The whole batch", len(launches), len(program.tables.jobs), whole]]
    return Table(
        "Kernels",
        f"One such batch, compiled once and replayed from a CUDA graph, whole and then kernel by kernel. That is the "
        f"card's own ceiling: {BATCH / whole:,.0f} pairs a second, without copies to the card or the final conversion.",
        ["Kernel", "Launches", "Jobs", "Time", "Share of the batch"],
        [[*row, f"{seconds * 1e3:.3g} ms", f"{seconds / whole:.0%}"] for *row, seconds in rows],
    )


def tables():
    os.environ["SRDATA_TORCH_BACKEND"] = BACKEND  # a kernel that fails must not be timed as its fallback
    pictures = [dead_leaves(FRAME, seed=seed) for seed in range(8)]
    corners = np.linspace((0, 0), np.subtract(FRAME, WINDOW), 8).astype(int)
    frames = on_card([picture[y : y + WINDOW, x : x + WINDOW] for picture in pictures for y, x in corners][:BATCH])
    yield resize_table(pictures)
    yield enlargement_table()
    yield filter_table(frames)
    yield chain_table(pictures, frames)
    yield kernel_table(frames)


if __name__ == "__main__":
    if IS_REAL and not torch.cuda.is_available():
        sys.exit("This needs a CUDA card, and torch sees none.")
    started = time.perf_counter()
    body = []
    for table in tables():
        print(table, flush=True)
        body.append(str(table))
    head = (
        f"# GPU benchmarks\n\n`make bench-gpu` wrote this page with version {srdata.__version__}. "
        f"It took {time.perf_counter() - started:.0f} s on one {torch.cuda.get_device_name() if IS_REAL else 'CPU'} "
        f"with {len(os.sched_getaffinity(0))} host cores, torch {torch.__version__} and "
        f"Triton {triton.__version__}. Times are medians of alternating rounds, ± half the interquartile range. "
        "A lead is the peer's time over srdata's, and a loss is in bold.\n"
    )
    print(head)
    if IS_REAL and "--write" in sys.argv:
        PAGE.write_text("\n".join([head, *body]), encoding="utf-8")
