"""Reading and writing PNG."""

import io

import imagecodecs
import numpy as np
from PIL import Image

from benchmarks.harness import Table, main, photos, race
from srdata._images.images import decode_image, encode_image


def with_pillow(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


def tables():
    images = photos()[:3]
    writers = {
        "srdata": lambda image: encode_image(image, ".png"),
        "libpng (imagecodecs)": imagecodecs.png_encode,
        "Pillow": with_pillow,
    }
    readers = [
        lambda data: decode_image(data, "a photo"),
        imagecodecs.png_decode,
        lambda data: np.asarray(Image.open(io.BytesIO(data))),
    ]
    files = {name: [write(image) for image in images] for name, write in writers.items()}
    assert all(np.array_equal(read(each[0]), images[0]) for read in readers for each in files.values())
    sizes = {name: sum(map(len, each)) for name, each in files.items()}
    reading = race(
        {name: lambda read=read: list(map(read, files["Pillow"])) for name, read in zip(writers, readers, strict=True)}
    )
    writing = race({name: lambda write=write: list(map(write, images)) for name, write in writers.items()}, rounds=3)
    yield Table(
        "PNG",
        "Three 2K photos, in memory, with each library's default settings.",
        ["Library", "Read", "Write", "Size over Pillow's"],
        [[name, reading[name], writing[name], f"{sizes[name] / sizes['Pillow']:.2f}×"] for name in writers],
    )


if __name__ == "__main__":
    main(tables)
