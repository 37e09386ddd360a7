"""Check and time everything on a CUDA card, on pictures drawn here: `python -m benchmarks.gpu [--write]`."""

import itertools
import os
import sys
import time
from pathlib import Path

import numpy as np
import torch
import triton
from torch.nn import functional

import srdata
from benchmarks.harness import Table, race, verdict
from benchmarks.plain_chains import realesrgan_in_torch
from srdata import recipes
from srdata import transforms as T
from srdata._showcase.pictures import dead_leaves
from srdata.torch import degrade, filter2d, loader, resize

PAGE = Path(__file__).parents[1] / "docs" / "gpu-benchmarks.md"
BATCH = 64
REAL_ESRGAN = srdata.Pipeline([T.RandomCrop(400), recipes.realesrgan(4), T.RandomCrop(256)], seed=0)


def on_card(pictures):
    return torch.from_numpy(np.stack(pictures)).cuda().permute(0, 3, 1, 2)


def race_on_card(calls, repeats=10):
    """Time for `repeats` calls in a row, waiting for the card only after the last."""

    def repeated(call):
        for _ in range(repeats):
            call()
        torch.cuda.synchronize()

    timings = race({name: lambda call=call: repeated(call) for name, call in calls.items()}, rounds=7, seconds=0.02)
    for timing in timings.values():
        timing.rounds = [seconds / repeats for seconds in timing.rounds]
    return timings


def resize_table(pictures):
    rows = []
    frames = on_card(pictures * 4)
    for dtype, layout, factor in itertools.product(
        ("uint8", "float32"), ("NCHW", "channels-last"), (1 / 2, 1 / 3, 1 / 4, 4)
    ):
        images = frames[..., :270, :480] if factor > 1 else frames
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
        gigapixels = images.numel() / 3 / times["ours"].median / 1e9
        rate = f"{gigapixels:.0f}" + (" (target 84)" if dtype == "uint8" and factor == 1 / 2 else "")
        name = "×4 up, from 270p" if factor > 1 else f"×{1 / factor:.0f} down"
        rows.append(
            [
                name,
                dtype,
                layout,
                times["ours"],
                rate,
                times["torch"],
                verdict(times["torch"].median / times["ours"].median, 2),
            ]
        )
    return Table(
        "Bicubic resize",
        f"{len(frames)} RGB frames of 1080p. The peer is `F.interpolate(antialias=True)`. On CUDA it takes no "
        "uint8, so it gets floats, and their conversion is not counted. srdata's bytes are checked to equal the CPU's.",
        ["Work", "dtype", "Layout", "srdata", "Source gigapixels a second", "torch", "srdata's lead"],
        rows,
    )


def enlargement_table():
    rows = []
    for factor in (4, 16, 64):
        images = torch.rand(1, 3, 256, 256, device="cuda", requires_grad=True)
        upstream = torch.rand(1, 3, 256 * factor, 256 * factor, device="cuda")
        forwards = {
            "ours": lambda x, f=factor: resize(x, factor=f, kernel="bilinear", grid="corners"),
            "torch": lambda x, f=factor: functional.interpolate(x, scale_factor=f, mode="bilinear", align_corners=True),
        }

        def both_ways(forward, x=images, upstream=upstream):
            result = forward(x)
            return result.detach(), torch.autograd.grad(result, x, upstream.to(x.dtype))[0]

        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        ours = both_ways(forwards["ours"])
        memory = (torch.cuda.max_memory_allocated() - before) / upstream.nbytes
        exact = both_ways(forwards["torch"], images.detach().double().requires_grad_())
        errors = [float((a - b).abs().max() / b.max()) for a, b in zip(ours, exact, strict=True)]
        assert max(errors) < 1e-5 and memory < 1.3
        times = race_on_card({name: lambda f=forward, run=both_ways: run(f) for name, forward in forwards.items()}, 2)
        rows.append(
            [f"×{factor}", *(f"{error:.0e}" for error in errors), f"{memory:.2f}×", times["ours"], times["torch"]]
        )
    return Table(
        "Corner-aligned bilinear enlargement",
        "One 256² RGB float32 image, forward and backward. Errors are relative, against torch in float64.",
        ["Factor", "Error, forward", "Error, gradient", "Peak memory over the result", "srdata", "`F.interpolate`"],
        rows,
    )


