"""Every name that a pipeline's labels can give, so that all its batches have the same keys."""

import contextlib
from collections import Counter
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._base.limits import STAND_IN_SIDE
from srdata._base.rng import Rng
from srdata._pipeline.pipeline import Pipeline
from srdata._plan import truth
from srdata._plan.pixels import pixel_format
from srdata._plan.plan import Plan
from srdata._plan.script import origin_of
from srdata.transforms import Compose, OneOf, Transform
from srdata.transforms._base import Group
from srdata.transforms._draft import Rehearsal, Variant

_DRAWS = 16
_CLIP_DRAWS, _FRAMES = 4, 4999  # odd, so that one is in the middle


class ParamTable:
    """Turns `plan.params` into numbers: flags as bool, a text as its place among the known ones, and 0 where absent."""

    def __init__(self, pipelines: list[Pipeline]) -> None:
        self._texts: dict[str, tuple[str, ...]] = {}
        self._flags: set[str] = set()
        counts: Counter[str] = Counter()
        for pipeline in pipelines:
            counts |= self._counts(Compose(pipeline.transforms), None)
        names = list(truth.numbered(counts.elements()))
        self._texts = {
            key: self._texts[name] for key, name in zip(names, counts.elements(), strict=True) if name in self._texts
        }
        self.dtypes: dict[str, np.dtype] = dict.fromkeys(sorted(self._flags), np.dtype(bool))
        self.dtypes |= {name: np.dtype(np.int64) if name in self._texts else FLOAT32 for name in sorted(names)}

    def row(self, plan: Plan) -> dict[str, Any]:
        params = plan.params
        if unknown := params.keys() - self.dtypes.keys():
            raise ValueError(
                f"The sample drew {min(unknown)}, which none of the trial draws had, so other batches lack that key. "
                "Make the rare branch of your own transform a T.OneOf."
            )
        values = dict(params) | {
            name: known.index(params[name]) for name, known in self._texts.items() if name in params
        }
        return {name: dtype.type(values.get(name, 0)) for name, dtype in self.dtypes.items()}

    def _counts(self, transform: Transform, label: str | None) -> Counter[str]:
        """The most times that each name can come. The tree is walked, since a draw of it would miss rare branches."""
        label = transform._label or label
        counts = Counter[str]()
        if isinstance(transform, Compose):
            for member in transform.transforms:
                found = self._counts(member, label)
                counts = counts | found if isinstance(transform, OneOf) else counts + found
            return counts
        still = (STAND_IN_SIDE, STAND_IN_SIDE, 3)
        pixels = pixel_format(3, FLOAT32, None, None, None)
        for key, shape in enumerate([still] * _DRAWS + [(_FRAMES, *still)] * _CLIP_DRAWS):
            draft = Rehearsal(origin_of(shape, pixels), STAND_IN_SIDE, Variant())
            draft.label = label
            with contextlib.suppress(Exception):  # it may need those before it; the pipeline itself has been tried
                Group([transform]).run(draft, Rng(key))
            drawn = list(truth.drawn_values(draft))
            counts |= Counter(name for name, _, _ in drawn)
            self._texts |= {name: known for name, _, known in drawn if known}
            self._flags.update(truth.flags(draft))
        return counts
