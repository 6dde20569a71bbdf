"""The linear layers and their gradients, on a GPU."""

from functools import partial

import pytest

from torch_support import assert_near, assert_same_function, distance, needs_ampere, normal, torch

# isort: split
import torch.nn.functional as F

import warpline_torch as wt

pytestmark = needs_ampere

HALVES = [torch.float16, torch.bfloat16]
ACTIVATIONS = {
    None: lambda x: x,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
}
# The leading sizes, n and k.
SHAPES = [
    ((), 8, 8),
    ((3, 5), 77, 45),
    ((1000,), 520, 1032),
    ((8,), 256, 8192),
    ((0,), 16, 8),
    ((4,), 8, 0),
    ((4,), 0, 8),
]


def operands(leading, n, k, dtype):
    return normal(*leading, k, dtype=dtype), normal(n, k, dtype=dtype, scale=max(k, 1) ** -0.5)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("leading", "n", "k"), SHAPES, ids=str)
def test_every_epilogue(leading, n, k, activation, dtype):
    x, weight = operands(leading, n, k, dtype)
    bias, residual = normal(n, dtype=dtype), normal(*leading, n, dtype=dtype)
    ours, act = partial(wt.linear, activation=activation), ACTIVATIONS[activation]
    for given in ((x, weight), (x, weight, bias)):
        assert_same_function(ours, lambda *a: act(F.linear(*a)), *given)
        assert_same_function(
            lambda r, *a: ours(*a, residual=r),
            lambda r, *a: act(F.linear(*a)) + r,
            residual,
            *given,
        )
    if activation is not None:
        assert_same_function(
            partial(wt.gated_linear, activation=activation),
            lambda x, gate, up: act(x @ gate.T) * (x @ up.T),
            *(x, weight, operands(leading, n, k, dtype)[1]),
        )


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T.contiguous().T,
        lambda x: F.pad(x, (1, 7))[:, 1:-7],
        lambda x: F.pad(x, (0, 24))[:, :-24],
        lambda x: x[:1].expand(x.shape),
    ],
    ids=["transposed", "misaligned", "pitched", "expanded"],
)
def test_any_layout(view):
    x, weight = operands((40,), 72, 64, torch.bfloat16)
    assert_same_function(
        lambda x, w, r: wt.linear(x, w, residual=r),
        lambda x, w, r: x @ w.T + r,
        *map(view, (x, weight, normal(40, 72))),
    )
    assert_same_function(
        wt.gated_linear,
        lambda x, g, u: F.silu(x @ g.T) * (x @ u.T),
        x,
        weight,
        view(weight.flip(0)),
    )


def test_the_scratch_of_older_gpus(monkeypatch):
    monkeypatch.setattr(wt.ops.products, "_scratch_bytes", lambda _: 2**24)
    assert_same_function(wt.linear, F.linear, *operands((8,), 64, 32768, torch.bfloat16))


def test_slopes_far_from_zero():
    x = torch.tensor([-6e4, -200, -20, 20, 200, 6e4], device="cuda").half().requires_grad_()
    for name in wt.ops.activation.NAMES:
        (slopes,) = torch.autograd.grad(wt.ops.activation.activate(x, None, name).sum(), x)
        assert slopes.round(decimals=3).tolist() == [0, 0, 0, 1, 1, 1]


def test_autocast_keeps_the_residual_and_the_gradients_in_float32():
    x, weight = operands((9,), 16, 32, torch.float32)
    residual = normal(9, 16, dtype=torch.float32, scale=1e4)
    with torch.autocast("cuda", torch.bfloat16):
        plain, added = (
            wt.linear(x, weight.requires_grad_()),
            wt.linear(x, weight, residual=residual),
        )
    assert_near(plain, x @ weight.T, torch.bfloat16)
    assert torch.equal(added, plain + residual)
    added.sum().backward()
    assert_near(weight.grad.bfloat16(), x.sum(0).expand(16, 32), torch.bfloat16)


needs_fp8 = pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8, 9),
    reason="needs a GPU from sm_89",
)


@needs_fp8
@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize(("m", "n", "k"), [(1, 8, 16), (7, 77, 144), (300, 520, 1040), (0, 8, 16)])
def test_fp8(m, n, k, dtype):
    x, weight = operands((m,), n, k, dtype)
    (a, a_scales), (b, b_scales) = wt.quantize_activations(x), wt.quantize_weights(weight)
    exact_a = a.double() * a_scales.repeat_interleave(128, 1)[:, :k]
    exact_b = b.double() * b_scales.repeat_interleave(128, 0).repeat_interleave(128, 1)[:n, :k]
    assert max(distance(exact_a, x), distance(exact_b, weight)) < 0.04
    for scales in (a_scales, a_scales.contiguous()):
        assert_near(
            wt.fp8_linear(a, b, scales, b_scales, out_dtype=dtype), exact_a @ exact_b.T, dtype
        )
    for a_shape, b_shape in (((), ()), ((m,), ()), ((), (n,)), ((m,), (n,))):
        one, other = ((torch.rand(shape, device="cuda") + 1) / 400 for shape in (a_shape, b_shape))
        wanted = (a.double() * one[..., None]) @ (b.double() * other[..., None]).T
        assert_near(wt.fp8_linear(a, b, one, other, out_dtype=dtype), wanted, dtype)
