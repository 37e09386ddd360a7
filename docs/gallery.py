"""Write gallery.md and its pictures beside this file: `python -m docs.gallery`."""

from pathlib import Path

from srdata import Pipeline, recipes
from srdata._images import sheets
from srdata._images.saving import save_marked
from srdata._pipeline.file.vocabulary import SHIPPED
from srdata._pipeline.pipeline import with_settings
from srdata._showcase import pictures
from srdata._showcase.demo import FIGURE, PIPELINES
from srdata._showcase.shift_figure import shift_figure
from srdata._showcase.views import caption, view
from tests import cases
from tests.cases import MEASURED, SWAP

DOCS = Path(__file__).parent
SIDE, TILE, COLUMNS = 96, 192, 4
LABELS = {MEASURED: "KernelBlur(ring)", SWAP: "Apply(swap_colours)"}

FAMILIES = [*cases.FAMILIES, cases.RAW]
FIXED_RECIPES = [recipes.bicubic(4), recipes.bd(3), recipes.dn(3)]
RANDOM_RECIPES = [
    recipes.classical(4),
    recipes.realesrgan(4),
    recipes.bsrgan(4),
    recipes.bsrgan_plus(4),
    recipes.face(),
]

# What a pipeline file is shown on, where that is not the chart.
SUBJECTS = {
    "microscopy-denoising": lambda: pictures.cells((SIDE, SIDE), seed=1),
    "scanned-text": lambda: pictures.printed_page((SIDE, SIDE), letter_height=19),
    "textures": lambda: pictures.chart(TILE),
    "web-jpeg": lambda: pictures.chart(TILE),
}


def label(transform):
    return LABELS.get(transform, repr(transform).replace("transforms=", ""))


def tile(pixels, title, words="", side=TILE):
    picture = sheets.enlarged(pixels, (side, side))
    texts = [sheets.heading(title, TILE, size=14), *([sheets.text(words, TILE, size=12, max_lines=9)] if words else [])]
    return sheets.column([picture, *texts], 3)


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
    return sheets.page(sheets.grid(tiles, 5 if len(tiles) in (5, 10) else COLUMNS))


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
    return sheets.page(sheets.grid(tiles, COLUMNS))


def file_sheet():
    tiles = []
    for path in SHIPPED.values():
        pipeline = Pipeline.load(path)
        image = SUBJECTS.get(path.stem, lambda: pictures.chart(SIDE))()
        tiles += [tile(draw(pipeline, image)[1].hr, "HR"), *draws_of(pipeline, image, path.stem, COLUMNS - 1)]
    return sheets.page(sheets.grid(tiles, COLUMNS))


def picture_name(title):
    return f"images/gallery-{title.lower().replace(' ', '-')}.png"


def pictures_of_page():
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
            "This page shows the transforms and recipes on a test chart that srdata draws. Pixels are\n"
            "enlarged without smoothing, and most settings are stronger than training needs. For your own images, use\n"
            "[`srdata preview`](commands.md#srdata-preview).\n",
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
                "Each row shows HR and three draws of a [ready-made pipeline](recipes.md#ready-made-pipelines).",
                [f"[{path.stem}](../srdata/recipes/files/{path.name})" for path in SHIPPED.values()],
            ),
            "## Clips\n\n`RandomFrames()`, `DownscaleFrames()`, `MiddleFrame()`, `Interlace()`, `RandomReverse()`, "
            "`MirrorTime()`,\n`VideoCodec()`, `Burst()`, `realbasicvsr()` and `burst()` work across frames, which a "
            "picture cannot show.\nSee [Video](video.md).\n",
        ]
    )


def write_gallery(folder):
    for name, picture in pictures_of_page():
        save_marked(picture, folder / name)
    (folder / "gallery.md").write_bytes(markdown().encode())


if __name__ == "__main__":
    write_gallery(DOCS)
