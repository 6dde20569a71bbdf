"""The rules that operators share. They read only metadata, so they hold while tracing too."""

import functools
import itertools
from collections.abc import Callable, Collection
from typing import Any, ParamSpec, TypeVar, cast

import torch
from torch import Tensor
from torch.autograd import forward_ad

FLOATS = (torch.float16, torch.bfloat16, torch.float32)


_P = ParamSpec("_P")
_R = TypeVar("_R")


def once_sizes_are_known(check: Callable[_P, _R]) -> Callable[_P, _R]:
    """Lets tracing pass a check of sizes that depend on data. The launch repeats the check."""

    @functools.wraps(check)
    def run(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
        try:
            return check(*arguments, **keywords)
        except RuntimeError as error:
            # Importing this takes a second, so it waits until it is needed.
            from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

            if not isinstance(error, GuardOnDataDependentSymNode):
                raise
            return cast(_R, None)

    return run


def autocast(*given: Any) -> tuple[Any, ...]:
    """The operands of a product. Under autocast, those of a float dtype get autocast's."""
    if not torch.is_autocast_enabled("cuda"):
        return given
    return _converted(given, torch.get_autocast_dtype("cuda"))


def promoted(*given: Any) -> tuple[Any, ...]:
    """The operands of a norm. Under autocast, mixed float dtypes become float32."""
    if not torch.is_autocast_enabled() or all(x.dtype == given[0].dtype for x in given):
        return given
    return _converted(given, torch.float32)


def _converted(given: tuple[Any, ...], dtype: torch.dtype) -> tuple[Any, ...]:
    return tuple(x.to(dtype) if x is not None and x.dtype in FLOATS else x for x in given)


def no_second_derivative(name: str) -> None:
    """For a backward pass to call."""
    if torch.is_grad_enabled():
        raise ValueError(f"warpline: {name} has no second derivative; drop create_graph")


def no_derivative(name: str, x: Tensor) -> None:
    if x.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"warpline: {name} requires a gradient, but the operator has no backward pass; "
            "call it under torch.no_grad()"
        )
    no_tangent(name, x)


def no_tangent(name: str, x: Tensor) -> None:
    if forward_ad.unpack_dual(x).tangent is not None:
        raise ValueError(
            f"warpline: {name} has a tangent, but the operator has no forward derivative; "
            "detach it first"
        )


def tensors(dtypes: Collection[torch.dtype], **named: Tensor) -> None:
    """All are on one GPU, and have the same one of `dtypes`."""
    first_name, first = next(iter(named.items()))
    for name, x in named.items():
        if not (x.is_cuda or x.is_meta):
            raise ValueError(f"warpline: {name} is on {x.device}; it must be on a CUDA device")
        if x.dtype not in dtypes:
            allowed = " or ".join(map(str, dtypes))
            raise TypeError(f"warpline: {name} has dtype {x.dtype}; it must have {allowed}")
        if x is not first and x.device != first.device:
            raise ValueError(
                f"warpline: {name} is on {x.device}, but {first_name} on {first.device}"
            )
        if x.dtype != first.dtype:
            raise TypeError(f"warpline: {name} has dtype {x.dtype}, but {first_name} {first.dtype}")


def contiguous(name: str, x: Tensor) -> None:
    if not x.is_contiguous():
        raise ValueError(f"warpline: {name} has strides {x.stride()}; it must be contiguous")


def shape(name: str, x: Tensor, wanted: tuple[int, ...]) -> None:
    if x.shape != wanted:
        raise ValueError(
            f"warpline: {name} has shape {tuple(x.shape)}; it must have {tuple(wanted)}"
        )


@once_sizes_are_known
def alike(dtypes: Collection[torch.dtype], **named: Tensor | None) -> None:
    """As `tensors`, and all have the first one's shape. Those that are None are left out."""
    given = {name: x for name, x in named.items() if x is not None}
    tensors(dtypes, **given)
    wanted = next(iter(given.values())).shape
    for name, x in given.items():
        shape(name, x, wanted)


def row_pitch(x: Tensor, name: str = "x") -> int:
    """The elements from one row of `x` to the next, which must be the same throughout."""
    if x.dim() == 0:
        raise ValueError(f"warpline: {name} is a scalar; it must have a dimension to work along")
    columns = x.shape[-1]
    if x.is_contiguous():
        return columns
    outer = [(n, step) for n, step in zip(x.shape[:-1], x.stride(), strict=False) if n != 1]
    even = all(step == n * inner for (_, step), (n, inner) in itertools.pairwise(outer))
    if not (outer and even and outer[-1][1] >= columns and (columns == 1 or x.stride(-1) == 1)):
        raise ValueError(
            f"warpline: {name} has shape {tuple(x.shape)} and strides {x.stride()}; its rows must "
            f"be contiguous, evenly spaced and apart, as after {name}.contiguous()"
        )
    return outer[-1][1]
