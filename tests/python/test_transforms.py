"""Every operator under PyTorch's transforms, its compiler and CUDA graphs, on a GPU."""

from functools import partial

import pytest

from torch_support import distance, needs_ampere, normal, torch

# isort: split
from torch.utils._python_dispatch import TorchDispatchMode

import warpline_torch as wt
from warpline_torch.ops.rotary import rotary

pytestmark = needs_ampere


def fp8(x, w):
    (a, a_scales), (b, b_scales) = wt.quantize_activations(x), wt.quantize_weights(w)
    return wt.fp8_linear(a, b, a_scales, b_scales)


def heads(x):
    return x[None, None]


# Of rows `x` and a matrix `w`, both 64 wide.
SMOOTH = {
    "softmax": lambda x, w: wt.softmax(x * w[0]),
    "rms_norm": lambda x, w: wt.rms_norm(x, w[0]),
    "layer_norm": lambda x, w: wt.layer_norm(x, w[0], w[1]),
    "add_norm": lambda x, w: wt.add_rms_norm(x, x * 2, w[0])[0],
    "linear": lambda x, w: wt.linear(x, w, w[0], activation="gelu", residual=x),
    "gated_linear": lambda x, w: wt.gated_linear(x, w, w * 2),
    "attention": lambda x, w: wt.attention(heads(x), heads(w), heads(w), repeatable=True),
    "rotary": lambda x, w: rotary(heads(x * w[0]), *[torch.ones_like(x)[None]] * 2, False),
}
OTHERS = {
    "top_k": lambda x, w: wt.top_k(x, 3)[0],
    "prefix_sum": lambda x, w: wt.prefix_sum(x.float().flatten()),
    "histogram": lambda x, w: wt.histogram(x.int(), 4),
    "grouped": lambda x, w: wt.grouped_linear(
        x, w[None], x.new_full((1,), x.shape[0], dtype=torch.int32)
    ),
    "fp8": fp8,
}
ALL = SMOOTH | OTHERS


@pytest.fixture(params=ALL)
def name(request):
    if request.param == "fp8" and torch.cuda.get_device_capability() < (8, 9):
        pytest.skip("needs a GPU from sm_89")
    torch.compiler.reset()
    return request.param


def inputs(name=None):
    return [normal(rows, 64, scale=0.5).requires_grad_(name in SMOOTH) for rows in (24, 64)]


def with_gradients(function, *given):
    out = function(*given)
    return out, *(torch.autograd.grad(out.square().sum(), given) if out.requires_grad else ())


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = {}

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        if operator.namespace == "warpline":
            self.seen[operator] = arguments
        return operator(*arguments, **keywords or {})


def test_opcheck_passes_for_all_that_a_mode_sees(name):
    with Calls() as calls:
        with_gradients(ALL[name], *inputs(name))
    assert calls.seen
    for operator, arguments in calls.seen.items():
        smooth = name in SMOOTH and not any(w in operator.name() for w in ("backward", "matmul"))
        given = list(arguments)
        for i, x in enumerate(arguments):
            if isinstance(x, torch.Tensor):
                given[i] = x.detach().requires_grad_(smooth and (i == 0 or name != "rotary"))
        # The test of the schema compares inputs by an operation that fp8 lacks.
        tests = ["test_autograd_registration", "test_faketensor", "test_aot_dispatch_dynamic"]
        tests = tests[:2] if name == "fp8" else ["test_schema", *tests]
        torch.library.opcheck(operator, tuple(given), test_utils=tests)


def test_compiles_with_a_size_that_depends_on_data(name):
    def model(x, w):
        return ALL[name](x[keep], w)

    given, keep = inputs(name), torch.arange(24, device="cuda") % 3 > 0
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        got = with_gradients(torch.compile(model, backend="aot_eager", fullgraph=True), *given)
    for pair in zip(got, with_gradients(model, *given), strict=True):
        assert distance(*(x.detach() for x in pair)) < 0.02


def test_replays_in_a_cuda_graph(name):
    given, graph = inputs(name), torch.cuda.CUDAGraph()
    with_gradients(ALL[name], *inputs(name))
    with torch.cuda.graph(graph):
        got = with_gradients(ALL[name], *given)
    fresh = inputs(name)
    with torch.no_grad():
        torch._foreach_copy_(given, fresh)
    graph.replay()
    assert all(map(torch.equal, got, with_gradients(ALL[name], *fresh)))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_vmap_is_right(name):
    x, w = normal(3, 24, 64), inputs()[1]
    wanted = torch.stack([ALL[name](each, w) for each in x])
    assert torch.equal(torch.vmap(ALL[name], (0, None))(x, w), wanted)


@pytest.mark.parametrize("name", sorted(SMOOTH.keys() - {"rotary"}))
def test_other_derivatives_are_refused(name):
    x, w = inputs()
    function = partial(SMOOTH[name], w=w)
    with pytest.raises(ValueError, match="no backward pass under"):
        torch.func.grad(lambda y: function(y).sum())(x)
    with pytest.raises(ValueError, match="no forward derivative"):
        torch.func.jvp(function, (x,), (x,))
    with pytest.raises(ValueError, match="no second derivative"):
        torch.autograd.grad(function(x.requires_grad_()).sum(), x, create_graph=True)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("name", ["softmax", "rms_norm", "gated_linear", "attention"])
def test_gradients_that_autograd_keeps_without_memory(name):
    x, w = inputs(name)
    out = SMOOTH[name](x, w)
    gradient = partial(torch.autograd.grad, inputs=x, retain_graph=True)
    assert not gradient(out.sgn().sum())[0].any()
    several = normal(2, *out.shape)
    (batched,) = gradient(out, grad_outputs=several, is_grads_batched=True)
    assert distance(batched[1], gradient(out, grad_outputs=several[1])[0]) < 0.01


def test_the_profiler_and_a_negated_view_go_through_the_dispatcher():
    x = normal(4, 8)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        wanted = wt.softmax(-x)
    assert "warpline::softmax" in {event.name for event in profile.events()}
    assert torch.equal(wt.softmax(x._neg_view()), wanted)
