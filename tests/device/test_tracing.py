"""Under torch's function transforms, tracers and compiler."""

import pytest
import torch
from torch.autograd.functional import hessian, jacobian

from srdata import Pipeline, recipes
from srdata.torch import degrade, filter2d, pixel_shuffle, pixel_unshuffle, resize

KERNEL = torch.arange(15.0).view(3, 5) / 105


class Shrink(torch.nn.Module):
    def __init__(self, size, device):
        super().__init__()
        self.size, self.kernel = size, KERNEL.to(device)

    def forward(self, images):
        return resize(filter2d(images, self.kernel), self.size)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("side", "trace"),
    [
        (21, lambda model, images: torch.export.export(model, (images,)).module()),
        (22, torch.jit.trace),
        (23, lambda model, images: torch.compile(model, backend="eager")),
    ],
    ids=["export", "jit", "compile"],
)
def test_tracing_a_first_use_gives_the_right_model_and_spoils_no_later_call(side, trace, device):
    model, (example, images) = Shrink((side, 7), device), torch.rand(2, 1, 2, side + 9, 13, device=device)
    traced = trace(model, example)
    expected = model(images.double()).float()
    torch.testing.assert_close(traced(images), expected, rtol=0, atol=1e-6)
    torch.testing.assert_close(model(images), expected, rtol=0, atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_function_transforms(device):
    model, images = Shrink((2, 3), device), torch.rand(2, 1, 1, 4, 5, dtype=torch.float64, device=device)
    torch.testing.assert_close(torch.vmap(model)(images)[1], model(images[1]))
    expected = jacobian(model, images[0])
    for transform in (torch.func.jacrev, torch.func.jacfwd):
        torch.testing.assert_close(transform(model)(images[0]), expected)
    torch.testing.assert_close(model(images[0]), (expected * images[0]).sum((4, 5, 6, 7)))


@pytest.mark.filterwarnings("ignore")
def test_vectorized_jacobians_and_hessians(device):
    def model(images, kernel):
        return resize(filter2d(images, kernel), (2, 3))

    def loss(images, kernel):
        return model(images, kernel).pow(3).sum()

    inputs = tuple(torch.rand(shape, dtype=torch.float64, device=device) for shape in [(1, 3, 4), (2, 3)])
    expected = jacobian(model, inputs)
    for strategy in ("reverse-mode", "forward-mode"):
        torch.testing.assert_close(jacobian(model, inputs, vectorize=True, strategy=strategy), expected)
    torch.testing.assert_close(hessian(loss, inputs, vectorize=True), hessian(loss, inputs))


def test_another_default_device_changes_nothing(device):
    def results(images):
        small = resize(filter2d(images, [[1, 2], [3, 4]]), (14, 6), kernel="lanczos4")
        small = pixel_shuffle(pixel_unshuffle(small, (2, 3), order="phase_shift"), (3, 2))
        return small, torch.autograd.grad(small.square().sum(), images)[0]

    images = torch.rand(2, 1, 17, 11, device=device, requires_grad=True)
    torch.set_default_device("meta")
    try:
        inside, shapes = results(images), results(torch.empty(images.shape, requires_grad=True))
    finally:
        torch.set_default_device(None)
    torch.testing.assert_close(inside, results(images), rtol=0, atol=0)
    assert [(each.is_meta, each.shape) for each in shapes] == [(True, each.shape) for each in inside]


@pytest.mark.filterwarnings("ignore")
def test_degrade_inside_a_compiled_function(device):
    pipeline, images = Pipeline(recipes.bicubic(2)), torch.rand(2, 1, 8, 8, device=device)
    compiled = torch.compile(lambda images: degrade(pipeline, images)["lr"] * 2, backend="eager")
    assert torch.equal(compiled(images), degrade(pipeline, images)["lr"] * 2)
