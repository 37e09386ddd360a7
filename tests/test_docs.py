"""The docs' code runs, their links lead somewhere, and the reference covers what is public."""

import ast
import doctest
import importlib
import inspect
import re
import shlex
import shutil
import typing
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata._showcase.pictures import dead_leaves
from tests.forking import run_script
from tests.marks import slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(1, 5):
        srdata.write_image(folder / f"{number:04}.png", dead_leaves((480, 640), seed=number))
    return folder


@pytest.fixture
def workspace(photos, tmp_path):
    shutil.copytree(photos, tmp_path / "photos")
    shutil.copytree(ROOT / "transforms", tmp_path / "transforms")
    return tmp_path


@pytest.mark.parametrize(
    "page",
    [slow(page) if page.name in ("cameras.md", "layers.md") else page for page in PAGES if blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_python_blocks_run(page, workspace):
    code = "\n".join(blocks(page, "python"))
    (workspace / "page.py").write_text(code, "utf-8")
    printed = run_script("page.py", cwd=workspace)
    # A comment beside a print that begins with a bracket or a call is what it prints.
    for quoted in re.findall(r"^ *print\(.*\)  # (\w*\(.*?)(?: \.\.\.)?$", code, re.M):
        assert quoted in printed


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


def documented_examples():
    """The module and the name of each function or class whose docstring has an example. Nothing is imported."""
    for path in sorted((ROOT / "srdata").rglob("*.py")):
        text = path.read_text("utf-8")
        for node in ast.walk(ast.parse(text)) if ">>> " in text else ():
            if isinstance(node, (ast.FunctionDef, ast.ClassDef)) and ">>> " in (ast.get_docstring(node) or ""):
                module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
                yield pytest.param(module, ast.get_docstring(node), id=f"{module}.{node.name}")


@pytest.mark.parametrize(("module", "docstring"), list(documented_examples()))
def test_docstring_examples_hold(module, docstring, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    names = {**vars(importlib.import_module(module)), "srdata": srdata, "T": T, "recipes": recipes, "np": np}
    examples = doctest.DocTestParser().get_doctest(docstring, names, module, None, None)
    result = doctest.DocTestRunner(verbose=False).run(examples)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("name", ["srdata", "srdata.torch"])
def test_the_types_that_functions_return_are_exported(name):
    module = importlib.import_module(name)
    for function in filter(inspect.isfunction, (getattr(module, each) for each in module.__all__)):
        returned = inspect.get_annotations(function, eval_str=True)["return"]
        for kind in typing.get_args(returned) or [returned]:
            if getattr(kind, "__module__", "").startswith("srdata."):
                assert kind.__name__ in {*srdata.__all__, *module.__all__}, function.__name__


def test_the_api_reference_is_current():
    from docs import api

    for page, text in api.PAGES.items():
        assert page.read_text("utf-8") == text(), "Run `python -m docs.api`."
