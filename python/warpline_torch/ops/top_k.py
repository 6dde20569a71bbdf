"""The k largest or smallest along the last dimension."""

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch

MAX_K = 2048

_DTYPES = (*rules.FLOATS, torch.float64, torch.int32, torch.int64)
_binding = native.Binding("top_k", _DTYPES)


@rules.once_sizes_are_known
def check(x: Tensor, k: int) -> int:
    rules.tensors(_DTYPES, x=x)
    pitch = rules.row_pitch(x)
    columns = x.shape[-1]
    if columns > 2**30:
        raise ValueError(f"warpline: x has rows of {columns}; they must have at most 2^30")
    if not 0 <= k <= columns:
        raise ValueError(f"warpline: k is {k}; it must be 0 to the {columns} elements of a row")
    if k > MAX_K:
        raise ValueError(f"warpline: k is {k}; it must be at most {MAX_K}, so use torch.topk")
    return pitch


@registration.operator
def _top_k(launch: Launch, x: Tensor, k: int, largest: bool) -> tuple[Tensor, Tensor]:
    pitch = check(x, k)
    shape = (*x.shape[:-1], k)
    values, indices = x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)
    if launch and (count := values.numel()):
        device, rows, columns = x.get_device(), count // k, x.shape[-1]
        size_of = _binding.function("top_k_scratch", device, x.dtype)
        scratch, size = native.scratch(size_of, x, rows, columns, k)
        outputs = values.data_ptr(), indices.data_ptr(), native.address(scratch), size
        run = _binding.function("top_k", device, x.dtype)
        run(x.data_ptr(), rows, columns, pitch, k, largest, *outputs)
    return values, indices


def top_k(x: Tensor, k: int, *, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The values and indices of `torch.topk(x, k, largest=largest)`.

    The lowest index wins a tie, and -0 is below +0.
    """
    values, indices = _top_k(x, k, largest)
    return values, indices
