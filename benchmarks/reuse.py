"""What `reuse=32` costs a network: `python -m benchmarks.reuse`. docs/loaders.md quotes the result."""

import itertools
import statistics

import torch
from torch import nn

import srdata.torch
from benchmarks.harness import Table, main, photos
from srdata import recipes
from srdata import transforms as T

SCALE, PICTURE, PATCH, BATCH = 2, 96, 32, 16
STEPS, SEEDS, WIDTH = 900, 3, 24
HELD_OUT = 8  # one picture in so many


def pictures():
    """Parts of the photographs stand for a large set: with reuse, a run ends before it has seen them all."""
    parts = [
        photo[top : top + PICTURE, left : left + PICTURE]
        for photo in photos()
        for top, left in itertools.product(*(range(0, side - PICTURE + 1, PICTURE) for side in photo.shape[:2]))
    ]
    return [part for number, part in enumerate(parts) if number % HELD_OUT], parts[::HELD_OUT]


class Network(nn.Sequential):
    """Three convolutions, which learn what bicubic enlargement lacks."""

    def __init__(self):
        sizes = [(3, WIDTH), (WIDTH, WIDTH), (WIDTH, 3 * SCALE**2)]
        first, second, last = (nn.Conv2d(*size, 3, padding=1) for size in sizes)
        nn.init.normal_(last.weight, std=1e-3)
        nn.init.zeros_(last.bias)
        super().__init__(first, nn.LeakyReLU(0.2), second, nn.LeakyReLU(0.2), last, nn.PixelShuffle(SCALE))

    def forward(self, batch):
        return batch["lr_up"] + super().forward(batch["lr"] - 0.5)


def trained(source, reuse, seed):
    torch.manual_seed(seed)
    network = Network()
    optimizer = torch.optim.Adam(network.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    pipeline = srdata.Pipeline([recipes.bicubic(SCALE), T.RandomCrop(PATCH), T.RandomFlip()], seed=seed)
    loader = srdata.torch.loader(source, pipeline, BATCH, reuse=reuse, drop_last=True, fields=["lr_up"], num_workers=0)
    for batch in itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), STEPS):
        optimizer.zero_grad()
        nn.functional.mse_loss(network(batch), batch["hr"]).backward()
        optimizer.step()
        schedule.step()
    return network


@torch.no_grad()
def psnr(restored, hr):
    """Of the error over all pictures together, since a flat one alone would score without bound."""
    return -10 * (restored.clamp(0, 1) - hr).square().mean().log10().item()


def tables():
    torch.set_num_threads(1)
    training, held_out = pictures()
    (test,) = srdata.torch.loader(held_out, srdata.Pipeline(recipes.bicubic(SCALE)), len(held_out), fields=["lr_up"])
    rows = [["Bicubic enlargement", f"{psnr(test['lr_up'], test['hr']):.2f}", ""]]
    for reuse in (1, 32):
        scores = [psnr(trained(training, reuse, seed)(test), test["hr"]) for seed in range(SEEDS)]
        rows.append([f"`reuse={reuse}`", f"{statistics.mean(scores):.2f}", f"{min(scores):.2f} to {max(scores):.2f}"])
    method = (
        f"A network of three layers learns ×{SCALE} for {STEPS:,} steps of {BATCH} patches, from {len(training):,} "
        f"pictures of {PICTURE} px, and is scored on {len(held_out)} others."
    )
    yield Table("What reuse costs", method, ["Training", "PSNR in dB", f"Range over {SEEDS} seeds"], rows)


if __name__ == "__main__":
    main(tables)
