"""What a recipe that was fitted without pairs is worth to a network. It takes about 15 minutes on one core."""

import numpy as np
import torch
from torch import nn

import srdata
from benchmarks.harness import Table, main
from benchmarks.secret_recipes import degraded, reference, split_scenes
from srdata import recipes
from srdata import transforms as T

SCALE, PATCH, BATCH, STEPS = 2, 48, 12, 1000
SEEDS = (0, 1, 2)
FIXED = {"Bicubic": [recipes.bicubic(SCALE)], "Real-ESRGAN": [recipes.realesrgan(SCALE, sharpen=False)]}
SECRETS = {
    "Plain": [T.GaussianBlur(1.4), T.Downscale(SCALE), T.GaussianNoise(6), T.JPEG(80)],
    "Camera": [
        T.GaussianBlur((1.0, 2.0), isotropic=False),
        T.Downscale(SCALE, kernel="area"),
        T.PoissonNoise(peak=1500),
        T.GaussianNoise(2),
        T.UnsharpMask(0.8, 1.5),
        T.JPEG(92),
    ],
    "Mixed": [
        T.GaussianBlur((0.5, 2.5)),
        T.Downscale(SCALE),
        T.GaussianNoise((2, 14), gray=0.4),
        T.JPEG((45, 90), p=0.7),
    ],
}


class Network(nn.Module):
    """Four convolutions and a pixel shuffle, which correct a bilinear enlargement."""

    def __init__(self, width=24):
        super().__init__()
        self.detail = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1, padding_mode="replicate"),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, 3 * SCALE**2, 3, padding=1),
            nn.PixelShuffle(SCALE),
        )

    def forward(self, lr):
        return nn.functional.interpolate(lr, scale_factor=SCALE, mode="bilinear") + self.detail(4 * lr - 2) / 4


def as_batch(images):
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255


def train(images, steps, seed):
    pipeline = srdata.Pipeline([*steps, T.RandomCrop(PATCH), T.RandomFlip()], seed=seed)
    torch.manual_seed(seed)
    network = Network().to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=STEPS, pct_start=0.1)
    for first in range(0, STEPS * BATCH, BATCH):
        pairs = [pipeline(images[index % len(images)], index=index) for index in range(first, first + BATCH)]
        hr, lr = as_batch([pair.hr for pair in pairs]), as_batch([pair.lr for pair in pairs])
        optimizer.zero_grad()
        nn.functional.l1_loss(network(lr), hr).backward()
        optimizer.step()
        schedule.step()
    return network


@torch.no_grad()
def score(network, pairs):
    scores = []
    for pair in pairs:
        made = (255 * network(as_batch([pair.lr]))[0]).clamp(0, 255).round().byte().permute(1, 2, 0).numpy()
        scores.append(srdata.metrics.psnr(pair.hr, made, shave=2 * SCALE))
    return np.mean(scores)


def tables(train=train):
    torch.set_num_threads(1)
    tuning, held_out = split_scenes()
    clean = tuning.photos + tuning.urban
    scored = [photo[200:968, 600:1368] for photo in held_out.photos] + reference("set5/HR")
    fixed = [[train(clean, steps, seed) for seed in SEEDS] for steps in FIXED.values()]
    rows = []
    for name, secret in SECRETS.items():
        real = [pair.lr for pair in degraded(held_out.urban, secret, seed=100)]
        fitted = srdata.fit_recipe(real, hr=clean, scale=SCALE).transforms
        arms = [*fixed, *([train(clean, steps, seed) for seed in SEEDS] for steps in (fitted, secret))]
        pairs = degraded(2 * scored, secret, seed=101)
        scores = np.array([[score(network, pairs) for network in arm] for arm in arms])
        cells = [f"{arm.mean():.2f} ±{np.ptp(arm) / 2:.2f}" for arm in scores]
        rows.append([name, *cells, f"{scores[2].mean() - scores[3].mean():+.2f}"])
    described = " ".join(f"{name} is `{', '.join(map(repr, steps))}`." for name, steps in SECRETS.items())
    yield Table(
        "What a recipe fitted without pairs is worth",
        f"A ×{SCALE} network of four convolutions is trained for {STEPS:,} steps of {BATCH} patches on 15 photographs. "
        "The recipe is fitted to the secret's LR of 12 other scenes. The score is the PSNR in dB, in RGB, on the "
        "secret's LR of 8 further scenes: the mean of three seeds, ± half their range. Real-ESRGAN's targets are not "
        f"sharpened. So small a network gains less from a broad recipe than a large one would. {described}",
        ["Secret", *FIXED, "Fitted", "The secret itself", "Fitted − secret"],
        rows,
    )


if __name__ == "__main__":
    main(tables)
