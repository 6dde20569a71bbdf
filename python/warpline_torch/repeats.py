"""Repeats an operator's launch for arguments that differ only in their addresses.

Most of a call's time on the host goes to checks that a model's next step would make again. So a
call leaves a record: a guard that compares the tensors' metadata, the outputs to allocate, and the
C function's arguments. The guard and the allocator are those that torch.compile's code uses.
"""

from collections.abc import Callable, Sequence
from itertools import starmap
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo.guards import TensorGuards, _empty_strided_cuda

from .native import Function

# An operator's body gets one, or None while PyTorch traces. `launch(function, *arguments)` runs a C
# function with tensors in place of addresses. A body uses it only if that call is all its work on
# the GPU. Otherwise it calls its functions itself, and is never repeated.
Launch = Callable[..., None] | None

# For each operator and each combination of argument types. A miss tries them all.
_MOST_RECORDS = 8

_address = Tensor.data_ptr


def launch_once(function: Function, *arguments: object) -> None:
    """A `Launch` that leaves no record."""
    function(*[_address(x) if isinstance(x, Tensor) else x for x in arguments])


def _picker(places: Sequence[int]) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    """As `itemgetter`, but it gives a tuple for fewer than two places too."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def _record(
    arguments: tuple[Any, ...], result: Any, function: Function, passed: tuple[Any, ...]
) -> Callable[[tuple[Any, ...]], Any] | None:
    """What repeats a call or returns None. There is none if the call used a tensor of its own."""
    tensors_of = _picker([i for i, x in enumerate(arguments) if isinstance(x, Tensor)])
    others_of = _picker([i for i, x in enumerate(arguments) if not isinstance(x, Tensor)])
    inputs, others = tensors_of(arguments), others_of(arguments)
    is_single = isinstance(result, Tensor)
    outputs = (result,) if is_single else result
    places = {id(x): place for place, x in enumerate((*inputs, *outputs))}
    if len(places) < len(inputs) + len(outputs):
        return None
    if any(isinstance(x, Tensor) and id(x) not in places for x in passed):
        return None

    # `arrange` picks the arguments from the addresses, the converted constants and the stream.
    device, *more = function.leading
    run, order = function.raw, []
    constants: list[object] = []
    for kind, x in zip(run.argtypes, (device, None, *more, *passed), strict=True):
        order.append(places[id(x)] if isinstance(x, Tensor) else len(places) + len(constants))
        constants.append(None if isinstance(x, Tensor) else kind(x))
    arrange = itemgetter(order[0], -1, *order[2:])
    is_like = TensorGuards(*inputs, dynamic_dims_sizes=None, dynamic_dims_strides=None).check
    layouts = [(tuple(x.shape), x.stride(), x.dtype) for x in outputs]
    wants_gradient = any(x.requires_grad for x in inputs)
    current_device, current_stream = torch._C._cuda_getDevice, torch._C._cuda_getCurrentRawStream

    def repeat(given: tuple[Any, ...]) -> Any:
        tensors = tensors_of(given)
        for x in tensors:
            if x.is_nested:  # It has no strides, and the guard would abort the process over that.
                return None
        if not is_like(*tensors) or others_of(given) != others or current_device() != device:
            return None
        if wants_gradient and torch.is_grad_enabled():
            return None
        if is_single:
            made = _empty_strided_cuda(*layouts[0])
            values = (*map(_address, tensors), made.data_ptr(), *constants, current_stream(device))
        else:
            made = (*starmap(_empty_strided_cuda, layouts),)
            values = (*map(_address, tensors + made), *constants, current_stream(device))
        # A refusal queues nothing. The body then mends the cause, such as alignment, or reports it.
        return None if run(*arrange(values)) else made

    return repeat


class Records:
    """The latest calls of one operator."""

    def __init__(self, body: Callable[..., Any]) -> None:
        self._body = body
        # Tuples, so that one thread can go through them while another adds one.
        self.by_types: dict[tuple[type, ...], tuple[Callable[[tuple[Any, ...]], Any], ...]] = {}

    def run(self, types: tuple[type, ...], arguments: tuple[Any, ...]) -> Any:
        """Runs the body, and keeps a record if it can be repeated."""
        launches = []

        def launch(function: Function, *passed: object) -> None:
            launch_once(function, *passed)
            launches.append((function, passed))

        result = self._body(launch, *arguments)
        # The guards' allocator knows only the current GPU.
        if len(launches) == 1 and launches[0][0].leading[0] == torch._C._cuda_getDevice():
            repeat = _record(arguments, result, *launches[0])
            if repeat is not None:
                self.by_types[types] = (repeat, *self.by_types.get(types, ()))[:_MOST_RECORDS]
        return result
