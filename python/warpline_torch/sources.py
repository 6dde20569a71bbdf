"""Reads CUDA sources: the files that one includes, and the C functions that it defines."""

import ctypes
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*([<"])([^>"\n]+)')
_FUNCTION = re.compile(r"^BINDING warpline_(\w+)\(([^)]*)\)", re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_PARAMETER = re.compile(r"(?:const )?([\w:]+\*?)(?: \w+)?")


class Strided(ctypes.Structure):
    """`strided` in attention_calls.cuh."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("batch_stride", ctypes.c_int64),
        ("head_stride", ctypes.c_int64),
        ("row_stride", ctypes.c_int64),
    )


class AttentionProblem(ctypes.Structure):
    """`attention::problem`, whose last four fields are those of its `page_table`."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("batches", "heads", "kv_heads", "queries", "keys")),
        ("head_size", ctypes.c_int),
        ("causal", ctypes.c_bool),
        ("scale", ctypes.c_float),
        ("align_to_last_key", ctypes.c_bool),
        *((name, ctypes.c_int) for name in ("window_before", "window_after")),
        *((name, ctypes.c_void_p) for name in ("query_starts", "key_starts", "key_lengths")),
        ("page_table", ctypes.c_void_p),
        ("page_table_stride", ctypes.c_int64),
        *((name, ctypes.c_int) for name in ("page_rows", "page_count")),
    )


# Any other pointer is an address on the GPU.
_TYPES: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "int64_t": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "cudaStream_t": ctypes.c_void_p,
    "size_t*": ctypes.POINTER(ctypes.c_size_t),
    "strided*": ctypes.POINTER(Strided),
    "attention_problem*": ctypes.POINTER(AttentionProblem),
}


def with_includes(source: Path, folders: Sequence[Path]) -> dict[Path, bytes]:
    """The text of `source` and of all that it includes, at any depth, from `folders` or beside it.

    `nvcc -M` gives the same list, but would add about a second to every start.
    """
    texts: dict[Path, bytes] = {}
    pending = [source.resolve()]
    searched: set[tuple[Path | None, bytes]] = set()
    while pending:
        path = pending.pop()
        if path in texts:
            continue
        texts[path] = path.read_bytes()
        for bracket, name in _INCLUDE.findall(texts[path]):
            beside = path.parent if bracket == b'"' else None
            if (beside, name) not in searched:
                searched.add((beside, name))
                places = (folder / name.decode() for folder in (beside, *folders) if folder)
                pending += [place.resolve() for place in places if place.is_file()][:1]
    return texts


def _ctype(parameter: str, function: str) -> Any:
    words = " ".join(parameter.split())
    match = _PARAMETER.fullmatch(words)
    if match and match[1] in _TYPES:
        return _TYPES[match[1]]
    if match and match[1].endswith("*"):
        return ctypes.c_void_p
    raise TypeError(
        f"warpline: warpline_{function} has the parameter '{words}', which Python cannot pass; "
        f"use a pointer or one of {', '.join(_TYPES)}"
    )


def signatures(source: Path) -> dict[str, list[Any]]:
    """The parameter types, for ctypes, of each `BINDING warpline_NAME(...)` in `source`."""
    code = _COMMENT.sub("", source.read_text(encoding="utf-8"))
    return {
        name: [_ctype(parameter, name) for parameter in parameters.split(",")]
        for name, parameters in _FUNCTION.findall(code)
    }
