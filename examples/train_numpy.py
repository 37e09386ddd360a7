"""Learn a linear ×2 upscaler with NumPy alone: python examples/train_numpy.py FOLDER_OF_PHOTOS

The same batches can go straight into a jitted JAX function.
"""

import sys

import numpy as np

import srdata
from srdata import recipes
from srdata import transforms as T


def main(source):
    patches = srdata.Pipeline([recipes.bicubic(2), T.RandomCrop(64), T.RandomFlip()], seed=0)
    batches = srdata.batches(source, patches, batch_size=8, repeats=-(-160 // len(source)))

    weights = np.zeros((5 * 5, 2 * 2), np.float32)  # from an LR pixel's neighbours to its four HR pixels
    for epoch in range(3):
        total = 0.0
        for batch in batches:
            neighbours = np.lib.stride_tricks.sliding_window_view(batch["lr"], (5, 5), axis=(1, 2)).reshape(-1, 25)
            wanted = batch["hr"][:, 4:-4, 4:-4].reshape(-1, 28, 2, 28, 2, 3).transpose(0, 1, 3, 5, 2, 4).reshape(-1, 4)
            error = neighbours @ weights - wanted
            weights -= 0.05 * neighbours.T @ error / len(error)
            total += np.mean(error**2)
        print(f"epoch {epoch}: loss {total / len(batches):.5f}")


if __name__ == "__main__":
    main(srdata.open_source(sys.argv[1]))
