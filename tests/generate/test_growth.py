"""What a run holds in memory. benchmarks/generation.py has the same at full size, with times."""

import gc
import pathlib
import tracemalloc

import pytest

import srdata
from tests.generate.support import noisy, picture, put

# Paths intern their parts, and Python's table of those grows by leaps of its own.
NOT_PATHLIB = [tracemalloc.Filter(False, pathlib.__file__.removesuffix("__init__.py") + "*")]


@pytest.mark.parametrize("format", ["png", "webdataset"])
def test_memory_holds_names_but_no_pixels_records_or_jobs(tmp_path, out, format):
    count, held = 300, []
    put(tmp_path / "src", "0.png", picture())
    srdata.generate(tmp_path / "src", tmp_path / "warm-up", noisy(), format=format)
    for number in range(1, count):
        (tmp_path / f"src/{number}.png").write_bytes((tmp_path / "src/0.png").read_bytes())

    def measure(done, total):
        if done in (1, total):
            gc.collect()  # Python keeps thousands of freed tuples for reuse until then, and they would count as held
            held.append(sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces(NOT_PATHLIB).traces))

    tracemalloc.start()
    try:
        srdata.generate(tmp_path / "src", out, noisy(), format=format, workers=1, progress=measure)
    finally:
        tracemalloc.stop()
    # A source's pixels take 4,608 bytes, and its record or a waiting job about 2,000.
    assert len(held) == 2
    assert max(held) / count < 1500
