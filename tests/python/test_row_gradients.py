"""Softmax and the norms with their gradients, and the prefix sum, on a GPU."""

import pytest

from torch_support import assert_near, assert_same_function, needs_gpu, normal, torch

# isort: split
import torch.nn.functional as F

import warpline_torch as wt

pytestmark = needs_gpu

EPS = 0.01


def rms_norm(x, weight):
    return F.rms_norm(x, weight.shape, weight, EPS)


def layer_norm(x, weight, bias=None):
    return F.layer_norm(x, weight.shape, weight, bias, EPS)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("shape", [(7,), (0, 16), (3, 5, 77), (700, 4096), (5, 20001)], ids=str)
def test_outputs_and_gradients(shape, dtype):
    x = normal(*shape[:-1], shape[-1] + 8, dtype=dtype)[..., : shape[-1]]
    other, (weight, bias) = normal(*shape, dtype=dtype), normal(2, shape[-1], dtype=dtype)
    assert_same_function(lambda x: wt.softmax(x) * 64, lambda x: x.softmax(-1) * 64, x)
    assert_same_function(lambda *a: wt.rms_norm(*a, EPS), rms_norm, x, weight)
    assert_same_function(lambda *a: wt.layer_norm(*a, EPS), layer_norm, x, weight, bias)
    assert_same_function(lambda *a: wt.layer_norm(*a, eps=EPS), layer_norm, x, weight)
    assert_same_function(
        lambda *a: wt.add_rms_norm(*a, EPS),
        lambda x, r, w: (rms_norm(x + r, w), x + r),
        *(x, other, weight),
    )
    assert_same_function(
        lambda *a: wt.add_layer_norm(*a, EPS),
        lambda x, r, w, b: (layer_norm(x + r, w, b), x + r),
        *(other, x, weight, bias),
    )


@pytest.mark.parametrize("used", [0, 1], ids=["only_the_norm", "only_the_sum"])
def test_one_output_summed(used):
    inputs = [normal(*shape, dtype=torch.float32) for shape in ((9, 40), (9, 40), (40,))]
    x, residual, weight = (each.requires_grad_() for each in inputs)
    wanted = (rms_norm(x + residual, weight), x + residual)[used].sum()
    got = wt.add_rms_norm(x, residual, weight, EPS)[used].sum()
    for pair in zip(*(torch.autograd.grad(y, (x, residual)) for y in (got, wanted)), strict=True):
        assert_near(*pair, torch.float32)


def test_autocast_widens_mixed_dtypes():
    x, weight = normal(4, 64), normal(64, dtype=torch.float32)
    with torch.autocast("cuda"):
        assert wt.rms_norm(x, weight.bfloat16()).dtype == torch.bfloat16
        got = wt.rms_norm(x, weight, EPS)
    assert_near(got, rms_norm(x.float(), weight), torch.float32)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("count", [0, 1, 1000, 3_000_001])
def test_prefix_sum(count, dtype):
    x = torch.randint(-3, 4, (count + 1,), device="cuda").to(dtype)[1:]
    wanted = x.long().cumsum(0).to(dtype)
    assert torch.equal(wt.prefix_sum(x), wanted)
    assert torch.equal(wt.prefix_sum(x, exclusive=True), wanted - x)
