"""A call that repeats an earlier one's launch is as right, and as strict, as the first."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from torch_support import as_tuple, assert_near, needs_ampere, normal, torch

# isort: split
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

import warpline_torch as wt

pytestmark = needs_ampere

# Functions of x and y, which are [rows, 64], and w, which is [64, 64]: ours, and a reference.
CALLS = {
    "softmax": (lambda x, y, w: wt.softmax(x), lambda x, y, w: x.softmax(-1)),
    "rms_norm": (
        lambda x, y, w: wt.rms_norm(x, w[0]),
        lambda x, y, w: F.rms_norm(x, (64,), w[0], 1e-6),
    ),
    "layer_norm": (
        lambda x, y, w: wt.layer_norm(x, w[0], w[1]),
        lambda x, y, w: F.layer_norm(x, (64,), w[0], w[1]),
    ),
    "add_rms_norm": (
        lambda x, y, w: wt.add_rms_norm(x, y, w[0]),
        lambda x, y, w: (F.rms_norm(x + y, (64,), w[0], 1e-6), x + y),
    ),
    "linear": (lambda x, y, w: wt.linear(x, w, residual=y), lambda x, y, w: x @ w.T + y),
    "linear_in_two_kernels": (
        lambda x, y, w: wt.linear(x, w, w[0], activation="silu", residual=y),
        lambda x, y, w: F.silu(x @ w.T + w[0]) + y,
    ),
    "gated_linear": (
        lambda x, y, w: wt.gated_linear(x, w[:32], w[32:]),
        lambda x, y, w: F.silu(x @ w[:32].T) * (x @ w[32:].T),
    ),
}


def check(name, *inputs):
    ours, reference = CALLS[name]
    wanted = as_tuple(reference(*(x.double() for x in inputs)))
    for got, right in zip(as_tuple(ours(*inputs)), wanted, strict=True):
        assert_near(got, right, inputs[0].dtype)


def inputs(rows=5, dtype=torch.bfloat16):
    return [normal(count, 64, dtype=dtype) for count in (rows, rows, 64)]


def test_a_second_call_skips_the_checks(monkeypatch):
    x, y, w = inputs()
    calls = [lambda x: wt.rms_norm(x, w[0])]
    if torch.cuda.get_device_capability() >= (9, 0):  # Before, a product has scratch of its own.
        calls.append(lambda x: wt.linear(x[None], w))
    first = [call(x) for call in calls]
    monkeypatch.setattr(wt.rules, "tensors", None)
    again = [call(y.copy_(x)) for call in calls]
    for a, b in zip(first, again, strict=True):
        assert torch.equal(a, b)
        assert a.data_ptr() != b.data_ptr()


@pytest.mark.parametrize("name", CALLS)
def test_whatever_changes_between_calls(name):
    changes = [
        lambda x, y, w: (x, x, w),
        lambda x, y, w: (x, y, w),
        lambda x, y, w: (x[:3], y[:3], w),
        lambda x, y, w: (x.half(), y.half(), w.half()),
        lambda x, y, w: (torch.cat([y, x], 1)[:, 64:], y, w),
        lambda x, y, w: (F.pad(x.flatten(), (1, 0))[1:].view(x.shape), y, w),
        lambda x, y, w: (x, y, F.pad(w.flatten(), (3, 0))[3:].view(w.shape)),
        lambda x, y, w: (x._neg_view(), y, w),
    ]
    for change in changes + changes[::-1]:
        check(name, *change(*inputs()))


def test_numbers_are_compared_too():
    x, _, w = inputs()
    for eps in (1e-6, 4.0, 1e-6, 4):
        wanted = F.rms_norm(x.double(), (64,), w[0].double(), eps)
        assert_near(wt.rms_norm(x, w[0], eps), wanted, x.dtype)
    with pytest.raises(ValueError, match="eps is -1"):
        wt.rms_norm(x, w[0], -1.0)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_a_nested_tensor_is_refused_after_a_plain_one():
    x, y, _ = inputs()
    weight, nested = y[0], torch.nested.nested_tensor([x[0], x[1]])
    wt.rms_norm(x, weight)
    for arguments in ((nested, weight), (x, nested)):
        with pytest.raises(RuntimeError, match="Nested"):
            wt.rms_norm(*arguments)


def test_a_call_without_gradients_does_not_stand_for_one_with_them():
    x, _, w = inputs()
    weight = torch.nn.Parameter(w[0])
    for mode in (torch.no_grad, torch.inference_mode) * 2:
        with mode():
            out = wt.rms_norm(x, weight)
        assert (out.requires_grad, out.is_inference()) == (False, mode is torch.inference_mode)
        assert wt.rms_norm(x, weight).grad_fn is not None


def test_modes_and_tracers_see_a_call_that_has_a_record():
    x, _, w = inputs()
    weight = w[0]
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments, keywords):
            seen.append(str(operator))
            return operator(*arguments, **keywords)

    wanted = wt.rms_norm(x, weight)
    with Watch():
        wt.rms_norm(x, weight)
    assert seen == ["warpline.rms_norm.default"]
    assert "warpline::rms_norm" in str(torch.jit.trace(wt.rms_norm, (x, weight)).graph)
    batched = torch.vmap(wt.rms_norm, (0, None))(torch.stack([x, x]), weight)
    assert torch.equal(batched, torch.stack([wanted, wanted]))


@pytest.mark.parametrize("strict", [False, True])
def test_export_sees_a_call_that_has_a_record(strict):
    x, y, _ = inputs()

    class Model(torch.nn.Module):
        def forward(self, given):
            return wt.softmax(given) + wt.softmax(y)

    wanted = Model()(x)
    program = torch.export.export(Model(), (x,), strict=strict)
    assert [node.target for node in program.graph.nodes].count(
        torch.ops.warpline.softmax.default
    ) == 2
    assert torch.equal(program.module()(x), wanted)


def test_more_shapes_than_records_from_several_threads():
    def work(first):
        for rows in [*range(first, first + 12)] * 3:
            check("add_rms_norm", *inputs(rows))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))


def test_a_repeat_runs_on_the_current_stream():
    x, y, w = inputs()
    wt.linear(x, w)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = wt.linear(x, w)
    x.copy_(y)
    graph.replay()
    assert_near(out, y.double() @ w.double().T, x.dtype)
