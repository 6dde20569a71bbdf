"""A linear layer with its epilogues, the gated form, and their derivatives."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import registration, rules
from ..repeats import Launch, launch_once
from . import products
from .activation import activate, check_name


@rules.once_sizes_are_known
def _check(x: Tensor, weight: Tensor, activation: str | None, **others: Tensor | None) -> None:
    given = {name: other for name, other in others.items() if other is not None}
    rules.tensors(products.DTYPES, x=x, weight=weight, **given)
    if activation is not None:
        check_name(activation)
    if x.dim() == 0 or weight.dim() != 2 or x.shape[-1] != weight.shape[1]:
        raise ValueError(
            f"warpline: x and weight have shapes {tuple(x.shape)} and {tuple(weight.shape)}; they "
            "must be (..., k) and (n, k)"
        )
    products.check_sizes(x=x, weight=weight)
    n = weight.shape[0]
    for name, other in given.items():
        wanted = weight.shape if name == "up" else (n,) if name == "bias" else (*x.shape[:-1], n)
        rules.shape(name, other, wanted)


class _Derivative(torch.autograd.Function):  # type: ignore[misc]
    """Of a layer without an activation."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None
    ) -> Tensor:
        for_x, for_weight = ctx.needs_input_grad[:2]
        ctx.save_for_backward(x if for_weight else None, weight if for_x else None)
        return _linear(x, weight, bias, None, residual)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        rules.no_second_derivative("linear")
        (x, weight), leading = ctx.saved_tensors, d_out.shape[:-1]
        for_x, for_weight, for_bias, for_residual = ctx.needs_input_grad
        m = math.prod(leading)
        rows = d_out.reshape(m, d_out.shape[-1])
        return (
            products.matmul(rows, weight, False).view(*leading, weight.shape[1]) if for_x else None,
            products.matmul(rows, x.reshape(m, x.shape[-1]), True) if for_weight else None,
            products.matmul(rows.new_ones(1, m), rows, False)[0] if for_bias else None,
            d_out if for_residual else None,
        )


def _in_steps(
    x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None, residual: Tensor | None
) -> Tensor:
    if activation is None:
        return _Derivative.apply(x, weight, bias, residual)
    _check(x, weight, activation, bias=bias, residual=residual)
    out = activate(_linear(x, weight, bias, None, None), None, activation)
    return out if residual is None else out + residual


@partial(registration.operator, derivative=_in_steps)
def _linear(
    launch: Launch,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str | None,
    residual: Tensor | None,
) -> Tensor:
    _check(x, weight, activation, bias=bias, residual=residual)
    out = x.new_empty((*x.shape[:-1], weight.shape[0]))
    if launch and activation is None:
        form = products.FORMS[(bias is not None) + 2 * (residual is not None)]
        products.multiply(launch, form, out, x, weight, bias, residual)
    elif launch and activation is not None:
        bias = x.new_zeros(weight.shape[0]) if bias is None else bias
        products.multiply(
            launch if residual is None else launch_once, activation, out, x, weight, bias
        )
        if residual is not None:
            out += residual
    return out


def _gated_in_steps(x: Tensor, weight: Tensor, up: Tensor, activation: str) -> Tensor:
    _check(x, weight, activation, up=up)
    return activate(*(_linear(x, each, None, None, None) for each in (weight, up)), activation)


@partial(registration.operator, derivative=_gated_in_steps)
def _gated_linear(launch: Launch, x: Tensor, weight: Tensor, up: Tensor, activation: str) -> Tensor:
    _check(x, weight, activation, up=up)
    out = x.new_empty((*x.shape[:-1], weight.shape[0]))
    if launch:
        products.multiply(launch, f"gated_{activation}", out, x, weight, up)
    return out


def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    activation: str | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    """`activation(torch.nn.functional.linear(x, weight, bias)) + residual`.

    The activation is "gelu", "gelu_tanh" or "silu".
    """
    x, weight, bias = rules.autocast(x, weight, bias)
    if residual is not None and residual.dtype != x.dtype and torch.is_autocast_enabled("cuda"):
        # Autocast keeps a float32 residual stream in float32.
        out = _linear(x, weight, bias, activation, None)
        rules.shape("residual", residual, out.shape)
        return out + residual
    return _linear(x, weight, bias, activation, residual)


def gated_linear(x: Tensor, weight: Tensor, up: Tensor, *, activation: str = "silu") -> Tensor:
    """`activation(x @ weight.T) * (x @ up.T)`."""
    return _gated_linear(*rules.autocast(x, weight, up), activation)
