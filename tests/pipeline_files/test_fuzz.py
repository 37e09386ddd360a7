"""Whatever a file holds, loading gives a pipeline that saves again, or a short ValueError that names the file."""

import contextlib
import random
import re
import tracemalloc
from pathlib import Path

from srdata import Pipeline
from srdata._pipeline.file.vocabulary import RANGES, TRANSFORMS
from tests.pipeline_files.examples import EXAMPLES
from tests.pipeline_files.texts import from_text, to_text

ROUNDS = 1200
TEXTS = [
    Path(__file__).with_name("version1.yaml").read_text(),
    *(text for each in EXAMPLES if len(text := to_text(Pipeline(each))) < 600),
]
VALUES = [
    *("0", "-1", "1", "2", "3", "255", "0.5", "1e-320", "1e299", "1e999", str(2**64), ".nan"),
    *("true", "null", "''", "x", "both", "[]", "{}", "[[]]", "[[[]]]"),
    *("[1]", "[2, 1]", "[1, 2]", "[0, 0]", "[[1, 2], [3]]", "[[1, -1]]", "[a, b]", "[null, 1]", "[[1], 2]", "[Clip]"),
    *("{Choice: []}", "{Choice: [[]]}", "{Choice: x}", "{Choice: [1, x]}", "{LogUniform: [1, 2]}", "{[1]: 2}"),
    *("{Choice: {values: [1], weights: 1}}", "[{Choice: [1]}, 2]", "{LogUniform: [1e-320, 1]}", "9" * 300),
]
MARKS = [*"[]{}:,-#&*!|>'\"%?\\\n\t\r \0\x85\ufeff\ud800", "&a ", "*a", "<<: ", "---\n", "? ", "- "]


def mutated(rng):
    text = rng.choice(TEXTS)
    for _ in range(rng.choice([1, 1, 1, 1, 2, 3])):
        pattern, options = rng.choice(
            [
                (r"(?<=: )[\w.-]+|\[[^\[\]]*\]", VALUES),
                (r"(?<=: )[\w.-]+|\[[^\[\]]*\]", VALUES),
                (r"(?<=- )\w+", [*TRANSFORMS, *RANGES]),
                (r"\w+(?=:)", re.findall(r"\w+(?=:)", rng.choice(TEXTS))),
                (r"(?s).", [*MARKS, ""]),
            ]
        )
        # The first line is spared, since a wrong version would end most rounds early.
        if found := list(re.compile(pattern).finditer(text, len("version: 1\n"))):
            start, end = rng.choice(found).span()
            text = text[:start] + rng.choice(options) + text[end:]
    return text


def test_every_mutation_loads_or_is_refused_clearly():
    rng, loaded = random.Random(0), 0
    for _ in range(ROUNDS):
        text = mutated(rng)
        try:
            pipeline = from_text(text, "fuzz.yaml")
        except ValueError as error:
            # A message of the library's own ends in a sentence, and one that leaks from Python or NumPy does not.
            assert re.fullmatch(r"fuzz\.yaml[,: ].{10,900}[.?]", str(error)), text
        else:
            loaded += 1
            assert from_text(to_text(pipeline), "again.yaml") == pipeline, text
    assert ROUNDS / 20 < loaded < ROUNDS / 2


def test_no_mutation_takes_much_memory():
    rng = random.Random(1)
    tracemalloc.start()
    try:
        for _ in range(ROUNDS // 6):
            with contextlib.suppress(ValueError):
                from_text(mutated(rng), "fuzz.yaml")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2**25
