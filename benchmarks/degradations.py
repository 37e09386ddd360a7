"""Single degradations, through a Pipeline, against the usual ways to do them."""

import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations
import cv2
import kornia
import numpy as np
import torch

import srdata
from benchmarks.harness import Table, main, photos, race, verdict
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
        [[*times.values(), verdict(times["`cv2.filter2D`"].median / times["srdata"].median, 3)]],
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
    for name, calls, target in (("Gaussian", gaussian, 4), ("Poisson", poisson, 10)):
        results = (calls[library]() for library in ("srdata", "NumPy", "torch"))
        deviations = [float((result - (batch if torch.is_tensor(result) else image)).std()) for result in results]
        assert np.ptp(deviations) < 0.02 * deviations[0]
        times = race(calls)
        lead = min(times["NumPy"].median, times["torch"].median) / times["srdata"].median
        rows.append([name, *(times.get(library, "") for library in gaussian), verdict(lead, target)])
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
    yield noise_table(image, batch)


if __name__ == "__main__":
    main(tables)
