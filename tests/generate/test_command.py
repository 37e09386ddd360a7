"""`srdata generate`."""

import re

import pytest

import srdata
from srdata import recipes
from srdata._generate.writers import FORMATS
from tests.generate.support import bicubic, command, noisy, snapshot


def test_options_reach_the_generator(cli, src, out, tmp_path):
    options = {"copies": 2, "tile": 36, "stride": 12, "skip_flat": 1, "small": "pad", "mode": "gray"}
    options |= {"format": "webdataset", "file_size": 0.01, "workers": 2}
    flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
    result = cli("generate", src, out, "--recipe", "dn", "--scale", "2,3", "--seed", 5, *flags)
    pipelines = [srdata.Pipeline(recipes.dn(scale), seed=5) for scale in (2, 3)]
    report = srdata.generate(src, tmp_path / "python", pipelines, **options)
    assert (result.returncode, result.stdout) == (0, f"{report}\n")
    assert snapshot(out) == snapshot(tmp_path / "python")


def test_a_pipeline_file_in_shards_and_a_dry_run(cli, src, out, tmp_path):
    noisy().save(tmp_path / "mine.yaml")
    command = "generate", src, out, "--recipe", tmp_path / "mine.yaml"
    assert "Would make 6 pairs from 6 images" in cli(*command, "--dry-run").stdout
    assert not out.exists()
    assert "This was shard 1/2" in cli(*command, "--shard", "1/2").stdout
    assert srdata.generate(src, out, noisy(), shard="2/2").finished


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("SRC OUT", False),
        ("SRC OUT --ray", True),
        ("--ray SRC OUT", True),
        ("SRC OUT --ray --workers 2", True),
        ("SRC OUT --ray head:6379", "head:6379"),
        ("--ray auto SRC OUT", "auto"),
        ("SRC --ray ray://head:10001 OUT", "ray://head:10001"),
        ("SRC OUT --ray=head:6379", "head:6379"),
    ],
)
def test_ray_takes_an_address_or_none(words, expected, monkeypatch):
    calls = []
    monkeypatch.setattr(srdata, "generate", lambda src, out, *_, ray, **__: calls.append((src, str(out), ray)))
    assert command("generate", *words.split()).exit_code == 0
    assert calls == [("SRC", "OUT", expected)]


def test_a_bad_file_is_listed_as_text_and_the_status_is_1(cli, src, out):
    (src / "[bold]x[_].png").write_bytes(b"no image")
    result = cli("generate", src, out)
    assert result.returncode == 1
    assert "6 pairs from 6 images" in result.stderr
    assert "  [bold]x[_].png starts with" in result.stderr
    (src / "[bold]x[_].png").unlink()
    assert srdata.generate(src, out, bicubic()).reused == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--scale", "2;3"], "--scale is '2;3'"), (["extra"], "unexpected extra arg"), (["--tile", 30], "Use 28 or 32")],
)
def test_a_refusal_has_status_2(cli, src, out, arguments, message):
    result = cli("generate", src, out, *arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_the_help_names_every_format(cli):
    words = re.findall(r"\w+", re.search(r"--format(.*?)\[default", cli("generate", "--help").stdout, re.S)[1])
    for name in FORMATS:
        assert name in words and f'"{name}"' in srdata.generate.__doc__
