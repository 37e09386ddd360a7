"""A launch as tensors that broadcast to (jobs, height, width, channels), for the eager operations."""

import copy

import torch

from srdata._gpu.jobs import FIRST, FLOATS, HEIGHT, OUT, TAIL_SHIFT, WIDTH, Launch, place_of
from srdata._plan.operation import Op
from srdata._tables.colour import luma_weights


class Lanes:
    """It is as large as the largest job. Beyond a job's own size, `y` and `x` stay at its last pixel."""

    def __init__(self, launch: Launch) -> None:
        _, self.arena, self.tables, rows = launch.work
        self.op = launch.op
        self.inputs = launch.inputs
        self.white = launch.white
        self.channels = launch.channels
        self.jobs = self.tables.jobs[launch.start : launch.start + launch.size]
        self.rows = rows[launch.start : launch.start + launch.size]
        self.held: torch.Tensor | None = None
        self.height, self.width = self.rows[:, [HEIGHT, WIDTH]].max(axis=0).tolist()
        self.y = self.count(self.height, 1).minimum(self.field(HEIGHT) - 1)
        self.x = self.count(self.width, 2).minimum(self.field(WIDTH) - 1)
        self.channel = self.count(self.channels, 3)

    def tail(self, op: type[Op], values: torch.Tensor, is_used: torch.Tensor) -> "Lanes":
        """The jobs' tails, which take `values` in place of reading them."""
        tail = copy.copy(self)
        tail.op = op
        tail.jobs = self.jobs[:, TAIL_SHIFT:] * is_used.view(-1, 1)
        tail.held = values
        return tail

    def count(self, length: int, dim: int) -> torch.Tensor:
        return torch.arange(length, device=self.arena.device).view([-1 if each == dim else 1 for each in range(4)])

    def field(self, index: int) -> torch.Tensor:
        return self.jobs[:, index, None, None, None]

    def fields(self, *indices: int) -> list[torch.Tensor]:
        return [self.field(index) for index in indices]

    def __getitem__(self, name: str) -> torch.Tensor:
        """One of the operation's own numbers."""
        place = place_of(self.op, name)
        return self.field(place) if name in self.op.integers else self.tables.floats[self.field(FLOATS) + place]

    def read(
        self,
        view: int = FIRST,
        y: torch.Tensor | None = None,
        x: torch.Tensor | None = None,
        channel: torch.Tensor | None = None,
    ) -> torch.Tensor:
        if self.held is not None:
            return self.held
        buffer = self.inputs[(view - FIRST) // 3]
        rows = self.field(view) + (self.y if y is None else y) * self.field(view + 1)
        columns = (self.x if x is None else x) * self.field(view + 2)
        return buffer[rows + (columns + (self.channel if channel is None else channel))].float()

    def luma(self, image: torch.Tensor) -> torch.Tensor:
        weights = self.tables.floats
        total = image[..., :1] * weights[0]
        for channel in range(1, len(luma_weights(self.channels))):
            total += image[..., channel : channel + 1] * weights[channel]
        return total

    def write(self, values: torch.Tensor, *, planar: bool = False) -> None:
        height, width = self.field(HEIGHT), self.field(WIDTH)
        y, x = self.count(self.height, 1), self.count(self.width, 2)
        pixel = y * width + x
        place = self.channel * height * width + pixel if planar else pixel * self.channels + self.channel
        self.arena[torch.where((y < height) & (x < width), self.field(OUT) + place, len(self.arena) - 1)] = values
