"""What a shifted resize costs: one tiny network, trained on aligned pairs and on pairs made as TensorFlow 1 made them.

A third run, as aliased but not shifted, tells the two faults apart. All are scored on correctly made test images.
It takes three to four minutes on one CPU core.

    python examples/cost_of_a_shift.py                      # on pictures that it draws itself
    python examples/cost_of_a_shift.py photos/ Set5/HR/     # on a folder to train on, and one to test on
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import nn

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata._showcase.pictures import dead_leaves, thin_lines

SCALE = 4
PATCH = 96
BATCH = 16
RESIZERS = {
    "aligned": recipes.bicubic(SCALE),
    "TensorFlow 1": recipes.bicubic(SCALE, like="tf1"),  # samples 1.5 HR pixels up and to the left
    "centred TensorFlow 1": recipes.bicubic(SCALE, like="tf1", grid="center"),  # as aliased, but not shifted
}


class Network(nn.Module):
    """Three convolutions and a pixel shuffle, which add detail to a bicubic enlargement."""

    def __init__(self):
        super().__init__()
        self.detail = nn.Sequential(
            nn.Conv2d(1, 48, 5, padding=2, padding_mode="replicate"),
            nn.ReLU(),
            nn.Conv2d(48, 32, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(32, SCALE**2, 3, padding=1),
            nn.PixelShuffle(SCALE),
        )

    def forward(self, lr):
        return nn.functional.interpolate(lr, scale_factor=SCALE, mode="bicubic") + self.detail(lr - 0.5)


def luma(rgb):
    """The Y channel that papers train and score on, trimmed to a multiple of the scale."""
    height, width = (side - side % SCALE for side in rgb.shape[:2])
    white = 1 if rgb.dtype.kind == "f" else np.iinfo(rgb.dtype).max
    return np.rint(rgb[:height, :width] / white @ [65.481, 128.553, 24.966] + 16).astype(np.uint8)


def as_batch(images):
    return torch.from_numpy(np.stack(images))[:, None] / 255


def train(images, resizer, steps):
    # Without allow_shift, srdata refuses TensorFlow 1's resizer, and says by how much it is off.
    pipeline = srdata.Pipeline([T.RandomFlip(), resizer, T.RandomCrop(PATCH)], seed=0, allow_shift=True)
    torch.manual_seed(0)
    network = Network()
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
    for step in range(steps):
        pairs = [pipeline(images[i % len(images)], index=i) for i in range(step * BATCH, (step + 1) * BATCH)]
        hr, lr = as_batch([pair.hr for pair in pairs]), as_batch([pair.lr for pair in pairs])
        optimizer.zero_grad()
        nn.functional.mse_loss(network(lr), hr).backward()
        optimizer.step()
        schedule.step()
    return network


@torch.no_grad()
def enlarge(network, lr):
    return (network(as_batch([lr]))[0, 0] * 255).round().clamp(0, 255).byte().numpy()


def mean_psnr(upscale, images):
    results = (upscale(srdata.resize(hr, factor=1 / SCALE)) for hr in images)
    return np.mean([srdata.metrics.psnr(hr, sr, shave=SCALE) for hr, sr in zip(images, results, strict=True)])


def save_comparison(path, upscalers):
    """What each network makes of thin lines, alone and laid over the original. A shift shows as two sets of lines."""
    hr = luma(thin_lines((256, 256)))
    panels = []
    for title, upscale in upscalers:
        result = upscale(srdata.resize(hr, factor=1 / SCALE))
        original, made = (stretched(image[52:100, 152:200]) for image in (hr, result))
        panels += [(title, np.dstack([made] * 3)), ("over the original (magenta)", np.dstack([made, original, made]))]
    side, gap, caption = 192, 8, 24
    sheet = Image.new("RGB", (len(panels) * (side + gap) - gap, side + caption), "white")
    for place, (title, pixels) in enumerate(panels):
        left = place * (side + gap)
        sheet.paste(Image.fromarray(pixels).resize((side, side), Image.Resampling.NEAREST), (left, 0))
        ImageDraw.Draw(sheet).text((left, side + 5), title, "black", ImageFont.load_default(13))
    srdata.write_image(path, sheet)


def stretched(image):
    """Ink as black and paper as white, so that faint lines can be compared with strong ones."""
    ink, paper = np.percentile(image, [2, 65])
    return np.interp(image, [ink, paper], [0, 255]).round().astype(np.uint8)


def load(folder, drawn_seeds):
    if folder is None:
        return [luma(dead_leaves((512, 512), seed=seed)) for seed in drawn_seeds]
    return [luma(image) for image in srdata.open_source(folder)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", nargs="?", type=Path, help="photos to train on")
    parser.add_argument("test", nargs="?", type=Path, help="images to score on")
    parser.add_argument("--picture", type=Path, default=Path("doubled-lines.png"), help="where to save the picture")
    parser.add_argument("--quick", action="store_true", help="train for 150 steps instead of 4,000")
    arguments = parser.parse_args()
    if not arguments.picture.parent.is_dir():
        parser.error(f"--picture is {arguments.picture}, but there is no folder {arguments.picture.parent}")

    torch.set_num_threads(1)
    training, testing = load(arguments.train, range(6)), load(arguments.test, range(6, 9))
    upscalers = {"bicubic": lambda lr: srdata.resize(lr, factor=SCALE)}
    print(f"{'bicubic':40}{mean_psnr(upscalers['bicubic'], testing):.2f} dB", flush=True)
    for name, resizer in RESIZERS.items():
        network, title = train(training, resizer, 150 if arguments.quick else 4000), f"trained on {name} pairs"
        upscalers[title] = lambda lr, network=network: enlarge(network, lr)
        print(f"{title:40}{mean_psnr(upscalers[title], testing):.2f} dB", flush=True)
    save_comparison(arguments.picture, list(upscalers.items())[1:3])
    print(f"Wrote {arguments.picture}")


if __name__ == "__main__":
    main()
