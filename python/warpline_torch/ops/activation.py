"""A linear layer's activation as a step of its own, for when the backward pass needs its input."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch
from .products import DTYPES

# In the order of `activation` in activation.cu.
NAMES = ("gelu", "gelu_tanh", "silu")

_binding = native.Binding("activation", DTYPES)


def check_name(activation: str) -> None:
    if activation not in NAMES:
        raise ValueError(f"warpline: activation is {activation!r}; it must be one of {NAMES}")


def _run(activation: str, x: Tensor, *others: Tensor | None) -> None:
    """The others are `up`, `d_out` and the two outputs."""
    if x.numel():
        tensors = [None if each is None else each.contiguous() for each in (x, *others)]
        run = _binding.function("activate", x.get_device(), x.dtype)
        run(NAMES.index(activation), *map(native.address, tensors), x.numel())


class _Derivative(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Tensor, up: Tensor | None, activation: str) -> Tensor:
        ctx.save_for_backward(x, up)
        ctx.activation = activation
        return activate(x, up, activation)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor | None, None]:
        rules.no_second_derivative("linear")
        x, up = ctx.saved_tensors
        d_x, d_up = _activate_backward(d_out, x, up, ctx.activation)
        return d_x, None if up is None else d_up, None


@partial(registration.operator, derivative=_Derivative.apply)
def activate(launch: Launch, x: Tensor, up: Tensor | None, activation: str) -> Tensor:
    """The activation of `x`, times `up` if there is one."""
    check_name(activation)
    rules.alike(DTYPES, x=x, up=up)
    out = x.new_empty(x.shape)
    if launch:
        _run(activation, x, up, None, out, None)
    return out


@registration.operator
def _activate_backward(
    launch: Launch, d_out: Tensor, x: Tensor, up: Tensor | None, activation: str
) -> tuple[Tensor, Tensor]:
    check_name(activation)
    rules.alike(DTYPES, x=x, up=up, d_out=d_out)
    d_x, d_up = x.new_empty(x.shape), x.new_empty(0 if up is None else x.shape)
    if launch:
        _run(activation, x, up, d_out, d_x, None if up is None else d_up)
    return d_x, d_up
