"""Train a small ×4 network that sees three frames: python examples/train_video.py [VIDEO_OR_FOLDER]"""

import sys
import tempfile
from pathlib import Path

import torch
from torch import nn

import srdata.torch
from srdata import recipes
from srdata import transforms as T


def drawn_video(path):
    import av

    from srdata._showcase.pictures import dead_leaves

    scene = dead_leaves((96, 256), seed=0)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, options={"crf": "12", "g": "8"}, height=96, width=128)
        for left in range(0, 120, 3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene[:, left : left + 128].copy(), "rgb24")))
        container.mux(stream.encode(None))
    return path


def main(path):
    clips = srdata.open_clips(path, frames=3)
    clips = clips[:: -(-len(clips) // 160)]  # enough for a short run
    steps = [T.RandomCrop(64), T.RandomFlip(), T.RandomReverse(), recipes.bicubic(4), T.GaussianNoise((1, 5))]
    repeats = -(-160 // len(clips))
    batches = srdata.torch.loader(clips, srdata.Pipeline(steps, seed=0), batch_size=8, repeats=repeats)

    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Flatten(1, 2),  # (N, T, C, H, W) to (N, T·C, H, W)
        nn.Conv2d(9, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 3 * 4 * 4, 3, padding=1),
        nn.PixelShuffle(4),
    )
    optimizer = torch.optim.Adam(network.parameters(), lr=2e-3)
    for epoch in range(3):
        total = 0.0
        for batch in batches:
            loss = nn.functional.l1_loss(network(batch["lr"]), batch["hr"][:, 1])  # the middle frame
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(batches):.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1] if len(sys.argv) > 1 else drawn_video(Path(folder, "pan.mp4")))
