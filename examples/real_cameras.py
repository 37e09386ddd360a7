"""What alignment and a fitted recipe are worth: one tiny network, trained four ways, and scored on held-out pairs.

The camera is simulated, so that the held-out pairs are exactly aligned. It blurs at an angle, adds shot and read
noise, and moves a little between the two shots of a training pair. It takes about three minutes on one CPU core.

    python examples/real_cameras.py           # on pictures that it draws itself
    python examples/real_cameras.py photos/   # on large photographs, of which the last third is held out
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from cost_of_a_shift import BATCH, PATCH, SCALE, Network, as_batch, enlarge, luma
from PIL import Image

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata._showcase.pictures import dead_leaves

SIDE, PAD = 768, 32  # of a scene, which is twice as fine as HR; and what the camera may move into
Y, X = np.mgrid[-15:16, -15:16]
LENS = np.exp(-(((0.8 * X + 0.6 * Y) / 5.5) ** 2 + ((0.8 * Y - 0.6 * X) / 3.5) ** 2) / 2)
CAMERA = srdata.Pipeline(
    [T.KernelBlur(LENS), T.Downscale(2 * SCALE, kernel="area"), T.PoissonNoise(peak=2000), T.GaussianNoise(2)], seed=0
)


def scenes(pictures):
    side = SIDE + 2 * PAD
    for picture in map(luma, pictures):
        for top, left in np.ndindex(picture.shape[0] // side, picture.shape[1] // side):
            yield picture[top * side :, left * side :][:side, :side]


def shoot(scene, index, *, steady):
    """Unless the camera is steady, HR is off by up to 3 pixels, half a degree and 1% of zoom."""
    lr = CAMERA(scene[PAD:-PAD, PAD:-PAD], index=index).lr
    if not steady:
        x, y, angle, zoom = np.random.default_rng(index).uniform(-1, 1, 4) * (6, 6, np.radians(0.5), 0.01)
        turn = (1 + zoom) * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        middle = np.full(2, len(scene) / 2)
        matrix = np.column_stack([turn, middle + np.array([x, y]) - turn @ middle]).ravel()
        moved = Image.fromarray(scene).transform(scene.shape, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
        scene = np.array(moved)
    return srdata.resize(scene[PAD:-PAD, PAD:-PAD], factor=1 / 2), lr


def train(items, degradation, steps):
    """An item is (hr, lr), or (hr,) for a degradation to make LR of."""
    pipeline = srdata.Pipeline([*degradation, T.RandomCrop(PATCH)], seed=0)
    torch.manual_seed(0)
    network = Network()
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
    for step in range(steps):
        pairs = [pipeline(*items[i % len(items)], index=i) for i in range(step * BATCH, (step + 1) * BATCH)]
        hr, lr = as_batch([pair.hr for pair in pairs]), as_batch([pair.lr for pair in pairs])
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(network(lr), hr).backward()
        optimizer.step()
        schedule.step()
    return lambda lr: enlarge(network, lr)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", nargs="?", type=Path, help=f"three or more, of at least {SIDE + 2 * PAD} a side")
    parser.add_argument("--steps", type=int, default=1500, help="of training, for each network")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    drawn = (dead_leaves((SIDE + 2 * PAD,) * 2, seed=seed) for seed in range(12))
    pictures = list(srdata.open_source(arguments.photos) if arguments.photos else drawn)
    split = len(pictures) * 2 // 3
    taken = [shoot(scene, index, steady=False) for index, scene in enumerate(scenes(pictures[:split]))]
    held_out = [shoot(scene, 1000 + index, steady=True) for index, scene in enumerate(scenes(pictures[split:]))]
    if not (taken and held_out):
        parser.error(f"{arguments.photos} has too few large photographs")

    found = [srdata.align(hr, lr) for hr, lr in taken]
    aligned = [(each.hr, each.lr) for each in found if each.reliable]
    print(f"{len(aligned)} of {len(taken)} pairs are aligned reliably, and {len(held_out)} more are held out.")
    recipe, only_hr = srdata.fit_recipe(aligned), [(hr,) for hr, _ in taken]

    def report(title, upscale):
        score = np.mean([srdata.metrics.psnr(hr, upscale(lr), shave=2 * SCALE) for hr, lr in held_out])
        print(f"{title:40}{score:.2f} dB", flush=True)

    report("bicubic enlargement", lambda lr: srdata.resize(lr, factor=SCALE))
    report("trained on the pairs as taken", train(taken, [], arguments.steps))
    report("trained on the pairs after align", train(aligned, [], arguments.steps))
    report("trained on bicubic data", train(only_hr, [recipes.bicubic(SCALE)], arguments.steps))
    report("trained on the fitted recipe", train(only_hr, recipe.transforms, arguments.steps))


if __name__ == "__main__":
    main()
