"""Audit the resizers of every installed library, and print a table of them.

python examples/audit_resizers.py
python examples/audit_resizers.py --update docs/resize.md
"""

import argparse
import importlib.util
import sys
from pathlib import Path

import numpy as np

import srdata

START, END = "<!-- table: written by examples/audit_resizers.py -->", "<!-- end of table -->"
HEADER = ["Library", "Mode", "Shift", "Drift", "Same as `srdata.resize` with"]


def pillow():
    from PIL import Image

    def resizer(name):
        return lambda image, size: Image.fromarray(image).resize(size[::-1], Image.Resampling[name])

    names = ["NEAREST", "BOX", "BILINEAR", "HAMMING", "BICUBIC", "LANCZOS"]
    yield "Pillow", {name: resizer(name) for name in names}


def opencv():
    import cv2

    def resizer(name):
        return lambda image, size: cv2.resize(image, size[::-1], interpolation=getattr(cv2, name))

    names = [f"INTER_{name}" for name in ("NEAREST", "NEAREST_EXACT", "LINEAR", "CUBIC", "AREA", "LANCZOS4")]
    yield "OpenCV", {name: resizer(name) for name in names}


def pytorch():
    import torch

    def resizer(mode, flags):
        def resize(image, size):
            batch = torch.from_numpy(image).permute(2, 0, 1)[None]
            return torch.nn.functional.interpolate(batch, size, mode=mode, **dict.fromkeys(flags, True))[0].movedim(
                0, 2
            )

        return resize

    calls = [("nearest",), ("nearest-exact",), ("area",)]
    for mode in ("bilinear", "bicubic"):
        calls += [(mode,), (mode, "antialias"), (mode, "align_corners"), (mode, "antialias", "align_corners")]
    yield "PyTorch", {", ".join(call): resizer(call[0], call[1:]) for call in calls}


def tensorflow():
    import tensorflow as tf

    def current(method, flags):
        return lambda image, size: tf.image.resize(image, size, method, **dict.fromkeys(flags, True))

    def first(method, flags):
        resize = getattr(tf.compat.v1.image, f"resize_{method}")
        return lambda image, size: resize(image[np.newaxis], size, **dict.fromkeys(flags, True))[0]

    calls = [("nearest",), ("area",)]
    for method in ("bilinear", "bicubic", "lanczos3"):
        calls += [(method,), (method, "antialias")]
    yield "TensorFlow", {", ".join(call): current(call[0], call[1:]) for call in calls}

    calls = [("nearest_neighbor",), ("area",), ("area", "align_corners")]
    for method in ("bilinear", "bicubic"):
        calls += [(method,), (method, "align_corners"), (method, "half_pixel_centers")]
    yield "TensorFlow 1", {", ".join(call): first(call[0], call[1:]) for call in calls}


LIBRARIES = {"PIL": pillow, "cv2": opencv, "torch": pytorch, "tensorflow": tensorflow}


def row(library, mode, found):
    shift, drift = (f"{value:+.2f}" if abs(value) > 0.05 else "0" for value in (found.dx, found.drift_x))
    options = ", ".join(f"{name}={value!r}".replace("'", '"') for name, value in found.options.items())
    same = f"`{options}`" + ("" if found.error < 0.002 else f", to within {found.error:.2g}")
    return [library, mode, shift, drift, same]


def audits(modules):
    for module in modules:
        if importlib.util.find_spec(module) is None:
            print(f"{module} is not installed, so it is left out.", file=sys.stderr)
            continue
        for library, resizers in LIBRARIES[module]():
            for mode, resizer in resizers.items():
                yield library, mode, srdata.audit(resizer)


def table(results):
    rows = [HEADER, ["---"] * len(HEADER), *(row(*result) for result in results)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=LIBRARIES, default=list(LIBRARIES), help="the libraries to audit")
    parser.add_argument("--update", type=Path, help="a Markdown page that gets the modes that are not aligned")
    arguments = parser.parse_args()
    page = arguments.update.read_text(encoding="utf-8") if arguments.update else None
    if page is not None and END not in page.partition(START)[2]:
        parser.error(f"{arguments.update} has no place for the table. Add the lines {START} and {END}.")

    results = list(audits(arguments.only))
    print(table(results))
    if page is not None:
        text = table([(library, mode, found) for library, mode, found in results if not found.aligned])
        before, after = page.partition(START)[0], page.rpartition(END)[2]
        arguments.update.write_text(f"{before}{START}\n\n{text}\n{END}{after}", encoding="utf-8")


if __name__ == "__main__":
    main()
