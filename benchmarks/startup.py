"""How long a new process takes to give its first result."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.harness import Table, main

_START = "import numpy, srdata; from srdata import recipes, transforms as T; x = numpy.zeros((400, 400, 3), 'uint8'); "
PROGRAMS = {
    "`import srdata`": ["-c", "import srdata"],
    "`srdata --help`": ["-m", "srdata", "--help"],
    "A resize": ["-c", _START + "srdata.resize(x, factor=1 / 4)"],
    "20 Real-ESRGAN pairs, which meet every kernel that the recipe has": [
        "-c",
        _START
        + "p = srdata.Pipeline([recipes.realesrgan(4), T.RandomCrop(256)], 0); [p(x, index=i) for i in range(20)]",
    ],
}


def seconds(arguments, cache):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True, capture_output=True
    )
    return time.perf_counter() - start


def tables():
    rows = []
    for name, arguments in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as cache:
            first, *later = (seconds(arguments, cache) for _ in range(6))
        rows.append([name, f"{first:.2f} s", f"{statistics.median(later):.2f} s"])
    yield Table(
        "Starting up",
        "A whole process, from launch to exit. The first after an install compiles the kernels that it uses. The "
        "targets are about 10 s for that one, and about 1 s afterwards.",
        ["Program", "First run", "Later runs"],
        rows,
    )


if __name__ == "__main__":
    main(tables)
