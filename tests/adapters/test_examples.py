import re
from pathlib import Path

import pytest

from srdata._showcase.pictures import dead_leaves
from tests.adapters.common import write_folder
from tests.forking import run_script

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("train_*.py")))
def test_the_example_learns(name, tmp_path):
    with_folder = name not in ("train_keras.py", "train_video.py")  # which then draw their own pictures
    folders = [write_folder(tmp_path / "photos", [dead_leaves((120, 160), seed=0)])] if with_folder else []
    first, _, last = map(float, re.findall(r"loss (\S+)", run_script(EXAMPLES / name, *folders)))
    assert last < 0.7 * first
