import random

import pytest

from srdata._sources.match_names import Pairing, pair_names


@pytest.mark.parametrize(
    ("hr", "lr"),
    [
        ("0001.png", "0001.jpg"),
        ("0001.png", "0001x4.png"),
        ("0001.png", "0001x4m.png"),
        ("0001.png", "0001_X2.PNG"),
        ("0001.png", "0001_4x.png"),
        ("0001.png", "X4/0001x4.png"),
        ("0001_s007.png", "0001x4_s007.png"),
        ("baby.png", "babyx4.png"),
        ("baby.png", "baby_LRx4.png"),
        ("box2.png", "box2x4.png"),
        ("bird_HR_x4.png", "bird_LRBI_x4.png"),
        ("bird_HR.png", "bird_LRBD_x3.png"),
        ("bird_GT.bmp", "bird.png"),
        ("img_001_SRF_4_HR.png", "img_001_SRF_4_LR.png"),
        ("Canon_001_HR.png", "Canon_001_LR4.png"),
        ("hr_7.png", "lr_7.png"),
        ("7HR.png", "7LR.png"),
        ("scene/gt/7.png", "scene/lq/7.png"),
        ("scene/gt.png", "scene/lq.png"),
        ("img.v2.png", "img.v2x4.png"),
        ("img.v2", "img.v2.png"),
        ("caf\u00e9.png", "cafe\u0301.png"),
        ("Baby.png", "baby.png"),
    ],
)
def test_usual_names_pair(hr, lr):
    assert pair_names([hr, "other.png"], ["other.png", lr]) == Pairing(
        [(hr, lr), ("other.png", "other.png")], [], [], []
    )


@pytest.mark.parametrize(
    ("hr", "lr"),
    [
        ("box2.png", "box3.png"),
        ("A/1.png", "B/1.png"),
        ("img.v1.png", "img.v2.png"),
        ("1.png", "01.png"),
        ("a_x2.png", "a_x3.png"),
        ("a.png", "a_copy.png"),
        ("ruhr.png", "ru.png"),
        ("a_32x32.png", "a_32x64.png"),
    ],
)
def test_different_names_do_not(hr, lr):
    assert pair_names([hr], [lr]) == Pairing([], [hr], [lr], [])


def test_position_never_counts():
    assert pair_names("abc", "acd") == Pairing([("a", "a"), ("c", "c")], ["b"], ["d"], [])


@pytest.mark.parametrize("mark", ["", "x4", "_LR"])
def test_similar_names_are_kept_apart(mark):
    hr = ["A/1.png", "B/1.png", "img.v2.png", "img.png", "café.png", "box2.png", "box3.png", "a.png", "a.jpg"]
    lr = [f"{name[:-4]}{mark}{name[-4:]}" for name in hr]
    assert pair_names(hr, reversed(lr)) == Pairing(list(zip(hr, lr, strict=True)), [], [], [])


def test_an_ending_that_all_results_share_is_ignored():
    pairing = pair_names(["a.png", "b.png"], ["bx4_SwinIR.png", "ax4_SwinIR.png"])
    assert pairing.pairs == [("a.png", "ax4_SwinIR.png"), ("b.png", "bx4_SwinIR.png")]


def test_ambiguity_is_reported_and_not_resolved():
    pairing = pair_names(["1.png", "2.png", "2.jpg"], ["1x2.png", "1x4.png", "2.webp"])
    assert pairing == Pairing([], [], [], [(["2.png", "2.jpg"], ["2.webp"]), (["1.png"], ["1x2.png", "1x4.png"])])


def test_every_name_ends_up_in_exactly_one_place():
    rng = random.Random(0)
    parts = ["a", "b", "1", "x4", "_x2", "_HR", "_LR", "/", ".png", ".jpg"]
    for _ in range(300):
        hr, lr = ({"".join(rng.choices(parts, k=3)) for _ in range(12)} for _ in range(2))
        pairing = pair_names(sorted(hr), sorted(lr))
        for side, (names, orphans) in enumerate([(hr, pairing.hr_orphans), (lr, pairing.lr_orphans)]):
            placed = [pair[side] for pair in pairing.pairs] + [n for group in pairing.ambiguous for n in group[side]]
            assert sorted(placed + orphans) == sorted(names)
