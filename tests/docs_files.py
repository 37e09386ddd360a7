"""The files that each guide takes its reader to have, beside the folder `photos`."""

import shutil
from pathlib import Path

import numpy as np
import tifffile

import srdata
from srdata import transforms as T
from tests.conftest import run_in_this_process
from tests.video.footage import write_video

GDAL_NODATA = 42113


def run(command):
    result = run_in_this_process(command, ".")
    assert result.returncode == 0, (command, result.stdout, result.stderr)


def prepare(page, folder):
    if page in GUIDES:
        GUIDES[page](folder, list(srdata.open_source(folder / "photos")))


def write_all(folder, images, suffix=".png"):
    folder.mkdir()
    for number, image in enumerate(images, 1):
        srdata.write_image(folder / f"{number:04}{suffix}", image)


def photographs(folder, photos):
    held_back, *sound = photos
    enlarged = srdata.resize(sound[0][:240, :320], factor=2)
    write_all(folder / "test", [held_back])
    write_all(folder / "scraped", [*sound, enlarged, held_back[:, 12:]])
    (folder / "scraped/404.jpg").write_text("<html>Not found</html>")


def video(folder, photos):
    write_video(folder / "walk.mp4", [photos[0][:256, 2 * number : 2 * number + 320] for number in range(14)])


def cameras(folder, photos):
    camera = srdata.Pipeline([T.GaussianBlur(1.2), T.Downscale(2), T.GaussianNoise(3)], seed=0)
    halves = [half for photo in photos for half in np.split(photo, 2)]
    write_all(folder / "real", [camera(half, index=index).lr for index, half in enumerate(halves)])
    write_all(folder / "tele", [photo[33:400, 50:500] for photo in photos])
    write_all(folder / "wide", [camera(photo, index=index).lr for index, photo in enumerate(photos)])


def science(folder, photos):
    for name in ("stacks", "scenes"):
        (folder / name).mkdir()
    for number, photo in enumerate(photos[:2]):
        counts = photo.astype(np.uint16) * 7 + 100
        stack = np.stack([counts[depth : depth + 96, :96, 1] for depth in range(24)])
        tifffile.imwrite(folder / f"stacks/{number}.tif", stack, imagej=True, metadata={"axes": "ZYX"})
        scene = counts[..., [0, 1, 2, 1]]
        scene[:, :200] = 0
        options = {"photometric": "minisblack", "planarconfig": "contig", "tile": (128, 128)}
        tifffile.imwrite(folder / f"scenes/{number}.tif", scene, extratags=[(GDAL_NODATA, "s", 0, "0")], **options)
    write_all(folder / "mri", [photo[:128, :128, 1].astype(np.uint16) * 9 for photo in photos], ".tif")


def trainers(folder, photos):
    shutil.copy(Path(__file__).parent / "pipeline_files/basicsr-training.yml", folder / "train_realesrgan_x4plus.yml")
    for path in (folder / "photos").glob("*.png"):
        path.with_suffix(".txt").write_text("a caption")


GUIDES = {guide.__name__: guide for guide in (photographs, video, cameras, science, trainers)}
