"""Train one network for every scale from 1 to 4: python examples/train_any_scale.py [FOLDER_OF_PHOTOS]

As in LIIF, LR has one size, and the network is asked for the colours at some of HR's pixel centres.
"""

import sys

import torch
from torch import nn

import srdata.torch
from srdata import transforms as T

LR_SIZE, QUERIES = 24, 512


def drawn_pictures():
    from srdata._showcase.pictures import dead_leaves

    return [dead_leaves((192, 256), seed=seed) for seed in range(4)]


def sampled(hr):
    """Some pixels' centres, as (x, y) from −1 to 1, and their colours. LR has the same edges, so they fit it too."""
    side = hr.shape[-1]
    y, x = torch.randint(side, (2, QUERIES))
    return (2 * torch.stack([x, y], 1) + 1) / side - 1, hr[:, y, x].T


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = nn.Conv2d(3, 32, 3, padding=1)
        self.decode = nn.Sequential(nn.Linear(32 + 2 + 1, 64), nn.ReLU(), nn.Linear(64, 3))

    def forward(self, lr, places, scale):
        codes = nn.functional.grid_sample(self.encode(lr), places[:, None], "nearest", align_corners=False)[:, :, 0].mT
        offsets = (places + 1) * LR_SIZE / 2 % 1 - 0.5  # from the middle of the LR pixel
        cell = (1 / scale.float())[:, None, None].expand(-1, QUERIES, 1)  # an HR pixel's side, in LR pixels
        return self.decode(torch.cat([codes, offsets, cell], 2))


def main(source):
    pipeline = srdata.Pipeline([T.RandomShrink((0.5, 1)), T.ScaledCrop(LR_SIZE, (1, 4)), T.RandomFlip()], seed=0)
    repeats = -(-160 // len(source))  # an epoch of at least 20 steps
    batches = srdata.torch.loader(source, pipeline, batch_size=8, repeats=repeats, fields=["scale"])

    torch.manual_seed(0)
    network = Network()
    optimizer = torch.optim.Adam(network.parameters(), lr=2e-3)
    for epoch in range(3):
        total = 0.0
        for batch in batches:  # HR is a list, since its sizes differ
            places, colours = map(torch.stack, zip(*map(sampled, batch["hr"]), strict=True))
            loss = nn.functional.l1_loss(network(batch["lr"], places, batch["scale"]), colours)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(batches):.4f}")


if __name__ == "__main__":
    main(srdata.open_source(sys.argv[1]) if len(sys.argv) > 1 else drawn_pictures())
