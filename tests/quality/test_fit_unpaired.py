"""Learning a recipe from low-quality pictures alone. The clean pictures always show other scenes."""

import numpy as np
import pytest
from PIL import Image

import srdata
from srdata import transforms as T
from srdata._quality.fit.fit import fit
from srdata._quality.fit.noise import read_noise
from srdata._quality.fit.ranges import FittedRange, fit_span, jpeg_steps
from srdata._quality.fit.readings import FitLevels, read_picture, read_real
from srdata._quality.measures.jpeg import JpegTraces
from srdata._quality.measures.noise import measure_noise
from tests.quality.pictures import leaves
from tests.quality.test_camera_commands import run

SIZE = (192, 192)
SHARPENED = [T.GaussianBlur(1.2), T.Downscale(2), T.UnsharpMask(1, 1.3)]


def clean():
    return [leaves(seed, SIZE) for seed in range(20, 25)]


def real(steps, count=6, first=0):
    pipeline = srdata.Pipeline(steps, seed=0)
    return [pipeline(leaves(seed, SIZE), index=seed).lr for seed in range(first, first + count)]


def ramps(steps, count=5):
    """Smooth colour pictures from dark to bright, with these steps."""
    ramp = np.linspace(45, 210, 128)[None, :, None] + np.linspace(0, 1, 96)[:, None, None] * [8, 0, -8]
    pipeline = srdata.Pipeline(steps, seed=0, white_level=255)
    return [np.rint(pipeline(ramp.astype(np.float32), index=index).lr) for index in range(count)]


def noise_of(steps, jpeg=None, count=5):
    return read_noise([measure_noise(image, jpeg, 1 / 12) for image in ramps(steps, count)])


def test_the_command_writes_a_plain_recipe_a_report_and_a_picture(tmp_path):
    for folder in ("real", "photos"):
        (tmp_path / folder).mkdir()
    for index, image in enumerate(real([T.GaussianBlur(1.6), T.Downscale(2), T.GaussianNoise(7)])):
        Image.fromarray(image).save(tmp_path / f"real/{index}.jpg", quality=85, subsampling="4:4:4")
    for index, image in enumerate(clean()):
        srdata.write_image(tmp_path / f"photos/{index}.png", image)
    report = run("fit", tmp_path / "real", tmp_path / "recipe.yaml", "--hr", tmp_path / "photos", "--scale", 2).output
    blur, shrink, noise, jpeg = srdata.Pipeline.load(tmp_path / "recipe.yaml").transforms
    assert blur.sigma == pytest.approx(1.6, rel=0.15) and shrink == T.Downscale(2)
    assert noise == T.GaussianNoise(noise.sigma) and noise.sigma == pytest.approx(7, rel=0.15)
    assert jpeg == T.JPEG(85, subsampling="4:4:4")
    covered = {
        line.split()[0]: int(line.split("covers ")[1].split("%")[0])
        for line in report.splitlines()
        if "%" in line and "covers" in line
    }
    assert covered["This"] >= 80 and covered["Bicubic"] == 0 and covered["Real-ESRGAN"] < covered["This"]
    assert srdata.read_image(tmp_path / "recipe.png").std() > 20


@pytest.mark.slow
def test_clean_pictures_give_bicubic():
    assert srdata.fit_recipe(real([T.Downscale(2)]), hr=clean(), scale=2).transforms == (T.Downscale(2),)


@pytest.mark.slow
def test_busy_scenes_do_not_pass_for_coarse_noise():
    recipe = srdata.fit_recipe(real(SHARPENED), hr=clean(), scale=2)
    assert list(map(type, recipe.transforms)) == list(map(type, SHARPENED))


@pytest.mark.slow
def test_halos_are_found(reference_data):
    scenes, photos = (srdata.open_source(reference_data / folder)[::2] for folder in ("urban", "photos"))
    pictures = [srdata.Pipeline(SHARPENED)(scene).lr for scene in scenes]
    blur, _, sharpening, *_ = srdata.fit_recipe(pictures, hr=photos, scale=2).transforms
    assert blur.sigma == pytest.approx(1.2, rel=0.15) and sharpening.amount == pytest.approx(1, rel=0.3)


