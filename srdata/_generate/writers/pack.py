"""A pack of pairs for each scale."""

import contextlib
from collections.abc import Iterator

import numpy as np

from srdata._generate.writers.base import Add, Target
from srdata._sources.manifest import HR, PairRecord, Place
from srdata._sources.pack import ALIGNMENT, pack_size, write_pack


@contextlib.contextmanager
def write(target: Target) -> Iterator[Add]:
    with contextlib.ExitStack() as stack:
        packs = {lr: stack.enter_context(write_pack(target.folder / f"{lr}.pack")) for lr in target.lr_names}
        ends = dict.fromkeys(packs, pack_size([]))

        def add(pair: PairRecord, data: dict[str, bytes]) -> dict[str, Place]:
            dtype = np.dtype(pair.dtype).newbyteorder("<")
            images = {role: np.frombuffer(data[role], dtype).reshape(pair.images[role].shape) for role in data}
            places: dict[str, Place] = {}
            for lr, pack in packs.items():
                pack.add(pair.name, (images[HR], images[lr]), [pair.bands] * 2)
                for role in (HR, lr):
                    places.setdefault(role, Place(f"{lr}.pack", ends[lr]))
                    ends[lr] += len(data[role]) + -len(data[role]) % ALIGNMENT
            return places

        yield add
