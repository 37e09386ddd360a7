"""A run that is stopped, in any way, resumes to the same bytes."""

import itertools
import os
import subprocess
import sys

import pytest

import srdata
from srdata import recipes
from srdata import transforms as T
from tests.generate.support import ROOT, noisy, snapshot, sources

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and resource limits")


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=ROOT, check=False)


SWEPT = ["png", "webdataset"]  # the others share their code, up to the writer


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(
    ("kind", "format", "stop", "step"),
    [
        *itertools.product(["stills", "clips"], SWEPT, ["kill"], [1]),
        *itertools.product(["stills", "clips"], SWEPT, ["full"], [5]),
        ("stills", "webp", "kill", 13),
        ("stills", "lmdb", "full", 7),
        ("stills", "pack", "kill", 7),
        ("clips", "tiff", "kill", 13),
        ("clips", "lmdb", "kill", 7),
        ("clips", "tfrecord", "kill", 7),
        ("clips", "pack", "full", 7),
    ],
)
def test_a_stop_at_any_moment(tmp_path, kind, format, stop, step):
    result = python("-m", "tests.generate.stopper", tmp_path, kind, format, stop, step)
    assert result.returncode == 0, result.stderr
    assert min(map(int, result.stdout.split())) > 20


def command_after(preamble, *arguments):
    return python("-c", f"{preamble}\nfrom srdata._cli import main\nmain()", "generate", *arguments)


@posix_only
def test_ctrl_c(tmp_path, out):
    src, pipeline = sources(tmp_path / "src", 40), srdata.Pipeline(recipes.dn(3))
    # The signal comes from the progress bar, so that its moment does not depend on timing.
    preamble = (
        "import signal, rich.progress as bars\n"
        "bars.Progress.update = lambda *_, completed=0, **__: completed == 5 and signal.raise_signal(signal.SIGINT)\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)"
    )
    result = command_after(preamble, src, out, "--recipe", "dn", "--workers", 2)
    assert result.returncode == 130
    assert "same command" in result.stderr
    assert "Traceback" not in result.stderr
    # No more than the bounded queue was begun, and none of that was lost.
    assert 5 <= srdata.generate(src, out, pipeline).reused <= 5 + 4
    srdata.generate(src, tmp_path / "unbroken", pipeline)
    assert snapshot(out) == snapshot(tmp_path / "unbroken")


@posix_only
@pytest.mark.parametrize("format", ["lmdb", "webdataset", "pack"])
def test_a_write_that_the_system_cuts_short(src, out, tmp_path, format):
    pipeline = srdata.Pipeline(recipes.bicubic(4))
    srdata.generate(src, tmp_path / "unbroken", pipeline, format=format)
    preamble = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    result = command_after(preamble, src, out, "--format", format)
    assert result.returncode == 2
    assert "same command" in result.stderr
    assert not (out / "manifest.jsonl").exists()
    assert srdata.generate(src, out, pipeline, format=format).reused == 6
    assert snapshot(out) == snapshot(tmp_path / "unbroken")


def test_a_worker_that_dies_of_an_error(src, out, tmp_path):
    calls = []

    def fail_once(image):
        calls.append(image)
        if len(calls) == 3:
            raise RuntimeError("the worker's own fault")
        return image

    pipeline = srdata.Pipeline([*noisy().transforms, T.Apply(fail_once)], allow_shift=True)  # no trial calls
    with pytest.raises(RuntimeError, match="own fault"):
        srdata.generate(src, out, pipeline, workers=1)
    assert srdata.generate(src, out, pipeline).reused >= 2
    srdata.generate(src, tmp_path / "unbroken", pipeline)
    assert snapshot(out) == snapshot(tmp_path / "unbroken")


def test_a_source_that_stopped_a_run_and_is_then_removed_leaves_no_file(tmp_path, out):
    src, calls = sources(tmp_path / "src", 2), []

    def fail_on_second_copy(image):
        calls.append(image)
        if len(calls) == 2:
            raise RuntimeError
        return image

    pipeline = srdata.Pipeline([*noisy().transforms, T.Apply(fail_on_second_copy)], allow_shift=True)  # no trial calls
    with pytest.raises(RuntimeError):
        srdata.generate(src, out, pipeline, copies=2, workers=1)
    assert (out / "hr/0_c0.png").exists()
    (src / "0.png").unlink()
    srdata.generate(src, out, pipeline, copies=2)
    assert list(snapshot(out / "hr")) == ["sub/1_c0.png", "sub/1_c1.png"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_number_of_workers_follows_affinity(src, out):
    code = (
        "import os, sys, threading, srdata\n"
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "threads = set()\n"
        "note = srdata.transforms.Apply(lambda image: threads.add(threading.get_ident()) or image)\n"
        "srdata.generate(*sys.argv[1:], srdata.Pipeline(note, allow_shift=True))\n"
        "print(len(threads))"
    )
    assert python("-c", code, src, out).stdout.strip() == "1"
