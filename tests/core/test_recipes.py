"""The recipes against the published files and tables."""

import functools
import json
import math

import numpy as np
import pytest
from scipy import stats

import srdata
from srdata import Pipeline, recipes
from tests.core.test_resize import SET5

DRAWS = 2000


@functools.cache
def plans(name, side=400):
    pipeline = Pipeline(getattr(recipes, name)(4), seed=0)
    documents = (json.loads(pipeline.plan((side, side, 3), index=index).to_json()) for index in range(DRAWS))
    return [[step for step in document["steps"] if step["step"] not in ("clip", "quantize")] for document in documents]


def of_kind(steps, ending):
    return [step for step in steps if step["step"].endswith(ending)]


def every(name, ending):
    return [step for steps in plans(name) for step in of_kind(steps, ending)]


def assert_share(flags, share):
    assert stats.binomtest(int(sum(flags)), len(flags), share).pvalue > 1e-5, f"{np.mean(flags)} is not {share}"


def assert_uniform(values, low, high):
    assert low <= min(values) and max(values) <= high
    assert stats.kstest(values, "uniform", (low, high - low)).pvalue > 1e-5


def assert_equally_likely(values, expected):
    found, counts = np.unique(values, return_counts=True)
    assert found.tolist() == sorted(expected) and stats.chisquare(counts).pvalue > 1e-5


def test_bd_equals_the_published_files(reference_data):
    for name in SET5:
        lr = Pipeline(recipes.bd(3))(srdata.read_image(reference_data / f"set5/HR/{name}.png")).lr
        np.testing.assert_array_equal(lr, srdata.read_image(reference_data / f"set5/LR_BD/x3/{name}.png"))


def test_dn_has_the_deviation_of_the_published_files(reference_data):
    deviations = []
    for index, name in enumerate(SET5):
        hr = srdata.read_image(reference_data / f"set5/HR/{name}.png")
        clean = Pipeline(recipes.bicubic(3))(hr).lr.astype(float)
        noisy = (
            Pipeline(recipes.dn(3), seed=0)(hr, index=index).lr,
            srdata.read_image(reference_data / f"set5/LR_DN/x3/{name}.png"),
        )
        deviations.append([(each - clean).std() for each in noisy])
    np.testing.assert_allclose(*np.transpose(deviations), rtol=0.025)


def test_the_fixed_recipes_never_vary():
    assert all(steps == plans(name)[0] for name in ("bicubic", "bd") for steps in plans(name))
    assert plans("bd")[0][0].items() >= {"stride": 4, "sigma": 1.6, "side": 12, "border": "replicate"}.items()
    assert {(step["sigma"], step["gray"]) for step in every("dn", "noise")} == {(30, False)}


def test_classical():
    assert {tuple(step["step"] for step in steps) for steps in plans("classical")} == {
        ("bell_blur", "resample", "gaussian_noise")
    }
    assert_share([step["sigma_x"] == step["sigma_y"] for step in every("classical", "blur")], 0.5)
    assert_uniform([step["sigma_x"] for step in every("classical", "blur")], 0.2, 4)
    assert_uniform([step["sigma"] for step in every("classical", "noise")], 0, 25)


def assert_real_esrgan_blurs(blurs, largest_sigma):
    assert_equally_likely([step["side"] for step in blurs], range(7, 22, 2))
    sincs, bells = of_kind(blurs, "sinc_blur"), of_kind(blurs, "bell_blur")
    assert_share([step in sincs for step in blurs], 0.1)
    assert_uniform([step["cutoff"] for step in sincs if step["side"] <= 11], math.pi / 3, math.pi)
    assert_uniform([step["cutoff"] for step in sincs if step["side"] > 11], math.pi / 5, math.pi)
    assert_uniform([step["sigma_y"] for step in bells], 0.2, largest_sigma)
    assert_uniform([step["angle"] for step in bells if step["sigma_x"] != step["sigma_y"]], -180, 180)
    families = [
        ("general" if s["profile"] == "gaussian" and s["beta"] != 1 else s["profile"], s["sigma_x"] == s["sigma_y"])
        for s in bells
    ]
    for family, shares in {"gaussian": (0.45, 0.25), "general": (0.12, 0.03), "plateau": (0.12, 0.03)}.items():
        for isotropic, share in zip((True, False), shares, strict=True):
            assert_share([each == (family, isotropic) for each in families], share)
    general = [step["beta"] for step, (family, _) in zip(bells, families, strict=True) if family == "general"]
    plateau = [step["beta"] for step in bells if step["profile"] == "plateau"]
    assert_share([beta < 1 for beta in general], 0.5)
    assert_uniform([beta for beta in general if beta < 1], 0.5, 1)
    assert_uniform([beta for beta in general if beta > 1], 1, 4)
    assert_share([beta == 1 for beta in plateau], 0.5)
    assert_uniform([beta for beta in plateau if beta > 1], 1, 2)


def test_real_esrgan_blurs():
    drawn = plans("realesrgan")
    sharpen = {"step": "sharpen", "on": "both", "side": 51, "sigma": 8, "amount": 0.5, "threshold": 10}
    assert all(steps[0] == sharpen for steps in drawn)
    assert_real_esrgan_blurs([steps[1] for steps in drawn], 3)
    second = of_kind([steps[5] for steps in drawn], "blur")
    assert_share([steps[5]["step"].endswith("blur") for steps in drawn], 0.8)
    assert_real_esrgan_blurs(second, 1.5)
    final = [of_kind(steps[6:], "blur") for steps in drawn]
    assert_share([len(found) for found in final], 0.8)
    assert_uniform([found[0]["cutoff"] for found in final if found], math.pi / 3, math.pi)
    assert_share([steps[-1]["step"] == "jpeg" for steps in drawn], 0.5)


