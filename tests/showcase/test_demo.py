import shutil

import numpy as np
import pytest

import srdata
from srdata._showcase.demo import FIGURE, run_demo


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def first_run(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = cli("demo", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "srdata-demo", done.stdout


@pytest.fixture
def earlier(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "demo")


def test_the_demo_makes_pairs_and_measures_them(first_run):
    out, said = first_run
    aligned, shifted = srdata.open_source(out / "aligned"), srdata.open_source(out / "shifted")
    assert len(aligned) == len(shifted) == 4
    for (hr, lr), (_, shifted_lr) in zip(aligned, shifted, strict=True):
        np.testing.assert_array_equal(lr, srdata.resize(hr, factor=1 / 4))
        np.testing.assert_array_equal(shifted_lr, srdata.resize(hr, factor=1 / 4, grid="origin"))
    assert "aligned, and measured a shift of (0.00, 0.00)" in said
    assert "shifted, and measured a shift of (-1.50, -1.50)" in said
    assert srdata.read_image(out / FIGURE).shape[2] == 3


def test_a_second_run_gives_the_same_pictures_and_keeps_other_files(earlier):
    (earlier / "notes.txt").write_text("mine")
    before = contents(earlier)
    (earlier / FIGURE).unlink()
    run_demo(earlier, print)
    after = contents(earlier)
    assert all(after[path] == data for path, data in before.items() if path.suffix in (".png", ".txt"))


@pytest.mark.parametrize("name", [FIGURE, "pictures/text.png"])
def test_a_picture_of_the_users_is_not_replaced(name, earlier):
    srdata.write_image(earlier / name, np.zeros((8, 8), np.uint8))
    before = contents(earlier)
    with pytest.raises(FileExistsError, match="not a picture that srdata drew"):
        run_demo(earlier, print)
    assert contents(earlier) == before


def test_a_folder_in_other_use_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(ValueError, match=r"holds thesis\.tex, and is no earlier demo"):
        run_demo(tmp_path, print)
    with pytest.raises(ValueError, match="is a file"):
        run_demo(tmp_path / "thesis.tex", print)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]
