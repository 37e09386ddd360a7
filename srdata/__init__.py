"""Pixel-aligned training data for super-resolution and image restoration.

The names in ``__all__``, and the modules without a leading underscore, are the whole public interface. The examples in
their docstrings need a folder ``photos`` of four 480x640 pictures, and these imports::

    import numpy as np
    import srdata
    from srdata import recipes, transforms as T
"""

import importlib
from typing import TYPE_CHECKING, Any

from srdata._base.errors import AlignmentError, ImageError
from srdata._version import VERSION as __version__

if TYPE_CHECKING:
    from srdata import metrics, recipes, transforms
    from srdata._cpu.resize import resize
    from srdata._curate.curate import Curation, curate
    from srdata._feeding.batches import batches
    from srdata._feeding.mixing import Mix, mix
    from srdata._feeding.passes import Batches
    from srdata._feeding.stages import Stages, stages
    from srdata._generate.generate import generate
    from srdata._generate.report import GenerationReport
    from srdata._images.decoding import Header
    from srdata._images.images import read_image, write_image
    from srdata._pipeline.pair import Pair, apply
    from srdata._pipeline.pipeline import Pipeline
    from srdata._plan.plan import Plan
    from srdata._plan.truth import PlanStep
    from srdata._quality.align.align import Alignment, align
    from srdata._quality.audit.audit import Audit, audit
    from srdata._quality.check.check import CheckReport, check
    from srdata._quality.check.findings import Finding
    from srdata._quality.fit.fit import fit_recipe
    from srdata._quality.scoring.dataset import Score, Scores, score
    from srdata._quality.scoring.table import ScoreTable
    from srdata._registration.measure import Shift, measure_shift
    from srdata._sources.clips import open_clips
    from srdata._sources.make_pack import pack
    from srdata._sources.open import open_source
    from srdata._sources.source import Source
    from srdata._tables.warp import Lens

__all__ = [
    "Alignment",
    "AlignmentError",
    "Audit",
    "Batches",
    "CheckReport",
    "Curation",
    "Finding",
    "GenerationReport",
    "Header",
    "ImageError",
    "Lens",
    "Mix",
    "Pair",
    "Pipeline",
    "Plan",
    "PlanStep",
    "Score",
    "ScoreTable",
    "Scores",
    "Shift",
    "Source",
    "Stages",
    "__version__",
    "align",
    "apply",
    "audit",
    "batches",
    "check",
    "curate",
    "fit_recipe",
    "generate",
    "measure_shift",
    "metrics",
    "mix",
    "open_clips",
    "open_source",
    "pack",
    "read_image",
    "recipes",
    "resize",
    "score",
    "stages",
    "transforms",
    "write_image",
]

# Loaded on first use, so that `import srdata` pays for no compiler, codec or framework.
_HOMES = {
    "Alignment": "_quality.align.align",
    "Audit": "_quality.audit.audit",
    "Batches": "_feeding.passes",
    "CheckReport": "_quality.check.check",
    "Curation": "_curate.curate",
    "Finding": "_quality.check.findings",
    "GenerationReport": "_generate.report",
    "Header": "_images.decoding",
    "Lens": "_tables.warp",
    "Mix": "_feeding.mixing",
    "Pair": "_pipeline.pair",
    "Pipeline": "_pipeline.pipeline",
    "Plan": "_plan.plan",
    "PlanStep": "_plan.truth",
    "Score": "_quality.scoring.dataset",
    "ScoreTable": "_quality.scoring.table",
    "Scores": "_quality.scoring.dataset",
    "Shift": "_registration.measure",
    "Source": "_sources.source",
    "Stages": "_feeding.stages",
    "align": "_quality.align.align",
    "apply": "_pipeline.pair",
    "audit": "_quality.audit.audit",
    "batches": "_feeding.batches",
    "check": "_quality.check.check",
    "curate": "_curate.curate",
    "fit_recipe": "_quality.fit.fit",
    "generate": "_generate.generate",
    "measure_shift": "_registration.measure",
    "mix": "_feeding.mixing",
    "open_clips": "_sources.clips",
    "open_source": "_sources.open",
    "pack": "_sources.make_pack",
    "read_image": "_images.images",
    "resize": "_cpu.resize",
    "score": "_quality.scoring.dataset",
    "stages": "_feeding.stages",
    "write_image": "_images.images",
}
_MODULES = ("albumentations", "metrics", "recipes", "tf", "torch", "transforms")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"srdata.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'srdata' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(f"srdata.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
