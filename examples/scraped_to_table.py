"""Curate a folder, train a small ×2 network on what is kept, and compare it with bicubic.

    python examples/scraped_to_table.py OUT [SCRAPED_FOLDER TEST_FOLDER]

Without the two folders, it draws a messy one. OUT gets the list, the page, the table and the figure.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

import srdata.torch
from srdata import recipes
from srdata import transforms as T

SCALE, STEPS, BATCH = 2, 500, 8


class Network(nn.Module):
    """It learns what bicubic leaves out."""

    def __init__(self, width=32):
        super().__init__()
        last = nn.Conv2d(width, 3 * SCALE**2, 3, padding=1)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.body = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1),
            nn.LeakyReLU(0.1),
            nn.Conv2d(width, width, 3, padding=1),
            nn.LeakyReLU(0.1),
            last,
            nn.PixelShuffle(SCALE),
        )

    def forward(self, lr):
        return srdata.torch.resize(lr, factor=SCALE) + self.body(lr - 0.5)


def drawn_folders(out):
    from srdata._showcase.pictures import dead_leaves

    pictures = [dead_leaves((320, 400), seed=seed) for seed in range(10)]
    files = {f"scraped/{number}.png": picture for number, picture in enumerate(pictures[:5])} | {
        "scraped/blocky.png": srdata.Pipeline(T.JPEG(30))(pictures[5]).lr[3:, 5:],
        "scraped/enlarged.png": srdata.resize(pictures[6], factor=2),
        "scraped/letterboxed.png": np.pad(pictures[7], ((40, 40), (0, 0), (0, 0))),
        "scraped/icon.png": pictures[0][:64, :64],
        "scraped/repost.png": pictures[1][8:, ::-1],
        "scraped/found again.png": pictures[8][:, 10:],
        "test/a.png": pictures[8],
        "test/b.png": pictures[9],
    }
    for name, picture in files.items():
        (out / name).parent.mkdir(exist_ok=True)
        srdata.write_image(out / name, picture)
    (out / "scraped/404.jpg").write_text("<html>Not found</html>")
    return out / "scraped", out / "test"


def trained(source):
    pipeline = srdata.Pipeline([recipes.bicubic(SCALE), T.RandomCrop(48), T.RandomFlip()], seed=0)
    batches = srdata.torch.loader(source, pipeline, BATCH, repeats=-(-STEPS * BATCH // len(source)))
    torch.manual_seed(0)
    network = Network()
    optimizer = torch.optim.Adam(network.parameters(), lr=2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _, batch in zip(range(STEPS), batches, strict=False):
        loss = nn.functional.mse_loss(network(batch["lr"]), batch["hr"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return network


def main(out, *folders):
    out.mkdir(parents=True, exist_ok=True)
    scraped, test = folders or drawn_folders(out)
    found = srdata.curate(scraped, not_in=[test])
    print(found)
    found.save(out / "keep.txt")
    found.save_html(out / "dropped.html")

    table = srdata.torch.evaluate({"Ours": trained(found.kept)}, {"Test": test}, scale=SCALE)
    print(table.to_markdown())
    (out / "table.tex").write_text(table.to_latex())
    table.figure(out / "crops.png")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 4):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
