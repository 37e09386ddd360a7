"""`srdata.torch.upscale`."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from srdata._base.arrays import as_image
from srdata._base.errors import ImageError
from srdata._base.levels import Levels, check_levels, levels_of
from srdata._base.nodata import missing_in
from srdata._pipeline.validity import stretched
from srdata._tables.scores import check_value_range
from srdata.torch._inputs import DTYPES, WITH_CLIPS, check_images
from srdata.torch._tiling import Tiling, check_tiling, run_in_tiles

Model = Callable[..., Any]
UNIT_RANGE = Levels(0, 1)


def upscale(
    model: Model,
    lr: torch.Tensor | ArrayLike,
    *,
    tile: int | None = 256,
    overlap: int | None = None,
    multiple: int = 1,
    value_range: Sequence[float] | None = None,
    white_level: float | None = None,
    black_level: float | None = None,
    device: torch.device | str | None = None,
) -> torch.Tensor | np.ndarray:
    """Run a model on a picture of any size, in overlapping tiles. The result has the form, dtype and device of `lr`.

    The model runs in evaluation mode and without gradients, and its scale is found from its output. Only one tile at
    a time goes to its device. Integers come back clipped and rounded, and floats as the model gave them.

    Args:
        model: Give any callable from (N, C, H, W) floats to the same. If it has several outputs, the first is the
            picture.
        lr: Give an image as (H, W) or (H, W, C), a clip as (T, H, W, C), or a tensor as (C, H, W), (N, C, H, W) or (N,
            T, C, H, W). A tensor of floats reaches the model as it is.
        tile: The model gets no side longer than this, in LR pixels. None gives it the whole picture.
        overlap: This many pixels at a tile's edge serve only as context, by default 16. Tiles fade into each other over
            as many again. A model that sees no further than this gives the same result as on the whole picture.
        multiple: The model's inputs are mirrored out to a multiple of this, such as its window size.
        value_range: The model takes these values for black and white. The default is (0, 1).
        white_level, black_level: These are the image's own levels, as for a `Pipeline`.
        device: Run the model on this device. The default is that of its parameters.

    >>> import torch
    >>> srdata.torch.upscale(torch.nn.Upsample(scale_factor=2), srdata.read_image("photos/0001.png")).shape
    (960, 1280, 3)
    """
    runner = Runner.of(model, check_tiling(tile, overlap, multiple), value_range, device)
    given = check_levels(black_level, white_level)
    if not isinstance(lr, torch.Tensor):
        pixels = np.asarray(lr) if getattr(lr, "ndim", 0) == 4 else as_image(lr, "lr")
        levels = levels_of(as_image(pixels[0] if pixels.ndim == 4 else pixels, "lr").dtype, *given)
        holes = np.atleast_3d(missing_in(lr if isinstance(lr, np.ma.MaskedArray) else pixels, None))
        known = np.where(holes, pixels.dtype.type(levels.black), np.atleast_3d(pixels))  # as a loader delivers it
        result = runner.on_array(known, levels, pixels.dtype, levels)
        if holes.any():
            hidden = stretched(np.asarray(holes.any(axis=-1)), result.shape[:-1])[..., None]
            result = np.ma.MaskedArray(result, np.broadcast_to(hidden, result.shape).copy())
        return result[..., 0] if pixels.ndim == 2 and result.shape[2] == 1 else result
    check_images("lr", lr, WITH_CLIPS)
    is_as_taken = lr.is_floating_point() and given == (None, None)
    levels = runner.value_range if is_as_taken else levels_of(DTYPES[lr.dtype], *given)
    made = runner.on_batch(lr[None] if lr.ndim == 3 else lr, levels, lr.dtype, levels)
    return made[0] if lr.ndim == 3 else made


class Runner(NamedTuple):
    """A model, and how it is fed."""

    model: Model
    tiling: Tiling
    value_range: Levels
    device: torch.device | None

    @classmethod
    def of(
        cls, model: Model, tiling: Tiling, value_range: Sequence[float] | None, device: torch.device | str | None
    ) -> "Runner":
        if not callable(model):
            raise TypeError(f"model is of type {type(model).__name__}. Pass a torch module, or any function.")
        levels = UNIT_RANGE if value_range is None else check_value_range(value_range)
        return cls(model, tiling, levels, device_of(model) if device is None else torch.device(device))

    def on_array(self, pixels: np.ndarray, levels: Levels, dtype: np.dtype, result_levels: Levels) -> np.ndarray:
        """From (..., H, W, C) to the same, in `dtype`."""
        batch = torch.from_numpy(np.array(pixels)).movedim(-1, -3)[None]  # a copy, since sources are read-only
        made = self.on_batch(batch, levels, getattr(torch, dtype.name), result_levels)
        return made[0].movedim(-3, -1).contiguous().numpy()

    def on_batch(self, images: torch.Tensor, levels: Levels, dtype: torch.dtype, result_levels: Levels) -> torch.Tensor:
        wide = torch.float64 if dtype == torch.float64 else torch.float32
        own_dtype = images.dtype if images.is_floating_point() else torch.float32
        taken = next((each.dtype for each in _tensors_of(self.model) if each.is_floating_point()), own_dtype)

        def run(window: torch.Tensor) -> torch.Tensor:
            values = _moved(window.to(self.device).to(wide, copy=True), levels, self.value_range)
            return _picture_in(self.model(values.to(taken).contiguous())).to(images.device, wide)

        def finish(made: torch.Tensor) -> torch.Tensor:
            values = _moved(made, self.value_range, result_levels)
            if dtype.is_floating_point:
                return values.to(dtype)
            if values.isnan().any():
                raise ImageError("The model gave NaN. If it runs in half precision, try float32.")
            return (values.clamp(*result_levels) + 0.5).floor().to(dtype)

        with evaluating(self.model):
            return run_in_tiles(run, images, self.tiling, finish)


@contextlib.contextmanager
def evaluating(model: Model) -> Iterator[None]:
    """Each part goes back to its own mode afterwards, since a trainer may keep some of them frozen."""
    modes = {part: part.training for part in model.modules()} if isinstance(model, torch.nn.Module) else {}
    try:
        if isinstance(model, torch.nn.Module):
            model.eval()
        with torch.no_grad():
            yield
    finally:
        for part, was_training in modes.items():  # a parent comes before its parts
            if part.training != was_training:
                part.train(was_training)


def device_of(model: Model) -> torch.device | None:
    stated = getattr(model, "device", None)
    return stated if isinstance(stated, torch.device) else next((each.device for each in _tensors_of(model)), None)


def _tensors_of(model: Model) -> Iterator[torch.Tensor]:
    return itertools.chain(model.parameters(), model.buffers()) if isinstance(model, torch.nn.Module) else iter(())


def _moved(values: torch.Tensor, old: Levels, new: Levels) -> torch.Tensor:
    return values if old == new else (values - old.black) / old.span * new.span + new.black


def _picture_in(output: object) -> torch.Tensor:
    several = output.values() if isinstance(output, Mapping) else output if isinstance(output, Sequence) else [output]
    for each in several:
        if isinstance(each, torch.Tensor) and each.ndim >= 4:
            return each
    found = f"shape {tuple(output.shape)}" if isinstance(output, torch.Tensor) else f"a {type(output).__name__}"
    raise TypeError(f"The model returned {found}. Wrap it in a function that returns a tensor of shape (N, C, H, W).")
