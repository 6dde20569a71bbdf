"""Calls the C functions of the .cu files."""

import ctypes
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_bool, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import torch

from .compiler import shared_library

DTYPES = {torch.float16: 0, torch.bfloat16: 1, torch.float32: 2}


class Strided(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("batch_stride", c_int64),
        ("head_stride", c_int64),
        ("row_stride", c_int64),
    )


_ROWS = [c_int, c_void_p, c_int64, c_void_p, c_int64, c_int64]
_ATTENTION = [c_int, *[POINTER(Strided)] * 4, c_void_p, *[c_int] * 6, c_bool, c_float]

# Each function's file, and its parameters after the device and the stream.
_FUNCTIONS: dict[str, tuple[str, list[Any]]] = {
    "softmax": ("softmax", _ROWS),
    "rms_norm": ("rms_norm", [*_ROWS, c_void_p, c_float]),
    "histogram_scratch": ("histogram", [c_int64, c_int64, POINTER(c_size_t)]),
    "histogram": ("histogram", [c_void_p, c_int64, c_void_p, c_int64, c_void_p, c_size_t]),
    "attention": ("attention", _ATTENTION),
}


@functools.cache
def _function(name: str, device: int) -> Callable[..., bytes | None]:
    file, parameters = _FUNCTIONS[name]
    library = ctypes.CDLL(str(shared_library(file, torch.cuda.get_device_capability(device))))
    function = library[f"warpline_{name}"]
    function.argtypes = [c_int, c_void_p, *parameters]
    function.restype = ctypes.c_char_p
    return function


def call(name: str, device: int, *arguments: object) -> None:
    """Runs a function on the current stream of GPU number `device`."""
    # As torch.compile's own code gets it: `current_stream` would make a Python object each time.
    stream = torch._C._cuda_getCurrentRawStream(device)
    failure = _function(name, device)(device, stream, *arguments)
    if failure is not None:
        raise RuntimeError(failure.decode())


def build() -> None:
    """Compiles, in parallel, every operator that the current GPU can run and the cache lacks."""
    capability = torch.cuda.get_device_capability()
    files = {file for file, _ in _FUNCTIONS.values() if file != "attention" or capability == (9, 0)}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda file: shared_library(file, capability), files))
