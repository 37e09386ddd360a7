import multiprocessing
import operator
import pickle
import tracemalloc
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import lmdb
import numpy as np
import pytest
from PIL import Image

from srdata import AlignmentError, ImageError, open_source, read_image
from srdata._images.images import encode_image
from srdata._sources.containers.base import Listing
from srdata._sources.containers.folder import Folder
from srdata._sources.encoded import ImageFileReader
from srdata._sources.open import as_source
from srdata._sources.pack import write_pack
from srdata._sources.source import check_source
from tests.sources.pictures import assert_same, fill, noise

NAMES = ["a.png", "img.v2.png", "sub/café.png"]
KINDS = ["folder", "list", "lmdb", "pack"]


def build_lmdb(folder, images):
    """As BasicSR does: keys have no extension, and meta_info.txt lists them with one."""
    with lmdb.open(str(folder)) as database, database.begin(write=True) as transaction:
        for name, image in images.items():
            transaction.put(name.removesuffix(".png").encode(), encode_image(image, ".png"))
    lines = [f"{name} ({','.join(map(str, image.shape))}) 1\n" for name, image in images.items()]
    (folder / "meta_info.txt").write_text("".join(lines), encoding="utf-8")
    return folder


def build(kind, folder, shape):
    """A source of NAMES, and its images."""
    images = fill(folder, dict.fromkeys(NAMES, shape))
    path = folder if kind == "folder" else folder / f"images.{kind}"
    if kind == "list":
        path.write_text("\n".join(NAMES), encoding="utf-8")
    elif kind == "lmdb":
        build_lmdb(path, images)
    elif kind == "pack":
        with write_pack(path) as writer:
            for name, image in images.items():
                writer.add(name, image)
    return path, list(images.values())


def names_of(source):
    return [source.name(index) for index in range(len(source))]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_the_same_sequence(kind, tmp_path, monkeypatch):
    path, images = build(kind, tmp_path, (8, 12, 3))
    monkeypatch.chdir(tmp_path)
    source = open_source(path.relative_to(tmp_path))
    monkeypatch.chdir(tmp_path / "sub")
    assert isinstance(source, Sequence) and as_source(source) is source
    assert_same(list(source), images)
    assert_same(list(pickle.loads(pickle.dumps(source))), images)
    assert_same([source[np.int64(1)], source[-1], *source[::-2]], [images[1], images[2], images[2], images[0]])
    assert names_of(source) == [name.removesuffix(".png") if kind == "lmdb" else name for name in NAMES]
    assert source.headers(0) == (((8, 12, 3), np.uint8), None)
    with pytest.raises(IndexError, match="has 3 items"):
        source[3]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(8, 12), (8, 12, 4)])
def test_every_kind_follows_mode(kind, shape, tmp_path):
    path, _ = build(kind, tmp_path, shape)
    for mode in ("rgb", "gray", None):
        source, expected = open_source(path, mode=mode), read_image(tmp_path / NAMES[0], mode=mode)
        assert_same(source[0], expected)
        assert source.headers(0)[0] == (expected.shape, expected.dtype)


@pytest.mark.parametrize("hr_kind", KINDS)
@pytest.mark.parametrize("lr_kind", KINDS)
def test_any_two_kinds_pair(hr_kind, lr_kind, tmp_path):
    hr_path, hr = build(hr_kind, tmp_path / "hr", (8, 12, 3))
    lr_path, lr = build(lr_kind, tmp_path / "lr", (2, 3, 3))
    source = open_source(hr_path, lr=lr_path)
    assert_same(list(source), list(zip(hr, lr, strict=True)))
    assert [header.shape for header in source.headers(1)] == [(8, 12, 3), (2, 3, 3)]


# Other tests may have left threads in this process; the children here touch none of their locks.
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_workers_read_the_same_pixels(method, tmp_path):
    sources = [open_source(build(kind, tmp_path / kind, (8, 12, 3))[0]) for kind in KINDS]
    sources.append(open_source(tmp_path / "lmdb/images.lmdb", lr=tmp_path / "pack/images.pack"))
    expected = [source[2] for source in sources]
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert_same(list(pool.map(operator.itemgetter(2), sources)), expected)


def test_names_take_no_python_objects():
    tracemalloc.start()
    source = ImageFileReader(Listing(Folder(Path()), [f"{index:07}.png" for index in range(50_000)], "many"), None)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert source.name(49_999) == "0049999.png"
    assert held < 50_000 * 24  # 11 bytes of text and 8 of position; a list of strings takes 68


