"""A launch as tensors that broadcast to (jobs, height, width, channels), for the eager operations."""

import torch

from srdata._gpu.jobs import FIRST, FLOATS, HEIGHT, OUT, WIDTH, Launch, place_of
from srdata._tables.colour import luma_weights


class Lanes:
    """It is as large as the largest job. Beyond a job's own size, `y` and `x` stay at its last pixel."""

    def __init__(self, launch: Launch) -> None:
        self.launch, self.arena, self.white = launch, launch.arena, launch.pixels.white
        self.channels = launch.pixels.channels
        self.height, self.width = launch.rows[:, [HEIGHT, WIDTH]].max(axis=0).tolist()
        self.y = self.count(self.height, 1).minimum(self.field(HEIGHT) - 1)
        self.x = self.count(self.width, 2).minimum(self.field(WIDTH) - 1)
        self.channel = self.count(self.channels, 3)

    def count(self, length: int, dim: int) -> torch.Tensor:
        return torch.arange(length, device=self.arena.device).view([-1 if each == dim else 1 for each in range(4)])

    def field(self, index: int) -> torch.Tensor:
        return self.launch.jobs[:, index, None, None, None]

    def fields(self, *indices: int) -> list[torch.Tensor]:
        return [self.field(index) for index in indices]

    def __getitem__(self, name: str) -> torch.Tensor:
        """One of the operation's own numbers."""
        place = place_of(self.launch.op, name)
        return (
            self.field(place)
            if name in self.launch.op.integers
            else self.launch.tables.floats[self.field(FLOATS) + place]
        )

    def read(self, view: int = FIRST, y: torch.Tensor | None = None, x: torch.Tensor | None = None) -> torch.Tensor:
        rows = self.field(view) + (self.y if y is None else y) * self.field(view + 1)
        return self.arena[rows + ((self.x if x is None else x) * self.field(view + 2) + self.channel)]

    def luma(self, image: torch.Tensor) -> torch.Tensor:
        weights = self.launch.tables.floats
        total = image[..., :1] * weights[0]
        for channel in range(1, len(luma_weights(self.channels))):
            total += image[..., channel : channel + 1] * weights[channel]
        return total

    def write(self, values: torch.Tensor, *, planar: bool = False) -> None:
        height, width = self.field(HEIGHT), self.field(WIDTH)
        y, x = self.count(self.height, 1), self.count(self.width, 2)
        pixel = y * width + x
        place = self.channel * height * width + pixel if planar else pixel * self.channels + self.channel
        self.arena[torch.where((y < height) & (x < width), self.field(OUT) + place, len(self.arena) - 1)] = (
            values.float()
        )
