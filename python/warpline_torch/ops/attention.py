"""The forward pass of attention."""

import torch
from torch import Tensor

from .. import native, registration, rules

_DTYPES = (torch.float16, torch.bfloat16)
_HEAD_SIZES = (64, 128)
_binding = native.Binding("attention", _DTYPES, _HEAD_SIZES)


def check(q: Tensor, k: Tensor, v: Tensor) -> None:
    rules.tensors(_DTYPES, q=q, k=k, v=v)
    for name, x in (("q", q), ("k", k), ("v", v)):
        if x.dim() != 4 or x.shape[3] not in _HEAD_SIZES or any(n >= 2**31 for n in x.shape):
            raise ValueError(
                f"warpline: {name} has shape {tuple(x.shape)}; it must be "
                "[batch, head, row, 64 or 128], each below 2^31"
            )
        steps = [step for n, step in zip(x.shape[:3], x.stride(), strict=False) if n > 1]
        if x.stride(3) != 1 or any(step % 8 != 0 for step in steps):
            raise ValueError(
                f"warpline: {name} has strides {x.stride()}; the last must be 1, and the others "
                "multiples of 8"
            )
    if k.shape != v.shape or k.shape[0] != q.shape[0] or k.shape[3] != q.shape[3]:
        raise ValueError(
            f"warpline: q, k and v have shapes {tuple(q.shape)}, {tuple(k.shape)} and "
            f"{tuple(v.shape)}; k and v must be alike, with the batch and head size of q"
        )
    if k.shape[1] == 0 or q.shape[1] % k.shape[1] != 0:
        raise ValueError(
            f"warpline: q has {q.shape[1]} heads; it must have a multiple of k's {k.shape[1]}"
        )


def _strided(x: Tensor) -> native.Strided:
    """PyTorch lets a dimension of one element have any stride, but a tensor map does not."""
    batches, heads, rows, head_size = x.shape
    row = x.stride(2) if rows > 1 else head_size
    head = x.stride(1) if heads > 1 else rows * row
    batch = x.stride(0) if batches > 1 else max(heads * head, rows * row)
    return native.Strided(x.data_ptr(), batch, head, row)


@registration.operator
def _attention(
    launch: bool, q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, with_lse: bool
) -> tuple[Tensor, Tensor]:
    check(q, k, v)
    out = torch.empty_like(q, memory_format=torch.contiguous_format)
    lse = q.new_empty(q.shape[:3] if with_lse else (0,), dtype=torch.float32)
    if launch and out.numel() > 0:
        batches, heads, queries, head_size = q.shape
        _binding.function("attention", q.get_device(), q.dtype, head_size)(
            *map(_strided, (q, k, v, out)),
            lse.data_ptr() if with_lse else None,
            *(batches, heads, k.shape[1], queries, k.shape[2], head_size),
            causal,
            head_size**-0.5 if scale is None else scale,
        )
    return out, lse


def attention(
    q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False, scale: float | None = None
) -> Tensor:
    """`scaled_dot_product_attention` of [batch, head, row, head size], with `enable_gqa`."""
    return torch.ops.warpline.attention.default(q, k, v, causal, scale, False)[0]


def attention_with_lse(
    q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False, scale: float | None = None
) -> tuple[Tensor, Tensor]:
    """`attention`, and the log-sum-exp of each query's scaled scores as float32."""
    out, lse = torch.ops.warpline.attention.default(q, k, v, causal, scale, True)
    return out, lse
