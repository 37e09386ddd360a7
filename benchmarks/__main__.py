"""Run the CPU benchmarks and write docs/benchmarks.md. `python -m benchmarks resize` redoes only that part."""

import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import photo_paths

MODULES = (
    "resize tf_resize degradations drawn_art pairs speed loaders sources "
    "generation curation files video shift alignment wobble startup"
).split()
LIBRARIES = (
    *("numpy", "llvmlite", "torch", "opencv-python-headless", "pillow", "imagecodecs"),
    *("cykooz.resizer", "pic-scale", "pyvips-binary", "albumentations", "kornia", "keras", "av"),
)
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def machine():
    import llvmlite.binding

    from srdata._jit.simd import REGISTER_BYTES

    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = f"{named[1] if named else platform.processor()} ({llvmlite.binding.get_host_cpu_name()})"
    return f"{name}, {os.cpu_count()} logical cores, {REGISTER_BYTES * 8}-bit vectors, {platform.system()}"


def head():
    found = importlib.metadata.packages_distributions()["tensorflow"][:1]
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in (*LIBRARIES, *found))
    pictures = "six 2K photographs from CLIC 2025" if photo_paths() else "six drawn 2K pictures"
    return (
        "# Benchmarks\n\nWritten by `make bench`. [GPU figures](gpu-benchmarks.md) have a page of their own.\n\n"
        "- **Machines:** each group of tables ends with its own. Between groups, compare only ratios.\n"
        f"- **Libraries:** Python {platform.python_version()}, {versions}.\n"
        f"- **Pictures:** {pictures}.\n"
        "- **Method:** one thread, unless a table says otherwise. Rivals are first checked to do the same work, and "
        "then take turns, round after round. A time is the median, ± half the interquartile range. A lead is the "
        "peer's time over srdata's. A loss is in bold.\n"
    )


def main(chosen):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sections = (
        dict(re.findall(r"<!-- (\w+) -->\n(.*?)(?=<!-- |\Z)", PAGE.read_text("utf-8"), re.S)) if PAGE.exists() else {}
    )
    for name in chosen or MODULES:
        # A process each, so that no library's threads or heap disturb the next.
        command = [sys.executable, "-X", "utf8", "-m", f"benchmarks.{name}"]
        tables = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
        sections[name] = f"{tables.rstrip()}\n\n*Measured on {machine()}.*\n"
        print(sections[name], flush=True)
        body = "".join(f"<!-- {each} -->\n{sections[each].rstrip()}\n\n" for each in MODULES if each in sections)
        PAGE.write_text(f"{head()}\n{body.rstrip()}\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
