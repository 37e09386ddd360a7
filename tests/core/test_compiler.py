"""The compiler, against Python's own results for the same lines."""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata._base.arrays import Doubles2
from srdata._base.integers import high_product, product
from srdata._base.rng import Bits
from srdata._jit import linking
from srdata._jit.linking import in_python, linked, tabulated
from srdata._jit.workspace import GaveUp, workspace
from srdata._pipeline.pipeline import draw_for, key_of, plan_of
from srdata._pipeline.rows import drawn_in_python
from srdata.transforms._draft import Variant
from tests.cases import RECIPES, STEPS

calls = []


@pytest.fixture(autouse=True)
def _compiling_these_functions(monkeypatch):
    monkeypatch.setattr(linking, "PACKAGES", {"srdata", "tests"})


def compiled(function, *arguments):
    with workspace() as space:
        return space.call(function, *arguments)


@linked()
def whole_numbers(a: int, b: int, bits: Bits) -> tuple[int, int, int, int, int, int, int, int, Bits, bool]:
    mixed = ((bits ^ (bits >> 7)) * 0x9E3779B97F4A7C15) & (2**64 - 1)
    ordered = -50 < a <= b < 60 or not a
    return a // b, a % b, a // 8, a % 8, a >> 2, math.gcd(a, b), min(a, b, 9), high_product(bits, b), mixed, ordered


@linked()
def floats(x: float, n: int) -> tuple[int, int, int, int, float, float, float, float]:
    return round(x), int(x), math.floor(x), math.ceil(x), x / 3 + n, abs(x) ** 1.7, max(x, n), n / 7


def test_arithmetic_is_pythons():
    rng = random.Random(0)
    for _ in range(2000):
        arguments = rng.randint(-100, 100), rng.randint(1, 100), rng.getrandbits(64)
        assert compiled(whole_numbers, *arguments) == whole_numbers(*arguments)
        arguments = rng.choice([rng.uniform(-9, 9), rng.randint(-9, 9) / 2]), rng.randint(-9, 9)
        assert compiled(floats, *arguments) == floats(*arguments)


@linked()
def loops(start: int, stop: int, step: int) -> list[int]:
    found: list[int] = []
    for value in range(start, stop, step):
        if value % 7 == 3:
            continue
        for factor in (2, 3):
            if value * factor > 90:
                break
            found.append(value * factor)
    for value in range(stop, start, -4):
        found.append(value)
    count = 0
    while count < len(found) and found[count] != 12:
        count += 1
    found.append(count)
    return found


def test_loops_and_lists_are_pythons():
    rng = random.Random(0)
    for _ in range(500):
        arguments = rng.randint(-40, 40), rng.randint(-40, 80), rng.randint(1, 5)
        assert compiled(loops, *arguments) == loops(*arguments)


class Point(NamedTuple):
    y: float
    name: str | None
    count: int | None


@dataclass
class Shape:
    corner: Point

    def area(self) -> float:
        return 0.0


@dataclass
class Square(Shape):
    side: float

    def area(self) -> float:
        return self.side**2


@linked("shape")
def area_of(shape: Shape) -> float:
    return shape.area()


@linked()
def described(shapes: list[Shape]) -> tuple[float, list[Shape]]:
    total, made = 0.0, list(shapes)
    for shape in shapes:
        corner = shape.corner
        total += area_of(shape)
        made.append(Square(corner._replace(name=corner.name or "none", count=corner.count or -1), total))
    return total, made


def test_objects_keep_their_class_their_texts_and_their_nones():
    shapes = [Square(Point(1.5, "größe", None), 3), Shape(Point(2, None, 0)), Square(Point(0, "b", 7), 2)]
    assert compiled(described, shapes) == described(shapes)


@linked()
def checked(a: int, b: int) -> int:
    if a < 0:
        raise ValueError(f"a is {a}")
    return product(a, b)


def test_a_raise_or_an_overflow_gives_up_at_its_line():
    assert compiled(checked, 2**30, 2**31) == 2**61
    with pytest.raises(GaveUp, match=r"test_compiler:\d+"):
        compiled(checked, -1, 1)
    with pytest.raises(GaveUp):
        compiled(checked, 2**40, 2**40)


@tabulated
def table_of(side: int) -> Doubles2:
    calls.append(side)
    return np.eye(side)[::-1] * side


@in_python
def refuse(total: float) -> None:
    raise KeyError(total)


@linked()
def corners(first: int, count: int) -> float:
    total = 0.0
    for place in range(count):
        table = table_of(first + place % 3)
        total += table[len(table) - 1, 0]
    if total > 1000:
        refuse(total)
    return total


def test_python_is_asked_once_for_a_table_and_its_errors_come_through():
    calls.clear()
    assert compiled(corners, 2, 30) == 90
    assert calls == [2, 3, 4]
    with pytest.raises(KeyError, match="1199"):
        compiled(corners, 2, 400)


@linked()
def outside(count: int) -> int:
    return len({count: 1})


def test_what_is_outside_the_subset_is_named_by_its_line():
    with pytest.raises(TypeError, match=r"test_compiler:\d+: Dict is outside"):
        compiled(outside, 1)


DRAWN = STEPS | {name: recipe(4) for name, recipe in RECIPES.items()}
DRAWN["video"] = [T.RandomReverse(), T.MirrorTime(p=0.5), recipes.realbasicvsr(4)]
DRAWN["scales"] = [T.GaussianNoise(), T.Downscale(T.Choice(1.5, 2, 3)), T.RandomCrop(48)]


@pytest.mark.parametrize("name", DRAWN)
def test_compiled_code_draws_what_python_draws(name):
    pipeline = Pipeline(DRAWN[name], seed=3)
    for index in range(40):
        shape = [(131, 150, 3), (140, 133), (3, 128, 132, 3)][index % 3]
        source = np.broadcast_to(np.zeros((), [np.uint8, np.float32][index % 2]), shape)
        draw = draw_for(pipeline, [source], key_of(pipeline, index, 0), Variant(patch=index % 4))
        compiled_plan, (_, plan) = plan_of(draw), drawn_in_python(draw)
        assert compiled_plan.to_json() == plan.to_json() and compiled_plan.params == plan.params
