import pytest

from tests.generate.support import sources


@pytest.fixture
def src(tmp_path):
    return sources(tmp_path / "src")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