def filter_table(frames):
    images, kernels = frames.contiguous() / 255, torch.rand(BATCH, 21, 21, device="cuda") / 220

    def convolution():
        padded = functional.pad(images, (10,) * 4, mode="reflect").flatten(0, 1)[None]
        return functional.conv2d(padded, kernels.repeat_interleave(3, 0)[:, None], groups=3 * BATCH).view_as(images)

    assert (filter2d(images, kernels) - convolution()).abs().max() < 1e-3
    times = race_on_card({"ours": lambda: filter2d(images, kernels), "torch": convolution})
    row = [times["ours"], times["torch"], f"{times['torch'].median / times['ours'].median:.2f}×"]
    method = f"{BATCH} RGB float32 images of 400², each with its own 21×21 kernel."
    return Table("filter2d", method, ["srdata", "Grouped `F.conv2d`", "srdata's lead"], [row])


def agreement(frames):
    """The median PSNR against the CPU, and how many pairs equal its bytes."""
    batch = degrade(REAL_ESRGAN, frames, indices=range(BATCH), dtype=torch.uint8)
    errors = []
    for index, frame in enumerate(frames.permute(0, 2, 3, 1).cpu().numpy()):
        pair = REAL_ESRGAN(frame, index=index)
        assert np.abs(batch["hr"][index].permute(1, 2, 0).cpu().numpy().astype(int) - pair.hr).max() <= 1
        errors.append(np.mean((batch["lr"][index].permute(1, 2, 0).cpu().numpy().astype(float) - pair.lr) ** 2))
    assert np.median(errors) <= 255**2 / 10**4.5
    return f"Of {BATCH} LR images, {errors.count(0)} equal the CPU's in every byte."


def loader_rate(pictures, seconds=4, **options):
    batches = iter(loader(pictures, REAL_ESRGAN, BATCH, repeats=10**6, **options))
    for _ in range(4 * options["num_workers"]):
        next(batches)
    torch.cuda.synchronize()
    start, count = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        count += len(next(batches)["lr"].cuda())
    torch.cuda.synchronize()
    return count / (time.perf_counter() - start)


def chain_table(pictures, frames):
    checked, epochs = agreement(frames), itertools.count()

    def ours(backend):
        os.environ["SRDATA_TORCH_BACKEND"] = backend
        degrade(REAL_ESRGAN, frames, indices=range(BATCH), epoch=next(epochs))
        os.environ["SRDATA_TORCH_BACKEND"] = "triton"

    rng = np.random.default_rng(0)
    calls = {
        "`degrade`, in one process": lambda: ours("triton"),
        "`degrade` without Triton": lambda: ours("plain"),
        "The chain in plain torch, in one process": lambda: realesrgan_in_torch(frames, rng),
    }
    rates = {name: BATCH / timing.median for name, timing in race_on_card(calls, 4).items()}
    cores = len(os.sched_getaffinity(0))
    for workers in sorted({min(4, cores), min(8, cores), max(1, cores - 2)}):
        rates[f'`loader(device="cuda")`, {workers} workers'] = loader_rate(pictures, num_workers=workers, device="cuda")
    rates[f"`loader` on the CPU, {workers} workers"] = loader_rate(pictures, num_workers=workers)
    return Table(
        "Real-ESRGAN pairs",
        f"`[RandomCrop(400), realesrgan(4), RandomCrop(256)]` in batches of {BATCH}, with all host work counted. The "
        "target is 5,000 pairs a second. The plain chain does less: as in the released trainer, a whole batch shares "
        f"its sizes and its kind of noise, and JPEG is imitated in floats. {checked}",
        ["Way", "Pairs a second"],
        [[name, f"{rate:,.0f}"] for name, rate in rates.items()],
    )


def tables():
    os.environ["SRDATA_TORCH_BACKEND"] = "triton"  # a kernel that fails must not be timed as its fallback
    pictures = [dead_leaves((1080, 1920), seed=seed) for seed in range(8)]
    frames = on_card(
        [picture[80 * n : 80 * n + 400, 200 * n : 200 * n + 400] for picture in pictures for n in range(8)]
    )
    yield resize_table(pictures)
    yield enlargement_table()
    yield filter_table(frames)
    yield chain_table(pictures, frames)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA card, and torch sees none.")
    started = time.perf_counter()
    body = []
    for table in tables():
        print(table, flush=True)
        body.append(str(table))
    head = (
        f"# GPU benchmarks\n\nWritten by `make bench-gpu`, which took {time.perf_counter() - started:.0f} s on one "
        f"{torch.cuda.get_device_name()} with {len(os.sched_getaffinity(0))} host cores, torch {torch.__version__} and "
        f"Triton {triton.__version__}. Times are medians of alternating rounds, ± half the interquartile range.\n"
    )
    print(head)
    if "--write" in sys.argv:
        PAGE.write_text("\n".join([head, *body]), encoding="utf-8")