@pytest.mark.slow
def test_a_mixed_folder_gives_a_mixed_recipe():
    bad = real([T.GaussianBlur(2.4), T.Downscale(2), T.GaussianNoise(10)])
    (mixed,) = srdata.fit_recipe(bad + real([T.Downscale(2)], 4, first=6), hr=clean(), scale=2).transforms
    assert mixed.weights == (6, 4) and mixed.transforms[1].transforms == (T.Downscale(2),)
    blur, _, noise = mixed.transforms[0].transforms
    assert (blur.sigma, noise.sigma) == pytest.approx((2.4, 10), rel=0.15)


@pytest.mark.slow
def test_what_no_step_stands_for_is_named():
    pictures = real([T.MotionBlur(9, angle=0), T.Downscale(2)])
    report = fit(srdata.open_source(pictures), srdata.open_source(clean()), 2, None, None).report
    assert "Unexplained:" in report and "stronger in one direction" in report


@pytest.mark.slow
def test_wide_blur_under_strong_noise_in_deep_gray_pictures():
    def deep(images):
        return [image[..., 1].astype(np.uint16) * 16 for image in images]

    pictures = deep(real([T.GaussianBlur(3), T.GaussianNoise(12, gray=1)]))
    fitted = srdata.fit_recipe(pictures, hr=deep(clean()), scale=1, white_level=4080)
    blur, _, noise = fitted.transforms
    assert fitted.white_level == 4080 and (blur.sigma, noise.sigma) == pytest.approx((3, 12), rel=0.15)


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [
        ([T.GaussianNoise(5)], (5, 0, 0, 0, 0, 0)),
        ([T.GaussianNoise(4, gray=1, grain=0.8)], (4, 1, 0.8, 0, 0, 0)),
        ([T.PoissonNoise(peak=1000)], (5.7, 0, 0, 1, 0, 0)),
        ([T.GaussianNoise(5, gray=1), T.GaussianNoise(3, grain=1.25)], (5, 1, 0, 0, 3, 1.25)),
    ],
)
def test_strength_colour_grain_and_growth_of_noise_are_read(steps, wanted):
    sigma, *rest = noise_of(steps)
    assert sigma.low == sigma.high and (sigma.low, *rest) == pytest.approx(wanted, rel=0.12)


def test_noise_is_read_under_a_jpeg_that_hides_most_of_it():
    model = noise_of([T.GaussianNoise(4), T.JPEG(60)], JpegTraces(60, "4:2:0", (0, 0)))
    assert model.sigma.middle == pytest.approx(4, rel=0.15) and not (model.gray or model.grain)


def test_a_range_is_fitted_only_where_the_pictures_differ():
    values = np.linspace(0, 10, 101)

    def span(readings):
        return fit_span(values, np.exp(-(((np.array(readings)[:, None] - values) / 0.2) ** 2) / 2) + 1e-3)

    assert span([4.8, 4.9, 5, 5, 5.1, 5.2, 9]) == FittedRange(5, 5)
    assert span(np.linspace(2, 8, 20)) == pytest.approx((2, 8), abs=0.3)


def test_qualities_become_ranges_and_shares():
    def step(*qualities):
        return jpeg_steps([quality and JpegTraces(quality, "4:2:0", (0, 0)) for quality in qualities])

    assert step(None, None) == []
    assert step(60, 66, 71, None) == [T.JPEG((60, 71), p=0.75)]
    assert step(40, 40, 40, 90) == [T.JPEG(T.Choice([40, 90], weights=[3, 1]))]


def test_the_header_gives_what_the_grid_cannot_and_the_grid_an_earlier_jpeg(tmp_path):
    picture = Image.fromarray(leaves(0, SIZE))
    picture.save(tmp_path / "0.jpg", quality=99, subsampling="4:2:2")
    picture.save(tmp_path / "1.jpg", quality=40)
    with Image.open(tmp_path / "1.jpg") as again:
        again.save(tmp_path / "2.jpg", quality=95)
    turned = Image.Exif()
    turned[0x0112] = 6
    picture.crop((0, 0, 187, 181)).save(tmp_path / "3.jpg", quality=70, exif=turned)
    picture.save(tmp_path / "4.png")
    found = [reading.jpeg for reading in read_real(srdata.open_source(tmp_path), FitLevels(None, None), None)]
    assert found[0] == (99, "4:2:2", (0, 0)) and found[1] == (40, "4:2:0", (0, 0)) and found[4] is None
    assert found[2].quality == pytest.approx(40, abs=5) and found[3] == (70, "4:2:0", (0, 181 % 16))


