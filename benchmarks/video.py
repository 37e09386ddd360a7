"""Clips: the RealBasicVSR recipe, packs, alignment, and what reading many of them holds on to."""

import io
import itertools
import mmap
import shutil
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np

import srdata
from benchmarks.harness import Table, main, photos
from benchmarks.plain_chains import RESIZERS, blur_kernel, factor, sinc_kernel
from srdata import recipes
from srdata import transforms as T
from srdata._feeding.batch_memory import BatchMemory
from srdata._feeding.batcher import Batcher, make_batch
from srdata._feeding.delivery import Delivery
from srdata._feeding.options import Options
from srdata._feeding.sampler import Keys
from tests.video.footage import panning, shifts, smooth_colours, write_frames, write_video

FRAMES, SIDE = 15, 256


def realbasicvsr_in_opencv(clip, rng):
    """The same chain as one would write it without srdata. Its sizes do not drift, which only saves it work."""

    def blur(frames, kernel):
        seed = rng.integers(2**32)  # each frame builds its kernel again, as drifting parameters demand
        return [cv2.filter2D(frame, -1, kernel(np.random.default_rng(seed))) for frame in frames]

    def resize(frames, side):
        side, how = max(2, int(side) // 2 * 2), RESIZERS[rng.integers(3)]
        return [cv2.resize(frame, (side, side), interpolation=how) for frame in frames]

    def noise(frames, sigma, gain):
        is_gray, is_normal, sigma, gain = (
            rng.random() < 0.4,
            rng.random() < 0.5,
            rng.uniform(1, sigma),
            rng.uniform(0.05, gain),
        )
        for frame in frames:
            light = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)[..., None] if is_gray else frame
            if is_normal:
                yield frame + rng.standard_normal(light.shape, np.float32) * np.float32(sigma)
            else:
                light = light.clip(0, 255)
                yield frame + (rng.poisson(light * 256).astype(np.float32) / 256 - light) * np.float32(gain)

    def to_bytes(frame):
        return (frame.clip(0, 255) + 0.5).astype(np.uint8)

    def jpeg(frames):
        options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 96))]
        return [cv2.imdecode(cv2.imencode(".jpg", to_bytes(f), options)[1], 1).astype(np.float32) for f in frames]

    def video(frames):
        with av.open(file := io.BytesIO(), "w", "mp4") as container:
            stream = container.add_stream(str(rng.choice(["libx264", "libx264", "mpeg4"])), rate=1)
            stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
            stream.bit_rate, stream.thread_count = int(rng.integers(10**4, 10**5)), 1
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(to_bytes(frame), "rgb24")))
            container.mux(stream.encode(None))
        with av.open(file, "r", "mp4") as container:
            return [frame.to_ndarray(format="rgb24").astype(np.float32) for frame in container.decode(video=0)]

    def final_size(frames):
        frames = resize(frames, SIDE // 4)
        return (
            blur(frames, lambda r: sinc_kernel(r, 2 * r.integers(3, 11) + 1, np.pi / 3))
            if rng.random() < 0.8
            else frames
        )

    def sharpen(frame):
        detail = frame - cv2.GaussianBlur(frame, (51, 51), 8)
        mask = cv2.GaussianBlur((np.abs(detail) > 10).astype(np.float32), (51, 51), 8)
        return mask * (frame + 0.5 * detail).clip(0, 255) + (1 - mask) * frame

    top, left = rng.integers(np.array(clip.shape[1:3]) - SIDE + 1)
    hr = [sharpen(frame[top : top + SIDE, left : left + SIDE].astype(np.float32)) for frame in clip]
    lr = resize(blur(hr, lambda r: blur_kernel(r, 3)), SIDE * factor(rng, 0.15, 1.5, (0.2, 0.7, 0.1)))
    lr = video(jpeg(noise(lr, 30, 3)))
    lr = blur(lr, lambda r: blur_kernel(r, 1.5)) if rng.random() < 0.8 else lr
    lr = jpeg(noise(resize(lr, len(lr[0]) * factor(rng, 0.3, 1.2, (0.3, 0.4, 0.3))), 25, 2.5))
    lr = final_size(video(lr)) if rng.random() < 0.5 else video(final_size(lr))
    return to_bytes(np.stack(hr)), to_bytes(np.stack(lr))


def mean_times(calls, count):
    """CPU milliseconds for `call(index)`, in turns. Draws differ tenfold in cost, so it is their mean that counts."""
    spent = dict.fromkeys(calls, 0.0)
    for index, (name, call) in itertools.product(range(-2, count), calls.items()):
        start = time.process_time()
        call(abs(index))
        spent[name] += (time.process_time() - start) * (index >= 0) * 1e3 / count
    return spent


def recipe_table(clip, count=60):
    pipeline, rng = srdata.Pipeline([T.RandomCrop(SIDE), recipes.realbasicvsr(4)], seed=0), np.random.default_rng(0)
    calls = {"srdata": lambda at: pipeline(clip, index=at), "peer": lambda _: realbasicvsr_in_opencv(clip, rng)}
    ours, theirs = mean_times(calls, count).values()
    return Table(
        "RealBasicVSR",
        f"This is the mean CPU time of {count} draws for a clip of {FRAMES} frames of {SIDE} px, in memory. "
        "Both use the same encoders, at the same settings.",
        ["srdata", "OpenCV, NumPy and PyAV", "Lead"],
        [[f"{ours:.0f} ms", f"{theirs:.0f} ms", f"{theirs / ours:.2f}×"]],
    )


def shift_table(count=100):
    pipeline, found = srdata.Pipeline(recipes.realbasicvsr(4), seed=0), []
    for index in range(count):
        scene = srdata.resize(smooth_colours(96, 96, seed=index) / 255, (192, 192))
        # Both ways round, so that what blur does to the picture cancels, and what moves it stays.
        for clip in (np.stack([each] * 3) for each in (scene, scene[::-1, ::-1])):
            pair = pipeline(clip.clip(0, 1).astype(np.float32), index=index)
            found.append(4 * shifts(np.stack([srdata.resize(frame, factor=1 / 4) for frame in pair.hr]), pair.lr))
    means = np.mean(found, axis=0)
    errors = np.reshape(found, (count, 2, 2, 2)).mean(1).std(0) / np.sqrt(count)
    return Table(
        "Shift of RealBasicVSR",
        f"The mean over {count} draws on smooth colours, noise and codecs included, in HR pixels ± its standard error.",
        ["", "Down", "Right"],
        [
            [name, *(f"{mean:+.3f} ± {error:.3f}" for mean, error in zip(*row, strict=True))]
            for name, *row in zip(("Luma", "Chroma"), means, errors, strict=True)
        ],
    )


def pack_table(clip, folder):
    srdata.pack(srdata.open_source(write_frames(folder / "frames", clip)), pack := folder / "a.pack")
    pipeline = srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(SIDE), T.RandomFlip()], seed=0)
    sources = srdata.open_clips(pack, frames=FRAMES), srdata.open_source(pack)
    clips, stills = (Batcher(source, pipeline, Options()) for source in sources)
    allocate = BatchMemory()
    calls = {
        "clip": lambda at: make_batch(clips, Keys(at, np.arange(1)), Delivery(), allocate),
        "stills": lambda at: make_batch(stills, Keys(at, np.arange(FRAMES)), Delivery(), allocate),
    }
    as_clip, as_stills = mean_times(calls, 200).values()
    return Table(
        "A bicubic clip from a pack",
        f"The CPU time that a loader's worker takes for {FRAMES} patches of {SIDE} px.",
        ["As one clip", "As stills", "The clip's cost, in stills"],
        [[f"{as_clip:.2f} ms", f"{as_stills:.2f} ms", f"{FRAMES * as_clip / as_stills:.1f}"]],
    )


