"""Drawing the cases of `test_crossed.py`: data of any form and values, a place for it, and a pipeline.

Most choices suit the data, so that most cases run. Some are made blindly, and may be refused.
"""

import dataclasses
import random
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import tifffile
import zarr

import srdata
from srdata import transforms as T
from tests.cases import LOPSIDED, per_channel_steps
from tests.reference import textured_image

SIZES, DEPTH, PATCH = [(48, 56), (60, 48), (52, 64)], 12, 24
FORMS = ["still", "volume", "still", "volume", "pair", "other channels", "volume pair", "thick pair", "one target"]
BLINDLY = 0.04


class Values(NamedTuple):
    dtype: str
    black: int
    white: int
    nodata: int


VALUES = {
    "uint8": Values("uint8", 0, 255, 0),
    "uint16": Values("uint16", 0, 65535, 0),
    "12 bits": Values("uint16", 100, 4095, 65535),
    "int8": Values("int8", -120, 127, -128),
    "int16": Values("int16", -1024, 3071, -9999),
    "float32": Values("float32", 0, 1, -9999),
    "z-scores": Values("float32", -3, 5, -9999),
    "float64": Values("float64", 0, 1, -1),
}


@dataclass
class Data:
    form: str
    values: str
    channels: tuple[int, int]  # of HR, and of LR
    gaps: str | None  # how no-data is marked: by a "value", by "nan", by a "mask", or by a TIFF's "tag"
    has_alpha: bool

    @property
    def is_pair(self):
        return self.form not in ("still", "volume")

    @property
    def has_frames(self):
        return self.form in ("volume", "volume pair", "thick pair")

    def sides(self, item, hidden=0.5):
        """An item, as its HR and any LR. Under a mask lies the share `hidden` of white."""
        dtype, black, white, nodata = VALUES[self.values]
        sides = []
        for shares, missing in zip(self._shares[item], self.missing(item), strict=True):
            values = black + (white - black) * np.where(missing & (self.gaps == "mask"), hidden, shares)
            values = (values if "float" in dtype else values.round()).astype(dtype)
            if self.gaps == "mask":
                values = np.ma.MaskedArray(values, missing)
            elif self.gaps:
                values[missing] = np.nan if self.gaps == "nan" else nodata
            sides.append(values)
        return tuple(sides)

    @cached_property
    def _shares(self):
        return [self._pictures(item) for item in range(len(SIZES))]

    def _pictures(self, item):
        """The sides of an item, from black at 0 to white at 1."""
        height, width = SIZES[item]
        waves = textured_image((height + DEPTH, width + DEPTH, max(self.channels) + 1), np.float64, item)
        scene = 0.02 + 0.66 * waves[..., :1] + 0.3 * waves[..., 1:]  # the bands of a scene are much alike
        frames = np.stack([scene[at : at + height, at // 2 : at // 2 + width] for at in range(DEPTH)])
        small = frames.reshape(DEPTH, height // 2, 2, width // 2, 2, -1).mean((2, 4))[..., : self.channels[1]]
        frames = frames[..., : self.channels[0]]
        return {
            "still": [frames[0]],
            "volume": [frames],
            "pair": [frames[0], small[0]],
            "other channels": [frames[0], small[0]],
            "volume pair": [frames, small],
            "thick pair": [frames, (small[::2] + small[1::2]) / 2],
            "one target": [frames[1], small[:3]],
        }[self.form]

    def missing(self, item):
        """A corner of each side, and a few single values."""
        marks = []
        for shares in self._shares[item]:
            y, x, _ = np.indices(shares.shape[-3:])
            corner = y / len(y) + x / y.shape[1] < 0.6
            marks.append((corner | (np.random.default_rng(item).random(shares.shape) < 0.002)) & bool(self.gaps))
        return marks

    def places(self, item):
        """A mask that numbers the pixels of HR."""
        shape = self._shares[item][0].shape[:-1]
        return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def draw_data(rng, form):
    values, channels = rng.choice(list(VALUES)), rng.choice([1, 3, 3, 4, 5])
    gaps = rng.choice([None, None, None, "value", "mask", "nan" if "float" in VALUES[values].dtype else "value", "tag"])
    has_alpha = channels == 4 and not gaps and form != "other channels" and rng.random() < 0.5
    lr_channels = rng.choice([each for each in (1, 3, 4, 6) if each != channels]) if form == "other channels" else 0
    gaps = "value" if gaps == "tag" and form == "one target" else gaps
    return Data(form, values, (channels, lr_channels or channels), gaps, has_alpha)


def stored(data, rng, folder):
    """A source of the data, with the mask `place`."""
    places = ["arrays", "tiff", "zarr", *["frames"] * (data.form in ("volume", "volume pair"))]
    place = {"mask": "arrays", "tag": "tiff"}.get(data.gaps) or rng.choice(places)
    options = {"mode": None} | ({"pages": "volume"} if data.has_frames else {})
    rows = [
        dict(zip(("hr", "lr"), data.sides(item), strict=False)) | {"place": data.places(item)}
        for item in range(len(SIZES))
    ]
    if place == "tiff" and data.form != "one target":
        for item, row in enumerate(rows):
            for name, array in row.items():
                tags = [(42113, "s", 0, str(VALUES[data.values].nodata))] * (data.gaps == "tag" and name != "place")
                _write_tiff(folder / name / f"{item}.tif", array, data.has_frames, tags)
        lr = folder / "lr" if data.is_pair else None
        return srdata.open_source(folder / "hr", lr, masks={"place": folder / "place"}, **options)
    if place == "frames":
        for item, row in enumerate(rows):
            for name, array in row.items():
                for number, frame in enumerate(array):
                    _write_tiff(folder / name / str(item) / f"{number:02}.tif", frame, False, [])
        lr = folder / "lr" if data.is_pair else None
        return srdata.open_clips(folder / "hr", lr, masks={"place": folder / "place"}, mode=None)
    if place == "zarr":
        rows = [{name: _chunked(array) for name, array in row.items()} for row in rows]
    return srdata.open_source(rows, masks=["place"], **options)


def _write_tiff(path, array, has_frames, tags):
    array = array[..., 0] if array.shape[-1] == 1 else array
    axes = "Z" * has_frames + "YX" + "S" * (array.ndim > 2 + has_frames)
    layout = {"planarconfig": "contig"} if "S" in axes else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(
        path, array, photometric="minisblack", tile=(16, 16), metadata={"axes": axes}, extratags=tags, **layout
    )


def _chunked(array):
    return zarr.array(array, chunks=tuple(min(side, 16) for side in array.shape))


def _border(rng):
    return {"border": "wrap"} if rng.random() < 0.3 else {}


def _degradations(rng, data):
    """Each in a list of its own, since some are several transforms."""
    bands = data.channels[1] - data.has_alpha
    per_channel = per_channel_steps(bands + (rng.random() < BLINDLY))
    of_any = [
        T.GaussianBlur(T.Drift((0.5, 2), 0.2), **_border(rng)),
        T.GaussianBlur((0.3, 5), isotropic=rng.random() < 0.7, size=9, **_border(rng)),
        T.KernelBlur(LOPSIDED, **_border(rng)),
        T.SincBlur(size=7),
        T.UnsharpMask(1, 1.5, on=rng.choice(["lr", "both"]), **_border(rng)),
        T.DownUp((0.4, 1), kernel=["bilinear", "fourier", "lanczos3"]),
        T.ThickLines(**_border(rng)),
        T.GaussianNoise(gray=0.3, grain=T.Choice(0, 0.7), clip=rng.random() < 0.7),
        T.PoissonNoise(),
        T.RicianNoise(),
        T.SensorNoise(),
        T.SaltAndPepper(),
        T.CameraNoise(),
        T.JPEG(),
        T.ChromaShift(**_border(rng)),
        T.ChromaSubsample(),
        T.Palette(),
        T.BC1(),
        T.Dither(method=["ordered", "floyd_steinberg"]),
        T.Saturation(hue=(-30, 30)),
        T.Gamma(on=rng.choice(["lr", "both"])),
        T.Clip(),
    ]
    return [[each] for each in of_any] + list(per_channel.values())


def _levels(rng, data):
    """The transforms and the settings that say what black and white are."""
    _, black, white, nodata = VALUES[data.values]
    settings = {"nodata": nodata} if data.gaps in ("value", "tag") else {}
    settings |= {"alpha": "premultiply"} if data.has_alpha else {}
    way = rng.choice(["levels", "levels", "window", "percentiles"])
    if way == "levels" or (data.has_alpha and rng.random() > BLINDLY):
        is_usual = data.values in ("uint8", "uint16", "float32", "float64")
        return [], settings | ({} if is_usual else {"black_level": black, "white_level": white})
    if way == "window":
        return [T.Window(black + (white - black) / 4, white - (white - black) / 8)], settings
    percentiles = rng.choice([(2, 99.8), ((1, 3), (99, 99.9))])
    return [T.Normalize(percentiles, per_channel=rng.random() < 0.7)], settings


@dataclass
class Case:
    data: Data
    whole: list  # the transforms that make the whole degraded pair
    crops: list
    ending: list
    settings: dict

    def pipeline(self, *, has_crops=True, has_ending=True, **settings):
        transforms = self.whole + self.crops * has_crops + self.ending * has_ending
        return srdata.Pipeline(transforms, **self.settings | settings)

    def pipeline_for_source(self, **parts):
        """It leaves it to a file to say what stands for no data."""
        return self.pipeline(**parts, **({"nodata": None} if self.data.gaps == "tag" else {}))

    def names(self):
        """What a refusal may blame."""
        kinds = re.findall(r"([A-Z]\w+)\(", repr(self.whole + self.crops + self.ending))
        return {*kinds, "alpha"}


def with_other_values(case, rng):
    """The same case for another dtype, with other gaps and levels."""
    drawn = draw_data(rng, case.data.form)
    data = dataclasses.replace(case.data, values=drawn.values, gaps=None if case.data.has_alpha else drawn.gaps)
    levels, settings = _levels(rng, data)
    rest = [each for each in case.whole if not isinstance(each, (T.Window, T.Normalize))]
    return Case(data, levels + rest, case.crops, case.ending, settings | {"seed": case.settings["seed"]})


def draw_case(seed):
    rng = random.Random(seed)
    data = draw_data(rng, FORMS[seed % len(FORMS)])
    whole, settings = _levels(rng, data)

    def maybe(transform, chance, suits=True):
        return [transform] if rng.random() < chance * (1 if suits else BLINDLY) else []

    def degradations(most):
        picked = rng.sample(_degradations(rng, data), rng.randint(0, most))
        return [T.Compose(each, label=f"step{len(whole)}_{place}") for place, each in enumerate(picked)]

    is_rgb = data.channels == (3, 3)
    whole += maybe(T.RandomFlip(transpose=True), 0.3)
    whole += maybe(T.RandomShrink((0.75, 1)), 0.15)
    whole += maybe(T.Unprocess(on=rng.choice(["lr", "both"])), 0.15, is_rgb)
    bursts = maybe(T.Burst(3, shift=4, rotation=2), 0.3, data.form in ("still", "pair"))
    whole += bursts + degradations(2)
    kernel = rng.choice(["bicubic", "bicubic", "fourier", "area"])
    border = {} if kernel == "fourier" else _border(rng)
    whole += maybe(T.Downscale(rng.choice([2, 3]), kernel=kernel, **border), 0.85, not data.is_pair)
    kernel = rng.choice(["bicubic", "box", "fourier"])
    thick = maybe(T.DownscaleFrames(2, kernel=kernel), 0.4, data.form in ("volume", "volume pair"))
    thick += maybe(T.Interlace(), 0.2, data.has_frames)
    whole += thick + degradations(1)
    mosaic = maybe(T.Mosaic(rng.choice(["RGGB", "GBRG"])), 0.25, is_rgb and not thick)
    whole += mosaic + maybe(rng.choice([T.RawNoise(), T.GaussianNoise(T.PerChannel(1, 2, 2, 4))]), 0.6 * len(mosaic))
    whole += maybe(T.RandomReverse(), 0.2, not bursts) + maybe(T.RandomFlip(transpose=True), 0.3)
    middle = maybe(T.MiddleFrame(), 0.3, data.form in ("volume", "volume pair") and not thick)
    crops = maybe(T.RandomFrames(3 if middle else 4), 1 if middle else 0.7, data.has_frames)
    crops += [T.RandomCrop(PATCH, multiple=rng.choice([1, 1, 4]))]
    ending = middle + maybe(T.RandomFlip(transpose=rng.random() < 0.5), 0.5)
    ending += maybe(T.MirrorTime(), 0.1, data.has_frames and not middle) + maybe(T.GaussianNoise(label="last"), 0.2)
    ending += maybe(T.RandomResizedCrop(12), 0.1) + maybe(T.CenterCrop(36, pad=True, **_border(rng)), 0.1)
    is_footage = data.form in ("volume", "volume pair") and is_rgb and not mosaic
    whole += maybe(T.VideoCodec("h264"), 0.4, is_footage)
    return Case(data, whole, crops, ending, settings | {"seed": seed})
