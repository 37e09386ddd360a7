"""Run the CPU benchmarks and write docs/benchmarks.md. `python -m benchmarks resize` redoes only that part.

Every table is printed. The page gets only those that a user decides by.
"""

import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import srdata
from benchmarks.harness import photo_paths

MODULES = (
    "speed loaders pairs video resize tf_resize degradations drawn_art files sources scenes "
    "generation startup wobble curation shift alignment fit_accuracy fit_worth"
).split()
LIBRARIES = ("numpy", "torch", "opencv-python-headless", "pillow", "cykooz.resizer", "albumentations", "av")
PUBLISHED = (
    "Loaders",
    "The loader and a plain DataLoader",
    "A Real-ESRGAN pair",
    "RealBasicVSR",
    "Bicubic resizing",
    "Bicubic in TensorFlow, RGB",
    "Opening many files",
    "A window of a TIFF",
    "Patches of large scenes and volumes",
    "Generating ×4 pairs as PNG",
    "Generating from one large image",
    "Starting up",
    "The first pair",
    "Alignment of each recipe",
    "What `curate` drops",
    "Accuracy of `measure_shift`",
    "Accuracy of `align`",
    "What `align` calls reliable",
    "`align` through a lens",
    "Accuracy of `fit_recipe`",
    "Accuracy of `fit_recipe` without pairs",
    "Time of `srdata fit` without pairs",
    "What a recipe fitted without pairs is worth",
)
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def conditions():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = named[1] if named else platform.processor()
    version = srdata.__version__.rpartition(".")[0]
    return f"*Measured with version {version} on {processor}, {os.cpu_count()} cores.*"


def head():
    found = importlib.metadata.packages_distributions()["tensorflow"][:1]
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in (*LIBRARIES, *found))
    pictures = "six 2K photographs from CLIC 2025" if photo_paths() else "six drawn 2K pictures"
    return (
        "# Benchmarks\n\n`make bench` writes this page, and prints further tables. The [GPU](gpu-benchmarks.md) has a "
        f"page of its own.\n\nThe pictures are {pictures}, and the work runs on one thread, unless a table says "
        "otherwise. Peers are first checked to do the same work, and then take turns. A time is the median, ± half "
        "the interquartile range. A lead is the peer's time over srdata's, and a loss is in bold.\n\n"
        f"The versions are Python {platform.python_version()}, {versions}.\n"
    )


def published(printed):
    tables = re.findall(r"^(## (.*?)\n.*?)(?=^## |\Z)", printed, re.M | re.S)
    return "".join(table for table, title in tables if title in PUBLISHED).rstrip()


def read_sections():
    text = PAGE.read_text("utf-8") if PAGE.exists() else ""
    return dict(re.findall(r"<!-- (\w+) -->\n(.*?)(?=<!-- |\Z)", text, re.S))


def write_page(sections):
    body = "".join(f"<!-- {name} -->\n{sections[name].rstrip()}\n\n" for name in MODULES if name in sections)
    PAGE.write_text(f"{head()}\n{body.rstrip()}\n", "utf-8")


def main(chosen):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sections = read_sections()
    for name in chosen or MODULES:
        # A process each, so that no library's threads or heap disturb the next.
        command = [sys.executable, "-X", "utf8", "-m", f"benchmarks.{name}"]
        printed = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
        print(printed, flush=True)
        if tables := published(printed):
            sections[name] = f"{tables}\n\n{conditions()}\n"
            write_page(sections)


if __name__ == "__main__":
    main(sys.argv[1:])
