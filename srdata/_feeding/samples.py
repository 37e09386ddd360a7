"""Making one sample, under the rule that draws never repeat by accident."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.levels import Levels
from srdata._base.telling import Tell
from srdata._cpu.planes import to_planes
from srdata._feeding.sampler import Key
from srdata._images.images import read_image
from srdata._pipeline.pair import as_sources, run
from srdata._pipeline.pipeline import Pipeline, is_random, planner, told_by
from srdata._plan.plan import ledger_of
from srdata._sources.source import Source, pictures_of, tell
from srdata.transforms._draft import Variant


class Sample(NamedTuple):
    """A pair in its source's dtype. Both images have three axes."""

    hr: np.ndarray
    lr: np.ndarray
    levels: Levels
    index: int | None  # type: ignore[assignment]  # hides tuple.index
    source_size: tuple[int, ...]


def channels_first(sample: Sample) -> Sample:
    return sample._replace(hr=to_planes(sample.hr), lr=to_planes(sample.lr))


def check_pipeline(pipeline: Any) -> Pipeline:
    if not isinstance(pipeline, Pipeline):
        raise TypeError(f"pipeline is {checks.brief(pipeline)}. Give a Pipeline: srdata.Pipeline([...], seed=0).")
    return pipeline


def require_count(pipeline: Pipeline, what: str, count: Any, remedies: str) -> None:
    """Refuse an unknown `epoch` or `index` where the draws depend on it."""
    if count is None and pipeline.seed is not None and is_random(pipeline):
        repeated = "epoch" if what == "epoch" else "sample"
        raise ValueError(
            f"This pipeline is random and has seed={pipeline.seed}, but has not been told the {what}, so every "
            f"{repeated} would draw the same. {remedies}; or leave the seed out for fresh draws."
        )


def make_sample(pipeline: Pipeline, hr: Any, lr: Any, epoch: int | None, index: int | None) -> Sample:
    """A sample from images or their paths. An error names the file."""
    images = [read_image(image, mode="rgb") if _is_path(image) else image for image in (hr, lr)]
    try:
        return _sample(pipeline, told_by(pipeline), *images, epoch=epoch or 0, index=index)
    except Exception as error:
        raise named_error(error, os.fspath(hr) if _is_path(hr) else "An image", epoch, index) from error


def read_samples(source: Source, pipeline: Pipeline, keys: Iterable[Key]) -> list[Sample]:
    """The samples of a source for these keys. An error names the item."""
    samples = []
    for epoch, index in keys:
        try:
            images, tell = read_item(source, index)
            samples.append(_sample(pipeline, tell, *images, epoch=epoch, index=index))
        except Exception as error:
            raise named_error(error, source.name(index % len(source)), epoch, index) from error
    return samples


def read_item(source: Source, index: int) -> tuple[list[np.ndarray], Tell]:
    """The images for a sample's index, and the way to tell of them by name."""
    item = index % len(source)
    return [picture.pixels for picture in pictures_of(source, item)], partial(tell, source, item)


def _is_path(image: Any) -> bool:
    return isinstance(image, (str, os.PathLike))


def _sample(pipeline: Pipeline, tell: Tell, hr: Any, lr: Any = None, *, epoch: int, index: int | None) -> Sample:
    sources = as_sources(hr, lr)
    pair = run(planner(pipeline, sources, index, epoch)(Variant()), sources, tell)
    ledger = ledger_of(pair.plan)
    return Sample(np.atleast_3d(pair.hr), np.atleast_3d(pair.lr), ledger.pixels.levels, index, ledger.shape[:2])


def named_error(error: Exception, name: str, epoch: int | None, index: int | None) -> Exception:
    """The error again, with what is needed to find its sample and to make it once more."""
    counts = "".join(f", {what} {count}" for what, count in (("epoch", epoch), ("index", index)) if count is not None)
    try:
        return type(error)(f"{name}{counts}: {error}")
    except TypeError:  # its class takes other arguments
        return RuntimeError(f"{name}{counts}: {error!r}")
