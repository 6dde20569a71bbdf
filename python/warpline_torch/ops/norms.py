"""What RMSNorm and LayerNorm share: the checks, the form with a residual, and the derivative.

A bias tells the two apart.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch

_forward = native.Binding("add_norm", rules.FLOATS)
_backward = native.Binding("norm_backward", rules.FLOATS)


@rules.once_sizes_are_known
def check(x: Tensor, weight: Tensor, eps: float, bias: Tensor | None = None) -> int:
    rules.tensors(rules.FLOATS, x=x, weight=weight)
    pitch = rules.row_pitch(x)
    rules.shape("weight", weight, (x.shape[-1],))
    rules.contiguous("weight", weight)
    if bias is not None:
        rules.tensors(rules.FLOATS, x=x, bias=bias)
        rules.shape("bias", bias, weight.shape)
        rules.contiguous("bias", bias)
    if not eps >= 0:
        raise ValueError(f"warpline: eps is {eps}; it must be 0 or more")
    return pitch


class Derivative(torch.autograd.Function):  # type: ignore[misc]
    """Of `run(x, weight, bias, eps)`, or with a residual of `add_norm`."""

    @staticmethod
    def forward(
        ctx: Any,
        run: Callable[..., Tensor] | None,
        x: Tensor,
        residual: Tensor | None,
        weight: Tensor,
        bias: Tensor | None,
        eps: float,
    ) -> Tensor | tuple[Tensor, Tensor]:
        ctx.eps, ctx.centred, ctx.adds = eps, bias is not None, run is None
        ctx.set_materialize_grads(False)
        if run is not None:
            ctx.save_for_backward(x, weight)
            return run(x, weight, *([] if bias is None else [bias]), eps)
        out, total = add_norm(x, residual, weight, bias, eps)
        ctx.save_for_backward(total, weight)
        return out, total

    @staticmethod
    def backward(
        ctx: Any, d_out: Tensor | None, d_sum: Tensor | None = None
    ) -> tuple[Tensor | None, ...]:
        rules.no_second_derivative("layer_norm" if ctx.centred else "rms_norm")
        d_x, d_weight, d_bias = d_sum, None, None
        if d_out is not None:
            x, weight = ctx.saved_tensors
            d_x, d_weight, d_bias = _norm_backward(d_out, d_sum, x, weight, ctx.eps, ctx.centred)
        return None, d_x, d_x if ctx.adds else None, d_weight, d_bias if ctx.centred else None, None


@partial(registration.operator, derivative=partial(Derivative.apply, None))
def add_norm(
    launch: Launch, x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor]:
    pitch = check(x, weight, eps, bias)
    rules.alike(rules.FLOATS, x=x, residual=residual)
    out, total = x.new_empty(x.shape), x.new_empty(x.shape)
    if launch and (count := x.numel()):
        columns = x.shape[-1]
        run = _forward.function("add_norm", x.get_device(), x.dtype)
        inputs = x, pitch, residual, rules.row_pitch(residual, "residual")
        launch(run, *inputs, out, total, count // columns, columns, weight, bias, eps)
    return out, total


@registration.operator
def _norm_backward(
    launch: Launch,
    d_out: Tensor,
    d_sum: Tensor | None,
    x: Tensor,
    weight: Tensor,
    eps: float,
    centred: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    pitch = check(x, weight, eps)
    rules.alike(rules.FLOATS, x=x, d_out=d_out, d_sum=d_sum)
    columns = x.shape[-1]
    d_x, d_weight = x.new_empty(x.shape), x.new_empty(columns)
    d_bias = x.new_empty(columns if centred else 0)
    if launch and columns:
        # Autograd may hand over any view, such as one number expanded.
        d_out, d_sum = d_out.contiguous(), None if d_sum is None else d_sum.contiguous()
        device, rows = x.get_device(), x.numel() // columns
        size_of = _backward.function("norm_backward_scratch", device, x.dtype)
        scratch, size = native.scratch(size_of, x, rows, columns)
        _backward.function("norm_backward", device, x.dtype)(
            *(x.data_ptr(), pitch, d_out.data_ptr(), native.address(d_sum), d_x.data_ptr()),
            *(rows, columns, weight.data_ptr(), eps, d_weight.data_ptr()),
            *(d_bias.data_ptr() if centred else None, native.address(scratch), size),
        )
    return d_x, d_weight, d_bias
