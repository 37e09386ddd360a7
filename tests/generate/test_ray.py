"""The same jobs on Ray. Every node is on loopback, and asks nothing of any other host."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import srdata
from tests.generate.support import FORMATS, ROOT, bicubic, clip, noisy, put_clip, snapshot, sources

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="Ray's clusters are experimental on Windows"),
]


@pytest.fixture
def environment():
    """Ray's files go to a folder of their own, whose path is short enough for its sockets."""
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        others = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        yield others | {"RAY_TMPDIR": folder, "HOME": folder}


def test_two_nodes_of_which_one_is_killed(tmp_path, environment):
    from tests.generate.ray_cluster import OPTIONS, pipeline_with

    src = sources(tmp_path / "src", 4)
    put_clip(tmp_path / "footage", "a", clip())
    command = [sys.executable, "-m", "tests.generate.ray_cluster", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment, timeout=500)
    assert result.returncode == 0, result.stderr

    for format in FORMATS:
        srdata.generate(src, tmp_path / f"local-{format}", noisy(), format=format, **OPTIONS)
        assert snapshot(tmp_path / format) == snapshot(tmp_path / f"local-{format}")

    srdata.generate(srdata.open_clips(tmp_path / "footage"), tmp_path / "local-clips", noisy(), **OPTIONS)
    assert snapshot(tmp_path / "clips") == snapshot(tmp_path / "local-clips")

    harmless = pipeline_with(lambda image: image)
    srdata.generate(src, tmp_path / "local", harmless, **OPTIONS)
    assert snapshot(tmp_path / "node-killed") == snapshot(tmp_path / "local")

    assert "sub/3.png lost its worker on every try" in result.stdout
    assert srdata.generate(src, tmp_path / "worker-killed", harmless, **OPTIONS).reused == 3
    assert snapshot(tmp_path / "worker-killed") == snapshot(tmp_path / "local")


def test_a_local_ray_from_the_command_line(cli, src, out, tmp_path, environment):
    result = cli("generate", src, out, "--ray", "--workers", 1, env=environment)
    assert result.returncode == 0, result.stderr
    srdata.generate(src, tmp_path / "threads", bicubic())
    assert snapshot(out) == snapshot(tmp_path / "threads")
    logs = {path.name for path in Path(environment["RAY_TMPDIR"]).glob("ray/session_2*/logs/*")}
    assert "raylet.out" in logs
    assert "dashboard.log" not in logs  # that process would have asked which cloud it is on


def test_curate_on_ray(cli, src, tmp_path, environment):
    for name, options in {"ray": ["--ray", "--workers", 1], "threads": []}.items():
        outputs = tmp_path / f"{name}.txt", "--csv", tmp_path / f"{name}.csv"
        result = cli("curate", src, *outputs, *options, env=environment | {"XDG_CACHE_HOME": str(tmp_path / name)})
        assert "Wrote" in result.stdout, result.stderr
    assert (tmp_path / "ray.csv").read_bytes() == (tmp_path / "threads.csv").read_bytes()
    assert any(Path(environment["RAY_TMPDIR"]).glob("ray/session_2*/logs/raylet.out"))
