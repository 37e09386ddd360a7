import codecs
import json
from pathlib import Path

import numpy as np
import pytest

from srdata import AlignmentError, Pipeline, recipes
from srdata import transforms as T
from srdata._pipeline.file import syntax
from srdata._pipeline.file.vocabulary import MAX_BYTES
from tests.pipeline_files.texts import from_text

SAMPLE = Path(__file__).with_name("version1.yaml")
HEAD = "version: 1\ntransforms:\n"
ROUNDED = {"parse_float": lambda text: float(f"{float(text):.10g}")}  # a power's last bit depends on the C library


def fault(text):
    with pytest.raises(ValueError, match=r"^mine\.yaml") as caught:
        from_text(text, "mine.yaml")
    return str(caught.value)


def test_a_version_1_file_means_what_it_always_did():
    blurs = [T.GaussianBlur((0.5, 2), isotropic=False), T.KernelBlur([[0, 1, 0], [1, 4, 1], [0, 1, 0]])]
    jpeg = T.JPEG(T.Choice([(30, 60), 95], weights=[2, 1]), subsampling="4:4:4", p=0.9)
    transforms = [
        T.RandomCrop(96),
        T.RandomFlip(),
        T.OneOf(blurs, [3, 1]),
        recipes.bicubic(2),
        T.RandomOrder([T.PoissonNoise(peak=T.LogUniform(100, 10000)), jpeg]),
        T.Gamma((0.9, 1.1), on="both"),
    ]
    assert Pipeline.load(SAMPLE) == Pipeline(transforms, seed=7, white_level=4095)


def test_a_version_1_file_draws_what_it_always_did():
    pipeline = Pipeline.load(SAMPLE)
    plans = [
        json.loads(pipeline.plan((200, 300, 3), np.uint16, index=index).to_json(), **ROUNDED) for index in range(6)
    ]
    stored = SAMPLE.with_name("version1.plans.jsonl").read_text().splitlines()
    assert plans == [json.loads(line, **ROUNDED) | {"version": 2} for line in stored]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("- JPEG", T.JPEG()),
        ("- JPEG:", T.JPEG()),
        ("- JPEG: null", T.JPEG()),
        ("- JPEG: {}", T.JPEG()),
        ("- JPEG: 50", T.JPEG(50)),
        ("- JPEG: '50'", T.JPEG(50)),
        ("- JPEG: 050", T.JPEG(50)),
        ("- JPEG: [50, 60]", T.JPEG((50, 60))),
        ("- JPEG: {Choice: [50, 60]}", T.JPEG(T.Choice(50, 60))),
        (
            "- JPEG:\n    quality:\n      - 50\n      - 60\n    subsampling: 4:4:4",
            T.JPEG((50, 60), subsampling="4:4:4"),
        ),
        ('- {"JPEG": {"quality": 50}}', T.JPEG(50)),
        ("- GaussianNoise: 1e-3", T.GaussianNoise(0.001)),
        ("- GaussianNoise: [.5, +2.E1]", T.GaussianNoise((0.5, 20))),
        ("- GaussianNoise: {clip: False}", T.GaussianNoise(clip=False)),
        ("- GaussianNoise: {clip: no}", T.GaussianNoise(clip=False)),
        ("- GaussianNoise: {LogUniform: {high: 9, low: 1}}", T.GaussianNoise(T.LogUniform(1, 9))),
        ("- Gray: {on: both}", T.Gray(on="both")),
        ("- Downscale: {scale: 2, kernel: [area, bicubic]}", T.Downscale(2, kernel=T.Choice("area", "bicubic"))),
        ("- OneOf: [Clip, JPEG: 50]", T.OneOf([T.Clip(), T.JPEG(50)])),
        (
            "- Compose: [&jpeg {JPEG: &low [9, 20]}, *jpeg, WebP: *low]",
            T.Compose([T.JPEG((9, 20))] * 2 + [T.WebP((9, 20))]),
        ),
        ("- realesrgan", recipes.realesrgan()),
    ],
)
def test_short_forms(lines, expected):
    assert from_text(HEAD + lines, "text").transforms == (expected,)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "  \n\n").encode(),
        lambda text: text.replace("\n", "\t\n").encode(),
        lambda text: text.replace(": ", ":\t").replace("\n", "\t# a note\n").encode(),
        lambda text: f"%YAML 1.2\n---\n# größer\n{text}...".encode(),
        lambda text: text.replace(" ", "\xa0").encode(),
        lambda text: text.rstrip().encode(),
    ],
)
def test_files_as_editors_save_them(saved, tmp_path):
    path = tmp_path / "größer.yaml"
    path.write_bytes(saved(SAMPLE.read_text()))
    assert Pipeline.load(path) == Pipeline.load(SAMPLE)


