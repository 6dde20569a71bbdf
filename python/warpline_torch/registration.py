"""Makes one annotated function an operator in `torch.ops.warpline`."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from . import rules

# `torch.library.custom_op` would wrap every call in something costlier than `check_derivatives`.
_library = torch.library.Library("warpline", "DEF")


def operator(
    body: Callable[..., object], derivative: type[torch.autograd.Function] | None = None
) -> Callable[..., object]:
    """Registers `_NAME(launch: bool, ...)` as NAME, with a schema from its other parameters.

    `body` checks the arguments and makes the outputs. It fills them only if `launch` is true, which
    it is not while PyTorch traces. A call that needs a gradient goes through `derivative`.
    """
    name = body.__name__.removeprefix("_")
    schema = torch.library.infer_schema(body, mutates_args=()).replace("(bool launch, ", "(")
    _library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
    # For every device, so that a tensor on the wrong one meets our message.
    _library.impl(name, partial(body, True), "CompositeExplicitAutograd")
    torch.library.register_fake(f"warpline::{name}", partial(body, False), lib=_library)
    overload = getattr(torch.ops.warpline, name).default
    parameters = [argument.name for argument in overload._schema.arguments]

    # Only this layer sees what `torch.func` and dual tensors ask for. Without it they get zeros.
    def check_derivatives(keys: torch.DispatchKeySet, *arguments: object) -> object:
        wanted = False
        for parameter, value in zip(parameters, arguments, strict=False):
            if isinstance(value, Tensor):
                (rules.no_tangent if derivative else rules.no_derivative)(parameter, value)
                wanted = wanted or value.requires_grad
        if derivative and wanted and torch.is_grad_enabled():
            if torch._C._are_functorch_transforms_active():
                raise ValueError(
                    "warpline: the operator has no backward pass under torch.func; "
                    "use torch.autograd"
                )
            return derivative.apply(*arguments)
        return overload.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

    _library.impl(name, check_derivatives, "Autograd", with_keyset=True)
    return body


def composite(body: Callable[..., object]) -> Callable[..., object]:
    """Registers `_NAME`, which only calls other operators, as NAME."""
    name = body.__name__.removeprefix("_")
    schema = torch.library.infer_schema(body, mutates_args=())
    _library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, body, "CompositeImplicitAutograd")
    return body
