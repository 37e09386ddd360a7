"""Under torch's function transforms, tracers and compiler."""

import pytest
import torch

from srdata import Pipeline, recipes
from srdata.torch import degrade, filter2d, resize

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
    expected = torch.autograd.functional.jacobian(model, images[0])
    for jacobian in (torch.func.jacrev, torch.func.jacfwd):
        torch.testing.assert_close(jacobian(model)(images[0]), expected)
    torch.testing.assert_close(model(images[0]), (expected * images[0]).sum((4, 5, 6, 7)))


@pytest.mark.filterwarnings("ignore")
def test_degrade_inside_a_compiled_function(device):
    pipeline, images = Pipeline(recipes.bicubic(2)), torch.rand(2, 1, 8, 8, device=device)
    compiled = torch.compile(lambda images: degrade(pipeline, images)["lr"] * 2, backend="eager")
    assert torch.equal(compiled(images), degrade(pipeline, images)["lr"] * 2)
