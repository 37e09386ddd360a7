"""Stops a run before each of its changes to the disk in turn, resumes it, and prints how many such moments there were.

It is a program of its own, since an audit hook cannot be removed, and a fork is safe only where no framework is loaded.
"""

import errno
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import srdata
from tests.generate.support import clip, noisy, picture, put, put_clip, snapshot

CHANGES = {"os.rename", "os.remove", "os.rmdir"}


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def is_change(event, arguments):
    """Making a folder that exists, or removing a file that does not, leaves the disk as it was."""
    if event == "os.mkdir":
        return not os.path.lexists(arguments[0])
    if event == "os.remove" and arguments[1] == -1:  # otherwise the name is relative to an open folder
        return os.path.lexists(arguments[0])
    return event in CHANGES or (event == "open" and arguments[2] & os.O_CREAT)


def stopped_at(moment, stop, run):
    """Whether the run got as far as that moment."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 3, -signal.SIGKILL), status
        return status != 0
    changes = itertools.count()

    def hook(event, arguments):
        if is_change(event, arguments) and next(changes) == moment:
            stop()

    sys.addaudithook(hook)
    try:
        run()
    except OSError as error:
        os._exit(3 if "disk has room" in str(error) else 1)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    os._exit(3 if next(changes) > moment else 0)


def views(out, opener):
    """What each way of opening the dataset gives. None where it is refused as unfinished, or is not there."""
    ways = [("",), ("hr", "lr_x4"), ("meta_info.txt", "lr_x4"), ("hr.lmdb", "lr_x4.lmdb"), ("lr_x4.pack",)]
    seen = {}
    for names in (names for names in ways if (out / "srdata-dataset.json").exists() and (out / names[0]).exists()):
        try:
            seen[names] = [hr.tobytes() + lr.tobytes() for hr, lr in opener(*(out / name for name in names))]
        except srdata.ImageError as error:
            assert "is not finished" in str(error), error
            seen[names] = None
    return seen


def main(folder, kind, format, stop, step):
    src, out = folder / "src", folder / "out"
    pipeline = noisy()
    opener = {"stills": srdata.open_source, "clips": srdata.open_clips}[kind]

    def put_source(name, width, seed):
        if kind == "clips":
            put_clip(src, name, clip(2 if name == "a" else 1, (32, width), seed))
        else:
            put(src, f"{name}.png", picture((32, width, 3), seed=seed))

    def run():
        source = srdata.open_clips(src) if kind == "clips" else src
        srdata.generate(source, out, pipeline, tile=32, format=format, file_size=0.001, workers=1, prune=True)

    def sweep(start):
        run()
        whole = snapshot(out)
        allowed = {*whole.items(), *snapshot(start).items()}
        states = [views(start, opener), views(out, opener)]
        for moment in itertools.count(0, step):
            shutil.rmtree(out)
            shutil.copytree(start, out)
            if not stopped_at(moment, stop, run):
                return moment
            for name, checksum in snapshot(out).items():
                is_final = not name.startswith(".") and "/." not in name and name != "srdata-dataset.json"
                assert not is_final or (name, checksum) in allowed, (moment, name)
            if (out / "srdata-dataset.json").exists():
                for place, seen in views(out, opener).items():
                    assert seen is None or seen in (state.get(place) for state in states), (moment, place)
            run()
            assert snapshot(out) == whole, moment

    put_source("a", 48, seed=0)
    put_source("b/c", 32, seed=1)
    put_source("d", 32, seed=2)
    (folder / "nothing").mkdir()
    fresh = sweep(folder / "nothing")

    shutil.copytree(out, folder / "earlier")
    put_source("a", 32, seed=3)
    shutil.rmtree(src / "b")
    put_source("e/f", 32, seed=4)
    print(fresh, sweep(folder / "earlier"))


if __name__ == "__main__":
    folder, kind, format, stop, step = sys.argv[1:]
    main(Path(folder), kind, format, {"kill": kill, "full": fill_the_disk}[stop], int(step))
