"""Real-ESRGAN's degradation as one would write it without srdata, to time srdata against."""

import cv2
import numpy as np
from scipy.special import j1

from srdata._tables.jpeg import tables

_TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
_TO_RGB = np.linalg.inv(_TO_YCBCR)
RESIZERS = (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC)


def sinc_kernel(rng, side, lowest):
    radius = np.hypot(*(np.indices((side, side)) - side // 2)) + 1e-9
    kernel = j1(rng.uniform(lowest, np.pi) * radius) / radius
    return (kernel / kernel.sum()).astype(np.float32)


def blur_kernel(rng, largest_sigma):
    side = 2 * rng.integers(3, 11) + 1
    if rng.random() < 0.1:
        return sinc_kernel(rng, side, np.pi / 3 if side < 13 else np.pi / 5)
    family = rng.choice(6, p=[0.45, 0.25, 0.12, 0.03, 0.12, 0.03])
    sigma_x, sigma_y = rng.uniform(0.2, largest_sigma, 2)
    y, x = np.indices((side, side)) - side // 2
    turned = (x + 1j * y) * np.exp(-1j * rng.uniform(-np.pi, np.pi))
    squared = (turned.real / sigma_x) ** 2 + (turned.imag / (sigma_y if family % 2 else sigma_x)) ** 2
    if family < 4:
        kernel = np.exp(-0.5 * squared ** (1 if family < 2 else rng.uniform(*rng.choice([(0.5, 1), (1, 4)]))))
    else:
        kernel = 1 / (1 + squared ** rng.choice([1, rng.uniform(1, 2)]))
    return (kernel / kernel.sum()).astype(np.float32)


def final_kernel(rng):
    return (
        sinc_kernel(rng, 2 * rng.integers(3, 11) + 1, np.pi / 3) if rng.random() < 0.8 else np.ones((1, 1), np.float32)
    )


def factor(rng, low, high, shares):
    return rng.choice([rng.uniform(1, high), rng.uniform(low, 1), 1], p=shares)


def realesrgan_in_opencv(photo, rng):
    """One (hr, lr) pair of uint8 from a uint8 RGB image."""

    def resize(image, side):
        return cv2.resize(image, (int(side), int(side)), interpolation=RESIZERS[rng.integers(3)])

    def noise(image, sigma, gain):
        light = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None] if rng.random() < 0.4 else image
        if rng.random() < 0.5:
            field = rng.standard_normal(light.shape, np.float32) * (rng.uniform(1, sigma) / 255)
        else:
            light = light.clip(0, 1)
            field = (rng.poisson(light * 256).astype(np.float32) / 256 - light) * rng.uniform(0.05, gain)
        return (image + field).clip(0, 1)

    def to_bytes(image):
        return (image.clip(0, 1) * 255 + 0.5).astype(np.uint8)

    def jpeg(image):
        options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 96))]
        coded = cv2.imencode(".jpg", cv2.cvtColor(to_bytes(image), cv2.COLOR_RGB2BGR), options)[1]
        return cv2.cvtColor(cv2.imdecode(coded, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB).astype(np.float32) / 255

    top, left = rng.integers(np.array(photo.shape[:2]) - 399)
    hr = photo[top : top + 400, left : left + 400].astype(np.float32) / 255
    detail = hr - cv2.GaussianBlur(hr, (51, 51), 8)
    mask = cv2.GaussianBlur((np.abs(detail) > 10 / 255).astype(np.float32), (51, 51), 8)
    hr = mask * (hr + 0.5 * detail).clip(0, 1) + (1 - mask) * hr

    lr = cv2.filter2D(hr, -1, blur_kernel(rng, 3))
    lr = jpeg(noise(resize(lr, 400 * factor(rng, 0.15, 1.5, (0.2, 0.7, 0.1))), 30, 3))
    if rng.random() < 0.8:
        lr = cv2.filter2D(lr, -1, blur_kernel(rng, 1.5))
    lr = noise(resize(lr, 100 * factor(rng, 0.3, 1.2, (0.3, 0.4, 0.3))), 25, 2.5)
    if rng.random() < 0.5:
        lr = jpeg(cv2.filter2D(resize(lr, 100), -1, final_kernel(rng)))
    else:
        lr = cv2.filter2D(resize(jpeg(lr), 100), -1, final_kernel(rng))
    y, x = rng.integers(37, size=2)
    return to_bytes(hr[4 * y : 4 * y + 256, 4 * x : 4 * x + 256]), to_bytes(lr[y : y + 64, x : x + 64])


def realesrgan_in_torch(frames, rng):
    """A batch of float pairs from uint8 frames (N, 3, 400, 400), sharing sizes and the kind of noise."""
    import torch
    from torch.nn import functional

    count = len(frames)

    def tensor(values):
        return torch.tensor(np.asarray(values, np.float32), device=frames.device)

    def each(low, high):
        return tensor(rng.uniform(low, high, (count, 1, 1, 1)))

    def blur(images, draw):
        kernels = tensor([np.pad(kernel, (21 - len(kernel)) // 2) for kernel in (draw() for _ in range(count))])
        padded = functional.pad(images, (10,) * 4, mode="reflect").flatten(0, 1)[None]
        return functional.conv2d(padded, kernels.repeat_interleave(3, 0)[:, None], groups=3 * count).view_as(images)

    def soften(images):
        line = tensor(cv2.getGaussianKernel(51, 8)).expand(3, 1, 51, 1)
        images = functional.conv2d(functional.pad(images, (25,) * 4, mode="reflect"), line, groups=3)
        return functional.conv2d(images, line.transpose(2, 3), groups=3)

    def resize(images, side):
        return functional.interpolate(images, int(side), mode=str(rng.choice(["area", "bilinear", "bicubic"])))

    def noise(images, sigma, gain):
        light = images.clamp(0, 1)
        if rng.random() < 0.5:
            return (images + torch.randn_like(images) * each(1, sigma) / 255).clamp(0, 1)
        return (images + (torch.poisson(light * 256) / 256 - light) * each(0.05, gain)).clamp(0, 1)

    def jpeg(images):
        side = images.shape[2]
        basis, step = tensor(cv2.dct(np.eye(8), flags=cv2.DCT_ROWS)), each(0.1, 1.7)[..., None, None]
        planes = torch.einsum(
            "oc,nchw->nohw", tensor(_TO_YCBCR), functional.pad(images.clamp(0, 1), (0, -side % 16) * 2) * 255
        )

        def code(planes, table):
            spectrum = basis.T @ planes.unfold(2, 8, 8).unfold(3, 8, 8) @ basis
            blocks = basis @ ((spectrum / (table * step)).round() * (table * step)) @ basis.T
            return blocks.transpose(3, 4).reshape(planes.shape)

        luma_table, chroma_table = tensor(tables(50)).view(2, 8, 8)
        chroma = functional.interpolate(code(functional.avg_pool2d(planes[:, 1:], 2), chroma_table), scale_factor=2)
        planes = torch.cat([code(planes[:, :1] - 128, luma_table) + 128, chroma], 1)[..., :side, :side]
        return (torch.einsum("oc,nchw->nohw", tensor(_TO_RGB), planes) / 255).clamp(0, 1)

    hr = frames.contiguous() / 255
    detail = hr - soften(hr)
    hr = torch.lerp(hr, (hr + 0.5 * detail).clamp(0, 1), soften((detail.abs() > 10 / 255).float()))
    lr = blur(hr, lambda: blur_kernel(rng, 3))
    lr = jpeg(noise(resize(lr, 400 * factor(rng, 0.15, 1.5, (0.2, 0.7, 0.1))), 30, 3))
    if rng.random() < 0.8:
        lr = blur(lr, lambda: blur_kernel(rng, 1.5))
    lr = noise(resize(lr, 100 * factor(rng, 0.3, 1.2, (0.3, 0.4, 0.3))), 25, 2.5)
    if rng.random() < 0.5:
        lr = jpeg(blur(resize(lr, 100), lambda: final_kernel(rng)))
    else:
        lr = blur(resize(jpeg(lr), 100), lambda: final_kernel(rng))
    y, x = rng.integers(37, size=2)
    return hr[..., 4 * y : 4 * y + 256, 4 * x : 4 * x + 256], (
        lr[..., y : y + 64, x : x + 64].clamp(0, 1) * 255
    ).round() / 255
