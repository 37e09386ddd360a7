import re
from pathlib import Path

import pytest

import srdata
from tests.forking import run_script

ROOT = Path(__file__).parents[2]


def run(example, *arguments):
    return run_script(ROOT / "examples" / example, *arguments)


@pytest.mark.slow
def test_shifted_pairs_train_a_network_that_is_worse_than_bicubic(tmp_path):
    pytest.importorskip("torch")
    printed = run("cost_of_a_shift.py", "--quick", "--picture", tmp_path / "lines.png")
    bicubic, aligned, shifted, only_aliased = map(float, re.findall(r"([\d.]+) dB", printed))
    assert aligned > bicubic > shifted + 1 and only_aliased > shifted + 1
    assert srdata.read_image(tmp_path / "lines.png").std() > 30


@pytest.mark.slow
def test_the_table_in_the_docs_is_what_the_audit_finds(tmp_path):
    published = (ROOT / "docs" / "resize.md").read_text(encoding="utf-8")
    page = tmp_path / "page.md"
    page.write_text(published, encoding="utf-8")
    printed = run("audit_resizers.py", "--only", "PIL", "cv2", "--update", page)
    assert len(re.findall(r"^\| (Pillow|OpenCV) ", printed, re.M)) == 12
    rows = [line for line in page.read_text(encoding="utf-8").splitlines() if re.match(r"\| (Pillow|OpenCV) ", line)]
    assert len(rows) == 3 and set(rows) <= set(published.splitlines())
