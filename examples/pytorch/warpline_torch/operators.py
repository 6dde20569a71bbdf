"""Registers each operator with a real and a fake implementation, and gives it a typed function."""

import ctypes
from collections.abc import Callable

import torch
from torch import Tensor

from . import checks, native

# `torch.library.custom_op` would wrap every call in something costlier than `refuse_derivatives`.
_library = torch.library.Library("warpline", "DEF")


def _register(schema: str, real: Callable[..., object], fake: Callable[..., object]) -> None:
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    # For every device, so that a tensor on the wrong one meets our message.
    _library.impl(name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"warpline::{name}", fake, lib=_library)
    operator = getattr(torch.ops.warpline, name).default
    parameters = [argument.name for argument in operator._schema.arguments]

    # Only this layer sees what `torch.func` and dual tensors ask for. Without it they get zeros.
    def refuse_derivatives(keys: torch.DispatchKeySet, *arguments: object) -> object:
        for parameter, value in zip(parameters, arguments, strict=False):
            if isinstance(value, Tensor):
                checks.no_derivative(parameter, value)
        return operator.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

    _library.impl(name, refuse_derivatives, "Autograd", with_keyset=True)


def _packed_like(x: Tensor) -> Tensor:
    return torch.empty_like(x, memory_format=torch.contiguous_format)


def _rewrite_rows(name: str, x: Tensor, pitch: int, *parameters: object) -> Tensor:
    out = _packed_like(x)
    if count := x.numel():
        columns = x.shape[-1]
        matrices = (x.data_ptr(), pitch, out.data_ptr(), count // columns, columns)
        native.call(name, x.get_device(), native.DTYPES[x.dtype], *matrices, *parameters)
    return out


def _softmax(x: Tensor) -> Tensor:
    return _rewrite_rows("softmax", x, checks.softmax(x))


def _fake_softmax(x: Tensor) -> Tensor:
    checks.softmax(x)
    return _packed_like(x)


def _rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return _rewrite_rows("rms_norm", x, checks.rms_norm(x, weight, eps), weight.data_ptr(), eps)


def _fake_rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    checks.rms_norm(x, weight, eps)
    return _packed_like(x)


def _empty_histogram(keys: Tensor, bins: int) -> Tensor:
    checks.histogram(keys, bins)
    return keys.new_empty(bins)


def _histogram(keys: Tensor, bins: int) -> Tensor:
    counts = _empty_histogram(keys, bins)
    device, count, size = keys.get_device(), keys.numel(), ctypes.c_size_t()
    native.call("histogram_scratch", device, count, bins, size)
    # Freed on return, which is safe: the allocator reuses it only later on this same stream.
    scratch = keys.new_empty(size.value, dtype=torch.uint8)
    arrays = (keys.data_ptr(), count, counts.data_ptr(), bins, scratch.data_ptr(), size.value)
    native.call("histogram", device, *arrays)
    return counts


def _strided(x: Tensor) -> native.Strided:
    """PyTorch lets a dimension of one element have any stride, but a tensor map does not."""
    batches, heads, rows, head_size = x.shape
    row = x.stride(2) if rows > 1 else head_size
    head = x.stride(1) if heads > 1 else rows * row
    batch = x.stride(0) if batches > 1 else max(heads * head, rows * row)
    return native.Strided(x.data_ptr(), batch, head, row)


def _empty_attention(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, with_lse: bool
) -> tuple[Tensor, Tensor]:
    checks.attention(q, k, v)
    return _packed_like(q), q.new_empty(q.shape[:3] if with_lse else (0,), dtype=torch.float32)


def _attention(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, with_lse: bool
) -> tuple[Tensor, Tensor]:
    out, lse = _empty_attention(q, k, v, causal, scale, with_lse)
    batches, heads, queries, head_size = q.shape
    if out.numel() > 0:
        native.call(
            "attention",
            q.get_device(),
            native.DTYPES[q.dtype],
            *map(_strided, (q, k, v, out)),
            lse.data_ptr() if with_lse else None,
            *(batches, heads, k.shape[1], queries, k.shape[2], head_size),
            causal,
            head_size**-0.5 if scale is None else scale,
        )
    return out, lse


_register("softmax(Tensor x) -> Tensor", _softmax, _fake_softmax)
_register("rms_norm(Tensor x, Tensor weight, float eps) -> Tensor", _rms_norm, _fake_rms_norm)
_register("histogram(Tensor keys, SymInt bins) -> Tensor", _histogram, _empty_histogram)
_register(
    "attention(Tensor q, Tensor k, Tensor v, bool causal, float? scale, bool with_lse)"
    " -> (Tensor, Tensor)",
    _attention,
    _empty_attention,
)


def softmax(x: Tensor) -> Tensor:
    """`torch.softmax(x, -1)`, except that a row of -inf gives zeros."""
    return torch.ops.warpline.softmax.default(x)


def rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """`torch.nn.functional.rms_norm` over the last dimension."""
    return torch.ops.warpline.rms_norm.default(x, weight, eps)


def histogram(keys: Tensor, bins: int) -> Tensor:
    """How often each of 0 to `bins` - 1 is among the keys, as int32. Other keys are ignored."""
    return torch.ops.warpline.histogram.default(keys, bins)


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
