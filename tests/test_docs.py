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
from tests import docs_files
from tests.forking import run_script
from tests.marks import slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW_PAGES = ("cameras.md", "trainers.md", "tensorflow.md")  # they fit recipes, or load several frameworks


def program(page):
    """A page's Python blocks and `srdata` commands as one script, in their order."""
    parts = []
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "python":
            parts.append(code)
        else:
            commands = [shlex.split(line, comments=True) for line in code.splitlines() if line.startswith("srdata ")]
            parts += [f"from tests.docs_files import run\nrun({command!r})\n" for command in commands]
    return "\n".join(parts)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(1, 5):
        srdata.write_image(folder / f"{number:04}.png", dead_leaves((480, 640), seed=number))
    return folder


@pytest.fixture
def workspace(photos, tmp_path):
    shutil.copytree(photos, tmp_path / "photos")
    return tmp_path


@pytest.mark.parametrize(
    "page",
    [slow(page) if page.name in SLOW_PAGES else page for page in PAGES if program(page)],
    ids=lambda page: page.name,
)
def test_examples_run(page, workspace):
    docs_files.prepare(page.stem, workspace)
    (workspace / "page.py").write_text(program(page), "utf-8")
    run_script("page.py", cwd=workspace)


def test_the_code_names_only_pages_that_exist():
    sources = [path for folder in ("srdata", "examples", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    named = {name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text("utf-8"))}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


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
    exported = [getattr(module, each) for each in module.__all__]
    members = [
        getattr(kind, each) for kind in filter(inspect.isclass, exported) for each in vars(kind) if each[0] != "_"
    ]
    for function in filter(inspect.isfunction, (getattr(each, "fget", each) for each in exported + members)):
        returned = inspect.get_annotations(function, eval_str=True).get("return")
        for kind in typing.get_args(returned) or [returned]:
            if getattr(kind, "__module__", "").startswith("srdata."):
                assert kind.__name__ in {*srdata.__all__, *T.__all__, *module.__all__}, function.__qualname__


def test_the_api_reference_is_current():
    from docs import api

    for page, text in api.PAGES.items():
        assert page.read_text("utf-8") == text(), "Run `python -m docs.api`."
