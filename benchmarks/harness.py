"""Timing side by side. Each benchmark module has `tables()`, which yields Tables, and ends with `main(tables)`."""

import os
import statistics
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Timing:
    """Seconds for one call, from each round."""

    rounds: list

    @property
    def median(self):
        return statistics.median(self.rounds)

    def __str__(self):
        low, _, high = statistics.quantiles(self.rounds, n=4)
        milliseconds = self.median * 1e3
        figure = f"{milliseconds:.3g}" if milliseconds < 1000 else f"{milliseconds:,.0f}"
        return f"{figure} ms ±{(high - low) / 2 / self.median:.0%}"


@dataclass
class Table:
    title: str
    method: str
    header: list
    rows: list

    def __str__(self):
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
        return f"## {self.title}\n\n{self.method}\n\n{body}\n"


def race(calls, *, rounds=9, seconds=0.04, clock=time.perf_counter):
    """Time a dict of calls in turn, round after round, so that a slow spell of the machine hits them all."""
    repeats = {}
    for name, call in calls.items():
        call()  # compiles, and fills caches
        repeats[name] = max(1, round(seconds / _seconds(call, 1, clock)))
    timings = {name: Timing([]) for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            timings[name].rounds.append(_seconds(call, repeats[name], clock))
    return timings


def lead(ratio):
    return f"{ratio:.2f}×" if ratio >= 1 else f"**{ratio:.2f}×**"


def photo_paths():
    """The reference photographs, or none where SRDATA_REFERENCE_DATA is not set."""
    folder = os.environ.get("SRDATA_REFERENCE_DATA")
    return sorted(Path(folder, "photos").glob("*.png")) if folder else []


def photos():
    """Six 2K RGB pictures: the reference photographs, or drawn ones in their absence."""
    import srdata
    from srdata._showcase.pictures import dead_leaves

    return [srdata.read_image(path, mode="rgb") for path in photo_paths()] or [
        dead_leaves((1356, 2040), seed=seed) for seed in range(6)
    ]


def main(tables):
    for table in tables():
        print(table, flush=True)


def _seconds(call, repeats, clock):
    start = clock()
    for _ in range(repeats):
        call()
    return (clock() - start) / repeats
