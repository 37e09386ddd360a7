"""`srdata.torch.evaluate`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from srdata._base import checks
from srdata._base.arrays import FLOAT64
from srdata._base.errors import AlignmentError, ImageError
from srdata._base.levels import Levels
from srdata._base.nodata import is_masked
from srdata._base.progress import shown_progress
from srdata._base.threads import in_threads
from srdata._cpu.resize import resize
from srdata._quality.scoring.benchmark import Benchmark, Case
from srdata._quality.scoring.crops import Crops, for_display, hardest_box, overview
from srdata._quality.scoring.protocol import (
    Protocol,
    ScoredImage,
    as_three_channels,
    check_protocol,
    compare,
    compare_bicubic,
    mean_of_frames,
    within_levels,
)
from srdata._quality.scoring.table import BICUBIC, REFERENCE, ScoreTable, SetResults
from srdata._sources.sequences import folders_of_frames
from srdata.torch._tiling import check_tiling
from srdata.torch._upscale import Model, Runner, device_of, evaluating

Metric = Callable[[torch.Tensor, torch.Tensor], torch.Tensor | float]
Value = TypeVar("Value")

_CROP_SIDE = 64
_MOST_CROPPED = 200  # pictures of a set, spread over it, that the figure can show


def evaluate(
    models: Mapping[str, Model],
    sets: Mapping[str, object],
    *,
    scale: int,
    protocol: str = "matlab",
    metrics: Mapping[str, Metric] | None = None,
    y: bool = True,
    shave: int | None = None,
    mode: str | None = "rgb",
    tile: int | None = None,
    overlap: int | None = None,
    multiple: int = 1,
    value_range: Sequence[float] | None = None,
    white_level: float | None = None,
    black_level: float | None = None,
    device: torch.device | str | None = None,
) -> ScoreTable:
    """Run models over sets, and score them as papers do: each result is clipped and rounded to its reference's depth.

    The table has a row for bicubic too. `table["PAN", "Set5", "psnr"]` is a mean, and `table.scores(...)` gives each
    image's. `to_markdown()`, `to_latex()` and `to_csv()` return text, and `figure("crops.png")` draws crops.

    Args:
        models: Map each name to anything that `upscale` can run.
        sets: Map each name to the place of HR images, whose LR is made by MATLAB's bicubic; to two places, as `(hr,
            lr)`; or to a source of images, pairs or clips. A model gets each clip whole, as (1, T, C, H, W).
        scale: HR is trimmed to a multiple of this. Give 1 for restoration.
        protocol: "matlab" rounds luma and scores a gray picture as it is. "basicsr" does not round, and scores gray
            as three equal channels.
        metrics: Map the name of each further metric to a function. It is called with the result and HR, as (1, C, H, W)
            from 0 to 1.
        y, shave: With `y`, PSNR and SSIM compare luma. They leave out `shave` pixels at each edge, by default the
            scale.
        mode: "rgb" gives models gray pictures as three channels, "gray" makes all pictures gray, and None gives the
            channels as stored. They never get alpha.
        tile, overlap, multiple, value_range, white_level, black_level, device: These are as for `upscale`. By default,
            models get whole pictures.

    >>> import torch
    >>> models = {"Nearest": torch.nn.Upsample(scale_factor=4)}
    >>> table = srdata.torch.evaluate(models, {"Mine": "photos/0001.png"}, scale=4)
    >>> table["Nearest", "Mine", "psnr"] < table["Bicubic", "Mine", "psnr"]
    True
    """
    rules = check_protocol(protocol, scale=scale, y=y, shave=shave, white_level=white_level, black_level=black_level)
    tiling = check_tiling(tile, overlap, multiple)
    mode = None if mode is None else checks.one_of("mode", mode, ("rgb", "gray"))
    runners = {
        name: Runner.of(model, tiling, value_range, device)
        for name, model in _by_name("models", models, '{"PAN": model}', (BICUBIC, REFERENCE))
    }
    further = dict(_by_name("metrics", metrics or {}, '{"lpips": function}', ("psnr", "ssim")))
    for name, metric in further.items():
        if not callable(metric):
            raise TypeError(f"The metric {name} is {checks.brief(metric)}. Give a function of the result and HR.")
    # A gray file stays gray until a model is given it, since the protocols differ on those.
    benchmarks = {
        name: Benchmark(given, "gray" if mode == "gray" else None, rules)
        for name, given in _by_name("sets", sets, '{"Set5": "Set5/HR"}')
    }
    if not benchmarks:
        raise ValueError('sets is empty. Give at least one, as in {"Set5": "Set5/HR"}.')
    evaluation = _Evaluation(rules, runners, further, takes_rgb=mode == "rgb")
    results = {name: evaluation.of_set(name, benchmark) for name, benchmark in benchmarks.items()}
    directions = {name: getattr(metric, "higher_is_better", None) for name, metric in further.items()}
    return ScoreTable(rules, [BICUBIC, *runners], {"psnr": True, "ssim": True, **directions}, results)


def _by_name(
    argument: str, given: Mapping[str, Value], example: str, taken: Sequence[str] = ()
) -> Iterator[tuple[str, Value]]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(f"{argument} is {checks.brief(given)}. Give a dict by name, such as {example}.")
    for name, value in given.items():
        if name in taken:
            raise ValueError(f"{argument} has the name {name!r}, which every table has already. Choose another.")
        yield name, value


class _Evaluation(NamedTuple):
    protocol: Protocol
    runners: dict[str, Runner]
    metrics: dict[str, Metric]
    takes_rgb: bool

    def of_set(self, title: str, benchmark: Benchmark) -> SetResults:
        count = len(benchmark)
        names = list(map(benchmark.name, range(count)))
        scores = defaultdict(list)
        crops = {}
        sizes = []
        cases = shown_progress(in_threads(benchmark.read, range(count), workers=1), f"Evaluating {title}", count)
        for index, case in enumerate(cases):
            sizes.append(case.lr.shape[1:3])
            is_cropped = index % -(-count // _MOST_CROPPED) == 0
            for method in (BICUBIC, *self.runners):
                try:
                    result = self._result(method, case)
                    found = self._scores(case, result, is_round_trip=method == BICUBIC and not case.is_ready_made)
                except (ImageError, AlignmentError) as error:
                    raise type(error)(f"{method} on {names[index]} in {title}: {error}") from None
                for metric, value in found.items():
                    scores[method, metric].append(value)
                if not is_cropped:
                    continue
                middle = len(result) // 2
                shown = for_display(result[middle], self._levels(case))
                if method == BICUBIC:
                    hr = for_display(case.hr[middle].colours, self._levels(case))
                    box, difficulty = hardest_box(hr, shown, _CROP_SIDE)
                    crops[names[index]] = Crops(overview(hr, box), {REFERENCE: box.of(hr).copy()}, difficulty)
                crops[names[index]].by_method[method] = box.of(shown).copy()
        return SetResults(names, folders_of_frames(names, sizes), dict(scores), crops)

    def _levels(self, case: Case) -> Levels:
        return self.protocol.levels(case.hr[0].colours.dtype)

    def _result(self, method: str, case: Case) -> np.ndarray:
        """(T, H, W, C), at the depth of HR."""
        reference = case.hr[0].colours
        levels = self._levels(case)
        lr_levels = self.protocol.levels(case.lr.dtype)
        if method == BICUBIC:
            enlarged = np.ma.filled(resize(case.facing_lr(), reference.shape[:2]), lr_levels.black)
            if enlarged.dtype != reference.dtype:
                enlarged = (enlarged.astype(FLOAT64) - lr_levels.black) / lr_levels.span * levels.span + levels.black
            return within_levels(enlarged, reference.dtype, self.protocol)
        lr = np.ma.filled(case.lr, lr_levels.black)  # as a loader delivers no-data
        lr = as_three_channels(lr) if self.takes_rgb else lr
        made = self.runners[method].on_array(lr if case.is_clip else lr[0], lr_levels, reference.dtype, levels)
        made = made if made.ndim == 4 else made[None]
        if made.shape[:-1] != (len(case.hr), *reference.shape[:2]):
            raise AlignmentError(
                f"The result has shape {made.shape}, as (T, H, W, C), for {len(case.hr)} of {reference.shape}. "
                f"Give a model of scale {self.protocol.scale} that returns every frame of HR."
            )
        return made

    def _scores(self, case: Case, result: np.ndarray, *, is_round_trip: bool) -> dict[str, float]:
        def of_frame(at: int) -> list[float]:
            hr = case.hr[at]
            sr = result[at]
            usual = compare_bicubic(hr, self.protocol) if is_round_trip else compare(hr, ScoredImage(sr), self.protocol)
            further = [self._further(metric, sr, hr.colours, self._levels(case)) for metric in self.metrics.values()]
            return [*usual, *further]

        means = mean_of_frames(case.hr, of_frame, self.protocol, is_volume=case.is_volume)
        return dict(zip(("psnr", "ssim", *self.metrics), means, strict=True))

    def _further(self, metric: Metric, sr: np.ndarray, hr: np.ndarray, levels: Levels) -> float:
        def as_batch(image: np.ndarray) -> torch.Tensor:
            if is_masked(hr):  # the metric knows no holes, so both images are black there
                image = np.where(np.ma.getmaskarray(hr).any(axis=-1, keepdims=True), levels.black, np.asarray(image))
            image = as_three_channels(image) if self.takes_rgb else image
            values = (image.astype(np.float32) - np.float32(levels.black)) / np.float32(levels.span)
            return torch.from_numpy(values).permute(2, 0, 1)[None].contiguous().to(device_of(metric))

        with evaluating(metric):
            return float(torch.as_tensor(metric(as_batch(sr), as_batch(hr)), dtype=torch.float64, device="cpu").mean())
