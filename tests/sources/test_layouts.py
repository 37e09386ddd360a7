"""Folders as datasets really lay them out, and files that change once they are open."""

import contextlib
import os
import pickle

import lmdb
import numpy as np
import pytest
from PIL import Image

from srdata import ImageError, Pipeline, open_source, write_image
from srdata._feeding.batcher import Batcher
from srdata._feeding.options import Options
from srdata._feeding.sampler import Key, Keys
from srdata._images.images import encode_image
from srdata._sources.open import as_source
from srdata._sources.pack import write_pack
from srdata._sources.source import check_source
from tests.quality.pictures import leaves
from tests.sources.pictures import assert_same, fill, noise

SIDE = (16, 16, 3)
BOTH_IN_ONE = {
    "SIDD": ["s{}/000{}_GT_SRGB_010.PNG", "s{}/000{}_NOISY_SRGB_010.PNG"],
    "GoPro": ["s{}/sharp/{}.png", "s{}/blur/{}.png"],
    "RealSR": ["Canon_00{}_HR.png", "Canon_00{}_LR4.png"],
    "DIV2K": ["DIV2K_train_HR/000{}.png", "DIV2K_train_LR_bicubic/X4/000{}x4.png"],
    "LOL": ["high/{}.png", "low/{}.png"],
    "Rain100": ["norain-00{}.png", "rain-00{}.png"],
}


def lay_out(folder, patterns):
    return fill(folder, {pattern.format(number, number): SIDE for pattern in patterns for number in (1, 2, 3)})


@pytest.mark.parametrize("layout", BOTH_IN_ONE)
def test_a_folder_that_holds_both_sides(layout, tmp_path, told):
    lay_out(tmp_path, BOTH_IN_ONE[layout])
    with pytest.raises(ImageError, match=f"such as {BOTH_IN_ONE[layout][1].format(1, 1)}.*`lr`") as raised:
        open_source(tmp_path)
    assert len(open_source(str(raised.value).rpartition("give the pattern ")[2])) == 6
    pairs = open_source(tmp_path, tmp_path)
    assert pairs.name(0) == BOTH_IN_ONE[layout][0].format(1, 1) and not told()
    assert len(pairs) == 3 and not any(np.array_equal(hr, lr) for hr, lr in pairs)


def test_ordinary_names_pass_without_a_word(tmp_path, told):
    names = ["low_tide.jpg", "rain.jpg", "sharp.jpg", "box2.png", "box3.png", "IMG_0001.jpg", "a_x4.png", "b_x2.png"]
    fill(tmp_path, dict.fromkeys(names, SIDE))
    (tmp_path / "captions.txt").touch()
    list(open_source(tmp_path))
    assert not told()


def test_words_for_roles_that_mean_something_else(tmp_path):
    for seed, name in enumerate(["rain/1", "rain/2", "clear/1", "clear/2"]):
        (tmp_path / "weather" / name).parent.mkdir(parents=True, exist_ok=True)
        write_image(tmp_path / "weather" / f"{name}.png", leaves(seed, (64, 64)))
    assert len(open_source(tmp_path / "weather")) == 4
    for hr, lr in (("low_iso", "high_iso"), ("input", "jpeg")):
        lay_out(tmp_path, [hr + "/{}.png", lr + "/{}.png"])
        assert len(open_source(tmp_path / hr, tmp_path / lr)) == 3


def test_a_file_is_never_its_own_partner(tmp_path):
    fill(tmp_path, {"hr/a.png": SIDE})
    (tmp_path / "linked").symlink_to("hr")
    for folder, link in (("soft", os.symlink), ("hard", os.link)):
        (tmp_path / folder).mkdir()
        link(tmp_path / "hr/a.png", tmp_path / folder / "a.png")
    (tmp_path / "pairs.txt").write_text("hr/a.png, linked/a.png")
    (tmp_path / "hr/list.txt").write_text("a.png")
    with write_pack(tmp_path / "a.pack") as pack:
        pack.add("a", noise(SIDE))
    places = [("hr", other) for other in ("hr", "linked", "soft", "hard")]
    for hr, lr in [*places, ("hr/list.txt", "hr"), ("hr/a.png", "hr/a.png"), ("a.pack", "a.pack"), ("pairs.txt", None)]:
        with pytest.raises(ImageError, match="one and the same file"):
            open_source(tmp_path / hr, lr and tmp_path / lr)
    with pytest.raises(ImageError, match="one and the same file"):
        check_source(as_source([(tmp_path / "hr/a.png",) * 2]))


