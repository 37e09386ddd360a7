import concurrent.futures
import pickle

import albumentations as A
import numpy as np
import pytest
from torch.utils.data import DataLoader

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata.albumentations import Degrade, PairTransform
from tests.adapters.common import images, patches
from tests.adapters.test_torch_dataset import QUICKEST, pytestmark  # noqa: F401

BOTH = {"additional_targets": {"lr": "image"}}
(IMAGE,) = images([(48, 64)])


def shrink():
    return PairTransform(srdata.Pipeline([T.RandomCrop(32), recipes.bicubic(4)]))


def test_compose_gives_the_bytes_of_numpy():
    compose = A.Compose([A.InvertImg(p=1), PairTransform(patches())], strict=True, **BOTH)
    result, expected = compose(image=IMAGE, index=3, epoch=2), patches()(255 - IMAGE, index=3, epoch=2)
    np.testing.assert_array_equal(result["image"], expected.hr, strict=True)
    np.testing.assert_array_equal(result["lr"], expected.lr, strict=True)


def test_a_seeded_pipeline_must_be_told_index_and_epoch():
    with pytest.raises(ValueError, match=r"told the index.*index="):
        A.Compose([PairTransform(patches(), epoch=0)])(image=IMAGE)
    with pytest.raises(ValueError, match=r"told the epoch.*epoch="):
        A.Compose([PairTransform(patches())])(image=IMAGE, index=0)
    fixed = A.Compose([PairTransform(patches(), epoch=4)])(image=IMAGE, index=1)
    np.testing.assert_array_equal(fixed["lr"], patches()(IMAGE, index=1, epoch=4).lr)


def test_later_flips_move_both_images():
    later = [A.HorizontalFlip(), A.OneOf([A.RandomRotate90(), A.Transpose(), A.NoOp()]), A.D4(), A.ToTensorV2()]
    compose = A.Compose([A.OneOf([shrink(), shrink()], p=1), *later], seed=0, **BOTH)
    for _ in range(20):
        result = compose(image=IMAGE)
        hr, lr = (result[key].permute(1, 2, 0).numpy().astype(int) for key in ("image", "lr"))
        # A quarter turn changes which axis is rounded first, and so a value by a level.
        assert np.abs(srdata.resize(hr.astype(np.uint8), factor=1 / 4) - lr).max() <= 1


@pytest.mark.parametrize(
    ("compose", "message"),
    [
        (A.Compose([shrink(), A.HorizontalFlip(p=0.01)]), "HorizontalFlip would change image but not lr"),
        (A.Compose([A.Sequential([shrink()], p=1), A.OneOf([A.D4()])]), "D4 would change image but not lr"),
        (A.Compose([shrink(), A.RandomCrop(8, 8)], **BOTH), "RandomCrop would get the HR and LR"),
        (A.Compose([shrink(), A.MotionBlur()]), "MotionBlur would get the HR and LR"),
        (A.Compose([A.RandomOrder([A.Affine(), shrink()], n=2)], **BOTH), "Affine would get the HR and LR"),
    ],
)
def test_a_later_transform_that_would_part_the_images_is_refused(compose, message):
    with pytest.raises(srdata.AlignmentError, match=message):
        compose(image=IMAGE)


def test_a_supplied_lr_is_guarded_on_both_sides():
    crop, pair = PairTransform(srdata.Pipeline(T.RandomCrop(16))), {"image": IMAGE, "lr": IMAGE[::2, ::2]}
    result = A.Compose([crop])(**pair)
    np.testing.assert_array_equal(result["image"][::2, ::2], result["lr"])
    with pytest.raises(srdata.AlignmentError, match="VerticalFlip would change image but not lr"):
        A.Compose([A.VerticalFlip(), crop])(**pair)


def test_targets_that_would_be_left_behind_are_refused():
    with pytest.raises(srdata.AlignmentError, match="but not keypoints"):
        A.Compose([shrink()], keypoint_params=A.KeypointParams("xy"))(image=IMAGE, keypoints=[(1, 2)])


def test_it_cannot_be_skipped():
    with pytest.raises(ValueError, match="would have no lr"):
        PairTransform(patches(), p=0.5)


def test_it_can_be_replayed_rebuilt_and_pickled():
    first = A.ReplayCompose([shrink(), A.HorizontalFlip()], **BOTH)(image=IMAGE)
    np.testing.assert_array_equal(A.ReplayCompose.replay(first["replay"], image=IMAGE)["lr"], first["lr"])
    compose = A.Compose([PairTransform(patches(), epoch=1)])
    for again in (A.from_dict(A.to_dict(compose)), pickle.loads(pickle.dumps(compose))):
        np.testing.assert_array_equal(again(image=IMAGE, index=0)["lr"], compose(image=IMAGE, index=0)["lr"])


