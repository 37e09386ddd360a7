"""The four promises, for drawn combinations of a source, a pipeline, fields, clips or stills, a loader and workers."""

import json
import random

import numpy as np
import pytest

import srdata
import srdata.tf
import srdata.torch
from srdata import recipes
from srdata import transforms as T
from tests.sources.stores import write_tars, write_zip
from tests.video.footage import panning

SCALE, PATCH, FRAMES, LENGTH = 2, 24, 3, 5
PLACES = ["folder", "pattern", "zip", "tar", "parquet", "pack", "generated"]
DEGRADATIONS = [
    [recipes.classical(SCALE)],
    [recipes.realesrgan(SCALE)],
    [T.Downscale(SCALE), T.CameraNoise(label="camera"), T.WebP(p=0.5)],
    [T.GaussianBlur(T.Drift((0.5, 2), 0.2), label="blur"), T.Downscale(SCALE), T.RandomReverse()],
]
OF_ANY_SOURCE, OF_STILLS = ["name", "params", "kernel", "lr_up", "hr_plain"], ["text", "seg"]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Two sequences of frames with captions and masks, in every kind of place."""
    import pyarrow
    import pyarrow.parquet

    root, frames = tmp_path_factory.mktemp("crossed"), {}
    for sequence in range(2):
        frames |= {f"{sequence}/{at}.png": each for at, each in enumerate(panning(LENGTH, 40, 48, seed=sequence))}
    for name, frame in frames.items():
        for part, image in (("hr", frame), ("seg", frame[..., 1])):
            (root / part / name).parent.mkdir(parents=True, exist_ok=True)
            srdata.write_image(root / part / name, image)
        (root / "hr" / name).with_suffix(".txt").write_text(f"about {name}")
    files = {path.relative_to(root / "hr").as_posix(): path.read_bytes() for path in sorted(root.glob("hr/*/*"))}
    rows = [{"image": {"bytes": files[name], "path": name}, "text": f"about {name}"} for name in frames]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), root / "rows.parquet", row_group_size=3)
    columns = {"meta": ".txt", "masks": {"seg": root / "seg"}}
    srdata.pack(srdata.open_source(root / "hr", **columns), root / "hr.pack")
    srdata.generate(root / "hr", root / "made", srdata.Pipeline(T.Downscale(SCALE)), format="webdataset", **columns)
    places = {
        "folder": (root / "hr", columns),
        "pattern": (root / "hr/{sequence}/{at}.png", columns),
        "zip": (write_zip(root / "hr.zip", files), columns),
        "tar": (write_tars(root / "shards", files, 5), {"masks": columns["masks"]}),
        "parquet": (root / "rows.parquet", {"masks": columns["masks"]}),
        "pack": (root / "hr.pack", {}),
        "generated": (root / "made", {}),
    }
    return frames, places


def channels_last(batch, loader):
    """A batch of any loader, as `srdata.batches` has it."""
    result = {}
    for key, value in batch.items():
        if key == "params":
            result[key] = {name: np.asarray(each) for name, each in value.items()}
        elif key in ("name", "text", "source"):
            result[key] = [each.decode() for each in value.numpy()] if loader == "tf" else value
        else:
            is_planar = loader in ("torch", "device") and key in ("hr", "lr", "lr_up", "hr_plain")
            result[key] = np.moveaxis(np.asarray(value), -3, -1) if is_planar else np.asarray(value)
    return result


def one_epoch(loader, workers, source, pipeline, **options):
    make, threads = {
        "numpy": (srdata.batches, {"num_workers": workers}),
        "torch": (srdata.torch.loader, {"num_workers": workers}),
        "device": (srdata.torch.loader, {"num_workers": workers, "device": "cpu"}),
        "tf": (srdata.tf.dataset, {"num_parallel_calls": workers + 1}),
    }[loader]
    return [channels_last(batch, loader) for batch in make(source, pipeline, **options, **threads)]


def rows_of(batches):
    for batch in batches:
        for at in range(len(batch["index"])):
            yield {
                key: {name: each[at] for name, each in value.items()} if key == "params" else value[at]
                for key, value in batch.items()
            }


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 56))])
def test_the_promises_hold_in_any_combination(seed, stored, told):
    rng, (frames, places) = random.Random(seed), stored
    (place, columns), is_pairs = places[PLACES[seed % len(PLACES)]], PLACES[seed % len(PLACES)] == "generated"
    is_clips, is_mixed, patches = rng.random() < 0.4, rng.random() < 0.3, rng.choice([1, 2])
    source = srdata.open_clips(place, frames=FRAMES) if is_clips else srdata.open_source(place, **columns)
    degradation = [T.GaussianNoise(label="noise")] if is_pairs else rng.choice(DEGRADATIONS)
    pipeline = srdata.Pipeline([*degradation, T.RandomCrop(PATCH), T.RandomFlip()], seed=seed)
    fields = ["name", *rng.sample(OF_ANY_SOURCE + ([] if is_clips else OF_STILLS), 3)]
    if "kernel" in fields and (is_pairs or degradation is DEGRADATIONS[1]):  # no kernel is true of these
        fields[fields.index("kernel")] = "scale"
    options = {"batch_size": 2 * patches, "patches": patches, "fields": fields, "dtype": "uint8"}
    given = (srdata.mix({"a": (source, pipeline, 1), "b": (source, pipeline, 1)}, 2 * len(source)), None)
    given = given if is_mixed else (source, pipeline)
    loader, workers = ["numpy", "torch", "tf", "device"][seed % 4], rng.choice([0, 2])

    rows = list(rows_of(one_epoch(loader, workers, *given, **options)))
    plain = list(rows_of(one_epoch("numpy", 0, *given, **options | {"fields": [*fields, "plan"]})))

    # Nothing silent: each item comes as often as was asked, and there was nothing to warn of.
    names = [source.name(at) for at in range(len(source))]
    assert sorted(row["name"] for row in rows) == sorted(names * patches * (1 + is_mixed))
    assert all("CPU" in message and loader == "device" for message in told())
    for row, expected in zip(rows, plain, strict=True):
        plan = expected.pop("plan")
        # Repeatable: any loader and any number of workers give the same. A device has its own last bits.
        if loader == "device":
            for key in {"lr", "lr_up", "hr", "hr_plain"} & row.keys():
                assert (
                    srdata.metrics.psnr(*(each[key].reshape(-1, *row[key].shape[-2:]) for each in (row, expected))) > 35
                )
                row[key] = expected[key]
        np.testing.assert_equal(row, expected)

        # Aligned, by the plan's proof; and a mask lies where HR does.
        assert plan.shift == plan.drift == (0, 0) and row["hr"].shape[-2] == SCALE * row["lr"].shape[-2] == PATCH
        sequence, first = map(int, row["name"].removesuffix(".png").split("/"))
        item = np.stack([frames[f"{sequence}/{first + at}.png"] for at in range(FRAMES if is_clips else 1)])
        whole = [item, np.stack([srdata.resize(each, factor=1 / SCALE) for each in item])][: 1 + is_pairs]
        whole = whole if is_clips else [each[0] for each in whole]
        assert row.get("text", f"about {row['name']}") == f"about {row['name']}"

        # A patch is a crop: of the whole pair that the same plan makes without its crop and flip.
        still = plan.frames[0] if is_clips else plan
        steps = {step.kind: step.values for step in still.steps if step.on != "lr"}
        pair = srdata.apply(without_crop(plan), *whole)
        made = {
            "hr": (pair.hr, 1),
            "lr": (pair.lr, SCALE),
            "hr_plain": (item[list(plan.order)] if is_clips else item[0], 1),
        }
        made["seg"] = made["hr_plain"][0][..., 1:2], 1
        for key in made.keys() & row.keys():
            image, scale = made[key]
            top, left, side = (each // scale for each in (steps["window"]["top"], steps["window"]["left"], PATCH))
            patch = turned(image[..., top : top + side, left : left + side, :], **steps.get("orient", {}))
            assert np.array_equal(patch.reshape(row[key].shape), row[key]), key


def without_crop(plan):
    document = json.loads(plan.to_json())
    for each in document.get("plans", [document]):
        each["steps"] = [step for step in each["steps"] if step["step"] not in ("window", "orient")]
    return srdata.Plan.from_json(json.dumps(document))


def turned(image, transpose=False, flip_rows=False, flip_columns=False):
    image = image.swapaxes(-3, -2) if transpose else image
    return image[..., :: 1 - 2 * flip_rows, :: 1 - 2 * flip_columns, :]


def test_what_cannot_be_combined_is_refused_when_it_is_built(stored):
    root, pipeline = stored[1]["folder"][0], srdata.Pipeline([T.Downscale(SCALE), T.RandomCrop(PATCH)], seed=0)
    clips, stills = srdata.open_clips(root, frames=FRAMES), srdata.open_source(root, meta=".txt")
    for make in (srdata.batches, srdata.torch.loader, srdata.tf.dataset):
        with pytest.raises(ValueError, match="'text', which is not known"):
            make(clips, pipeline, fields=["text"])
        with pytest.raises(ValueError, match="shape"):
            make(srdata.mix({"clips": (clips, pipeline, 1), "stills": (stills, pipeline, 1)}), batch_size=2)
        with pytest.raises(ValueError, match="which bare lacks"):
            make(srdata.mix({"bare": (root, pipeline, 1), "stills": (stills, pipeline, 1)}), fields=["text"])
    both = srdata.mix(
        {"bare": (srdata.open_source(root, meta={"text": ""}), pipeline, 1), "stills": (stills, pipeline, 1)}
    )
    (batch,) = srdata.batches(both, batch_size=len(both), fields=["text", "source"])
    assert [text == "" for text in batch["text"]] == [name == "bare" for name in batch["source"]]
