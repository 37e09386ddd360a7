"""What is refused, before anything is written."""

import threading

import pytest

import srdata
from srdata import recipes
from srdata import transforms as T
from tests.generate.support import bicubic, noisy, picture, put, snapshot


def cropped(scale):
    return srdata.Pipeline([recipes.bicubic(scale), T.RandomCrop(24)])


@pytest.mark.parametrize(
    ("pipeline", "options", "message"),
    [
        (recipes.bicubic(4), {}, "Give a Pipeline"),
        ([], {}, "Give a Pipeline"),
        ([bicubic(), noisy()], {}, "scale 4 is given twice"),
        ([cropped(2), cropped(3)], {}, "lr_x2 and lr_x3 make different HR"),
        (bicubic(T.Choice(2, 4)), {}, "scale varies, from 2 to 4"),
        (bicubic(3), {"tile": 128}, "Use 126 or 129 in place of 128"),
        ([bicubic(2), bicubic(3)], {"tile": 24, "stride": 8}, "stride is 8x8.*Use 6 or 12"),
        (bicubic(), {"tile": 16, "stride": 32}, "leaves gaps"),
        (bicubic(), {"tile": 0}, "tile is 0"),
        (bicubic(), {"stride": 16}, "stride is 16.*Give tile"),
        (bicubic(), {"skip_flat": 1}, "skip_flat is 1.*Give tile"),
        (bicubic(), {"small": "pad"}, "small is 'pad'.*Give tile"),
        (bicubic(), {"small": "skipp"}, "Did you mean 'skip'"),
        (bicubic(), {"copies": 2}, "not random"),
        (noisy(), {"copies": 0}, "copies is 0"),
        (bicubic(), {"format": "tfrecords"}, "Did you mean 'tfrecord'"),
        (bicubic(), {"file_size": 0}, "file_size is 0"),
        (bicubic(), {"mode": "bgr"}, "mode is 'bgr'"),
        (bicubic(), {"workers": 0}, "workers is 0"),
        (bicubic(), {"shard": "4/3"}, "I of shard I/N is 4"),
        (bicubic(), {"shard": "1-3"}, "shard is '1-3'. Give I/N"),
        (bicubic(), {"ray": 1}, "ray is 1"),
        (bicubic(), {"progress": True}, "progress is True"),
    ],
)
def test_nonsense(src, out, pipeline, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        srdata.generate(src, out, pipeline, **options)
    assert not out.exists()


@pytest.mark.parametrize(
    ("pipeline", "options", "message"),
    [
        (noisy(seed=8), {}, "lr_x4.seed is 7 there and 8 here"),
        (noisy(2), {}, r'\["lr_x4"\] there and \["lr_x2"\] here'),
        (srdata.Pipeline(recipes.dn(4), seed=7), {}, r"there and .*dn\(scale=4\)"),
        (noisy(), {"tile": 16}, r"tile is null there and \[16, 16\] here"),
        (noisy(), {"format": "pack", "dry_run": True}, 'format is "png" there and "pack" here'),
    ],
)
def test_other_settings(src, out, pipeline, options, message):
    srdata.generate(src, out, noisy())
    before = snapshot(out)
    with pytest.raises(ValueError, match=message):
        srdata.generate(src, out, pipeline, **options)
    assert snapshot(out) == before


def test_other_settings_within_a_transform_of_ones_own(src, out):
    class Haze(T.Transform):
        def __init__(self, most):
            self.most = most

        def draw(self, rng):
            return T.GaussianNoise(rng.uniform(0, self.most))

    srdata.generate(src, out, srdata.Pipeline(Haze(5)))
    assert srdata.generate(src, out, srdata.Pipeline(Haze(5))).reused == 6
    with pytest.raises(ValueError, match="other settings"):
        srdata.generate(src, out, srdata.Pipeline(Haze(6)))


def test_the_output_is_kept_apart_from_the_sources(src, tmp_path):
    put(tmp_path, "elsewhere/a.png", picture())
    (src / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "alias").symlink_to(src)
    before = snapshot(tmp_path)
    for out in (src, src / "out", src / "sub/deep/out", tmp_path / "alias/out", tmp_path / "elsewhere/out"):
        with pytest.raises(ValueError, match="inside the sources"):
            srdata.generate(src, out, bicubic())
    with pytest.raises(ValueError, match="inside the output"):
        srdata.generate(src, tmp_path, bicubic())
    assert snapshot(tmp_path) == before


def test_a_source_that_is_a_link_into_the_output(src, out):
    srdata.generate(src, out, bicubic())
    (src / "again.png").symlink_to(out / "hr/0.png")
    with pytest.raises(ValueError, match=r"again.png is a source, and lies inside the output"):
        srdata.generate(src, out, bicubic())


def test_unfit_paths(src, out, tmp_path):
    srdata.generate(src, out, bicubic(), format="pack")
    (tmp_path / "empty").mkdir()
    put(tmp_path, "used/mine.png", picture())
    for source, target, message in [
        ("missing", "new", "does not exist"),
        ("empty", "new", "holds no images"),
        ("out", "new", "a ready-made LR was supplied"),
        ("out", "out", "lies inside"),
        ("src", "used", "holds mine.png, and is no generated dataset"),
        ("src", "used/mine.png", "is a file"),
    ]:
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            srdata.generate(tmp_path / source, tmp_path / target, bicubic())
    assert not (tmp_path / "new").exists()
    assert list(snapshot(tmp_path / "used")) == ["mine.png"]


def test_two_runs_on_one_share(src, out, tmp_path):
    inside, go_on, reports = threading.Event(), threading.Event(), []

    def wait(done, total):
        inside.set()
        go_on.wait()

    first = threading.Thread(
        target=lambda: reports.append(srdata.generate(src, out, noisy(), shard="0/2", progress=wait))
    )
    first.start()
    try:
        assert inside.wait(300)
        for shard in (None, "0/2", "2/4", "1/3"):
            with pytest.raises(ValueError, match="Another run is at work on shard 0/2"):
                srdata.generate(src, out, noisy(), shard=shard)
        assert not srdata.generate(src, out, noisy(), shard="1/2").finished
        with pytest.raises(srdata.ImageError, match="not finished"):
            srdata.open_source(out)
    finally:
        go_on.set()
        first.join()
    assert reports[0].finished
    srdata.generate(src, tmp_path / "alone", noisy())
    assert snapshot(out) == snapshot(tmp_path / "alone")


@pytest.mark.parametrize(("option", "remedy"), [("scale", "belongs in the pipeline"), ("guide", "'guides'")])
def test_an_unknown_keyword_is_named(tmp_path, option, remedy):
    with pytest.raises(TypeError, match=f"{option} is no option here.*{remedy}"):
        srdata.generate(tmp_path, tmp_path / "out", **{option: 4})
