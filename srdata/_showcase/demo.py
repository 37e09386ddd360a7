"""The demo: draw pictures, make aligned and shifted pairs of them, and show the difference."""

from collections.abc import Callable
from pathlib import Path

from PIL import Image

from srdata import recipes
from srdata._base.files import real_path
from srdata._generate.generate import generate
from srdata._images.images import read_image
from srdata._images.saving import check_picture_path, is_marked, save_marked
from srdata._pipeline.pipeline import Pipeline
from srdata._registration.measure import measure_shift
from srdata._showcase import pictures
from srdata._showcase.shift_figure import shift_figure

FIGURE = "aligned-and-shifted.png"
_SCALE = 4
_SIZE = (384, 512)
# The filter is the same in both, so that all that differs is the grid.
PIPELINES = {
    "aligned": Pipeline(recipes.bicubic(_SCALE)),
    "shifted": Pipeline(recipes.bicubic(_SCALE, grid="origin"), allow_shift=True),
}
_MEASURED = "dead-leaves.png"
_PICTURES = {
    _MEASURED: pictures.dead_leaves,
    "zone-plate.png": pictures.zone_plate,
    "thin-lines.png": pictures.thin_lines,
    "text.png": pictures.printed_page,
}


def run_demo(out: Path, say: Callable[[str], None]) -> None:
    """Fill the folder `out`, and `say` each step as it is done."""
    sources = out / "pictures"
    _check_folder(out, [out / FIGURE, *(sources / name for name in _PICTURES)])

    for name, draw in _PICTURES.items():
        save_marked(Image.fromarray(draw(_SIZE)), sources / name)
    say(f"Drew {len(_PICTURES)} test pictures in {sources}")

    for name, pipeline in PIPELINES.items():
        report = generate(sources, out / name, pipeline)
        shift = measure_shift(*(read_image(out / name / role / _MEASURED) for role in ("hr", f"lr_x{_SCALE}")))
        dy, dx = (round(each, 2) + 0.0 for each in (shift.dy, shift.dx))  # the sum turns -0.0 into 0.0
        say(f"Made {report.pairs} pairs in {out / name}, and measured a shift of ({dy:.2f}, {dx:.2f}) HR pixels")

    save_marked(shift_figure(**PIPELINES), out / FIGURE)
    say(f"To see the difference, open {out / FIGURE}")


def _check_folder(out: Path, own_pictures: list[Path]) -> None:
    """Refuse, before anything is written, a folder that is neither new nor an earlier demo's."""
    if real_path(out).exists() and not out.is_dir():
        raise ValueError(f"{out} is a file, and the demo needs a folder. Give a new one: srdata demo OUT.")
    for path in own_pictures:
        check_picture_path(path)
    found = next((path for path in out.rglob("[!.]*") if not path.is_dir()), None)
    if found and not any(map(is_marked, own_pictures)):
        raise ValueError(f"{out} holds {found.name}, and is no earlier demo. Give a new folder: srdata demo OUT.")
