"""PerChannel: each channel gets what a plain plan with its step would give it."""

import json
import pickle

import numpy as np
import pytest
import scipy.ndimage

import srdata
from srdata import Pipeline, Plan
from srdata import transforms as T
from tests.cases import LOPSIDED, per_channel_steps
from tests.core.test_patches import assert_patches_are_crops
from tests.reference import textured_image

NAMES = list(per_channel_steps(1))
QUICKBIRD = T.PerChannel(1.87, 1.92, 1.98, 2.22)


def with_steps_of(plan, channel):
    """The plan that treats all channels as this one."""
    document = json.loads(plan.to_json())
    document["steps"] = [
        step["steps"][channel] | {"on": step["on"]} if step["step"] == "per_channel" else step
        for step in document["steps"]
    ]
    return Plan.from_json(json.dumps(document))


@pytest.mark.parametrize("name", NAMES)
def test_a_channel_gets_its_own_step(name):
    for index, (channels, dtype) in enumerate([(4, np.float32), (13, np.uint16), (3, np.float32), (1, np.float32)]):
        image = textured_image((30, 41, channels), dtype)
        pair = Pipeline(per_channel_steps(channels)[name], seed=0)(image, index=index)
        # The two differ by float32's rounding, which may tip a whole number.
        tolerance = 1 if dtype == np.uint16 else 2e-6
        for channel in range(channels):
            plain = srdata.apply(with_steps_of(pair.plan, channel), image)
            np.testing.assert_allclose(pair.lr[..., channel], plain.lr[..., channel], rtol=0, atol=tolerance)
            np.testing.assert_allclose(pair.hr[..., channel], plain.hr[..., channel], rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_patches_json_and_yaml(name, tmp_path):
    for index, (shape, dtype) in enumerate([((37, 52, 5), np.uint16), ((3, 40, 3), np.uint8), ((40, 2), np.float32)]):
        image, pipeline = textured_image(shape, dtype), Pipeline(per_channel_steps((*shape, 1)[2])[name], seed=0)
        assert_patches_are_crops(pipeline, image, index)
        plan = pipeline.plan(shape, dtype, index=index)
        assert {plan} == {Plan.from_json(plan.to_json())} == {pickle.loads(pickle.dumps(plan))}
        pipeline.save(tmp_path / "bands.yaml")
        assert Pipeline.load(tmp_path / "bands.yaml") == pipeline


def test_blurs_equal_scipys():
    scene = textured_image((40, 52, 4), np.float32)
    blurred = Pipeline(T.GaussianBlur(QUICKBIRD))(scene).lr
    kernels = [np.pad(LOPSIDED, ((0, 1), (1, 0))) for _ in range(2)]
    kernels = [kernel + kernel[::-1, ::-1] for kernel in (kernels[0], kernels[1].T, np.eye(3), np.ones((1, 5)))]
    convolved = Pipeline(T.KernelBlur(T.PerChannel(*kernels), border="wrap"))(scene).lr
    for band, (sigma, kernel) in enumerate(zip(QUICKBIRD.values, kernels, strict=True)):
        expected = scipy.ndimage.gaussian_filter(scene[..., band], sigma, mode="mirror", radius=int(np.ceil(3 * sigma)))
        np.testing.assert_allclose(blurred[..., band], expected, atol=1e-6)
        expected = scipy.ndimage.convolve(scene[..., band], kernel / kernel.sum(), mode="wrap")
        np.testing.assert_allclose(convolved[..., band], expected, atol=1e-6)


def test_ranges_within_are_drawn_apart_and_all_else_once():
    blur = T.GaussianBlur(T.PerChannel((1, 2), (1, 2), 0.5), isotropic=False, label="mtf")
    pipeline = Pipeline([blur, T.SensorNoise((1, 9), read_noise=T.PerChannel(1, 2, 3), label="noise")], seed=0)
    drawn = [pipeline.plan((8, 8, 3), index=index).params for index in range(200)]
    first, second = ([params[f"mtf.sigma_x.{band}"] for params in drawn] for band in (0, 1))
    assert 1 <= min(first) < 1.05 and 1.95 < max(second) <= 2 and abs(np.corrcoef(first, second)[0, 1]) < 0.2
    assert len({params["noise.gain.0"] for params in drawn}) == 200
    for params in drawn:
        assert params["mtf.angle.0"] == params["mtf.angle.2"] and params["noise.gain.0"] == params["noise.gain.1"]
        assert params["mtf.sigma_y.2"] == 0.5 and params["noise.read_noise.2"] == 3 and params["mtf.bell_blur"]


def test_a_choice_among_sensors_and_a_drift_within():
    sensors = Pipeline(T.GaussianBlur(T.Choice(T.PerChannel(1, 2), T.PerChannel(3, 4), 5)), seed=0)
    steps = [sensors.plan((8, 8, 2), index=index).steps[0].values["steps"] for index in range(40)]
    assert {tuple(step.values["sigma_x"] for step in each) for each in steps} == {(1, 2), (3, 4), (5, 5)}
    drifting = Pipeline(T.GaussianNoise(T.PerChannel(T.Drift((5, 20), 1), 7), label="noise"), seed=0)
    frames = drifting.plan((6, 8, 8, 2), index=0).frames
    sigmas = np.array([[frame.params[f"noise.sigma.{band}"] for band in (0, 1)] for frame in frames])
    assert len(set(sigmas[:, 0])) > 3 and np.abs(np.diff(sigmas[:, 0])).max() <= 1 and set(sigmas[:, 1]) == {7}


def test_python_draws_what_compiled_code_does():
    class Nothing(T.Transform):
        def draw(self, rng):
            return []

    steps = [step for steps in per_channel_steps(4).values() for step in steps]
    for index in range(3):
        plans = [Pipeline(each, seed=0).plan((9, 9, 4), index=index) for each in (steps, [*steps, Nothing()])]
        assert plans[0] == plans[1]
    assert Pipeline(T.GaussianBlur(QUICKBIRD), seed=0).plan((9, 9, 4))  # nothing is random, so it needs no index


def test_alpha_takes_no_value_and_shows_no_hidden_colour():
    image = np.full((20, 20, 4), (200, 100, 50, 255), np.uint8)
    image[5:12, 6:9] = (0, 255, 255, 0)
    lr = Pipeline(T.GaussianBlur(T.PerChannel(0.5, 1, 3)), alpha="premultiply")(image).lr
    assert np.array_equal(lr, image * (image[..., 3:] > 0))
    with pytest.raises(srdata.ImageError, match=r"has 3 beside alpha\. .* alpha='band'"):
        Pipeline(T.GaussianBlur(QUICKBIRD), alpha="premultiply")(image)


def test_a_blur_takes_the_mean_of_each_bands_valid_pixels():
    scene = textured_image((30, 34, 4), np.float32)
    scene[5:14, 8:20] = scene[20, 3, 1] = np.nan
    lr = Pipeline(T.GaussianBlur(QUICKBIRD))(scene).lr
    for band, sigma in enumerate(QUICKBIRD.values):
        is_valid, options = ~np.isnan(scene[..., band]), {"mode": "mirror", "radius": int(np.ceil(3 * sigma))}
        total, weight = (
            scipy.ndimage.gaussian_filter(plane.astype(float), sigma, **options)
            for plane in (np.nan_to_num(scene[..., band]), is_valid)
        )
        np.testing.assert_allclose(lr[..., band][is_valid], total[is_valid] / weight[is_valid], atol=1e-5)
        assert np.isnan(lr[..., band][~is_valid]).all()


def test_noise_may_follow_a_mosaic_and_passes_the_percentiles():
    photo = textured_image((32, 32, 3), np.float32)
    clean = Pipeline(T.Mosaic())(photo).lr
    noisy = Pipeline([T.Mosaic(), T.GaussianNoise(T.PerChannel(9, 0, 0, 9))])(photo).lr
    assert (noisy != clean).any(axis=(0, 1)).tolist() == [True, False, False, True]
    with pytest.raises(ValueError, match=r"GaussianBlur.* would mix the colours"):
        Pipeline([T.Mosaic(), T.GaussianBlur(QUICKBIRD)])
    for noise in (T.GaussianNoise, T.RicianNoise, T.PoissonNoise):
        pair = Pipeline([T.Normalize((0, 50)), noise(T.PerChannel(1, 2, 3))])(photo)
        assert min(pair.hr.max(), pair.lr.max()) > 1.5


def test_a_tone_on_both_must_fit_both():
    with pytest.raises(srdata.ImageError, match="PerChannel of 4 channels, and the image has 3"):
        Pipeline(T.Gamma(QUICKBIRD, on="both")).plan((8, 8, 3), lr_shape=(4, 4, 4))


def test_loaders_give_the_params_and_refuse_a_wrong_count_or_a_kernel():
    scenes = [textured_image((32, 32, 4), np.uint16)] * 2
    pipeline = Pipeline([T.GaussianBlur(QUICKBIRD, p=0.01, label="mtf"), T.Downscale(4)], seed=0)
    (batch,) = srdata.batches(scenes, pipeline, 2, fields=["params"])
    assert batch["lr"].shape == (2, 8, 8, 4) and batch["params"]["mtf.sigma_x.3"].shape == (2,)
    for small in ("error", "skip"):
        with pytest.raises(srdata.ImageError, match="GaussianBlur has a PerChannel of 4 channels, and the image has 3"):
            srdata.batches([scenes[0], scenes[1][..., :3]], pipeline, small=small)
    with pytest.raises(ValueError, match="PerChannel blurs each channel differently"):
        srdata.batches(scenes, pipeline, 2, fields=["kernel"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.JPEG(T.PerChannel(50, 60)), "JPEG: quality has a PerChannel where all channels share one value"),
        (lambda: T.GaussianBlur(T.Drift(T.PerChannel(1, 2), 1)), "put any Drift inside it"),
        (lambda: T.GaussianBlur(T.PerChannel(T.PerChannel(1, 2), 1)), "sigma has a PerChannel where"),
        (lambda: T.GaussianBlur(T.PerChannel(1, -2)), "GaussianBlur: sigma is -2"),
        (lambda: T.PerChannel(), "PerChannel has no values"),
        (lambda: T.PoissonNoise(T.PerChannel(1, 2), peak=T.PerChannel(1, 2, 3)), "of 2 channels and one of 3"),
        (lambda: T.KernelBlur(T.PerChannel(LOPSIDED, LOPSIDED), recenter=False), "Leave recenter out"),
        (lambda: T.KernelBlur(np.ones((3, 5, 5))), r"T.PerChannel\(\*kernels\)"),
    ],
)
def test_what_is_refused_when_it_is_made(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


NORMALIZE = {"step": "normalize", "low": 1, "high": 99, "per_channel": True, "levels": None}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda steps: steps.pop(), "1 steps for 2 channels"),
        (lambda steps: steps.clear(), "one step for each channel"),
        (lambda steps: steps[0].update(border="wrap"), "differ in border"),
        (lambda steps: steps.append({"step": "clip"}), "holds measured_blur and clip"),
        (lambda steps: steps.append({"step": "per_channel", "steps": [{}]}), "one step for each channel"),
        (lambda steps: steps.__setitem__(slice(None), [NORMALIZE] * 2), "holds normalize"),
        (lambda steps: [step.update(recenter=False) for step in steps], "may move the channels apart"),
    ],
)
def test_a_damaged_plan_is_explained(change, message):
    document = json.loads(Pipeline(T.KernelBlur(T.PerChannel(LOPSIDED, LOPSIDED.T))).plan((8, 8, 2)).to_json())
    change(document["steps"][0]["steps"])
    with pytest.raises(ValueError, match=f"Step 1 of the plan: .*{message}"):
        Plan.from_json(json.dumps(document))
