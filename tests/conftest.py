import gc
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

# Set before any library is imported: no test may reach the network.
os.environ.update(
    NO_ALBUMENTATIONS_UPDATE="1",
    RAY_USAGE_STATS_ENABLED="0",
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    TF_CPP_MIN_LOG_LEVEL="2",
    AWS_EC2_METADATA_DISABLED="true",
    XDG_CACHE_HOME=str(Path(__file__).parents[1] / ".pytest_cache" / "user"),  # for the index of headers
)
os.environ.setdefault(
    "SRDATA_KERNEL_CACHE",
    os.environ["XDG_CACHE_HOME"],  # it stays when a test moves that
)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, on the core of another test
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # and so do torch's


def pytest_itemcollected(item):
    """A spawned worker imports its framework anew, which takes seconds."""
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(isinstance(value, str) and value == "spawn" for value in values):
        item.add_marker(pytest.mark.slow)


def pytest_collection_modifyitems(items):
    """Start the tests with a time limit of their own first, so that no core is left to end on one of them alone."""
    items.sort(key=lambda item: item.get_closest_marker("timeout") is None)


def pytest_collection_finish():
    """The frameworks are imported by now. Every full garbage collection would walk through their objects again."""
    gc.freeze()


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public files that srdata is held against."""
    folder = os.environ.get("SRDATA_REFERENCE_DATA")
    if not folder:
        pytest.skip("SRDATA_REFERENCE_DATA does not name a folder of reference files (see CONTRIBUTING.md)")
    return Path(folder).resolve()


@pytest.fixture
def told(caplog):
    """A function that gives the warnings that users have been given since it was last called."""

    def take():
        messages = [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
        caplog.clear()
        return messages

    return take


@pytest.fixture(scope="session")
def cli():
    """Run the command line. It gets a process of its own only for options of `subprocess.run`, such as `env`."""

    def run(*arguments, cwd=".", **options):
        command = ["srdata", *map(str, arguments)]
        if options:
            return subprocess.run(
                [sys.executable, "-m", *command], cwd=cwd, capture_output=True, encoding="utf-8", check=False, **options
            )
        return run_in_this_process(command, cwd)

    return run


def run_in_this_process(command, cwd):
    from srdata._cli import main

    # CliRunner takes an app, but it is `main` that turns errors into messages and statuses.
    app = typer.Typer()
    app.command()(main)
    log = logging.getLogger("srdata")
    level = log.level
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(cwd)
        patch.setattr(sys, "argv", command)
        patch.setattr(log, "handlers", [])
        patch.setattr(log, "propagate", False)
        try:
            result = CliRunner().invoke(app, catch_exceptions=False)
        finally:
            log.setLevel(level)
    return subprocess.CompletedProcess(command, result.exit_code, result.stdout, result.stderr)
