"""A pack of pairs for each scale."""

import contextlib
from collections.abc import Iterator

import numpy as np

from srdata._generate.writers.base import Add, Target
from srdata._images.formats.stored import Notes
from srdata._sources.manifest import HR, Location, PairRecord, bands_beside
from srdata._sources.pack import write_pack


@contextlib.contextmanager
def write(target: Target) -> Iterator[Add]:
    with contextlib.ExitStack() as stack:
        packs = {
            lr: stack.enter_context(write_pack(target.folder / f"{lr}.pack", target.columns)) for lr in target.lr_names
        }

        def add(pair: PairRecord, data: dict[str, bytes]) -> dict[str, Location]:
            dtype = np.dtype(pair.dtype).newbyteorder("<")
            values = (pair.fields or {}) | {name: data[name] for name in pair.extras or ()}
            places: dict[str, Location] = {}
            for lr, pack in packs.items():
                images = tuple(np.frombuffer(data[role], dtype).reshape(pair.images[role].shape) for role in (HR, lr))
                bands = (bands_beside(pair.bands, images[0].shape, image.shape) for image in images)
                notes = [Notes(own, pair.nodata) for own in bands]
                offsets = pack.add(pair.name, images, notes, values)
                for role, offset in zip((HR, lr, *target.columns), offsets, strict=True):
                    places.setdefault(role, Location(f"{lr}.pack", offset))
            return places

        yield add
