"""What the command line says when it is given the wrong thing."""

import subprocess
import sys

import numpy as np

import srdata
from srdata import recipes


def test_score_refuses_a_generated_dataset_in_one_line(tmp_path):
    srdata.write_image(tmp_path / "a.png", np.zeros((16, 16, 3), np.uint8))
    out = tmp_path / "out"
    srdata.generate(tmp_path / "a.png", out, [srdata.Pipeline(recipes.bicubic(scale)) for scale in (2, 4)])
    command = [sys.executable, "-m", "srdata", "score", str(out), "--scale", "4"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.strip().splitlines() == [
        f"Error: {out} holds pairs. Give a set of single images here, such as one folder of them."
    ]
