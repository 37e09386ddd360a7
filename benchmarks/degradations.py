"""Single degradations, through a Pipeline, against the usual ways to do them."""

import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations
import cv2
import kornia
import numpy as np
import torch

import srdata
from benchmarks.harness import Table, lead, main, photos, race
from srdata import transforms as T


def ours(transform, image):
    pipeline = srdata.Pipeline(transform, seed=0)
    return lambda: pipeline(image, index=0).lr


def blur_table(image, batch):
    # Heavy tails and a tilt leave no weight to drop, and nothing to separate.
    blur = T.PlateauBlur((2, 3), beta=1, isotropic=False, size=21)
    kernel = ours(blur, np.pad(np.ones((1, 1), np.float32), 20))()[10:31, 10:31]
    assert kernel.all()
    calls = {
        "srdata": ours(blur, image),
        "`cv2.filter2D`": lambda: cv2.filter2D(image, -1, kernel),
        "albumentations": lambda: albumentations.augmentations.pixel.functional.convolve(image, kernel),
        "kornia": lambda: kornia.filters.filter2d(batch, torch.from_numpy(kernel)[None])[0].permute(1, 2, 0),
    }
    for call in calls.values():
        np.testing.assert_allclose(call(), calls["srdata"](), atol=1e-5)
    times = race(calls)
    return Table(
        "Blur",
        "A 21×21 kernel that is not separable, on 256² RGB float32. srdata's time includes drawing the kernel.",
        [*calls, "Lead over OpenCV"],
        [[*times.values(), lead(times["`cv2.filter2D`"].median / times["srdata"].median)]],
    )


def sharpening_table(image):
    def plain():
        detail = image - cv2.GaussianBlur(image, (51, 51), 0)
        share = cv2.GaussianBlur((np.abs(detail) > 10 / 255).astype(np.float32), (51, 51), 0)
        return image + share * ((image + 0.5 * detail).clip(0, 1) - image)

    calls = {"srdata": ours(T.UnsharpMask(0.5, 8, threshold=10, size=51), image), "OpenCV and NumPy": plain}
    np.testing.assert_allclose(calls["srdata"](), plain(), atol=1e-3)  # a value at the threshold may fall either way
    times = race(calls)
    return Table(
        "Sharpening",
        "Real-ESRGAN's unsharp mask, with two Gaussian blurs of 51 taps, on 256² RGB float32.",
        [*calls, "Lead"],
        [[*times.values(), lead(times["OpenCV and NumPy"].median / times["srdata"].median)]],
    )


def noise_table(image, batch):
    rng, sigma = np.random.default_rng(0), 10 / 255
    theirs = albumentations.GaussNoise((sigma, sigma), p=1)
    gaussian = {
        "srdata": ours(T.GaussianNoise(10), image),
        "NumPy": lambda: (image + rng.standard_normal(image.shape, np.float32) * sigma).clip(0, 1),
        "torch": lambda: torch.randn_like(batch).mul_(sigma).add_(batch).clamp_(0, 1),
        "albumentations": lambda: theirs(image=image)["image"],
        "kornia": lambda noise=kornia.augmentation.RandomGaussianNoise(std=sigma, p=1): noise(batch).clamp_(0, 1),  # noqa: B008
    }
    shot = albumentations.ShotNoise((1 / 256, 1 / 256), p=1)
    poisson = {
        "srdata": ours(T.PoissonNoise(), image),
        "NumPy": lambda: (rng.poisson(image * 256).astype(np.float32) / 256).clip(0, 1),
        "torch": lambda: torch.poisson(batch * 256).div_(256).clamp_(0, 1),
        "albumentations": lambda: shot(image=image)["image"],
    }
    rows = []
    for name, calls in (("Gaussian", gaussian), ("Poisson", poisson)):
        results = (calls[library]() for library in ("srdata", "NumPy", "torch"))
        deviations = [float((result - (batch if torch.is_tensor(result) else image)).std()) for result in results]
        assert np.ptp(deviations) < 0.02 * deviations[0]
        times = race(calls)
        ratio = min(times["NumPy"].median, times["torch"].median) / times["srdata"].median
        rows.append([name, *(times.get(library, "") for library in gaussian), lead(ratio)])
    return Table(
        "Noise",
        "Added to 256² RGB float32, and clipped. albumentations' shot noise also linearises the image.",
        ["Noise", *gaussian, "Lead over the faster of NumPy and torch"],
        rows,
    )


def tables():
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    image = photos()[0][500:756, 900:1156].astype(np.float32) / 255
    batch = torch.from_numpy(image).permute(2, 0, 1)[None].contiguous()
    yield blur_table(image, batch)
    yield sharpening_table(image)
    yield noise_table(image, batch)


if __name__ == "__main__":
    main(tables)
