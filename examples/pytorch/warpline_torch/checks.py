"""The operators' rules. They read only metadata, so they hold while tracing too."""

import itertools
from collections.abc import Collection

import torch
from torch import Tensor
from torch.autograd import forward_ad

FLOATS = (torch.float16, torch.bfloat16, torch.float32)


def no_derivative(name: str, x: Tensor) -> None:
    if x.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"warpline: {name} requires a gradient, but the operator has no backward pass; "
            "call it under torch.no_grad()"
        )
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


def row_pitch(x: Tensor) -> int:
    """The elements from one row of `x` to the next, which must be the same throughout."""
    if x.dim() == 0:
        raise ValueError("warpline: x is a scalar; it must have a dimension to work along")
    columns = x.shape[-1]
    if x.is_contiguous():
        return columns
    outer = [(n, step) for n, step in zip(x.shape[:-1], x.stride(), strict=False) if n != 1]
    even = all(step == n * inner for (_, step), (n, inner) in itertools.pairwise(outer))
    if not (outer and even and outer[-1][1] >= columns and (columns == 1 or x.stride(-1) == 1)):
        raise ValueError(
            f"warpline: x has shape {tuple(x.shape)} and strides {x.stride()}; its rows must be "
            "contiguous, evenly spaced and apart, as after x.contiguous()"
        )
    return outer[-1][1]


def softmax(x: Tensor) -> int:
    tensors(FLOATS, x=x)
    return row_pitch(x)


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> int:
    tensors(FLOATS, x=x, weight=weight)
    pitch = row_pitch(x)
    if weight.shape != x.shape[-1:]:
        raise ValueError(
            f"warpline: weight has shape {tuple(weight.shape)}; it must have ({x.shape[-1]},)"
        )
    contiguous("weight", weight)
    if not eps >= 0:
        raise ValueError(f"warpline: eps is {eps}; it must be 0 or more")
    return pitch


def histogram(keys: Tensor, bins: int) -> None:
    tensors((torch.int32,), keys=keys)
    contiguous("keys", keys)
    # The kernel reads keys as unsigned, so more bins would count the negative ones.
    if not 0 <= bins <= 2**31:
        raise ValueError(f"warpline: bins is {bins}; it must be 0 to 2^31")


def attention(q: Tensor, k: Tensor, v: Tensor) -> None:
    tensors(FLOATS[:2], q=q, k=k, v=v)
    for name, x in (("q", q), ("k", k), ("v", v)):
        if x.dim() != 4 or x.shape[3] not in (64, 128) or any(n >= 2**31 for n in x.shape):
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
