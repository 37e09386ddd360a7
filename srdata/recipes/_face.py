"""Wang, Li, Zhang and Shan, "Towards Real-World Blind Face Restoration with Generative Facial Prior" (GFPGAN, CVPR
2021), with the numbers of its released training code.
"""

from srdata import transforms as T
from srdata.recipes._recipe import checked_options, recipe, whole_scale
from srdata.transforms._ranges import Range, integers, numbers, probability

_CHECKS = {
    "blur_sigma": numbers(0, 40),
    "downsample_range": numbers(1 / 16, 1e3),
    "noise_range": numbers(0, 1e4),
    "jpeg_range": integers(1, 100),
    **dict.fromkeys(("color_jitter_prob", "gray_prob", "color_jitter_pt_prob"), probability),
}


def face(
    scale: int = 1,
    *,
    blur_sigma: Range = (0.1, 10),
    downsample_range: Range = (0.8, 8),
    noise_range: Range = (0, 20),
    jpeg_range: Range = (60, 100),
    color_jitter_prob: float = 0.3,
    gray_prob: float = 0.01,
    color_jitter_pt_prob: float = 0.3,
) -> T.Compose:
    """Blur, shrink, add noise, apply JPEG, enlarge and change LR's colours, as GFPGAN does for 512 px faces.

    The options have the names of its training file.
    """
    _, changed = checked_options(face, locals(), _CHECKS)
    scale = whole_scale("face", scale)
    jitters = [
        T.Brightness((0.5, 1.5), label="brightness"),
        T.Contrast((0.5, 1.5), label="contrast"),
        T.Saturation((0, 1.5), label="saturation"),
        T.Saturation(1, hue=(-36, 36), label="hue"),
    ]
    chain: list[T.Transform] = [
        T.OneOf([T.GaussianBlur(blur_sigma, isotropic=each, size=41) for each in (True, False)], label="blur"),
        T.Rescale(divisor=downsample_range, kernel="bilinear", like="opencv", label="resize"),
        T.GaussianNoise(noise_range, label="noise"),
        T.JPEG(jpeg_range, label="jpeg"),
        T.Downscale(scale, kernel="bilinear", like="opencv", rounding="never", label="final_resize"),
        T.Brightness(1, cast=(-20, 20), p=color_jitter_prob, label="cast"),
        T.Gray(p=gray_prob, label="gray"),
        T.RandomOrder(jitters, p=color_jitter_pt_prob),
    ]
    return recipe("face", {"scale": scale} | changed, chain)
