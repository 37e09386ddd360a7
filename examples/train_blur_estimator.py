"""Estimate LR's blur kernel, from true labels: python examples/train_blur_estimator.py [FOLDER_OF_PHOTOS]"""

import sys

import torch
from torch import nn

import srdata.torch
from srdata import transforms as T
from srdata._showcase.pictures import dead_leaves

SIDE = 15


def main(source):
    pipeline = srdata.Pipeline([T.GaussianBlur((0.5, 2.5), size=SIDE), T.Downscale(2), T.RandomCrop(64)], seed=0)
    options = {"batch_size": 16, "fields": ["kernel"], "kernel_size": SIDE, "repeats": -(-1600 // len(source))}
    batches = srdata.torch.loader(source, pipeline, **options)
    other_draws = srdata.torch.loader(source, pipeline, epoch=1000, **options)

    torch.manual_seed(0)
    layers = [(nn.Conv2d(inputs, 16, 3), nn.BatchNorm2d(16), nn.ReLU()) for inputs in (3, 16, 16)]
    network = nn.Sequential(*sum(layers, ()), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, SIDE**2))

    def estimate(lr):
        """The logarithm of each tap. The network sees only detail, whatever its contrast."""
        detail = lr.diff(dim=-1)
        return network(detail / (detail.std((1, 2, 3), keepdim=True) + 1e-3)).log_softmax(1)

    optimizer = torch.optim.Adam(network.parameters(), lr=1e-2)
    for epoch in range(3):
        total = 0.0
        for batch in batches:
            loss = nn.functional.kl_div(estimate(batch["lr"]), batch["kernel"].flatten(1), reduction="batchmean")
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(batches):.4f}")

    with torch.no_grad():
        network.eval()
        results = [(estimate(batch["lr"]).exp(), batch["kernel"].flatten(1)) for batch in other_draws]
    found, true = map(torch.cat, zip(*results, strict=True))
    errors = [(guess - true).abs().sum(1).mean() for guess in (found, true.mean(0))]
    print("L1 error of the kernel on new draws: {:.3f}; by guessing the mean: {:.3f}".format(*errors))


if __name__ == "__main__":
    main(list(srdata.open_source(sys.argv[1])) if len(sys.argv) > 1 else [dead_leaves((256, 256), seed=0)])
