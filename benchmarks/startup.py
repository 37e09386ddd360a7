"""How long a new process takes to give its first result."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial

from benchmarks.harness import Table, lead, main, race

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
# From the first import to a 256 px patch and its ×4 reduction.
_PATCH = "x = numpy.zeros((400, 400, 3), 'uint8'); hr = x[:256, :256]; "
FIRST_PAIRS = {
    "srdata": _START + "srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(256)], 0)(x, index=0)",
    "albumentations": "import numpy, albumentations as A; " + _PATCH + "A.Resize(64, 64, 2)(image=hr)",
    "torch": "import numpy, torch; " + _PATCH + "t = torch.from_numpy(hr).permute(2, 0, 1)[None]; "
    "torch.nn.functional.interpolate(t, 64, mode='bicubic', antialias=True)",
    "OpenCV": "import numpy, cv2; " + _PATCH + "cv2.resize(hr, (64, 64), interpolation=cv2.INTER_CUBIC)",
}


def seconds(arguments, cache):
    environment = os.environ | {"SRDATA_KERNEL_CACHE": cache, "NO_ALBUMENTATIONS_UPDATE": "1"}
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def tables():
    rows = []
    for name, arguments in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as cache:
            first, *later = (seconds(arguments, cache) for _ in range(6))
        rows.append([name, f"{first:.2f} s", f"{statistics.median(later):.2f} s"])
    yield Table(
        "Starting up",
        "Each time is that of a whole process. The first after an install compiles the kernels that it uses.",
        ["Program", "First run", "Later runs"],
        rows,
    )
    with tempfile.TemporaryDirectory() as cache:
        times = race({name: partial(seconds, ["-c", code], cache) for name, code in FIRST_PAIRS.items()}, rounds=5)
    ours = times.pop("srdata")
    yield Table(
        "The first pair",
        "A whole process makes one bicubic pair, with srdata's kernels in their cache.",
        ["Peer", "srdata", "The peer", "Lead"],
        [[name, ours, theirs, lead(theirs.median / ours.median)] for name, theirs in times.items()],
    )


if __name__ == "__main__":
    main(tables)
