"""Which share of the samples is this process's."""

import os
import re
import sys

RankAndSize = tuple[int, int]  # the rank, and the world size

# Where torchrun, Lightning, accelerate, MPI and Slurm say how many processes they have started.
_COUNTS = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
# Where they say how many of those are on this machine.
_LOCAL_COUNTS = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE")


def given_place(rank: int | None, world_size: int | None) -> RankAndSize | None:
    if rank is not None and world_size is not None:
        return rank, world_size
    if rank is not None or world_size is not None:
        raise TypeError(f"rank is {rank!r} and world_size is {world_size!r}. Give both, or neither.")
    return None


def group_place() -> RankAndSize | None:
    """This process's place in torch's process group, if it has joined one."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def local_ranks() -> int:
    """How many processes of the training share this machine's cores and memory."""
    for name in _LOCAL_COUNTS:
        if count := re.match(r"[1-9][0-9]*", os.environ.get(name, "")):  # Slurm writes 4(x2) for two nodes
            return int(count[0])
    place = group_place()
    if place is None:
        return 1
    # Lightning's own launcher and torch's spawn do not say. They start at most one process for each card.
    return min(place[1], sys.modules["torch"].cuda.device_count() or place[1])


def refuse_unknown_rank(remedy: str) -> None:
    """For a loader without a rank. The processes may be one training or many, so srdata does not guess."""
    counts = {f"{name} is": os.environ.get(name, "1") for name in _COUNTS}
    if place := group_place():
        counts = {"torch.distributed has a world size of": str(place[1])}
    if sign := next((f"{what} {count}" for what, count in counts.items() if count != "1"), None):
        raise ValueError(
            f"{sign}, but the loader has no rank, so every process would get the same batches. {remedy} If each "
            "process is meant to get them all, give rank=0, world_size=1."
        )
