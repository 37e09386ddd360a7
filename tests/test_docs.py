"""The docs' code runs, their links lead somewhere, and the reference covers what is public."""

import doctest
import importlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import srdata
from srdata._showcase.pictures import dead_leaves

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "photos").mkdir()
    for number in range(1, 5):
        srdata.write_image(tmp_path / f"photos/{number:04}.png", dead_leaves((480, 640), seed=number))
    shutil.copytree(ROOT / "transforms", tmp_path / "transforms")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_blocks_run(page, workspace):
    (workspace / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    run = subprocess.run([sys.executable, "page.py"], cwd=workspace, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr[-4000:]


def test_the_readmes_commands_run(workspace, cli):
    lines = [line for block in blocks(PAGES[0], "sh") for line in block.splitlines() if line.startswith("srdata ")]
    assert len(lines) >= 4
    for line in lines:
        run = cli(*shlex.split(line, comments=True)[1:], cwd=workspace)
        assert run.returncode == 0, (line, run.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], anchor


def test_docstring_examples_hold():
    paths = [path for path in (ROOT / "srdata").rglob("*.py") if ">>> " in path.read_text("utf-8")]
    for path in paths:
        result = doctest.testmod(importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)))
        assert result.attempted and not result.failed, path
    assert paths


def test_the_api_reference_is_current():
    from docs import api

    assert api.PAGE.read_text("utf-8") == api.text(), "Run `python -m docs.api`. A released name must never change."
