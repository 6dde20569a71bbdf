"""Makes one annotated function an operator in `torch.ops.warpline`."""

import itertools
from collections.abc import Callable
from functools import partial
from types import NoneType
from typing import Any

import torch
from torch import Tensor
from torch._C import _has_storage, _is_torch_function_mode_enabled
from torch.autograd import _profiler_enabled, forward_ad
from torch.compiler import is_dynamo_compiling

from . import repeats, rules

# `torch.library.custom_op` would wrap every call in something costlier than `check_derivatives`.
_library = torch.library.Library("warpline", "DEF")

# What the dispatcher would hand on unchanged, for each type of a schema.
_PLAIN: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor, torch.nn.Parameter),
    "bool": (bool,),
    "int": (int,),
    "ScalarType": (torch.dtype,),
    "float": (float, int),
    "str": (str,),
}


def _plain_types(schema_type: str) -> frozenset[type]:
    inner = schema_type.removeprefix("Optional[").removesuffix("]")
    return frozenset((*_PLAIN[inner], *([] if inner == schema_type else [NoneType])))


def _is_intercepted() -> bool:
    """Whether a dispatch mode, a transform or a tracer is on. A record's guard sees that too."""
    return (
        torch._C._len_torch_dispatch_stack() > 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def _define(body: Callable[..., object]) -> tuple[str, Any]:
    name = body.__name__.removeprefix("_")
    if "launch" in body.__annotations__:
        body.__annotations__["launch"] = bool  # Any type that a schema can have: it is cut out.
    schema = torch.library.infer_schema(body, mutates_args=()).replace("(bool launch, ", "(")
    _library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
    return name, getattr(torch.ops.warpline, name).default


def operator(
    body: Callable[..., object], derivative: Callable[..., object] | None = None
) -> Callable[..., Any]:
    """Registers `_NAME(launch: Launch, ...)` as NAME, and returns the function that calls it.

    `body` checks the arguments and makes the outputs. It fills them only if it gets a `launch`,
    which it does not while PyTorch traces. A call that needs a gradient goes to `derivative`.
    """
    name, overload = _define(body)
    # For every device, so that a tensor on the wrong one meets our message.
    _library.impl(name, partial(body, repeats.launch_once), "CompositeExplicitAutograd")
    torch.library.register_fake(f"warpline::{name}", partial(body, None), lib=_library)
    parameters = [argument.name for argument in overload._schema.arguments]
    plain = [_plain_types(str(argument.real_type)) for argument in overload._schema.arguments]
    is_tensor = [Tensor in types for types in plain]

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
            return derivative(*arguments)
        return overload.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

    _library.impl(name, check_derivatives, "Autograd", with_keyset=True)

    records = repeats.Records(body)
    by_types = records.by_types

    # The two trips through the dispatcher are a third of a call's time in Python. They are left out
    # where they could make no difference.
    def call(*arguments: Any) -> Any:
        if (
            is_dynamo_compiling()
            or _is_torch_function_mode_enabled()
            or forward_ad._current_level >= 0
            or _profiler_enabled()
        ):
            return overload(*arguments)
        types = (*map(type, arguments),)
        for repeat in by_types.get(types, ()):
            if (result := repeat(arguments)) is not None:
                return result
        if _is_intercepted() or not all(map(frozenset.__contains__, plain, types)):
            return overload(*arguments)
        wanted = False
        for x in itertools.compress(arguments, is_tensor):
            if x is not None:
                # The last three are what autograd makes of a negation, of zeros and of a batch.
                if not x.is_cuda or x.is_neg() or x._is_zerotensor() or not _has_storage(x):
                    return overload(*arguments)
                wanted = wanted or x.requires_grad
        if wanted and torch.is_grad_enabled():
            return (derivative or overload)(*arguments)
        return records.run(types, arguments)

    return call


def composite(body: Callable[..., object]) -> Callable[..., object]:
    """Registers `_NAME`, which only calls other operators, as NAME."""
    _library.impl(_define(body)[0], body, "CompositeImplicitAutograd")
    return body
