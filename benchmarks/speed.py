"""The loaders with their default options, beside pre-cut tiles, and beside another checkout of srdata.

python -m benchmarks.speed readme pack256 --against ../release
"""

import argparse
import contextlib
import itertools
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import srdata
from benchmarks import speed_rows
from benchmarks.harness import Table, lead, photo_paths, photos
from benchmarks.speed_rows import BATCH, SCALE, TILE
from srdata import recipes

ROOT = Path(__file__).parents[1]
KEPT = ROOT / "build" / "speed"  # the data, and the other checkout's kernels, so that a single row is quick


class Row(NamedTuple):
    title: str
    tiles: str | None = None  # the work of the peer, where tiles can do the same
    is_time: bool = False  # shown in microseconds, and not as a rate
    cores: int = 1


ROWS = {
    "readme": Row("The README's example, a PNG folder, later epochs"),
    "folder": Row("256 px bicubic pairs, the same folder", "tiles256"),
    "first": Row("The README's example, the first epoch"),
    "pack256": Row("256 px bicubic pairs from a pack", "tiles256"),
    "pack192": Row("192 px bicubic pairs from a pack", "tiles192"),
    "realesrgan": Row("Real-ESRGAN from a pack"),
    "chain": Row("Blur, ×2 and noise, 96 px, uint16 gray, from a pack"),
    "reuse": Row("256 px bicubic pairs from PNG files, `memory=0, reuse=32`", "tiles256"),
    "tf": Row("`srdata.tf.dataset`, 256 px bicubic pairs from a pack", "tiles256"),
    "cores": Row("Real-ESRGAN from a pack on two cores, by the wall clock", cores=2),
    "thread": Row("The training thread's own time, 256 px bicubic pairs", is_time=True, cores=2),
    "degrade": Row("The host's work for `degrade`, Real-ESRGAN", is_time=True),
}


def prepared():
    """Each photograph as PNG files in four orientations, in 16-bit gray, and in tiles as BasicSR prepares DIV2K."""
    import cv2

    data = KEPT / ("photographs" if photo_paths() else "drawn")
    if (data / "finished").exists():
        return data
    for name in ("png", "gray", "tiles"):
        (data / name).mkdir(parents=True, exist_ok=True)
    for number, photo in enumerate(photos()):
        for turn, (down, across) in enumerate(itertools.product((1, -1), repeat=2)):
            srdata.write_image(data / "png" / f"{number}_{turn}.png", photo[::down, ::across])
        srdata.write_image(data / "gray" / f"{number}.png", photo[..., 1].astype(np.uint16) * 257)
        pair = srdata.Pipeline(recipes.bicubic(SCALE))(photo)
        for top, left in itertools.product(*(range(0, side - TILE + 1, TILE) for side in pair.hr.shape[:2])):
            for role, image, scale in (("hr", pair.hr, 1), ("lr", pair.lr, SCALE)):
                tile = image[top // scale : (top + TILE) // scale, left // scale : (left + TILE) // scale]
                path = data / "tiles" / f"{number}_{top}_{left}_{role}.png"
                cv2.imwrite(str(path), tile[..., ::-1], [cv2.IMWRITE_PNG_COMPRESSION, 3])
    (data / "finished").touch()
    return data


def started(work, data, cores, checkout=ROOT):
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    if checkout != ROOT:  # nothing is written there
        environment |= {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": str(KEPT / "kernels")}
    command = [sys.executable, speed_rows.__file__, work, str(data), str(cores)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)


def one_round(side):
    print(file=side.stdin, flush=True)
    answer = side.stdout.readline()
    if not answer:
        raise SystemExit(f"The work {side.args[2]!r} failed. Its error is above.")
    return float(answer)


def measured(name, data, against, rounds):
    """Seconds for a pair, by side and round. The sides take turns, each in a process of its own."""
    row = ROWS[name]
    wanted = {"own": (name, data, row.cores)}
    if row.tiles:
        wanted["tiles"] = row.tiles, data, 1
    if name == "cores":
        wanted["one core"] = name, data, 1
    if against:
        wanted["other"] = name, data, row.cores, against
    with contextlib.ExitStack() as stack:
        sides = {side: stack.enter_context(started(*arguments)) for side, arguments in wanted.items()}
        turns = [{side: one_round(process) for side, process in sides.items()} for _ in range(1 + rounds)]
    return {side: [turn[side] for turn in turns[1:]] for side in sides}


def cells(name, seconds):
    row = ROWS[name]

    def figure(side):
        median = statistics.median(seconds[side])
        return f"{median * 1e6:,.1f} µs a pair" if row.is_time else f"{1 / median:,.0f} pairs/s"

    def ratio(side):
        return lead(
            statistics.median(theirs / ours for theirs, ours in zip(seconds[side], seconds["own"], strict=True))
        )

    own = figure("own") + (f", {ratio('one core')} one core's" if "one core" in seconds else "")
    tiles = [figure("tiles"), ratio("tiles")] if row.tiles else ["", ""]
    return [row.title, own, *tiles, *([figure("other"), ratio("other")] if "other" in seconds else [])]


def table(names, against, rounds):
    data, rows = prepared(), []
    for name in names:
        rows.append(cells(name, measured(name, data, against, rounds)))
        print(*filter(None, rows[-1]), sep=" | ", file=sys.stderr)
    method = (
        "Loaders make float32 batches with their default options, timed in CPU time on one core. "
        f"The README's example has batches of 4, `degrade` of 64, and the others of {BATCH}. "
        "The folder holds 24 pictures, in the page cache. "
        f"The peer is a plain DataLoader that decodes pre-cut {TILE} px HR and LR PNG tiles with OpenCV."
    )
    header = ["Work", "srdata", "PNG tiles", "Lead"]
    if against:
        method += " The earlier srdata runs with its own defaults."
        header += ["Earlier srdata", "Gain"]
    return Table("Loaders", method, header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", help=f"by default all: {', '.join(ROWS)}")
    parser.add_argument("--against", default=os.environ.get("AGAINST"), help="the folder of another checkout")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"There is no row {unknown[0]!r}. Choose from {', '.join(ROWS)}.")
    against = Path(arguments.against).resolve() if arguments.against else None
    if against and not (against / "srdata" / "__init__.py").is_file():
        parser.error(f"{against} holds no srdata/. Give the top folder of a checkout.")
    print(table(arguments.rows or list(ROWS), against, arguments.rounds))


if __name__ == "__main__":
    main()
