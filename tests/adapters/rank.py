"""One process of a distributed run: `python -m tests.adapters.rank RANK FOLDER`. It saves the batches it saw."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

import srdata.torch
from tests.adapters.common import images, patches


def two_epochs(batches):
    for _ in range(2):
        yield from batches


def main(rank, folder):
    dist.init_process_group("gloo", init_method=(folder / "meeting").as_uri(), rank=rank, world_size=2)
    unbroken, broken, resumed = (srdata.torch.loader(images(), patches(), 2, repeats=3) for _ in range(3))
    seen = {"unbroken": [], "resumed": []}
    for batch in two_epochs(unbroken):
        dist.all_reduce(batch["lr"].mean())  # as in training, a rank with a step too many would wait for ever
        seen["unbroken"].append(batch)
    for _, batch in zip(range(3), broken, strict=False):
        seen["resumed"].append(batch)
    if rank == 0:
        torch.save(broken.state_dict(), folder / "state.pt")
    dist.barrier()
    resumed.load_state_dict(torch.load(folder / "state.pt", weights_only=True))
    seen["resumed"] += two_epochs(resumed)
    torch.save(seen, folder / f"rank{rank}.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
