import importlib
import sys

import pytest


@pytest.mark.parametrize(("adapter", "package"), [("torch",) * 2, ("tf", "tensorflow"), ("albumentations",) * 2])
def test_a_missing_framework_says_what_to_install(adapter, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)  # Python's own way to mark a module as absent
    monkeypatch.delitem(sys.modules, f"srdata.{adapter}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf"pip install {package}.*srdata\[{adapter}\]"):
        importlib.import_module(f"srdata.{adapter}")