def test_all_faults_of_a_paired_set_are_named_at_once(tmp_path):
    hr = {"a": (16, 16), "a2": (8, 8), "b": (8, 8), "odd": (403, 403), "short": (97, 96), "half": (8, 8), "cut": (8, 8)}
    lr = {"a": (4, 4), "a2": (2, 2), "d": (2, 2), "odd": (101, 101), "short": (25, 24), "half": (4, 4), "cut": (2, 2)}
    fill(tmp_path / "hr", {f"{name}.png": shape for name, shape in hr.items()} | {"two.png": (8, 8)})
    fill(tmp_path / "lr", {f"{name}x4.png": shape for name, shape in (lr | {"two": (2, 2)}).items()})
    fill(tmp_path / "lr", {"twox2.png": (4, 4)})
    (tmp_path / "lr/cutx4.png").write_bytes((tmp_path / "lr/cutx4.png").read_bytes()[:-20])
    with pytest.raises(ImageError, match="has 7 faults") as caught:
        open_source(tmp_path / "hr", lr=tmp_path / "lr")
    assert isinstance(caught.value, AlignmentError)
    for part in [
        "\n  b.png\n",
        "\n  dx4.png\n",
        "two.png with twox2.png, twox4.png",
        "cutx4.png is cut short",
        "not 4 times LR's",
        "odd.png (403x403) with oddx4.png (101x101)",
        "short.png (97x96) with shortx4.png (25x24)",
        "half.png (8x8) with halfx4.png (4x4)",
    ]:
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("hr", "lr", "reason"), [((403, 403), (101, 101), "403x403"), ((4, 4), (8, 8), "HR is smaller than LR")]
)
def test_a_lone_pair_must_fit_too(hr, lr, reason, tmp_path):
    fill(tmp_path, {"one.png": hr, "other.png": lr})
    with pytest.raises(AlignmentError, match=reason):
        open_source(tmp_path / "one.png", lr=tmp_path / "other.png")


def test_one_folder_may_hold_both_halves(tmp_path):
    images = fill(tmp_path, {"1_HR.png": (6, 6, 3), "1_LR.png": (2, 2, 3)})
    assert_same(list(open_source(tmp_path, lr=tmp_path)), [tuple(images.values())])


def test_a_list_picks_its_pairs_from_a_larger_folder(tmp_path):
    hr = fill(tmp_path, {"train/1.png": (4, 4, 3), "train/2.png": (4, 4, 3)})
    lr = fill(tmp_path / "lr", {"1x2.png": (2, 2, 3), "2x2.png": (2, 2, 3)})
    (tmp_path / "list.txt").write_text("train/2.png\ntrain/2.png\n")
    source = open_source(tmp_path / "list.txt", lr=tmp_path / "lr")
    assert_same(list(source), [(hr["train/2.png"], lr["2x2.png"])] * 2)


def test_pairs_cannot_be_paired_again(tmp_path):
    fill(tmp_path, {"a.png": (4, 4), "b.png": (2, 2)})
    (tmp_path / "pairs.txt").write_text("a.png, b.png")
    with pytest.raises(ValueError, match="already holds pairs"):
        open_source(tmp_path / "pairs.txt", lr=tmp_path)


def test_check_source_names_every_fault_and_asks_once_for_each_header(tmp_path):
    fill(tmp_path, {"a.png": (9, 9), "b.png": (9, 9), "small1.png": (4, 9), "small2.png": (4, 9)})
    (tmp_path / "empty.png").touch()
    asked = []

    def accept(sides):
        asked.append([facts.header.shape for facts in sides])
        if sides[0].header.shape[0] < 8:
            raise ValueError("Too small for the crop.")

    with pytest.raises(ImageError, match="has 3 faults") as caught:
        check_source(open_source(tmp_path), accept)
    assert "empty.png is empty" in str(caught.value)
    assert str(caught.value).endswith("Too small for the crop.\n  small1.png\n  small2.png")
    assert asked == [[(9, 9, 3)], [(4, 9, 3)]]
    check_source(open_source(tmp_path)[:2], accept)


def test_sequences_serve_as_sources(tmp_path):
    hr, lr = fill(tmp_path, {"hr.png": (8, 8, 3), "lr.png": (4, 4, 3)}).values()
    paths = tmp_path / "hr.png", str(tmp_path / "lr.png")
    source = as_source([hr, Image.fromarray(hr), paths[0], (hr, lr), [Image.fromarray(hr), lr], paths])
    assert_same(list(source), [hr] * 3 + [(hr, lr)] * 3)
    assert names_of(source)[1:3] == ["item 1", str(paths[0])]
    assert source.headers(1) == ((hr.shape, hr.dtype), None)
    assert source.headers(3) == source.headers(5) == ((hr.shape, hr.dtype), (lr.shape, lr.dtype))
    assert_same(list(as_source(list(paths))), [hr, lr])
    assert_same(list(as_source(np.stack([hr, hr]))), [hr, hr])


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (noise((8, 8, 3)), "one image"),
        (noise((8, 8)), "one image"),
        (iter([]), "sequence such as a list"),
        ({"hr": []}, "sequence such as a list"),
        ([], "empty"),
        ([(1, 2, 3)], "item 0 has 3 parts"),
        ([noise((2, 2)), 7], "item 1 is of type int"),
    ],
)
def test_what_is_no_source_is_refused(source, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        list(as_source(source))


def test_missing_and_empty_folders(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        open_source(tmp_path / "absent")
    with pytest.raises(ValueError, match="holds no images"):
        open_source(tmp_path)


def test_an_lmdb_that_is_cut_or_unfinished_is_refused(tmp_path):
    cut = build_lmdb(tmp_path / "cut.lmdb", {"a.png": noise((100, 100, 3))})
    (cut / "data.mdb").write_bytes((cut / "data.mdb").read_bytes()[:-1])
    with pytest.raises(ImageError, match=r"data\.mdb is cut short"):
        open_source(cut)
    unfinished = build_lmdb(tmp_path / "unfinished.lmdb", {"a.png": noise((4, 4, 3))})
    (unfinished / "meta_info.txt").write_text("a.png (4,4,3) 1\nb.png (4,4,3) 1\n")
    with pytest.raises(ImageError, match=r"not in the database.*\n  b\.png$"):
        open_source(unfinished)
