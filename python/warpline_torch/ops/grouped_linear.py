"""The linear layer of a mixture of experts: each group of rows has its own weights."""

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch
from .products import DTYPES, MAX_SIZE

_binding = native.Binding("grouped_linear", DTYPES)


def _strides(name: str, x: Tensor) -> list[int]:
    """All but the last. Where a dimension has one element, PyTorch's stride may be anything."""
    k = x.shape[-1]
    strides = [k if n <= 1 or k == 0 else step for n, step in zip(x.shape, x.stride(), strict=True)]
    if (x.numel() and x.stride(-1) != 1) or any(step % 8 or step < k for step in strides[:-1]):
        raise ValueError(
            f"warpline: {name} has strides {x.stride()}; its rows must be contiguous, and a "
            f"multiple of 8 elements apart, as after {name}.contiguous()"
        )
    return strides[:-1]


@rules.once_sizes_are_known
def check(x: Tensor, weight: Tensor, ends: Tensor) -> list[int]:
    rules.tensors(DTYPES, x=x, weight=weight)
    rules.tensors((torch.int32,), ends=ends)
    if ends.device != x.device:
        raise ValueError(f"warpline: ends is on {ends.device}, but x on {x.device}")
    shapes = f"x, weight and ends have shapes {[tuple(t.shape) for t in (x, weight, ends)]}"
    ranks = (x.dim(), weight.dim(), ends.dim())
    if ranks != (2, 3, 1) or weight.shape[2] != x.shape[1] or weight.shape[0] != ends.shape[0]:
        raise ValueError(f"warpline: {shapes}; they must be (m, k), (groups, n, k) and (groups,)")
    if weight.shape[1] % 8 or weight.shape[2] % 8:
        raise ValueError(f"warpline: {shapes}; n and k must be multiples of 8")
    if any(size > MAX_SIZE for size in (*x.shape, *weight.shape)):
        raise ValueError(f"warpline: {shapes}; no size may exceed {MAX_SIZE}")
    rules.contiguous("ends", ends)
    return _strides("x", x) + _strides("weight", weight)


@registration.operator
def _grouped_linear(launch: Launch, x: Tensor, weight: Tensor, ends: Tensor) -> Tensor:
    strides = check(x, weight, ends)
    m, (groups, n, k) = x.shape[0], weight.shape
    out = x.new_empty((m, n))
    if launch and out.numel():
        run = _binding.function("grouped_linear", x.get_device(), x.dtype)
        inputs = x.data_ptr(), strides[0], weight.data_ptr(), *strides[1:], ends.data_ptr()
        run(*inputs, out.data_ptr(), groups, m, n, k)
    return out


def grouped_linear(x: Tensor, weight: Tensor, ends: Tensor) -> Tensor:
    """`x[ends[g - 1]:ends[g]] @ weight[g].T` for each group g, one below another.

    The host never reads `ends`. Rows after the last end hold no defined values.
    """
    return _grouped_linear(*rules.autocast(x, weight), ends)
