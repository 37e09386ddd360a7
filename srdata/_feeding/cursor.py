"""How far a loader has come, and where its next pass begins."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from srdata._base import checks
from srdata._feeding import lightning
from srdata._feeding.mixing import Interleaving
from srdata._feeding.options import Options
from srdata._feeding.ranks import RankAndSize, given_place, group_place, refuse_unknown_rank
from srdata._feeding.sampler import Sampler, check_count

STATE_VERSION = 2
_SETTINGS = tuple("length batch_size shuffle repeats reuse patches drop_last world_size seed epoch".split())


class Cursor:
    """Trainers start their process group, load states and name epochs in any order, and some do so after `iter`. So all
    of that is only noted, and takes effect when a pass gives its first batch.
    """

    def __init__(self, sampler: Sampler, options: Options, *, is_validation: bool) -> None:
        self._sampler = sampler
        self._given = given_place(options.rank, options.world_size)
        self.even = None if options.even is None else checks.flag("even", options.even)
        self._is_validation = is_validation
        self._step = check_count("start_step", options.start_step)  # the next to hand out
        self._resuming = True  # whether the next pass goes on from that step, even in the middle of an epoch
        self._saved_world_size: int | None = None  # of a loaded state, until the true one is known
        self.named_epoch: int | None = None  # for the next pass, if one has been named since the last batch
        self._by_trainer = self._has_trainer = self._has_state = self._has_begun = False
        self._last: int | None = None  # the step that was handed out last
        # A trainer counts epochs from 0, whatever the loader has done without it. The lag is the difference.
        self._lag = 0
        self._may_lag = True
        self.trainers_place: RankAndSize | None = None  # of one that joins the ranks' batches, and cuts the padding off
        if self._given:  # checks them
            self._sampler = dataclasses.replace(sampler, rank=self._given[0], world_size=self._given[1])

    @property
    def has_given_place(self) -> bool:
        return self._given is not None

    def sampler(self) -> Sampler:
        """The order for this process's rank, as far as that is known by now."""
        sampler = self._sampler
        rank, world_size = self._place() or (0, 1)
        padding = self._padding()
        if (rank, world_size, padding) != (sampler.rank, sampler.world_size, sampler.padding):
            sampler = self._sampler = dataclasses.replace(sampler, rank=rank, world_size=world_size, padding=padding)
        return sampler

    def set_epoch(self, epoch: int, *, by_trainer: bool = False) -> None:
        self.named_epoch = check_count("epoch", epoch)
        self._by_trainer = by_trainer

    @property
    def began_blindly(self) -> bool:
        """Whether a pass has begun before any trainer or state said where."""
        return self._has_begun and not (self._has_trainer or self._has_state)

    def join(self, progress: lightning.Progress) -> None:
        """Make the next pass suit a trainer that has come so far. A saved state knows best, and so does the user."""
        if self.named_epoch is not None and not self._by_trainer:
            return
        self.named_epoch = None
        if progress.is_new_epoch and progress.passes:
            self._resuming = False
        if self._has_state:
            return
        if progress.is_new_epoch:
            self.set_epoch(progress.passes, by_trainer=True)
        elif not self._has_trainer:
            self._step = progress.passes * self.sampler().steps_per_epoch + progress.steps
            self._resuming = self._has_trainer = True

    def begin(self) -> range:
        """The steps of the next pass."""
        if not self._place():
            refuse_unknown_rank("Start torch.distributed before the first batch, or give rank= and world_size=.")
        if progress := lightning.fetching_progress(self):
            if progress.is_over:
                return range(0)
            self.join(progress)
        sampler = self.sampler()
        if sampler.padding == "none" and sampler.world_size > 1:
            lightning.allow_uneven_ranks()
        if self._saved_world_size not in (None, sampler.world_size):
            raise _other_settings({"world_size": self._saved_world_size}, {"world_size": sampler.world_size})
        first = self._named_step()
        if self.named_epoch is not None and self._by_trainer:
            self._lag = self._trainers_lag(self.named_epoch)
            self._may_lag = False
            self._has_trainer = True
        else:  # A look at one batch before training does not put the trainer behind, but an extra pass during it does.
            self._may_lag = self._has_trainer or (self._may_lag and self._resuming and self._step > 0)
        self._step = self._following_step() if first is None else first
        self.named_epoch = None
        self._saved_world_size = None
        self._resuming = True
        self._has_begun = True
        return range(self._step, self._step - self._step % sampler.steps_per_epoch + sampler.batches_per_epoch)

    def handed_out(self, step: int, sampler: Sampler) -> None:
        is_last = step % sampler.steps_per_epoch + 1 >= sampler.batches_per_epoch
        self._step = step + 1 + (-(step + 1) % sampler.steps_per_epoch if is_last else 0)
        self.named_epoch = None
        self._resuming = False
        self._last = step

    @property
    def step(self) -> int:
        """The next to hand out."""
        return self._step

    def hand_out_pass(self, first: int) -> int:
        """Count a pass of an epoch's length at once, for a framework that runs its steps unseen. Returns its end."""
        self._step = end = first + self.sampler().batches_per_epoch
        return end

    def state_dict(self, *, repeats_last: bool = False) -> dict[str, Any]:
        sampler = self.sampler()
        named = self._last if repeats_last else self._named_step()
        state = {"version": STATE_VERSION, "step": self._step if named is None else named}
        state |= _settings(sampler)
        return state | {"world_size": self._saved_world_size or sampler.world_size}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        state = _current_form(state)
        sampler = self.sampler()
        if isinstance(sampler.order, Interleaving):
            sampler.order.resume(state.get("order"))
        own = _settings(sampler)
        if set(state) != {"version", "step", *own}:
            raise _no_state(state)
        if not self._place():  # the process group may be yet to start
            del own["world_size"]
        if changed := {name: value for name, value in own.items() if state[name] != value}:
            raise _other_settings(state, changed)
        self._step = check_count("state['step']", state["step"])
        self._saved_world_size = state["world_size"]
        self.named_epoch = None
        self._resuming = True
        self._may_lag = True
        self._has_state = True

    def _place(self) -> RankAndSize | None:
        return self._given or group_place() or self.trainers_place

    def _padding(self) -> str:
        if self.even is False:
            return "none"
        if self.trainers_place:
            return "last"
        return "none" if self._is_validation and not self.even else "spread"

    def _named_step(self) -> int | None:
        if self.named_epoch is None:
            return None
        steps = self.sampler().steps_per_epoch
        epoch = self.named_epoch + (self._trainers_lag(self.named_epoch) if self._by_trainer else 0)
        return self._step if self._resuming and self._step // steps == epoch else epoch * steps

    def _following_step(self) -> int:
        # After a pass that was broken off, the next is a whole epoch again, as with a DataLoader.
        return self._step if self._resuming else self._step + -self._step % self.sampler().steps_per_epoch

    def _trainers_lag(self, epoch: int) -> int:
        return max(self._following_step() // self.sampler().steps_per_epoch - epoch, 0) if self._may_lag else self._lag


def _settings(sampler: Sampler) -> dict[str, Any]:
    return {name: getattr(sampler, name) for name in _SETTINGS} | {"order": sampler.order_name}


def _current_form(state: Any) -> Mapping[str, Any]:
    if not isinstance(state, Mapping):
        raise _no_state(state)
    version = state.get("version", 1)
    if version == 1:  # It had no reuse, and named an order or patches only where there were any.
        return {"order": None, "patches": 1, **state, "reuse": 1, "version": STATE_VERSION}
    if version != STATE_VERSION:
        raise ValueError(f"The state has version {checks.brief(version)}. Upgrade srdata to load it.")
    return state


def _no_state(state: Any) -> ValueError:
    return ValueError(f"state is {checks.brief(state)}. Give what a loader's state_dict() returned.")


def _other_settings(saved: Mapping[str, Any], own: dict[str, Any]) -> ValueError:
    then, now = (", ".join(f"{name}={values[name]!r}" for name in own) for values in (saved, own))
    return ValueError(
        f"The state was saved with {then}, and this loader has {now}, so its batches would differ. "
        "Use the same settings, or choose a place yourself with start_step or set_epoch."
    )
