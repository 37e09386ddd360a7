"""srdata's operations in a torch model, through the compiler and the exporters."""

import io
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from torch.export import Dim

from srdata.torch import filter2d, pixel_shuffle, pixel_unshuffle, resize

pytestmark = pytest.mark.filterwarnings("ignore")  # the tracers warn of each size that they read

KERNEL = torch.arange(6.0).view(2, 3) / 15
# Both sides sum up to some tens of float32 products of about 1, in different orders.
FLOAT32_SUMS = 2e-6
ANY_SIZE = {0: Dim("n"), 2: Dim("h", min=16, max=4096), 3: Dim("w", min=16, max=4096)}


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, images):
        return self.function(images)


def of_any_size(images):
    return (
        resize(filter2d(images, KERNEL), factor=1 / 4),
        resize(images, factor=(2, 3), like="pillow"),
        pixel_shuffle(images, (2, 3), order="phase_shift"),
    )


def of_one_size(images):
    return (
        resize(images, (9, 31), kernel="lanczos3"),
        resize(images[0], factor=0.7, like="tensorflow"),
        filter2d(images, images[:, 0, :3, :3] / 9, border="replicate"),
        filter2d(images, [[0.25, 0.5, 0.25]]),
        pixel_shuffle(pixel_unshuffle(images, (2, 3), order="tensorflow"), 2),
    )


def batch(count, height, width):
    return torch.rand(count, 6, height, width, generator=torch.Generator().manual_seed(height))


def assert_same(results, expected):
    torch.testing.assert_close(list(results), list(expected), rtol=0, atol=FLOAT32_SUMS)


def to_onnx(function, example, *, dynamo):
    """The exported model, as a function that onnxruntime runs."""
    names = {0: "n", 2: "h", 3: "w"}
    if dynamo:
        program = torch.onnx.export(Model(function), (example,), dynamo=True, dynamic_shapes=(names,), verbose=False)
        data = program.model_proto.SerializeToString()
    else:
        file = io.BytesIO()
        options = {"input_names": ["images"], "dynamic_axes": {"images": names}}
        torch.onnx.export(Model(function), (example,), file, dynamo=False, **options)
        data = file.getvalue()
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    return lambda images: [torch.from_numpy(each) for each in session.run(None, {"images": images.numpy()})]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.mark.slow
@pytest.mark.parametrize(("function", "size"), [(of_any_size, (37, 26)), (of_one_size, (20, 24))])
def test_one_compiled_graph_serves_other_shapes(function, size):
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_same(compiled(batch(4, 20, 24)), function(batch(4, 20, 24)))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same(compiled(batch(5, *size)), function(batch(5, *size)))


@pytest.mark.slow
def test_inductor_gives_the_values_the_layout_and_the_gradients():
    def function(images, kernel):
        return resize(filter2d(images, kernel).contiguous(memory_format=torch.channels_last), factor=1 / 2)

    inputs = batch(2, 9, 12).double().requires_grad_(), KERNEL[:1].double().requires_grad_()
    result, expected = torch.compile(function, fullgraph=True)(*inputs), function(*inputs)
    torch.testing.assert_close(result, expected, check_stride=True)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), inputs) for each in (result, expected)))


@pytest.mark.slow
def test_a_size_or_factor_that_changes_is_compiled_again():
    def function(images, size, factor):
        return resize(images, size), resize(images, factor=factor)

    compiled, images = torch.compile(function, backend="aot_eager", fullgraph=True), batch(2, 8, 8)
    for targets in [((3, 5), 0.5), ((4, 9), 1.5), ((7, 2), 0.25)]:
        assert_same(compiled(images, *targets), function(images, *targets))


def test_sizes_in_arrays_and_past_the_compilers_limit_run_outside_the_graph():
    compiled, images = torch.compile(lambda *given: resize(*given), backend="aot_eager"), batch(2, 8, 8)
    with torch._dynamo.config.patch(recompile_limit=2):
        for size in [np.array([3, 4]), (5, 6), (6, 7), (7, 9)]:
            assert_same([compiled(images, size)], [resize(images, size)])


@pytest.mark.slow
def test_the_compiler_is_loaded_only_by_its_user_and_its_first_graph_is_whole():
    script = """
import sys, torch, srdata.torch
function = lambda x: srdata.torch.resize(srdata.torch.filter2d(x, [[1.0]]), factor=2)
function(torch.ones(1, 4, 4))
assert "torch._dynamo" not in sys.modules
torch.compile(function, backend="eager", fullgraph=True)(torch.ones(1, 4, 4))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    ("function", "dynamic", "size"), [(of_any_size, ANY_SIZE, (37, 26)), (of_one_size, {0: Dim("n")}, (20, 24))]
)
def test_an_exported_program_serves_other_shapes(function, dynamic, size, strict):
    file = io.BytesIO()
    program = torch.export.export(Model(function), (batch(2, 20, 24),), dynamic_shapes=(dynamic,), strict=strict)
    torch.export.save(program, file)
    file.seek(0)
    assert_same(torch.export.load(file).module()(batch(3, *size)), function(batch(3, *size)))


@pytest.mark.parametrize("dynamo", [pytest.param(True, marks=pytest.mark.slow), False], ids=["dynamo", "torchscript"])
def test_onnx_gives_the_same_values_at_other_sizes(dynamo):
    def function(images):
        integers = (images * 65535 - 32768).to(torch.int16)
        return *of_any_size(images), pixel_unshuffle(images, 2), resize(integers, factor=(1, 1 / 2), like="opencv")

    run = to_onnx(function, batch(2, 20, 24), dynamo=dynamo)
    for images in (batch(3, 38, 26), batch(1, 2, 6)):
        assert_same(run(images), function(images))


NEED_ONE_SIZE = {
    "to a size": lambda images: resize(images[..., ::2, ::2], (9, 11)),
    "like pillow": lambda images: resize(images[..., ::2, ::2], factor=1 / 2, like="pillow"),
    "to the size of another": lambda images: resize(images[..., :4, :4], (images.shape[2] // 2, 5)),
}


@pytest.mark.parametrize("name", NEED_ONE_SIZE)
def test_a_trace_whose_weights_fit_one_size_fails_at_another(name):
    function, example = NEED_ONE_SIZE[name], batch(2, 20, 24)
    run, traced = to_onnx(function, example, dynamo=False), torch.jit.trace(Model(function), example)
    assert_same([*run(batch(3, 20, 24)), traced(batch(3, 20, 24))], [function(batch(3, 20, 24))] * 2)
    with pytest.raises(Exception, match="out of data bounds"):
        run(batch(2, 32, 40))
    with pytest.raises(RuntimeError, match="fail_unless_size_is_as_traced"):
        traced(batch(2, 32, 40))


@pytest.mark.slow
@pytest.mark.parametrize("name", NEED_ONE_SIZE)
def test_an_export_whose_weights_fit_one_size_is_refused(name):
    with pytest.raises(torch.onnx.OnnxExporterError, match="Export with a static height and width"):
        to_onnx(NEED_ONE_SIZE[name], batch(2, 20, 24), dynamo=True)