class Composed:
    def __init__(self):
        self.compose = A.Compose([PairTransform(patches(seed=None))], seed=7)

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.compose(image=IMAGE)["lr"]


def test_workers_do_not_repeat_each_other_as_a_composes_own_stream_does():
    batches = DataLoader(Composed(), num_workers=2, multiprocessing_context=QUICKEST)
    assert len({lr.numpy().tobytes() for _ in range(2) for lr in batches}) == 8


def test_degrade_is_seeded_by_the_sample_in_any_thread_or_process():
    step = Degrade(A.Compose([A.GaussNoise(p=1), A.ISONoise(p=1)]))
    pipeline = srdata.Pipeline([recipes.bicubic(2), step], seed=0)
    pairs = [pipeline(IMAGE, index=index) for index in range(40)]
    expected = [pair.lr.tobytes() for pair in pairs]
    assert len(set(expected)) == 40 and np.array_equal(pairs[0].hr, IMAGE) and not pairs[0].plan.verified
    unpickled = pickle.loads(pickle.dumps(pipeline))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda index: unpickled(IMAGE, index=index).lr.tobytes(), range(40))) == expected
    replayed = srdata.Plan.from_json(pairs[3].plan.to_json(), functions={"Compose": step})
    assert srdata.apply(replayed, IMAGE).lr.tobytes() == expected[3]


def test_degrade_honours_p_and_on():
    pipeline = srdata.Pipeline(Degrade(A.InvertImg(p=0.5), on="both"), seed=0)
    pairs = [pipeline(IMAGE, index=index) for index in range(60)]
    assert all(np.array_equal(pair.hr, pair.lr) for pair in pairs)
    assert 15 < sum(np.array_equal(pair.hr, 255 - IMAGE) for pair in pairs) < 45


STAYING = """AdditiveNoise AdvancedBlur AutoContrast Blur CLAHE ChannelDropout ChannelShuffle CoarseDropout ColorJitter
Defocus Equalize Erasing GaussNoise GaussianBlur GridDropout HueSaturationValue ISONoise Illumination ImageCompression
InvertImg MedianBlur MultiplicativeNoise PixelDropout PlanckianJitter PlasmaShadow Posterize RandomFog RandomGamma
RandomRain RandomShadow RandomSnow RandomSunFlare RingingOvershoot SaltAndPepper Sharpen ShotNoise Solarize Spatter
ToGray UnsharpMask"""


@pytest.mark.parametrize(
    "transform",
    [
        *(getattr(A, name)(p=1) for name in STAYING.split()),
        A.MotionBlur((9, 9), allow_shifted=False, direction_range=(0, 0), p=1),
        A.Blur((19, 21), p=1),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_degrade_takes_what_stays_in_place(transform):
    pipeline, (image,) = srdata.Pipeline(Degrade(transform), seed=0), images([(64, 64)])
    first, again = (pipeline(image, index=0) for _ in range(2))
    np.testing.assert_array_equal(first.lr, again.lr)
    np.testing.assert_array_equal(first.hr, image)


def moved(function):
    return A.Lambda(image=lambda image, **_: function(image))


@pytest.mark.filterwarnings("ignore:Using lambda")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (A.MotionBlur, "MotionBlur moves the image"),
        (lambda: A.MotionBlur((9, 9), allow_shifted=False), "MotionBlur moves the image"),
        (lambda: A.OneOf([A.GaussNoise(), A.Sequential([A.MotionBlur(p=0.01)])]), "MotionBlur moves the image"),
        (A.Downscale, "Downscale moves the image"),
        (A.ZoomBlur, "ZoomBlur moves the image"),
        (A.HorizontalFlip, "HorizontalFlip is a spatial transform"),
        (lambda: moved(lambda x: np.roll(x, 1, axis=1) // 2 + x // 2), r"about \(.0.00, -0.50\) pixels"),
        (lambda: moved(lambda x: x[::-1]), "leaves nothing of a test picture where it was"),
        (lambda: moved(lambda x: x[::2]), "turns an image of shape"),
    ],
)
def test_degrade_refuses_what_moves_the_image(make, message):
    with pytest.raises(srdata.AlignmentError, match=message):
        Degrade(make())


def test_a_move_can_be_asked_for():
    pipeline = srdata.Pipeline(Degrade(A.HorizontalFlip(p=1), allow_shift=True))
    np.testing.assert_array_equal(pipeline(IMAGE).lr, IMAGE[:, ::-1])


def test_each_side_names_the_wrapper_for_the_other():
    with pytest.raises(TypeError, match="Degrade"):
        srdata.Pipeline([A.GaussNoise()])
    with pytest.raises(TypeError, match="Degrade: transform is"):
        Degrade(T.JPEG(50))
