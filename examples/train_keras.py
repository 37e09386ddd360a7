"""Train a small ×4 network for a few steps: python examples/train_keras.py [FOLDER_OF_PHOTOS]"""

import sys

import keras

import srdata.tf
from srdata import recipes
from srdata import transforms as T


def drawn_pictures():
    from srdata._showcase.pictures import dead_leaves

    return [dead_leaves((192, 256), seed=seed) for seed in range(4)]


def main(source):
    pipeline = srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(96), T.RandomFlip()], seed=0)
    repeats = -(-160 // len(source))  # an epoch of at least 20 steps
    batches = srdata.tf.dataset(source, pipeline, batch_size=8, repeats=repeats)

    keras.utils.set_random_seed(0)
    network = keras.Sequential(
        [
            keras.layers.Conv2D(32, 3, padding="same", activation="relu"),
            keras.layers.Conv2D(3 * 4 * 4, 3, padding="same"),
            keras.layers.Lambda(lambda features: srdata.tf.pixel_shuffle(features, 4)),
        ]
    )
    network.compile(keras.optimizers.Adam(2e-3), loss="mae")
    history = network.fit(batches, epochs=3, shuffle=False, verbose=0)  # each epoch has a new order and new patches
    for epoch, loss in enumerate(history.history["loss"]):
        print(f"epoch {epoch}: loss {loss:.4f}")


if __name__ == "__main__":
    main(srdata.open_source(sys.argv[1]) if len(sys.argv) > 1 else drawn_pictures())