def growth_table(folder, count=10_000):
    first = write_video(folder / "0.mp4", panning(30, 32, 32), options={"g": "8"})
    for number in range(1, 200):
        shutil.copy(first, folder / f"{number}.mp4")
    clips, pipeline, rows = srdata.open_clips(folder, frames=5), srdata.Pipeline(recipes.dn(4), seed=0), []
    for done, index in enumerate(np.random.default_rng(0).integers(len(clips), size=count).tolist(), 1):
        pipeline(clips[index], index=index)
        if done in (count // 10, count // 2, count):
            pages, files = (
                int(Path("/proc/self/statm").read_text().split()[1]),
                len(list(Path("/proc/self/fd").iterdir())),
            )
            rows.append([f"{done:,}", f"{pages * mmap.PAGESIZE / 1e6:.1f} MB", files])
    return Table("Many clips", "Read at random from 200 videos, on Linux.", ["Clips", "Memory", "Open files"], rows)


def tables():
    cv2.setNumThreads(1)
    photo = photos()[0]
    clip = np.stack([photo[300 + at : 660 + at, 300 + 3 * at : 940 + 3 * at] for at in range(FRAMES)])
    yield recipe_table(clip)
    yield shift_table()
    with tempfile.TemporaryDirectory() as frames, tempfile.TemporaryDirectory() as videos:
        yield pack_table(clip, Path(frames))
        if sys.platform == "linux":
            yield growth_table(Path(videos))


if __name__ == "__main__":
    main(tables)
