"""Pages, bands and alpha are kept, or the user is told once."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile

import srdata
from srdata import ImageError, open_source, read_image, write_image
from srdata._base.entries import parse_element
from srdata._feeding.elements import inputs_of
from tests.sources.pictures import assert_same, fill, noise

STACKS = {
    "ImageJ channels": (3, {"imagej": True, "metadata": {"axes": "CYX"}}),
    "ImageJ slices": (12, {"imagej": True, "metadata": {"axes": "ZYX"}}),
    "ImageJ with one directory": (12, {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}}),
    "OME": (12, {"ome": True, "metadata": {"axes": "ZYX"}, "compression": "zlib"}),
    "tifffile": (12, {}),
    "long": (70, {"metadata": None}),
}


@pytest.mark.parametrize("kind", STACKS)
def test_a_tiff_stack(kind, tmp_path, told):
    count, options = STACKS[kind]
    stack = noise((count, 70, 80), "uint16")
    for name in ("a.tif", "b.tif"):
        tifffile.imwrite(tmp_path / name, stack, **options)
    write_image(tmp_path / "c.png", stack[0])

    of_a_file = [np.moveaxis(stack, 0, -1)] if kind == "ImageJ channels" else list(stack)
    unasked = open_source(tmp_path, mode=None)
    assert_same(list(unasked), [*of_a_file, *of_a_file, stack[0]])
    assert unasked.name(-1) == "c.png"

    items = open_source(tmp_path, mode=None, pages="items")
    assert_same(list(items), [*stack, *stack, stack[0]])
    assert [items.name(index) for index in (0, count + 1)] == ["a.tif#1", "b.tif#2"]
    assert_same(open_source(tmp_path, mode=None, pages="channels")[0], np.moveaxis(stack, 0, -1))
    assert_same(open_source(tmp_path, mode=None, pages="first")[1], stack[0])
    assert not told()


def test_previews_and_levels_of_a_pyramid_are_no_pages(tmp_path, told):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(noise((64, 64, 3)))
        tiff.write(noise((32, 32, 3)), subfiletype=1)
    assert len(list(open_source(tmp_path, pages="items"))) == len(list(open_source(tmp_path))) == 1
    assert not told()


def test_many_small_frames_are_called_a_stack(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", frames := noise((1000, 30, 40)))
    with pytest.raises(ImageError, match=r'a stack of 1,000 pages of 30x40\. Give pages="items"'):
        read_image(tmp_path / "a.tif")
    assert_same(open_source(tmp_path, mode=None, pages="items")[777], frames[777])


def test_pages_that_differ_make_no_one_image(tmp_path):
    for side in (70, 80):
        tifffile.imwrite(tmp_path / "a.tif", noise((side, side)), append=True)
    with pytest.raises(ImageError, match="differ in shape"):
        read_image(tmp_path / "a.tif", pages="channels")


def test_stacks_pair_page_by_page(tmp_path):
    hr, lr = noise((5, 80, 80)), noise((5, 40, 40))
    for folder, name, stack in (("hr", "a.tif", hr), ("lr", "ax2.tif", lr), ("short", "a.tif", lr[:2])):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / name, stack)
    assert_same(
        list(open_source(tmp_path / "hr", tmp_path / "lr", None, pages="items")), list(zip(hr, lr, strict=True))
    )
    with pytest.raises(ImageError, match=r"number of pages.*\n  a.tif \(5 and 2\)"):
        open_source(tmp_path / "hr", tmp_path / "short", pages="items")


@pytest.mark.parametrize("shape", [(31, 128, 128), (12, 256, 256), (8, 64, 96), (200, 40, 40)])
@pytest.mark.parametrize("order", "CF")
def test_bands_first(shape, order, tmp_path, told):
    cube = noise(shape)
    np.save(tmp_path / "a.npy", np.asarray(cube, order=order))
    pipeline = srdata.Pipeline(srdata.transforms.Downscale(2))
    for _ in range(2):
        pipeline(cube)
    assert len(told()) == 1
    with pytest.raises(ImageError, match=r'a\.npy.*looks channels-first.*pages="none"'):
        open_source(tmp_path)[0]
    assert_same(open_source(tmp_path, pages="none")[0], cube)
    with pytest.raises(ImageError, match=r'looks channels-first.*pages="none"'):
        srdata.batches([cube], pipeline)
    assert_same(open_source([cube], pages="none")[0], cube)
    assert_same(read_image(tmp_path / "a.npy", pages="channels"), np.moveaxis(cube, 0, -1))
    assert_same(open_source(tmp_path, mode=None, pages="items")[3], cube[3])


@pytest.mark.parametrize("shape", [(64, 64, 128), (145, 145, 200), (61, 34, 103), (32, 48, 31)])
def test_true_cubes_pass_without_a_word(shape, told):
    srdata.Pipeline(srdata.transforms.Downscale(2))(noise(shape))
    srdata.resize(noise(shape), factor=0.5)
    assert not told()


@pytest.mark.parametrize("suffix", [".tif", ".npy"])
def test_a_pack_remembers_bands(suffix, tmp_path, cli):
    image = noise((16, 24, 4), "uint16") // 15
    (tmp_path / "src").mkdir()
    if suffix == ".tif":
        tifffile.imwrite(tmp_path / "src/a.tif", image, photometric="minisblack", planarconfig="contig")
    else:
        np.save(tmp_path / "src/a.npy", image)
    assert cli("pack", tmp_path / "src", tmp_path / "a.pack").returncode == 0
    for place in ("src", "a.pack"):
        with pytest.raises(ImageError, match=r"4 bands that are neither gray nor RGB.*mode=None"):
            open_source(tmp_path / place, mode="gray")[0]
        assert_same(np.array(open_source(tmp_path / place)[0]), image)


def test_laying_on_white_is_told_only_when_it_changes_pixels(tmp_path, told):
    opaque = np.dstack([noise((8, 8, 3)), np.full((8, 8), 255, np.uint8)])
    write_image(tmp_path / "a.png", opaque)
    list(open_source(tmp_path))
    assert not told()
    for name in ("near-infrared.tif", "z.png"):
        write_image(tmp_path / name, noise((8, 8, 4)))
    list(open_source(tmp_path))
    (message,) = told()
    assert f"laid on white in 2 images in {tmp_path}, such as near-infrared.tif" in message and "mode=None" in message
    assert_same(open_source(tmp_path, mode="rgba")[2], noise((8, 8, 4)))
    assert not told()


def test_bands_beyond_rgb_are_not_dropped_silently(tmp_path, told):
    tifffile.imwrite(tmp_path / "a.tif", noise((8, 8, 4)), photometric="rgb", extrasamples=["unspecified"])
    assert_same(open_source(tmp_path)[0], noise((8, 8, 4))[..., :3])
    assert "Bands beyond the colours" in told()[0]


@pytest.mark.parametrize("shape", [(6, 8), (6, 8, 2), (6, 8, 3), (6, 8, 4)])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_rgba(shape, dtype, tmp_path):
    write_image(tmp_path / "a.png", image := noise(shape, dtype))
    planes = np.atleast_3d(image)
    rgba = read_image(tmp_path / "a.png", mode="rgba")
    assert_same(rgba[..., :3], planes[..., :3] if planes.shape[2] > 2 else planes[..., [0, 0, 0]])
    assert (rgba[..., 3] == (planes[..., -1] if planes.shape[2] % 2 == 0 else np.iinfo(dtype).max)).all()


WORKERS = """
import multiprocessing, sys, srdata
if __name__ == "__main__":
    source = srdata.open_source(sys.argv[1])
    if sys.argv[2] == "spawn":  # they share no memory, and rely on the check that a loader makes before it starts them
        srdata.batches(source, srdata.Pipeline([]))
    for _ in range(2):  # workers that come and go, as in each epoch
        workers = [multiprocessing.get_context(sys.argv[2]).Process(target=list, args=(source,)) for _ in range(2)]
        [worker.start() for worker in workers], [worker.join() for worker in workers]
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_tell_once_between_them(method, tmp_path):
    fill(tmp_path / "src", {f"{number}.png": (8, 8, 4) for number in range(3)})
    run = subprocess.run([sys.executable, "-c", WORKERS, tmp_path / "src", method], capture_output=True, text=True)
    assert run.stderr.count("laid on white in 3 images") == len(run.stderr.splitlines()) == 1, run.stderr


def test_a_cube_may_be_a_volume(told):
    srdata.Pipeline(srdata.transforms.Downscale(2))(noise((32, 32, 32)))
    assert "which is a volume" in told()[0]


def test_advice_for_what_cannot_be_opened_so(tmp_path, cli):
    (tmp_path / "a.tfrecord").write_bytes(bytes(100))
    with pytest.raises(ValueError, match=r"give the dataset's folder.*map_fn"):
        open_source(tmp_path / "a.tfrecord")
    fill(tmp_path / "city", {f"{number:03}{side}.PNG": (32, 32, 3) for number in (1, 2) for side in "HL"})
    assert '"FOLDER/{n}H.PNG" "FOLDER/{n}L.PNG"' in cli("check", tmp_path / "city").stderr
    assert len(open_source(tmp_path / "city/{n}H.PNG", tmp_path / "city/{n}L.PNG")) == 2
    write_image(tmp_path / "bands.tif", noise((8, 8, 6)))
    with pytest.raises(ImageError, match=r"6 bands.*srdata\.read_image"):
        inputs_of([parse_element(tmp_path / "bands.tif")], srdata.Pipeline([]), None)