@pytest.mark.parametrize(
    ("turn", "base", "factors", "shares", "sigma", "gain"),
    [(0, 40000, (0.15, 1.5), (0.2, 0.7), 30, 3), (1, 10000, (0.3, 1.2), (0.3, 0.4), 25, 2.5)],
)
def test_real_esrgan_rounds(turn, base, factors, shares, sigma, gain):
    drawn = plans("realesrgan", 40000)  # so large that whole sizes give the factors back
    resizes = [of_kind(steps, "resample")[turn] for steps in drawn]
    assert_equally_likely([step["kernel"] for step in resizes], ["area", "bilinear", "bicubic"])
    assert not any(step["antialias"] for step in resizes)
    found = np.array([step["size"][0] / base for step in resizes])
    assert_share(found > 1, shares[0])
    assert_share(found < 1, shares[1])
    assert_uniform(found[found > 1], 1, factors[1])
    assert_uniform(found[found < 1], factors[0], 1)
    noises = [of_kind(steps, "noise")[turn] for steps in drawn]
    assert_share([step["step"] == "gaussian_noise" for step in noises], 0.5)
    assert_share([step["gray"] for step in noises], 0.4)
    assert_uniform([step["sigma"] for step in of_kind(noises, "gaussian_noise")], 1, sigma)
    assert_uniform([step["gain"] for step in of_kind(noises, "poisson_noise")], 0.05, gain)
    assert_equally_likely([of_kind(steps, "jpeg")[turn]["quality"] for steps in drawn], range(30, 96))


def assert_bsrgan_blurs(blurs, left):
    assert_share([step["sigma_x"] == step["sigma_y"] for step in blurs], 0.5)
    assert_equally_likely([step["side"] for step in blurs], range(7, 26, 2))
    assert_uniform([step["sigma_x"] for step in blurs if step["sigma_x"] == step["sigma_y"]], 0, 2 + 0.2 * left)
    assert_uniform([step["sigma_x"] ** 2 for step in blurs if step["sigma_x"] != step["sigma_y"]], 0, 4 + left)


def assert_bsrgan_noises(noises):
    assert_share([step["gray"] for step in noises], 0.4)
    assert_share([step["mix"] is not None for step in noises], 0.2)
    assert_equally_likely([step["sigma"] for step in noises if step["mix"] is None], range(2, 26))
    assert {step["sigma"] for step in noises if step["mix"]} == {25}


@pytest.mark.parametrize(("halved", "left"), [(True, 2), (False, 4)])
def test_bsrgan(halved, left):
    everything = plans("bsrgan", 40000)
    assert_share([len(of_kind(steps, "resample")) == 3 for steps in everything], 0.25)
    drawn = [steps for steps in everything if (len(of_kind(steps, "resample")) == 3) == halved]
    if halved:
        assert_share([steps[0]["like"] == "matlab" for steps in drawn], 0.5)
        drawn = [steps[1:] for steps in drawn]
    assert all(
        of_kind(steps, "resample")[1]["size"] == [10000, 10000] and steps[-1]["step"] == "jpeg" for steps in drawn
    )
    assert_share([len(of_kind(steps, "jpeg")) == 2 for steps in drawn], 0.9)
    sampled, resized = ([steps for steps in drawn if len(of_kind(steps, "blur")) == count] for count in (3, 2))
    assert_share([True] * len(sampled) + [False] * len(resized), 0.25)
    assert_uniform([10000 * left / of_kind(steps, "resample")[0]["size"][0] for steps in resized], 1, 2 * left + 0.002)
    assert_uniform(
        [steps[steps.index(of_kind(steps, "resample")[0]) - 1]["sigma_x"] for steps in sampled], 0.1, 0.6 * left
    )
    assert_bsrgan_blurs([step for steps in resized for step in of_kind(steps, "blur")], left)
    assert_bsrgan_noises([of_kind(steps, "noise")[0] for steps in drawn])
    assert_equally_likely([steps.index(of_kind(steps, "noise")[0]) for steps in resized if len(steps) == 7], range(6))


@pytest.mark.slow
def test_bsrgan_plus():
    drawn = plans("bsrgan_plus", 40000)
    # A shuffled draw begins with a blur and a resize too, once in 4/(n(n − 1)) of n ≈ 7.3 steps.
    assert_share([[step["step"] for step in steps[:2]] != ["bell_blur", "resample"] for steps in drawn], 0.091)
    assert_bsrgan_blurs(every("bsrgan_plus", "blur"), 4)
    assert_bsrgan_noises(every("bsrgan_plus", "gaussian_noise"))
    poisson, speckle = (
        every("bsrgan_plus", "poisson_noise"),
        [s for s in every("bsrgan_plus", "gaussian_noise") if s["speckle"]],
    )
    for found in (poisson, speckle):
        assert_share(np.arange(2 * DRAWS) < len(found), 0.1)
    assert_uniform(np.log10([step["peak"] for step in poisson]), 2, 4)
    assert_share([step["gray"] for step in poisson], 0.5)
    factors = np.array([of_kind(steps, "resample")[0]["size"][0] / 40000 for steps in drawn])
    assert_share(factors > 1, 0.2)
    assert_share(factors == 1, 0.1)
    assert_uniform(factors[factors < 1], 0.125, 1)
    assert all([step["step"] for step in steps[-2:]] == ["resample", "jpeg"] for steps in drawn)
