"""RMSNorm over the last dimension."""

import torch
from torch import Tensor

from .. import native, registration, rules

_binding = native.Binding("rms_norm", rules.FLOATS)


def check(x: Tensor, weight: Tensor, eps: float) -> int:
    rules.tensors(rules.FLOATS, x=x, weight=weight)
    pitch = rules.row_pitch(x)
    if weight.shape != x.shape[-1:]:
        raise ValueError(
            f"warpline: weight has shape {tuple(weight.shape)}; it must have ({x.shape[-1]},)"
        )
    rules.contiguous("weight", weight)
    if not eps >= 0:
        raise ValueError(f"warpline: eps is {eps}; it must be 0 or more")
    return pitch


@registration.operator
def _rms_norm(launch: bool, x: Tensor, weight: Tensor, eps: float) -> Tensor:
    pitch = check(x, weight, eps)
    out = torch.empty_like(x, memory_format=torch.contiguous_format)
    if launch and (count := x.numel()):
        columns = x.shape[-1]
        run = _binding.function("rms_norm", x.get_device(), x.dtype)
        run(x.data_ptr(), pitch, out.data_ptr(), count // columns, columns, weight.data_ptr(), eps)
    return out


def rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """`torch.nn.functional.rms_norm` over the last dimension."""
    return torch.ops.warpline.rms_norm.default(x, weight, eps)
