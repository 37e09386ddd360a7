"""The statistics of the noise. Bounds are five standard errors, or a p-value of one in a million."""

import numpy as np
import pytest
from scipy import stats

from srdata import Pipeline
from srdata import transforms as T

SHAPE = (600, 700, 3)
COUNT = np.prod(SHAPE)


def field(transform, level=0.5, index=0, shape=SHAPE):
    image = np.full(shape, level, np.float32)
    return Pipeline(transform, seed=0)(image, index=index).lr.astype(np.float64) - image


def unit_normal(**options):
    return field(T.GaussianNoise(255, clip=False), 0, **options)


def assert_uncorrelated(a, b):
    for power in (1, 2):  # squares catch a shared magnitude under independent signs
        assert abs(np.corrcoef(a.ravel() ** power, b.ravel() ** power)[0, 1]) < 5 / np.sqrt(a.size)


def test_gaussian_noise_is_normal_into_the_tails():
    z = np.concatenate([unit_normal(index=index).ravel() for index in range(8)])
    for power, expected, variance in [(1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)]:
        assert abs(np.mean(z**power) - expected) < 5 * np.sqrt(variance / z.size)
    edges = np.array([-np.inf, *np.linspace(-4.5, 4.5, 181), np.inf])
    assert stats.chisquare(np.histogram(z, edges)[0], np.diff(stats.norm.cdf(edges)) * z.size).pvalue > 1e-6
    assert 5 < np.abs(z).max() < 6.4


def test_noise_is_independent_between_pixels_channels_samples_and_steps():
    z = unit_normal()
    for dy, dx in [(0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (0, 16), (16, 0), (256, 256)]:
        assert_uncorrelated(z, np.roll(z, (dy, dx), (0, 1)))
    assert_uncorrelated(z[..., 0], z[..., 1])
    assert_uncorrelated(z[..., 0], z[..., 2])
    assert_uncorrelated(z, unit_normal(index=1))
    twice = field([T.GaussianNoise(255, clip=False)] * 2, 0)
    assert_uncorrelated(z, twice - z)
    power = np.abs(np.fft.rfft2(z[..., 0])) ** 2 / z[..., 0].size
    assert power.max() < np.log(power.size) + 14  # no line in the spectrum


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.uint16, 4095)])
def test_sigma_is_in_255ths_of_white(dtype, white):
    image = np.full(SHAPE, white // 2, dtype)
    noise = Pipeline(T.GaussianNoise(20), seed=0, white_level=white)(image, index=0).lr.astype(float) - image
    assert noise.std() == pytest.approx(20 * white / 255, rel=5 / np.sqrt(2 * COUNT))
    assert abs(noise.mean()) < 5 * noise.std() / np.sqrt(COUNT)


def test_noise_is_clipped_unless_told_otherwise():
    assert field(T.GaussianNoise(50), 0).min() == 0 and field(T.GaussianNoise(50, clip=False), 0).min() < -0.5


@pytest.mark.parametrize("noise", [T.GaussianNoise(10, gray=1), T.PoissonNoise(gray=1), T.SaltAndPepper(0.1)])
@pytest.mark.parametrize("channels", [2, 3, 5])
def test_gray_noise_is_the_same_in_all_channels(noise, channels):
    values = field(noise, shape=(30, 40, channels))
    assert values.std() > 0.01 and np.ptp(values, axis=2).max() == 0


def test_correlated_noise_has_a_random_covariance_within_sigma():
    covariances = [
        np.cov(field(T.GaussianNoise(255, correlated=1, clip=False), 0, index, (100, 100, 3)).reshape(-1, 3).T)
        for index in range(40)
    ]
    assert np.max(covariances) < 1.07 and np.min(covariances) > -0.05
    assert np.mean([np.trace(each) / 3 for each in covariances]) == pytest.approx(0.5, abs=0.13)
    assert np.mean([each[0, 1] for each in covariances]) > 0.04


def test_speckle_grows_with_the_value():
    for level in (0, 0.2, 0.6):
        assert field(T.SpeckleNoise(25.5), level).std() == pytest.approx(0.1 * level, rel=0.005)


@pytest.mark.parametrize("rate", [0.01, 0.5, 3, 7.99, 8, 9.5, 20, 128, 5000])
def test_poisson_counts_have_the_poisson_distribution(rate):
    counts = (field(T.PoissonNoise(peak=2 * rate, clip=False)).ravel() + 0.5) * 2 * rate
    assert np.abs(counts - np.rint(counts)).max() < 1e-2
    edges = (
        np.unique([-1, *stats.poisson.ppf([2e-5, *np.linspace(0.001, 0.999, 60), 1 - 2e-5], rate)[:-1], np.inf]) + 0.5
    )
    assert (
        stats.chisquare(np.histogram(counts, edges)[0], np.diff(stats.poisson.cdf(edges, rate)) * COUNT).pvalue > 1e-6
    )
    assert abs(counts.mean() - rate) < 5 * np.sqrt(rate / COUNT)
    assert counts.max() <= stats.poisson.isf(1e-6 / COUNT, rate) + 0.5


def test_poisson_noise_leaves_black_alone_and_follows_its_gain():
    assert not field(T.PoissonNoise(3), 0).any()
    assert field(T.PoissonNoise(2)).std() * 255 == pytest.approx(2 * 11.27, abs=0.1)


def test_salt_and_pepper_hits_its_share():
    values = field(T.SaltAndPepper(0.1, salt=0.3, gray=0))
    for sign, share in [(1, 0.03), (-1, 0.07), (0, 0.9)]:
        assert abs(np.mean(values == sign / 2) - share) < 5 * np.sqrt(share * (1 - share) / COUNT)


@pytest.mark.parametrize(("make", "sigma"), [(T.GaussianNoise, 10), (T.PoissonNoise, 255 * (0.5 / 256) ** 0.5)])
def test_grain_blurs_the_noise_alone_and_keeps_its_deviation(make, sigma):
    image = np.full((256, 256, 3), 0.5, np.float32)
    image[::2] += 0.05
    image[1::2] -= 0.05
    step = make(10 if make is T.GaussianNoise else 1, grain=1.2)
    noise = 255 * (Pipeline([step], seed=0)(image, index=0).lr - image)
    assert noise.std() == pytest.approx(sigma, rel=0.03)
    for axis in (0, 1):
        likeness = np.mean(noise * np.roll(noise, 1, axis)) / noise.var()
        assert likeness == pytest.approx(np.exp(-1 / (4 * 1.2**2)), abs=0.02)


@pytest.mark.parametrize(("level", "sigma"), [(0, 10), (0.03, 10), (0.4, 25)])
def test_rician_noise_has_rices_distribution(level, sigma):
    values = field(T.RicianNoise(sigma, clip=False), level, shape=(200, 300, 3)) + np.float32(level)
    assert stats.kstest(values.ravel(), stats.rice(level * 255 / sigma, scale=sigma / 255).cdf).pvalue > 1e-6
    assert_uncorrelated(values[..., 0], values[..., 1])


def test_rician_noise_is_zero_at_black_and_in_the_units_of_the_levels():
    air = np.full((300, 300, 2), -1000, np.int16)
    lr = Pipeline(T.RicianNoise(10, gray=1), seed=0, black_level=-1000, white_level=1550)(air, index=0).lr
    expected = stats.rayleigh(-1000, 100)
    assert abs(lr.mean() - expected.mean()) < 5 * expected.std() / 300
    assert lr.min() >= -1000 and np.array_equal(lr[..., 0], lr[..., 1])
