"""Running a script in a process of its own, without importing the frameworks again for each."""

import atexit
import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
# Nothing of srdata is imported beforehand, so a script still has to import all that it uses.
_IMPORTED = ["torch", "tensorflow", "keras"]


def run_script(path, *arguments, cwd="."):
    """What the script printed, on either stream. It must succeed."""
    context = multiprocessing.get_context(_METHOD)
    context.set_forkserver_preload(_IMPORTED)
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        process = context.Process(target=_run, args=([str(path), *map(str, arguments)], cwd, log))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        printed = log.read_text("utf-8")
    assert process.exitcode == 0, printed[-4000:]
    return printed


def _run(argv, cwd, log):
    multiprocessing.set_start_method(None, force=True)  # the platform's own, as in a new interpreter
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    os.chdir(cwd)
    sys.argv = argv
    sys.path.insert(0, str(Path(argv[0]).resolve().parent))
    runpy.run_path(argv[0], run_name="__main__")
    atexit._run_exitfuncs()  # multiprocessing would leave without them