@pytest.mark.parametrize(
    ("lines", "place", "words"),
    [
        ("- Clip\n- GausianBlur: 1", "4, column 3", "'GausianBlur' is not a transform or a recipe. Did you mean 'Gaus"),
        ("- jpeg", "3, column 3", "Did you mean 'JPEG'?"),
        ("- os.system: ls", "3, column 3", "Use one of: BC1"),
        ("- Apply: {fn: print}", "3, column 3", "holds no code"),
        ("- JPEG: {qualty: 3}", "3, column 10", "'qualty' is not a key of JPEG. Did you mean 'quality'?"),
        ("- JPEG: {quality:3}", "3, column 10", "Put a space after the colon"),
        ("- JPEG: {p: 0,5}", "3, column 15", "A decimal is written 0.5"),
        ("- JPEG: {p: 1, p: 0}", "3, column 16", "p is given twice"),
        ("- JPEG:\n    p: 1\n    quality: 0", "5, column 14", "quality is 0. Give a whole number from 1 to 100"),
        ("- JPEG: [90, 30]", "3, column 9", "reversed range"),
        ("- JPEG: (30, 90)", "3, column 9", "Use square ones"),
        ("- JPEG: {quality: (30, 90)}", "3, column 24", "Use square ones"),
        ("- JPEG: {quality: }", "3, column 10", "quality has no value"),
        ("- Clip\nseed:", "4, column 1", "seed has no value"),
        ("- JPEG:\n  quality: 30", "4, column 3", "indent its arguments further"),
        ("- JPEG: {quality: {Choise: [1, 2]}}", "3, column 20", "Did you mean 'Choice'?"),
        ("- JPEG: {quality: {Choice: [1, 2], weights: [1, 2]}}", "3, column 19", "{values: [...], weights: [...]}"),
        ("- Gamma: {LogUniform: [1, 2, 3]}", "3, column 11", "LogUniform needs low and high"),
        ("- Gamma: .nan", "3, column 10", "gamma is '.nan'"),
        ("- Gamma: 1e999", "3, column 10", "gamma is inf"),
        ("- Downscale", "3, column 3", "Downscale needs scale. Write `Downscale: {scale: ...}`"),
        ("- RandomFlip: true", "3, column 15", "takes only named arguments"),
        ("- OneOf: JPEG", "3, column 10", "a list of transforms belongs here"),
        ("- [Clip]", "3, column 3", "a transform is one"),
        ("- Clip\nsead: 1", "4, column 1", "Did you mean 'seed'?"),
        ("- Clip\nseed: -1", "4, column 7", "seed is -1"),
        ("- JPEG: {quality: [1, 2\n- Clip", "4, column 7", "not valid YAML (from line 3"),
        ("\t- Clip", "3, column 1", "holds a tab"),
        ("- Clip\n```", "4, column 1", "Markdown fence"),
        ("- MotionBlur: {angle: −5}", "3, column 23", "long dash"),
        ("- Gray: {on: “both”}", "3, column 14", "curly quote"),
        ("- Clip\n---\nversion: 1", "4, column 1", "expected a single document"),
        ('- "\\UFFFFFFFF"', "3, column 6", "not valid YAML"),
        ("- Clip\0", "3", "is not text"),
        ("- *blur", "3, column 3", "*blur names nothing"),
        ("- &loop {Compose: [*loop]}", "3, column 20", "*loop names nothing that ends above it"),
        ("- !!python/object/apply:os.getcwd []", "3, column 3", "holds no tags"),
        ("- JPEG: !!str 50", "3, column 9", "no tags, such as '!!str'"),
        ("- !include other.yaml", "3, column 3", "no tags, such as '!include'"),
    ],
)
def test_a_fault_has_its_place_and_remedy(lines, place, words):
    message = fault(HEAD + lines)
    assert message.startswith(f"mine.yaml, line {place}:")
    assert words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("# only a note\n---\n", "is empty"),
        ("- JPEG", "Its keys are: version"),
        ("transforms: []", "Add `version: 1`"),
        ("version: 1", "transforms is missing"),
        ("version: one\ntransforms: []", "version is 'one'"),
        ("version: 2\nstages: []", "version is 2, and this srdata reads up to 1. Upgrade"),
    ],
)
def test_faults_of_the_whole_file(text, words):
    assert words in fault(text)