def test_a_large_picture_is_read_from_tiles_on_its_grid():
    large = srdata.Pipeline([T.GaussianNoise(6), T.JPEG(75)], seed=0)(np.tile(leaves(), (4, 4, 1)), index=0).lr
    reading = read_picture("", large[5:, 2:], FitLevels(None, None))
    assert reading.jpeg == (75, "4:2:0", (11, 14))
    assert read_noise([reading.noise]).sigma.middle == pytest.approx(6, rel=0.15)


def test_too_few_too_flat_and_too_small_pictures_are_refused():
    pictures = real([T.Downscale(2)])
    with pytest.raises(ValueError, match=r"too few pictures.*: 2\..*at least 5"):
        srdata.fit_recipe(pictures[:2], hr=clean(), scale=2)
    flats = [image.astype(np.uint8) for sigma in (0, 3, 20) for image in ramps([T.GaussianNoise(sigma)], 2)]
    with pytest.raises(ValueError, match=r"7 pictures of 9 show too few edges.*item 0.*too flat"):
        srdata.fit_recipe([*flats, pictures[0][:9, :9], *pictures[:2]], hr=clean(), scale=2)
    for photos in (flats, [image[:50, :50] for image in clean()]):
        with pytest.raises(ValueError, match=r"clean photographs.*too small or too flat"):
            srdata.fit_recipe(pictures, hr=photos, scale=2)


def test_arguments_that_do_not_go_together_are_named():
    pictures = real([T.Downscale(2)])
    with pytest.raises(ValueError, match="scale is missing"):
        srdata.fit_recipe(pictures, hr=clean())
    with pytest.raises(ValueError, match=r"holds no pairs.*--hr"):
        srdata.fit_recipe(pictures, scale=2)
    with pytest.raises(ValueError, match=r"scale is 0\.5"):
        srdata.fit_recipe(pictures, hr=clean(), scale=0.5)
    with pytest.raises(ValueError, match="Leave out hr and scale"):
        srdata.fit_recipe([(leaves(0, SIZE), pictures[0])], hr=clean(), scale=2)


def test_deep_pictures_fit_beside_bytes_and_a_damaged_one_is_passed_over(tmp_path, caplog):
    for index, image in enumerate(real([T.Downscale(2), T.GaussianNoise(7)])):
        srdata.write_image(tmp_path / f"{index}.png", image.astype(np.uint16) * 16)
    (tmp_path / "cut.png").write_bytes((tmp_path / "0.png").read_bytes()[:500])
    with pytest.raises(srdata.ImageError, match="white_level=4095"):
        srdata.fit_recipe(tmp_path, hr=clean(), scale=2)
    recipe = srdata.fit_recipe(tmp_path, hr=clean(), scale=2, white_level=4095)
    assert recipe.white_level is None and recipe.transforms[-1].sigma == pytest.approx(7, rel=0.15)
    assert "cut.png" in caplog.text


def test_strong_noise_on_busy_scenes_is_not_put_down_to_their_texture(reference_data):
    """Each reading might be only an upper bound, so the weakest noise would otherwise explain them all."""
    scenes = srdata.open_source(reference_data / "urban")[:16:2]
    sigmas = np.linspace(2, 13, len(scenes)).tolist()
    made = (
        srdata.Pipeline([T.GaussianBlur(1), T.Downscale(2), T.GaussianNoise(sigma)], seed=0)(scene, index=0).lr
        for scene, sigma in zip(scenes, sigmas, strict=True)
    )
    low, high = read_noise([read_picture("", lr, FitLevels(None, None)).noise for lr in made]).sigma
    assert low < 3 and high == pytest.approx(13, rel=0.15)
