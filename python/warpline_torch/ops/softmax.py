"""Softmax over the last dimension, and its derivative."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch

_binding = native.Binding("softmax", rules.FLOATS)
_backward = native.Binding("softmax_backward", rules.FLOATS)


@rules.once_sizes_are_known
def check(x: Tensor) -> int:
    rules.tensors(rules.FLOATS, x=x)
    return rules.row_pitch(x)


class _Derivative(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        out = _softmax(x)
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Tensor:
        rules.no_second_derivative("softmax")
        return _softmax_backward(d_out, *ctx.saved_tensors)


@partial(registration.operator, derivative=_Derivative.apply)
def _softmax(launch: Launch, x: Tensor) -> Tensor:
    pitch = check(x)
    out = torch.empty_like(x, memory_format=torch.contiguous_format)
    if launch and (count := x.numel()):
        columns = x.shape[-1]
        run = _binding.function("softmax", x.get_device(), x.dtype)
        launch(run, x, pitch, out, count // columns, columns)
    return out


@registration.operator
def _softmax_backward(launch: Launch, d_out: Tensor, out: Tensor) -> Tensor:
    rules.alike(rules.FLOATS, out=out, d_out=d_out)
    d_x = out.new_empty(out.shape)
    if launch and (count := out.numel()):
        # Autograd may hand over any view, such as one number expanded.
        d_out, out, columns = d_out.contiguous(), out.contiguous(), out.shape[-1]
        run = _backward.function("softmax_backward", out.get_device(), out.dtype)
        run(out.data_ptr(), d_out.data_ptr(), d_x.data_ptr(), count // columns, columns)
    return d_x


def softmax(x: Tensor) -> Tensor:
    """`torch.softmax(x, -1)`, except that a row of -inf gives zeros."""
    return _softmax(x)
