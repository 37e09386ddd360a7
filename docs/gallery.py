"""Write gallery.md and its pictures beside this file: `python docs/gallery.py`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata._pipeline.pipeline import with_settings
from srdata._showcase import layout, pictures
from srdata._showcase.captions import caption
from srdata._showcase.demo import FIGURE, PIPELINES
from srdata._showcase.saving import save_marked
from srdata._showcase.shift_figure import shift_figure
from srdata._showcase.views import view

DOCS = Path(__file__).parent
PIPELINE_FILES = DOCS.parent / "transforms"
SIDE, TILE, COLUMNS = 96, 192, 4


def swap_colours(image):
    return image[..., ::-1]


RING = np.exp(-((np.hypot(*np.mgrid[-4:5, -4:5]) - 2.5) ** 2))
MEASURED, SWAP = T.KernelBlur(RING), T.Apply(swap_colours)
LABELS = {MEASURED: "KernelBlur(ring)", SWAP: "Apply(swap_colours)"}


class Family(NamedTuple):
    title: str
    text: str
    examples: list[T.Transform]
    shows: str = "lr"
    index: int = 0  # picks draws that are easy to see


FAMILIES = [
    Family(
        "Blur",
        "Every kernel is centred on its pixel, so nothing moves. `ring` is an array, as a measured kernel would be.",
        [
            T.GaussianBlur(1.2),
            T.GaussianBlur(T.Choice(0.3, 2.5), isotropic=False, angle=0),
            T.GeneralizedGaussianBlur(1.5, beta=4),
            T.PlateauBlur(1.5, beta=2),
            T.SincBlur(1.2, size=21),
            T.MotionBlur(7, angle=30),
            T.DefocusBlur(2.5),
            MEASURED,
            T.UnsharpMask(1.5, sigma=1.5),
        ],
        index=4,
    ),
    Family(
        "Resampling",
        "A resize without antialiasing, such as OpenCV's, turns the fine rings into false coarse ones.",
        [
            T.Downscale(2),
            T.Downscale(2, kernel="lanczos3"),
            T.Downscale(2, like="opencv"),
            T.Downscale(4),
            T.BlurSubsample(2, sigma=1.2),
            T.DownUp(0.4),
            T.Compose([T.Rescale(0.3), T.Downscale(2)]),
        ],
    ),
    Family(
        "Noise",
        "`sigma` is in 1/255 of white. Poisson and speckle noise grow with the value, and so spare the shadows.",
        [
            T.GaussianNoise(20),
            T.GaussianNoise(20, gray=1),
            T.GaussianNoise(30, correlated=1),
            T.PoissonNoise(peak=40),
            T.SpeckleNoise(40),
            T.SaltAndPepper(0.04),
        ],
    ),
    Family(
        "Codecs",
        "JPEG and WebP are round trips through the real codecs.",
        [T.JPEG(15), T.JPEG(15, subsampling="4:4:4"), T.WebP(5), T.ChromaSubsample("4:1:0"), T.BitDepth(2)],
    ),
    Family(
        "Tone",
        'These change LR alone, or both images with `on="both"`. `Clip` only removes overshoot: here, none.',
        [T.Gray(), T.Saturation(1.8), T.Brightness(0.6), T.Contrast(0.5), T.Gamma(0.5), T.Clip()],
    ),
    Family(
        "Crops and flips",
        "These treat both images alike. The pictures show HR.",
        [
            T.RandomCrop(64),
            T.CenterCrop(64),
            T.ModCrop(40),
            T.RandomFlip(),
            T.RandomResizedCrop(96, area=0.3),
            T.ScaledCrop(32, scale=(2, 3)),
        ],
        shows="hr",
    ),
    Family(
        "Combinations",
        "`Compose` keeps the order, `RandomOrder` shuffles it, `OneOf` picks one, and `Apply` calls your function.",
        [
            T.Compose([T.SaltAndPepper(0.1), T.GaussianBlur(1)]),
            T.RandomOrder([T.BitDepth(2), T.GaussianBlur(1)]),
            T.OneOf([T.JPEG(10), T.GaussianBlur(2)]),
            SWAP,
        ],
    ),
]

FIXED_RECIPES = [recipes.bicubic(4), recipes.bd(3), recipes.dn(3)]
RANDOM_RECIPES = [recipes.classical(4), recipes.realesrgan(4), recipes.bsrgan(4), recipes.bsrgan_plus(4)]

# What a pipeline file is shown on, where that is not the chart.
SUBJECTS = {
    "microscopy-denoising": lambda: pictures.cells((SIDE, SIDE), seed=1),
    "scanned-text": lambda: pictures.printed_page((SIDE, SIDE), letter_height=19),
    "web-jpeg": lambda: pictures.chart(TILE),
}


def label(transform):
    return LABELS.get(transform, repr(transform).replace("transforms=", ""))


def tile(pixels, title, words="", side=TILE):
    picture = layout.enlarged(pixels, (side, side))
    texts = [layout.heading(title, TILE, size=14), *([layout.text(words, TILE, size=12, max_lines=9)] if words else [])]
    return layout.column([picture, *texts], 3)


def draw(pipeline, image, index=0):
    plan = with_settings(pipeline, seed=0).plan(image.shape, image.dtype, index=index)
    return plan, view(plan, (image,), len(image))


def family_sheet(family):
    chart = pictures.chart(SIDE)
    tiles = [tile(chart, "The source")]
    for transform in family.examples:
        _, shown = draw(Pipeline(transform), chart, family.index)
        name, _, arguments = label(transform).partition("(")
        side = len(shown.hr) * TILE // SIDE
        tiles.append(tile(getattr(shown, family.shows), name, arguments[:-1], side))
    return layout.page(layout.grid(tiles, 5 if len(tiles) in (5, 10) else COLUMNS))


def draws_of(pipeline, image, title, count):
    draws = [draw(pipeline, image, index) for index in range(count)]
    return [tile(shown.lr, title, caption(plan)) for plan, shown in draws]


def recipe_sheet():
    chart = pictures.chart(TILE)
    tiles = [tile(chart, "The source")]
    for recipe in FIXED_RECIPES + RANDOM_RECIPES:
        pipeline = Pipeline(recipe)
        title = f"{label(recipe).partition('(')[0]}, x{pipeline.plan(chart.shape).scale}"
        tiles += draws_of(pipeline, chart, title, COLUMNS if recipe in RANDOM_RECIPES else 1)
    return layout.page(layout.grid(tiles, COLUMNS))


def file_sheet():
    tiles = []
    for path in sorted(PIPELINE_FILES.glob("*.yaml")):
        pipeline = Pipeline.load(path)
        image = SUBJECTS.get(path.stem, lambda: pictures.chart(SIDE))()
        tiles += [tile(draw(pipeline, image)[1].hr, "HR"), *draws_of(pipeline, image, path.stem, COLUMNS - 1)]
    return layout.page(layout.grid(tiles, COLUMNS))


def picture_name(title):
    return f"images/gallery-{title.lower().replace(' ', '-')}.png"


def sheets():
    """Each picture's path within the docs, and the picture."""
    for family in FAMILIES:
        yield picture_name(family.title), family_sheet(family)
    yield picture_name("Recipes"), recipe_sheet()
    yield picture_name("Pipeline files"), file_sheet()
    yield f"images/{FIGURE}", shift_figure(**PIPELINES)


