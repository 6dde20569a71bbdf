"""Calls the C functions of the .cu files."""

import ctypes
import functools
import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from . import sources
from .compiler import BINDINGS, Variant, compile_variant, shared_library
from .sources import Strided

__all__ = ["DTYPES", "Strided", "build", "call", "shared_library"]

DTYPES = {
    torch.float16: 0,
    torch.bfloat16: 1,
    torch.float32: 2,
    torch.float64: 3,
    torch.int32: 4,
    torch.int64: 5,
}

_bindings: list["Binding"] = []


class Function:
    """A C function, to run on the current stream of a GPU."""

    def __init__(self, raw: Any, device: int, *more: int) -> None:
        self.raw = raw
        self.leading = (device, *more)  # Its first arguments, but for the stream, which is second.

    def __call__(self, *arguments: object) -> None:
        device, *more = self.leading
        # As torch.compile's own code gets it: `current_stream` would make a Python object.
        failure = self.raw(device, torch._C._cuda_getCurrentRawStream(device), *more, *arguments)
        if failure is not None:
            raise RuntimeError(failure.decode())


class Binding:
    """An operator's .cu file, with one variant for each of its dtypes and head sizes or forms."""

    def __init__(
        self,
        name: str,
        dtypes: Sequence[torch.dtype | None] = (None,),
        head_sizes: Sequence[int | None] = (None,),
        *,
        forms: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.source = BINDINGS / f"{name}.cu"
        self.signatures = sources.signatures(self.source)
        choices = itertools.product(dtypes, forms or head_sizes)
        self.variants = {choice: self._variant(*choice) for choice in choices}
        self.function = functools.cache(self._function)
        _bindings.append(self)

    def _variant(self, dtype: torch.dtype | None, part: int | str | None) -> Variant:
        words, macros = [self.name], []
        if dtype is not None:
            words.append(str(dtype).removeprefix("torch."))
            macros.append(f"BINDING_DTYPE={DTYPES[dtype]}")
        if isinstance(part, str):
            words.append(part)
            macros.append(f"BINDING_FORM={part}")
        elif part is not None:
            words.append(f"head{part}")
            macros.append(f"BINDING_HEAD_SIZE={part}")
        return Variant("-".join(words), self.source, tuple(macros))

    def _function(
        self,
        name: str,
        device: int,
        dtype: torch.dtype | None = None,
        part: int | str | None = None,
    ) -> Function:
        """A variant's function. It takes what follows the device, the stream and any dtype."""
        capability = torch.cuda.get_device_capability(device)
        library = compile_variant(self.variants[dtype, part], capability)
        return self.load(library, name, device, *([] if dtype is None else [DTYPES[dtype]]))

    def load(self, library: Path, name: str, device: int, *leading: int) -> Function:
        """Function `name` of `library`, to run on the current stream of GPU number `device`."""
        function = ctypes.CDLL(str(library))[f"warpline_{name}"]
        function.argtypes = self.signatures[name]
        function.restype = ctypes.c_char_p
        return Function(function, device, *leading)


def address(x: torch.Tensor | None) -> int | None:
    return None if x is None else x.data_ptr()


def scratch(
    size_of: Callable[..., None], like: torch.Tensor, *arguments: object
) -> tuple[torch.Tensor | None, int]:
    """As many bytes as the C function `size_of` asks for, on the GPU of `like`, and their number.

    They may be freed once the kernel is queued: PyTorch reuses them only later on the same stream.
    """
    size = ctypes.c_size_t()
    size_of(*arguments, size)
    return like.new_empty(size.value, dtype=torch.uint8) if size.value else None, size.value


def binding_of(name: str) -> Binding:
    """The binding whose file defines `warpline_NAME`."""
    return {function: each for each in _bindings for function in each.signatures}[name]


@functools.cache
def _for_every_variant(name: str, device: int) -> Callable[..., None]:
    binding = binding_of(name)
    library = shared_library(binding.name, torch.cuda.get_device_capability(device))
    return binding.load(library, name, device)


def call(name: str, device: int, *arguments: object) -> None:
    """Runs a function on the current stream of GPU number `device`, whatever its arguments.

    That takes a library with all the operator's variants, which `build` does not compile.
    """
    _for_every_variant(name, device)(*arguments)


def build() -> None:
    """Compiles, in parallel, every variant for the current GPU that the cache lacks."""
    capability = torch.cuda.get_device_capability()
    variants = [variant for binding in _bindings for variant in binding.variants.values()]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda variant: compile_variant(variant, capability), variants))
