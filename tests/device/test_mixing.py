"""CutBlur, CutMix and MixUp keep pairs aligned, and follow their seeds."""

import pytest
import torch

import srdata
from srdata.torch import cutblur, cutmix, mixup, resize

SEEDED = {"seed": 3, "indices": range(6), "epoch": 0}


def flat_pairs(device, lr_size=(10, 14), scale=4):
    """Every pixel of pair n holds 10·n."""
    values = 10 * torch.arange(6.0, device=device).view(-1, 1, 1, 1)
    return values.repeat(1, 3, *(int(side * scale) for side in lr_size)), values.repeat(1, 3, *lr_size)


@pytest.mark.parametrize("mix", [cutmix, mixup])
@pytest.mark.parametrize("scale", [1, 1.5, 4])
def test_hr_and_lr_get_the_same_from_another_pair(mix, scale, device):
    before = flat_pairs(device, scale=scale)
    hr, lr = mix(*before, **SEEDED)
    fine_hr, fine_lr = (
        each.repeat_interleave(times, 2).repeat_interleave(times, 3) for each, times in ((hr, 2), (lr, int(2 * scale)))
    )
    assert torch.equal(fine_hr, fine_lr) and (lr != before[1]).flatten(1).any(1).all()
    assert torch.equal(before[0], flat_pairs(device, scale=scale)[0])


def test_mixup_takes_each_partner_once_at_the_weight(device):
    hr, lr = flat_pairs(device)
    partners = (mixup(hr, lr, weight=0.25, **SEEDED)[1] - 0.75 * lr)[:, 0, 0, 0] / 2.5
    assert sorted(partners.tolist()) == list(range(6))


def test_cutblur_puts_shrunk_hr_in_a_box(device):
    hr = torch.randint(100, 200, (6, 3, 40, 56), dtype=torch.uint8, device=device)
    lr = torch.zeros_like(hr[..., :10, :14])
    same, mixed = cutblur(hr, lr, side=0.5, **SEEDED)
    box = mixed > 0
    assert same is hr and torch.equal(mixed, resize(hr, (10, 14), rounding="once") * box)
    assert torch.equal(box, box.any(2, keepdim=True) & box.any(3, keepdim=True))
    assert 3 <= box.sum(2).amax(2).min() <= box.sum(2).max() <= 5
    assert torch.equal(cutblur(hr, lr, side=0.5, outside=1, **SEEDED)[1] > 0, ~box)
    enlarged = cutblur(hr, torch.zeros_like(hr), side=0.5, scale=4, **SEEDED)[1]
    assert torch.equal(enlarged, hr * box.repeat_interleave(4, 2).repeat_interleave(4, 3))


@pytest.mark.parametrize("mix", [cutblur, cutmix, mixup])
def test_seeds_dtypes_and_probability(mix, device):
    hr, lr = torch.rand(6, 1, 16, 16, device=device).round(), torch.rand(6, 1, 8, 8, device=device)
    mixed = mix(hr, lr, **SEEDED)[1]
    assert (
        torch.equal(mixed, mix(hr, lr, seed=3, indices=torch.arange(6), epoch=0)[1])
        and 0 <= mixed.min() <= mixed.max() <= 1
    )
    for other in ({"seed": 4}, {"epoch": 1}, {"indices": range(6, 12)}, {"seed": None}):
        assert not torch.equal(mixed, mix(hr, lr, **SEEDED | other)[1])
    assert torch.equal(mix(hr, lr, p=0)[1], lr) and mix(hr[:0], lr[:0])[1].shape == (0, 1, 8, 8)
    for dtype in (torch.uint8, torch.uint16, torch.bfloat16, torch.float64):
        pair = mix((hr * 200).to(dtype), (lr * 200).to(dtype), **SEEDED)
        assert {(each.dtype, each.device) for each in pair} == {(dtype, hr.device)}
    assert mix(hr, lr.requires_grad_())[1].requires_grad


@pytest.mark.parametrize("mix", [cutblur, cutmix, mixup])
def test_bad_calls_are_explained(mix):
    hr, lr = flat_pairs("cpu")
    for pair in ((lr, hr), (hr, lr[:2]), (hr, lr[..., :9])):
        with pytest.raises(srdata.AlignmentError, match="Pass hr and then lr"):
            mix(*pair)
    with pytest.raises(ValueError, match=r"every epoch would draw the same\. Pass epoch="):
        mixup(hr, lr, seed=0, indices=range(6))
    for options, message in (({"seed": 0}, "Pass indices="), ({"indices": [1]}, "Give 6"), ({"p": 2}, "p is 2")):
        with pytest.raises(ValueError, match=message):
            mix(hr, lr, **options)


@pytest.mark.parametrize("mix", [cutblur, cutmix, mixup])
def test_all_frames_of_a_clip_are_mixed_alike(mix, device):
    hr, lr = (torch.randint(256, (6, 3, 2, side, side), dtype=torch.uint8, device=device) for side in (16, 8))
    clips = mix(hr, lr, **SEEDED)
    for frame in range(3):
        stills = mix(hr[:, frame], lr[:, frame], **SEEDED)
        assert all(torch.equal(clip[:, frame], still) for clip, still in zip(clips, stills, strict=True))
    assert mix(hr.float(), lr.float())[1].shape == lr.shape
    if mix is not cutblur:  # one target for many frames
        assert all(map(torch.equal, mix(hr[:, 1], lr, **SEEDED), (clips[0][:, 1], clips[1])))