def test_a_shift_is_an_alignment_error_unless_it_is_allowed():
    text = HEAD + "- Downscale: {scale: 4, like: tf1}\n"
    with pytest.raises(AlignmentError, match=r"mine\.yaml: Downscale.*-1\.5"):
        from_text(text, "mine.yaml")
    assert from_text(text + "allow_shift: true", "mine.yaml").plan((8, 8)).shift == (-1.5, -1.5)


def test_an_alias_bomb_is_refused_before_it_is_expanded():
    levels = [f"- &a{n + 1} {{Compose: [{', '.join([f'*a{n}'] * 9)}]}}" for n in range(30)]
    assert "more than 300,000 values" in fault(HEAD + "\n".join(["- &a0 Clip", *levels]))
    assert "more than 2,000 transforms" in fault(HEAD + "\n".join(["- &a0 Clip", *levels[:4]]))


def test_a_long_list_is_refused_while_it_is_read(monkeypatch):
    monkeypatch.setattr(syntax, "MAX_VALUES", 100)
    assert "line 100, column 3: the file holds more than 100 values" in fault("- 1\n" * 100 + "[ unread")


@pytest.mark.parametrize(
    "lines",
    [
        "- " + "[" * 100_000,
        "- " + "{Compose: [" * 5000,
        "- " * 100_000,
        "- JPEG: " + "{Choice: [" * 60 + "50" + "]}" * 60,
        "- &a0 Clip\n" + "".join(f"- &a{n + 1} {{Compose: [*a{n}]}}\n" for n in range(300)),
    ],
    ids=["brackets", "transforms", "dashes", "choices", "aliases"],
)
def test_deep_nesting_is_refused(lines):
    assert "nests more than 96 levels deep" in fault(HEAD + lines)


def test_a_huge_word_gives_a_short_message():
    assert len(fault(HEAD + "- Gamma: " + "9" * 20_000 + "x")) < 200
    assert len(fault(HEAD + "- Gamma: " + "9" * 20_000)) < 200


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "other.yaml").write_bytes(b"#" * (MAX_BYTES + 1))
    with pytest.raises(ValueError, match=r"other\.yaml.*is larger than"):
        Pipeline.load(tmp_path / "other.yaml")


def test_a_comment_in_windows_1252_does_no_harm(tmp_path):
    (tmp_path / "other.yaml").write_bytes(b"version: 1\n# gr\xf6\xdfer\ntransforms: [Gray]")
    assert Pipeline.load(tmp_path / "other.yaml") == Pipeline(T.Gray())


def test_the_manual_shows_a_file_that_loads_and_the_messages_that_appear():
    page = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
    example = page.split("```yaml\n")[1].split("```")[0]
    assert from_text(example, "mine.yaml").plan((300, 300, 3), index=0).lr_shape == (64, 64, 3)
    assert fault(example.replace("GaussianBlur", "GausianBlur")) in page
    assert fault(example.replace("[30, 95]", "[95, 30]")) in page
