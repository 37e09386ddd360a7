"""`srdata fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from srdata._cli.options import SOURCE, BlackLevel, Lr, Mode, WhiteLevel, opens_images, refuse_volumes


@opens_images
def fit(
    real: Annotated[
        str,
        Argument(
            help="These are aligned pairs, such as the output of `srdata align`, or with --hr the low-quality pictures "
            f"alone. {SOURCE}"
        ),
    ],
    recipe: Annotated[Path, Argument(help="Write the pipeline to this YAML file, and a PNG picture beside it.")],
    hr: Annotated[
        str | None, Option(help="Learn without pairs, by degrading these clean photographs of any other scenes.")
    ] = None,
    scale: Annotated[float | None, Option(help="Give the recipe this scale. It is needed with --hr.")] = None,
    lr: Lr = None,
    mode: Mode = None,
    white_level: WhiteLevel = None,
    black_level: BlackLevel = None,
    **source_options: Any,
) -> None:
    """Learn the blur, noise and JPEG of real pictures, as a recipe that makes more like them."""
    import srdata
    from srdata._base.ownership import check_replaceable
    from srdata._base.progress import progress_bar
    from srdata._images.saving import check_picture_path, save_marked
    from srdata._quality.fit.fit import fit as fit_source
    from srdata._quality.fit.samples import ALIGN_FIRST
    from srdata._showcase.fit_figure import fit_figure
    from srdata._sources.source import paths_of

    def check_recipe_path() -> None:
        # Even a recipe that an earlier run wrote may have been edited since.
        check_replaceable(recipe, "srdata's to change", lambda _: False)

    if lr is not None:
        refuse_volumes("fit --lr", source_options)
    if recipe.suffix.lower() not in (".yaml", ".yml") or not recipe.parent.is_dir():
        raise ValueError(f"The recipe is {recipe}. Give a file such as recipe.yaml, in a folder that exists.")
    check_recipe_path()
    check_picture_path(picture := recipe.with_suffix(".png"))
    try:
        source = srdata.open_source(real, lr, mode, unreadable="skip", **source_options)
    except srdata.AlignmentError as error:
        raise srdata.AlignmentError(f"{error}\n{ALIGN_FIRST}") from None
    reaching = {name: source_options[name] for name in ("storage_options", "cache", "cache_size")}
    clean = None if hr is None else srdata.open_source(hr, mode=mode, unreadable="skip", **reaching)
    for each in filter(None, (source, clean)):
        check_picture_path(picture, paths_of(each))
    with progress_bar("Reading") as progress:
        fitted = fit_source(source, clean, scale, white_level, black_level, progress)
    check_recipe_path()
    fitted.pipeline.save(recipe)
    save_marked(fit_figure(fitted), picture)
    print(f"{fitted.report}\nWrote {recipe} and {picture}.")
