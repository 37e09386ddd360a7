import re
from pathlib import Path

import pytest

from tests.forking import run_script


@pytest.mark.slow
def test_the_example_keeps_the_sound_pictures_and_beats_bicubic(tmp_path):
    printed = run_script(Path(__file__).parents[2] / "examples" / "scraped_to_table.py", tmp_path)
    assert (tmp_path / "keep.txt").read_text().splitlines()[1:] == [f"scraped/{number}.png" for number in range(5)]
    bicubic, ours = (float(re.search(rf"\| {name} +\| +\**([\d.]+)", printed)[1]) for name in ("Bicubic", "Ours"))
    assert ours > bicubic + 1
