"""Train a small ×4 network for a few steps: python examples/train_torch.py [FOLDER_OF_PHOTOS]"""

import sys

import torch
from torch import nn

import srdata.torch
from srdata import recipes
from srdata import transforms as T


def drawn_pictures():
    from srdata._showcase.pictures import dead_leaves

    return [dead_leaves((192, 256), seed=seed) for seed in range(4)]


def main(source):
    pipeline = srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(96), T.RandomFlip()], seed=0)
    repeats = -(-160 // len(source))  # an epoch of at least 20 steps
    batches = srdata.torch.loader(source, pipeline, batch_size=8, repeats=repeats)

    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 3 * 4 * 4, 3, padding=1), nn.PixelShuffle(4)
    )
    optimizer = torch.optim.Adam(network.parameters(), lr=2e-3)
    for epoch in range(3):
        total = 0.0
        for batch in batches:  # each pass has a new order and new patches
            loss = nn.functional.l1_loss(network(batch["lr"]), batch["hr"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(batches):.4f}")


if __name__ == "__main__":
    main(srdata.open_source(sys.argv[1]) if len(sys.argv) > 1 else drawn_pictures())
