"""Reading and writing PNG."""

import io

import imagecodecs
import numpy as np
from PIL import Image

from benchmarks.harness import Table, lead, main, photos, race
from srdata import read_image
from srdata._images.images import encode_image


def with_pillow(image, level=1):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG", compress_level=level)
    return file.getvalue()


def tables():
    images = photos()[:3]
    writers = {
        "srdata": lambda image: encode_image(image, ".png"),
        "libpng (imagecodecs)": lambda image: imagecodecs.png_encode(image, 1, filter=imagecodecs.PNG.FILTER.PAETH),
        "Pillow": with_pillow,
    }
    readers = [
        lambda data: read_image(data),
        imagecodecs.png_decode,
        lambda data: np.asarray(Image.open(io.BytesIO(data))),
    ]
    files = {name: [write(image) for image in images] for name, write in writers.items()}
    assert all(np.array_equal(read(each[0]), images[0]) for read in readers for each in files.values())
    sizes = {name: sum(map(len, each)) for name, each in files.items()}
    usual = [with_pillow(image, level=6) for image in images]
    reading = race(
        {name: lambda read=read: list(map(read, usual)) for name, read in zip(writers, readers, strict=True)}
    )
    writing = race({name: lambda write=write: list(map(write, images)) for name, write in writers.items()}, rounds=3)

    def cells(times, name):
        return times[name], "" if name == "srdata" else lead(times[name].median / times["srdata"].median)

    usual_size = sum(map(len, usual))
    yield Table(
        "PNG",
        "Three 2K photos, in memory. All write at compression level 1: srdata and libpng with the Paeth filter, and "
        "Pillow with its own choice for each row. All read files of Pillow's default level, 6.",
        ["Library", "Read", "Lead", "Write", "Lead", "Size over level 6"],
        [[name, *cells(reading, name), *cells(writing, name), f"{sizes[name] / usual_size:.2f}×"] for name in writers],
    )


if __name__ == "__main__":
    main(tables)
