"""What Lightning knows of a run, and does not tell its loaders.

It names only the epoch, and counts one that `max_steps` cut short as done. It never hands a loader its saved state if
`estimated_stepping_batches` set the loaders up early. So its loops are looked up among the calls in progress. They are
private, and where they are not found, a loader goes by the epoch that is named.
"""

import contextlib
import math
from functools import partial
from typing import Any, NamedTuple

from srdata._base.callers import caller


class Progress(NamedTuple):
    """How far training has come, for one loader."""

    passes: int  # that the loader has begun and left behind
    steps: int  # that it has given of the present pass
    is_new_epoch: bool  # for Lightning. Beside a longer loader, one of its epochs has several passes
    is_over: bool  # Lightning's epoch. It still asks for a batch, if the run had stopped at its end


def fetching_progress(cursor: object) -> Progress | None:
    """If Lightning is fetching training data. The saved states that it has kept back are then handed over too."""
    epoch_loop = caller("_TrainingEpochLoop", "run")
    fit_loop = epoch_loop and epoch_loop.trainer.fit_loop
    if not fit_loop or caller("_DataFetcher", "__iter__", "__next__") is not fit_loop._data_fetcher:
        return None
    progress = _progress(fit_loop, cursor, epoch_loop.batch_progress.current.ready)
    _load_forgotten_states(fit_loop, is_within_epoch=bool(progress and not progress.is_new_epoch))
    return progress


def _place_of(fit_loop: Any, cursor: object) -> int | None:
    """Which of the training loaders takes its order from this cursor."""
    for place, loader in enumerate(fit_loop._combined_loader.flattened):
        samplers = [getattr(each, "sampler", None) for each in (loader, getattr(loader, "batch_sampler", None))]
        if any(getattr(holder, "_cursor", None) is cursor for holder in (loader, *samplers)):
            return place
    return None


def _progress(fit_loop: Any, cursor: object, batches: int) -> Progress | None:
    place = _place_of(fit_loop, cursor)
    length = fit_loop.max_batches
    if place is None or length == math.inf:
        return None
    loader = fit_loop._combined_loader.flattened[place]
    is_over = batches >= length
    passes, within = divmod(0 if is_over else batches, len(loader))
    passes += fit_loop.epoch_progress.current.processed * math.ceil(length / len(loader))
    # The cursor of a dataset's sampler counts samples.
    stride = 1 if _is_srdatas(loader) else getattr(loader.batch_sampler, "batch_size", 1)
    return Progress(passes, within * stride, is_over or not batches, is_over)


def _is_srdatas(loader: object) -> bool:
    return type(loader).__module__.startswith("srdata.")


def _load_forgotten_states(fit_loop: Any, *, is_within_epoch: bool) -> None:
    states = getattr(fit_loop, "_combined_loader_states_to_load", None)
    loaders = [each for each in fit_loop._combined_loader.flattened if hasattr(each, "load_state_dict")]
    if not states or len(states) != len(loaders):
        return
    fit_loop._combined_loader_states_to_load = []
    for loader, state in zip(loaders, states, strict=True):
        if _is_srdatas(loader):
            # Between epochs, the batch size and the data are free to change.
            with contextlib.nullcontext() if is_within_epoch else contextlib.suppress(ValueError):
                loader.load_state_dict(state)


class EpochStart:
    """Lightning, while it names the epoch to the sampler of one of its training loaders."""

    def __init__(self, fit_loop: Any, cursor: object, place: int) -> None:
        self._fit_loop = fit_loop
        self._cursor = cursor
        self._place = place

    @classmethod
    def find(cls, cursor: object) -> "EpochStart | None":
        fit_loop = caller("_FitLoop", "on_advance_start")
        place = _place_of(fit_loop, cursor) if fit_loop and fit_loop.max_batches != math.inf else None
        return None if place is None else cls(fit_loop, cursor, place)

    def resumed_progress(self) -> Progress | None:
        """How far the run had come, if its first batch since then is yet to be fetched."""
        loop = self._fit_loop.epoch_loop
        if self._fit_loop._data_fetcher.fetched or not loop.batch_progress.total.processed:
            return None
        return _progress(self._fit_loop, self._cursor, loop.batch_progress.current.processed if loop.restarting else 0)

    def start_again(self) -> None:
        """Drop what the loader's workers fetched before it was known where the run goes on."""
        combined = self._fit_loop._combined_loader
        combined._iterator.iterators[self._place] = iter(combined.flattened[self._place])


def is_saving_within_a_step() -> bool:
    """Whether a checkpoint is being made, as after an exception, from which Lightning will take this step again."""
    fit_loop = caller("_FitLoop", "on_save_checkpoint")
    batches = fit_loop and fit_loop.epoch_loop.batch_progress.current
    return bool(batches and batches.ready > batches.processed)


def allow_uneven_ranks() -> None:
    """If Lightning is evaluating, have it count samples in floats.

    `log(sync_dist=True)` divides by the ranks' mean count. As an integer, that of 3 and 2 is 2, which inflates a score.
    """
    loop = caller("_EvaluationLoop", "run")
    if loop and hasattr(loop._results, "_extract_batch_size"):
        loop._results._extract_batch_size = partial(_count_as_float, loop._results)


def _count_as_float(results: Any, *arguments: Any, **options: Any) -> float:
    return float(type(results)._extract_batch_size(results, *arguments, **options))
