"""The rotary position embedding of Llama, which pairs element i of a head with i + size / 2."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch
from .attention_arguments import DTYPES, has_usable_strides

_binding = native.Binding("rotary", DTYPES)


@rules.once_sizes_are_known
def _check(x: Tensor, cos: Tensor, sin: Tensor) -> None:
    rules.tensors(DTYPES, x=x, cos=cos, sin=sin)
    if x.dim() != 4 or x.shape[3] % 8:
        raise ValueError(
            f"warpline: x has shape {tuple(x.shape)}; it must be [batch, head, row, size], and the "
            "size a multiple of 8"
        )
    rules.shape("cos", cos, (1 if cos.shape[:1] == (1,) else x.shape[0], *x.shape[2:]))
    rules.shape("sin", sin, cos.shape)


class _Derivative(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Tensor, cos: Tensor, sin: Tensor, transposed: bool) -> Tensor:
        if cos.requires_grad or sin.requires_grad:
            raise ValueError("warpline: cos and sin have no backward pass; detach them first")
        ctx.save_for_backward(cos, sin)
        ctx.transposed = transposed
        return rotary(x, cos, sin, transposed)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None, None, None]:
        return rotary(d_out, *ctx.saved_tensors, not ctx.transposed), None, None, None


@partial(registration.operator, derivative=_Derivative.apply)
def rotary(launch: Launch, x: Tensor, cos: Tensor, sin: Tensor, transposed: bool) -> Tensor:
    """`x * cos + rotate_half(x) * sin`, or the transposed map. A row's heads come out together."""
    _check(x, cos, sin)
    batches, heads, rows, size = x.shape
    out = x.new_empty_strided(x.shape, (rows * heads * size, size, heads * size, 1))
    if launch and out.numel():
        if not has_usable_strides(x) or x.data_ptr() % 16:
            x = x.clone(memory_format=torch.contiguous_format)
        cos, sin = cos.contiguous(), sin.contiguous()
        angles = cos, sin, 0 if len(cos) == 1 else rows * size
        run = _binding.function("rotary", x.get_device(), x.dtype)
        launch(run, x, *x.stride()[:3], *angles, out, batches, heads, rows, size, transposed)
    return out
