import re
import subprocess
import sys
from pathlib import Path

import pytest

from srdata._showcase.pictures import dead_leaves
from tests.adapters.common import write_folder

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("train_*.py")))
def test_the_example_learns(name, tmp_path):
    with_folder = name != "train_keras.py"  # which then draws its own pictures
    folders = [write_folder(tmp_path / "photos", [dead_leaves((120, 160), seed=0)])] if with_folder else []
    done = subprocess.run([sys.executable, EXAMPLES / name, *folders], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    first, _, last = map(float, re.findall(r"loss (\S+)", done.stdout))
    assert last < 0.7 * first
