"""What Hugging Face accelerate expects of the loaders that it has prepared.

It would build a loader anew from its parts, and shard it a second time. A loader that says it is already prepared is
left as it is, and then has to do the rest itself. That flag, and `GradientState._add_dataloader` with its opposite, are
private. They are all that is used of that kind. If the flag is ever ignored, the loader refuses to go on.
"""

import sys
from collections.abc import Iterator
from typing import Any

from srdata._feeding.delivery import Batch
from srdata._feeding.ranks import RankAndSize
from srdata._feeding.sampler import Sampler


def accelerators_place(needs_rank: bool) -> RankAndSize | None:
    """This process's place, if the program has made an Accelerator."""
    state = sys.modules.get("accelerate.state")
    if state is None or not state.is_initialized():
        return None
    found = state.AcceleratorState()
    if needs_rank and getattr(getattr(found, "parallelism_config", None), "non_data_parallel_size", 1) > 1:
        raise ValueError(
            "accelerate splits the model or the sequence among processes, and those of one replica need the same "
            "batches. Give the loader the rank= and world_size= of the data-parallel dimension."
        )
    return found.process_index, found.num_processes


def is_imported() -> bool:
    return "accelerate" in sys.modules


def is_iterating_over(dataset: object) -> bool:
    """Whether a loader that accelerate has built is at work on this dataset. It names an epoch before each pass."""
    state = sys.modules.get("accelerate.state")
    return state is not None and getattr(state.GradientState().active_dataloader, "dataset", None) is dataset


class PreparedPass:
    """One pass, as `gather_for_metrics` and gradient accumulation see it."""

    def __init__(self, sampler: Sampler) -> None:
        self.end_of_dataloader = False
        left = sampler.total % (sampler.batch_size * sampler.world_size)
        self.remainder = -1 if sampler.drop_last else left * sampler.patches

    def deliver(self, batches: Iterator[Batch], count: int) -> Iterator[Batch]:
        accelerate: Any = sys.modules["accelerate"]
        state = accelerate.state.GradientState()
        device = accelerate.PartialState().device
        state._add_dataloader(self)
        try:
            for number, batch in enumerate(batches, 1):
                self.end_of_dataloader = number == count
                yield accelerate.utils.send_to_device(batch, device)
        finally:
            if state.initialized:
                state._remove_dataloader(self)
