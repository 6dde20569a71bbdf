"""Running sums of one array."""

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch

_DTYPES = (torch.float32, torch.float64, torch.int32, torch.int64)
_binding = native.Binding("prefix_sum", _DTYPES)


@rules.once_sizes_are_known
def _check(x: Tensor) -> None:
    rules.tensors(_DTYPES, x=x)
    if x.dim() != 1:
        raise ValueError(f"warpline: x has shape {tuple(x.shape)}; it must have one dimension")
    rules.contiguous("x", x)


@registration.operator
def _prefix_sum(launch: Launch, x: Tensor, exclusive: bool) -> Tensor:
    _check(x)
    out = x.new_empty(x.shape)
    if launch and (count := x.numel()):
        size_of = _binding.function("prefix_sum_scratch", x.get_device(), x.dtype)
        scratch, size = native.scratch(size_of, x, count)
        run = _binding.function("prefix_sum", x.get_device(), x.dtype)
        run(x.data_ptr(), out.data_ptr(), count, exclusive, native.address(scratch), size)
    return out


def prefix_sum(x: Tensor, *, exclusive: bool = False) -> Tensor:
    """`torch.cumsum(x, 0, dtype=x.dtype)`. If `exclusive`, each sum leaves out its own element."""
    return _prefix_sum(x, exclusive)