def markdown():
    def section(title, text, calls):
        listed = "".join(f"- {call}\n" for call in calls)
        return f"## {title}\n\n{text}\n\n![{title}]({picture_name(title)})\n\n{listed}"

    return "\n".join(
        [
            "<!-- Written by docs/gallery.py. Edit that script, and run it. -->\n\n# Gallery\n\n"
            "Everything in `srdata.transforms` and `srdata.recipes`, on a test chart that srdata draws. Pixels are\n"
            "enlarged without smoothing, and most settings are stronger than training needs. For your own images, use\n"
            "[`srdata preview`](pipeline-files.md#srdata-preview).\n",
            *(
                section(family.title, family.text, [f"`{label(each)}`" for each in family.examples])
                for family in FAMILIES
            ),
            section(
                "Recipes",
                "The pictures show LR. A recipe that draws its blur gets four draws, each over its steps.",
                [f"`{label(each)}`" for each in FIXED_RECIPES + RANDOM_RECIPES],
            ),
            section(
                "Pipeline files",
                "HR and three draws of LR, for each of the [pipeline files](pipeline-files.md) in `transforms/`.",
                [f"[{path.name}](../transforms/{path.name})" for path in sorted(PIPELINE_FILES.glob("*.yaml"))],
            ),
        ]
    )


def write_gallery(folder):
    for name, picture in sheets():
        save_marked(picture, folder / name)
    (folder / "gallery.md").write_bytes(markdown().encode())


if __name__ == "__main__":
    write_gallery(DOCS)
