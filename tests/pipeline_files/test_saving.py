import re

import numpy as np
import pytest
import yaml

from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata._pipeline import file
from tests.pipeline_files.examples import EXAMPLES
from tests.pipeline_files.texts import from_text, to_text

NOT_IN_FILES = {"Apply", "Rng", "Transform"}


def test_the_examples_cover_every_name():
    words = set(re.findall(r"\w+", " ".join(to_text(Pipeline(each)) for each in EXAMPLES)))
    assert {*T.__all__, *recipes.__all__} - words == NOT_IN_FILES


@pytest.mark.parametrize("transform", EXAMPLES, ids=lambda each: repr(each)[:40])
def test_round_trip(transform, tmp_path):
    pipeline = Pipeline(transform, seed=3)
    pipeline.save(tmp_path / "saved.yaml")
    loaded = Pipeline.load(tmp_path / "saved.yaml")
    assert loaded == pipeline
    assert to_text(loaded) == (tmp_path / "saved.yaml").read_text()
    needs_frames = isinstance(transform, (T.RandomFrames, T.DownscaleFrames, T.MiddleFrame, T.Interlace))
    shape = (9, 96, 120, 3) if needs_frames else (96, 120, 3)
    for index in range(3):
        assert loaded.plan(shape, index=index).to_json() == pipeline.plan(shape, index=index).to_json()


@pytest.mark.parametrize("flow", [False, True])
def test_a_saved_file_survives_a_yaml_1_1_tool(flow):
    for transform in EXAMPLES:
        pipeline = Pipeline(transform)
        rewritten = yaml.safe_dump(yaml.safe_load(to_text(pipeline)), default_flow_style=flow)
        assert from_text(rewritten, "rewritten") == pipeline


@pytest.mark.parametrize(
    "settings",
    [{}, {"seed": 0}, {"seed": 2**64 - 1}, {"white_level": 4095}, {"white_level": 1e-5, "allow_shift": True}],
)
def test_settings_are_kept(settings):
    pipeline = Pipeline([], **settings)
    assert from_text(to_text(pipeline), "text") == pipeline


def test_a_saved_file_reads_as_a_person_would_write_it():
    blur = T.OneOf([T.KernelBlur([[0, 1, 0], [1, 4, 1]]), T.MotionBlur(5)], [3, 1], p=0.5)
    noise = T.Compose([T.PoissonNoise(peak=T.LogUniform(10, 1e4)), T.JPEG(90, subsampling="4:4:4")])
    assert to_text(Pipeline([blur, recipes.bd(3), noise, T.RandomFlip()], seed=1)).splitlines() == [
        "version: 1",
        "seed: 1",
        "transforms:",
        "- OneOf:",
        "    weights: [3, 1]",
        "    p: 0.5",
        "    transforms:",
        "    - KernelBlur:",
        "        kernel:",
        "        - [0.0, 1.0, 0.0]",
        "        - [1.0, 4.0, 1.0]",
        "    - MotionBlur:",
        "        length: 5",
        "        angle: [-180, 180]",
        "- bd: {scale: 3}",
        "- Compose:",
        "  - PoissonNoise:",
        "      gain: 1.0",
        "      peak:",
        "        LogUniform: [10, 10000.0]",
        "  - JPEG: {quality: 90, subsampling: '4:4:4'}",
        "- RandomFlip",
    ]


class Haze(T.Transform):
    def draw(self, rng):
        return T.Contrast(0.5)


class JPEG(T.JPEG):
    """Has a built-in's name, and would come back as the built-in."""


@pytest.mark.parametrize("transform", [T.Apply(np.copy), Haze(), JPEG(), T.OneOf([T.Clip(), Haze()])])
def test_code_is_not_saved(transform, tmp_path):
    path = tmp_path / "kept.yaml"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="cannot be saved, since a pipeline file holds no code"):
        Pipeline(transform).save(path)
    assert path.read_text() == "earlier"


def test_what_could_not_be_loaded_is_not_saved(tmp_path, monkeypatch):
    nested = T.Clip()
    for _ in range(40):
        nested = T.Compose([nested], p=0.5)
    with pytest.raises(ValueError, match=r"not saved, since it could not be loaded again.*levels deep"):
        Pipeline(nested).save(tmp_path / "deep.yaml")
    monkeypatch.setattr(file, "MAX_BYTES", 500)
    with pytest.raises(ValueError, match=r"not saved.*500 bytes"):
        Pipeline(T.KernelBlur(np.ones((15, 15)))).save(tmp_path / "large.yaml")
    assert not list(tmp_path.iterdir())


def test_a_subclass_loads_as_itself(tmp_path):
    class Mine(Pipeline):
        pass

    Pipeline(T.Clip()).save(tmp_path / "clip.yaml")
    assert type(Mine.load(tmp_path / "clip.yaml")) is Mine
