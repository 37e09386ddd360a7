"""Train a small ×4 network under accelerate: accelerate launch examples/train_accelerate.py FOLDER_OF_PHOTOS"""

import sys

import torch
from accelerate import Accelerator
from torch import nn

import srdata.torch
from srdata import recipes
from srdata import transforms as T


def main(source):
    patches = srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(96), T.RandomFlip()], seed=0)
    training = srdata.torch.loader(source, patches, batch_size=8, repeats=-(-160 // len(source)))
    validation = srdata.torch.loader(source[:4], srdata.Pipeline(recipes.bicubic(4)), shuffle=False, epoch=0)

    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 3 * 4 * 4, 3, padding=1), nn.PixelShuffle(4)
    )
    optimizer, accelerator = torch.optim.Adam(network.parameters(), lr=2e-3), Accelerator()
    network, optimizer, training, validation = accelerator.prepare(network, optimizer, training, validation)
    for epoch in range(3):
        total, scores = 0.0, []
        for batch in training:
            loss = nn.functional.l1_loss(network(batch["lr"]), batch["hr"])
            optimizer.zero_grad()
            accelerator.backward(loss)
            optimizer.step()
            total += loss.item()
        with torch.no_grad():
            for batch in validation:
                psnr = srdata.torch.psnr(network(batch["lr"]).clamp(0, 1), batch["hr"], y=True, shave=4)
                scores.append(accelerator.gather_for_metrics(psnr))
        accelerator.print(f"epoch {epoch}: loss {total / len(training):.4f} psnr {torch.cat(scores).mean():.2f}")


if __name__ == "__main__":
    main(srdata.open_source(sys.argv[1]))
