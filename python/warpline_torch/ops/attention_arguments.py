"""The arguments of attention: their checks, and their form for the C functions."""

import ctypes
from typing import NamedTuple

import torch
from torch import Tensor

from .. import rules
from ..native import address
from ..sources import AttentionProblem, Strided

DTYPES = (torch.float16, torch.bfloat16)


def is_head_size(size: int) -> bool:
    return 32 <= size <= 256 and size % 8 == 0


def has_usable_strides(x: Tensor) -> bool:
    steps = [step for n, step in zip(x.shape[:3], x.stride(), strict=False) if n > 1]
    return x.stride(3) == 1 and all(step % 8 == 0 for step in steps)


def check(q: Tensor, k: Tensor, v: Tensor, *, same_batches: bool = True) -> None:
    rules.tensors(DTYPES, q=q, k=k, v=v)
    for name, x in (("q", q), ("k", k), ("v", v)):
        sized = x.dim() == 4 and is_head_size(x.shape[3])
        if not sized or any(n >= 2**31 for n in x.shape):
            raise ValueError(
                f"warpline: {name} has shape {tuple(x.shape)}; it must be [batch, head, row, size],"
                " each below 2^31, and the size a multiple of 8 from 32 to 256"
            )
        if not has_usable_strides(x):
            raise ValueError(
                f"warpline: {name} has strides {x.stride()}; the last must be 1, and the others "
                "multiples of 8"
            )
    if (
        k.shape != v.shape
        or k.shape[3] != q.shape[3]
        or (same_batches and k.shape[0] != q.shape[0])
    ):
        raise ValueError(
            f"warpline: q, k and v have shapes {tuple(q.shape)}, {tuple(k.shape)} and "
            f"{tuple(v.shape)}; k and v must be alike, with the batch and head size of q"
        )
    if k.shape[1] == 0 or q.shape[1] % k.shape[1] != 0:
        raise ValueError(
            f"warpline: q has {q.shape[1]} heads; it must have a multiple of k's {k.shape[1]}"
        )


def _check_list(name: str, x: Tensor | None, dtype: torch.dtype, count: int, q: Tensor) -> None:
    if x is None:
        return
    if x.dtype != dtype:
        raise TypeError(f"warpline: {name} has dtype {x.dtype}; it must have {dtype}")
    if x.device != q.device:
        raise ValueError(f"warpline: {name} is on {x.device}, but q on {q.device}")
    dimensions = 2 if name == "page_table" else 1
    if x.dim() != dimensions or x.shape[0] != count or (x.shape[-1] > 1 and x.stride(-1) != 1):
        shape = f"({count}, pages)" if dimensions == 2 else f"({count},)"
        raise ValueError(
            f"warpline: {name} has shape {tuple(x.shape)} and strides {x.stride()}; it must have "
            f"shape {shape}, and a last stride of 1"
        )


def _strided(x: Tensor) -> Strided:
    """PyTorch lets a dimension of one element have any stride, but a tensor map does not."""
    batches, heads, rows, head_size = x.shape
    row = x.stride(2) if rows > 1 else head_size
    head = x.stride(1) if heads > 1 else rows * row
    batch = x.stride(0) if batches > 1 else max(heads * head, rows * row)
    return Strided(x.data_ptr(), batch, head, row)


def strided(*tensors: Tensor) -> ctypes.Array[Strided]:
    return (Strided * len(tensors))(*map(_strided, tensors))


class Options(NamedTuple):
    """What both passes take after their tensors. A packed tensor has one batch."""

    query_starts: Tensor | None
    key_starts: Tensor | None
    key_lengths: Tensor | None
    page_table: Tensor | None
    alibi_slopes: Tensor | None
    causal: bool
    scale: float | None
    align_to_last_key: bool
    window_before: int
    window_after: int
    soft_cap: float | None
    repeatable: bool
    rows_first: bool  # Whether the results lie as [batch, row, head, size].

    def sequences(self, q: Tensor) -> int:
        return q.shape[0] if self.query_starts is None else max(self.query_starts.numel() - 1, 0)

    @rules.once_sizes_are_known
    def check(self, q: Tensor, k: Tensor, v: Tensor) -> None:
        check(q, k, v, same_batches=self.page_table is None)
        count = self.sequences(q)
        if self.page_table is None and (self.query_starts is None) != (self.key_starts is None):
            raise ValueError("warpline: give both query_starts and key_starts, or neither")
        if self.query_starts is not None and q.shape[0] != 1:
            raise ValueError(f"warpline: a packed q has one batch, not {q.shape[0]}")
        _check_list("query_starts", self.query_starts, torch.int32, count + 1, q)
        _check_list("key_starts", self.key_starts, torch.int32, count + 1, q)
        _check_list("key_lengths", self.key_lengths, torch.int32, count, q)
        _check_list("page_table", self.page_table, torch.int32, count, q)
        _check_list("alibi_slopes", self.alibi_slopes, torch.float32, q.shape[1], q)
        if self.soft_cap is not None and not 1e-30 <= self.soft_cap <= 1e38:
            raise ValueError(
                f"warpline: soft_cap is {self.soft_cap}; it must be from 1e-30 to 1e38"
            )

    def check_derivative(self, q: Tensor) -> None:
        if self.page_table is not None:
            raise ValueError(
                "warpline: paged attention has no backward pass; call it under torch.no_grad()"
            )
        if q.shape[-1] > 128:
            raise ValueError(
                f"warpline: attention has no backward pass at head size {q.shape[-1]}, only up to "
                "128; call it under torch.no_grad()"
            )
        if self.alibi_slopes is not None and self.alibi_slopes.requires_grad:
            raise ValueError("warpline: alibi_slopes has no backward pass; detach it first")

    def problem(self, q: Tensor, k: Tensor) -> AttentionProblem:
        _, heads, queries, size = q.shape
        pages, kv_heads, rows, _ = k.shape
        table = self.page_table
        return AttentionProblem(
            *(self.sequences(q), heads, kv_heads, queries),
            rows if table is None else min(rows * table.shape[1], 2**31 - 65536),
            *(size, self.causal, size**-0.5 if self.scale is None else self.scale),
            self.align_to_last_key,
            *(max(min(n, 2**31 - 1), -2) for n in (self.window_before, self.window_after)),
            *map(address, (self.query_starts, self.key_starts, self.key_lengths, table)),
            *(() if table is None else (table.stride(0), rows, pages)),
        )

    def functor(self) -> tuple[()] | tuple[float, int | None]:
        """The last arguments of the C functions that change scores, if the call needs those."""
        if self.soft_cap is None and self.alibi_slopes is None:
            return ()
        return self.soft_cap or 0.0, address(self.alibi_slopes)

    def new_like(self, x: Tensor, *, partly_written: bool) -> Tensor:
        """Rows that belong to no sequence are zeros."""
        make = x.new_zeros if partly_written else x.new_empty
        if not self.rows_first:
            return make(x.shape)
        return make((x.shape[0], x.shape[2], x.shape[1], x.shape[3])).transpose(1, 2)
