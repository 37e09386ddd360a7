"""The pipeline that `--recipe` stands for."""

from pathlib import Path
from typing import Any

from srdata import recipes
from srdata._base.errors import suggestion
from srdata._pipeline.file.vocabulary import SHIPPED
from srdata._pipeline.pipeline import Pipeline, with_settings


def pipeline_named(recipe: str, scale: float | None = None, **settings: Any) -> Pipeline:
    """A built-in recipe at `scale` (by default 3 for bd and dn, otherwise 4), or whatever `Pipeline.load` takes.

    Settings that are not None, such as a `seed`, take the place of the file's own.
    """
    if recipe in recipes.__all__:
        usual = 3 if recipe in ("bd", "dn") else 4
        return Pipeline(getattr(recipes, recipe)(usual if scale is None else scale), **settings)
    if recipe not in SHIPPED and not Path(recipe).is_file():
        remedy = suggestion(recipe, [*recipes.__all__, *SHIPPED])
        raise ValueError(f"--recipe is {recipe!r}, which is neither a file nor a built-in recipe. {remedy}")
    if scale is not None:
        raise ValueError(f"--scale is {scale:g}, but {recipe} sets its own scale. Leave --scale out, or edit the file.")
    return with_settings(Pipeline.load(recipe), **settings)
