"""Softmax over the last dimension."""

import torch
from torch import Tensor

from .. import native, registration, rules

_binding = native.Binding("softmax", rules.FLOATS)


def check(x: Tensor) -> int:
    rules.tensors(rules.FLOATS, x=x)
    return rules.row_pitch(x)


@registration.operator
def _softmax(launch: bool, x: Tensor) -> Tensor:
    pitch = check(x)
    out = torch.empty_like(x, memory_format=torch.contiguous_format)
    if launch and (count := x.numel()):
        columns = x.shape[-1]
        run = _binding.function("softmax", x.get_device(), x.dtype)
        run(x.data_ptr(), pitch, out.data_ptr(), count // columns, columns)
    return out


def softmax(x: Tensor) -> Tensor:
    """`torch.softmax(x, -1)`, except that a row of -inf gives zeros."""
    return torch.ops.warpline.softmax.default(x)
