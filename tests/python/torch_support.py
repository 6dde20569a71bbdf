"""For tests of the operators on a GPU. Importing it skips a module that lacks PyTorch."""

import pytest

torch = pytest.importorskip("torch")

AMPERE = torch.cuda.is_available() and torch.cuda.get_device_capability() >= (8, 0)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
needs_ampere = pytest.mark.skipif(not AMPERE, reason="needs a GPU from sm_80")

# A few roundings.
TOLERANCE = {torch.float16: 1.5e-3, torch.bfloat16: 1e-2, torch.float32: 2e-5}


def normal(*shape, dtype=torch.bfloat16, scale=1):
    return (torch.randn(shape, device="cuda") * scale).to(dtype)


def distance(got, wanted):
    return float((got.double() - wanted.double()).norm() / (wanted.double().norm() + 1e-3))


def assert_near(got, wanted, dtype):
    assert (got.dtype, got.shape) == (dtype, wanted.shape)
    assert distance(got.detach(), wanted.detach()) < TOLERANCE[dtype]


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def assert_same_function(ours, reference, *inputs):
    """The outputs, with and without autograd, and all gradients, against float64."""
    dtype = inputs[0].dtype
    given = [x.detach().requires_grad_() for x in inputs]
    exact = [x.detach().double().requires_grad_() for x in inputs]
    outs, wanted = as_tuple(ours(*given)), as_tuple(reference(*exact))
    d_outs = [normal(*out.shape, dtype=dtype) for out in outs]
    got = (*as_tuple(ours(*inputs)), *outs, *torch.autograd.grad(outs, given, d_outs))
    gradients = torch.autograd.grad(wanted, exact, [d.double() for d in d_outs])
    for each, right in zip(got, (*wanted, *wanted, *gradients), strict=True):
        assert_near(each, right, dtype)