@pytest.mark.parametrize(("clean", "degraded"), [("high", "low"), ("sharp", "blur"), ("gt", "hazy"), ("target", "in")])
def test_pairs_of_scale_1_the_wrong_way_round(clean, degraded, tmp_path, told):
    lay_out(tmp_path := tmp_path / "low_light", [clean + "/{}.png", degraded + "/{}.png"])
    listing = tmp_path / "pairs.txt"
    for first, second in ((clean, degraded), (degraded, clean)):
        listing.write_text("".join(f"{first}/{number}.png {second}/{number}.png\n" for number in (1, 2, 3)))
        for arguments in ([listing], [tmp_path / first, tmp_path / second]):
            with pytest.raises(ImageError, match="wrong way round") if first == degraded else contextlib.nullcontext():
                assert len(open_source(*arguments)) == 3
    listing.write_text(f"hr,lr\n{degraded}/1.png,{clean}/1.png")
    open_source(listing)
    assert not told()


@pytest.mark.parametrize("orientation", [5, 6, 8])
def test_an_lr_that_was_made_without_the_orientation(orientation, tmp_path):
    fill(tmp_path, {"lr/a.png": (8, 12, 3), "lr/b.png": (8, 12, 3), "hr/b.png": (32, 48, 3)})
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(noise((32, 48, 3))).save(tmp_path / "hr/a.jpg", exif=exif)
    with pytest.raises(ImageError, match=f"EXIF orientation {orientation}") as raised:
        open_source(tmp_path / "hr", tmp_path / "lr")
    assert "trim" not in str(raised.value)


@pytest.mark.parametrize("change", ["replaced", "deleted", "emptied"])
def test_a_file_that_changes_in_the_middle_of_an_epoch(change, tmp_path):
    fill(tmp_path, {"hr/a.png": (32, 32, 3), "lr/a.png": (8, 8, 3)})
    source = open_source(tmp_path / "hr", tmp_path / "lr")
    lr = tmp_path / "lr/a.png"
    {"replaced": lambda: write_image(lr, noise(SIDE)), "deleted": lr.unlink, "emptied": lambda: lr.write_bytes(b"")}[
        change
    ]()
    with pytest.raises((ImageError, FileNotFoundError), match=r"^a\.png, epoch 3, index 5: "):
        Batcher(source, Pipeline([]), Options()).inputs(Keys.of([Key(3, 5)]))


def test_a_worker_never_reads_another_pack_of_the_same_layout(tmp_path):
    def pack(seed):
        with write_pack(tmp_path / "a.pack") as writer:
            writer.add("a", noise(SIDE, seed=seed))

    pack(0)
    source = open_source(tmp_path / "a.pack")
    pack(1)
    assert_same(np.array(source[0]), noise(SIDE, seed=0))
    with pytest.raises(ImageError, match="has been replaced"):
        pickle.loads(pickle.dumps(source))


def test_an_lmdb_whose_last_pages_are_free(tmp_path):
    with lmdb.open(str(tmp_path), 2**26) as database:
        for _ in range(3):  # from then on, LMDB has free pages to use again
            with database.begin(write=True) as transaction:
                transaction.put(b"a", encode_image(noise(SIDE), ".png"))
        with database.begin(write=True) as transaction:
            transaction.put(b"b", bytes(2**20))
            transaction.delete(b"b")
    with lmdb.open(str(tmp_path), readonly=True) as database:
        assert (database.info()["last_pgno"] + 1) * database.stat()["psize"] > (tmp_path / "data.mdb").stat().st_size
    assert_same(list(open_source(tmp_path)), [noise(SIDE)])


def test_an_lmdb_that_is_cut_between_pages(tmp_path):
    with lmdb.open(str(tmp_path), 2**26) as database, database.begin(write=True) as transaction:
        transaction.put(b"a", encode_image(noise((200, 200, 3)), ".png"))
    os.truncate(tmp_path / "data.mdb", 2**16)
    with pytest.raises(ImageError, match="cut short"):
        open_source(tmp_path)


def test_an_lmdb_that_is_open_can_be_opened_again(tmp_path):
    with lmdb.open(str(tmp_path / "a.lmdb")) as database, database.begin(write=True) as transaction:
        transaction.put(b"a", encode_image(noise(SIDE), ".png"))
    first = open_source(tmp_path / "a.lmdb")
    os.utime(tmp_path / "a.lmdb/data.mdb", (0, 0))
    (tmp_path / "b.lmdb").mkdir()
    os.link(tmp_path / "a.lmdb/data.mdb", tmp_path / "b.lmdb/data.mdb")
    for source in (
        open_source(tmp_path / "a.lmdb"),
        open_source(tmp_path / "b.lmdb"),
        pickle.loads(pickle.dumps(first)),
    ):
        assert_same(source[0], first[0])
