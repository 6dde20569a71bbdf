"""The launch of a GEMM on 16-bit tensors, and the products of a linear layer's backward pass."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch

DTYPES = (torch.float16, torch.bfloat16)
MAX_SIZE = 2**31 - 2**16

# In the order of `form` in products.cu.
FORMS = (
    *("plain", "bias", "residual", "bias_residual", "gelu", "gelu_tanh", "silu"),
    *("gated_gelu", "gated_gelu_tanh", "gated_silu", "b_transposed", "both_transposed"),
)

_binding = native.Binding("products", DTYPES, forms=FORMS)


def check_sizes(**named: Tensor) -> None:
    for name, x in named.items():
        if math.prod(x.shape[:-1]) > MAX_SIZE or x.shape[-1] > MAX_SIZE:
            raise ValueError(
                f"warpline: {name} has shape {tuple(x.shape)}; it must have at most {MAX_SIZE} "
                "rows and columns"
            )


def _padded(like: Tensor, rows: int, columns: int) -> tuple[Tensor, int]:
    step = 16 // like.element_size()
    pitch = -(-columns // step) * step
    whole = like.new_empty((rows, pitch))
    return whole if pitch == columns else whole[:, :columns], pitch


def as_matrix(x: Tensor) -> tuple[Tensor, int]:
    """The rows of `x`, and their pitch. They are copied unless each starts on 16 bytes."""
    columns = x.shape[-1]
    if x.is_contiguous() and (columns * x.element_size() | x.data_ptr()) % 16 == 0:
        return x, columns
    if x.dim() != 2:
        x = x.reshape(math.prod(x.shape[:-1]), columns)
    pitch = x.stride(0) if x.shape[0] > 1 else columns
    aligned = (pitch * x.element_size() | x.data_ptr()) % 16 == 0
    if aligned and x.stride(1) == 1 and pitch >= columns:
        return x, pitch
    copy, pitch = _padded(x, *x.shape)
    return copy.copy_(x), pitch


def room_for(out: Tensor) -> tuple[Tensor, int]:
    """Where a GEMM can write the contiguous `out`, and the pitch. `fill` must follow."""
    columns = out.shape[-1]
    return (out, columns) if columns % 8 == 0 else _padded(out, out.numel() // columns, columns)


def fill(out: Tensor, room: Tensor) -> None:
    if room is not out:
        out.view(room.shape).copy_(room)


@functools.cache
def _scratch_bytes(device: int) -> int:
    """From sm_90 the parts of K meet in a cluster. Before, this holds a float tile for each SM."""
    return 0 if torch.cuda.get_device_capability(device) >= (9, 0) else 2**24


def multiply(
    launch: Callable[..., None],
    form: str,
    out: Tensor,
    a: Tensor,
    b: Tensor,
    extra: Tensor | None = None,
    residual: Tensor | None = None,
) -> None:
    """Fills the contiguous `out`. `extra` is the bias, or for a gated form the second matrix."""
    if out.numel() == 0:
        return
    if form.startswith("gated") and extra is not None:
        (b, b_pitch), (extra, up_pitch) = as_matrix(b), as_matrix(extra)
        if b_pitch != up_pitch:
            (b, b_pitch), (extra, _) = (
                as_matrix(x.new_empty(x.shape).copy_(x)) for x in (b, extra)
            )
    else:
        (b, b_pitch), extra = as_matrix(b), None if extra is None else extra.contiguous()
    a, a_pitch = as_matrix(a)
    residual, residual_pitch = (None, 0) if residual is None else as_matrix(residual)
    c, c_pitch = room_for(out)
    device, n = out.get_device(), out.shape[-1]
    size = _scratch_bytes(device)
    scratch = out.new_empty(size, dtype=torch.uint8) if size else None
    launch(
        _binding.function("product", device, out.dtype, form),
        *(FORMS.index(form), out.numel() // n, n, a.shape[0 if form == "both_transposed" else -1]),
        *(a, a_pitch, b, b_pitch, c, c_pitch, extra, residual, residual_pitch, scratch, size),
    )
    fill(out, c)


@rules.once_sizes_are_known
def _check(a: Tensor, b: Tensor, transpose_a: bool) -> None:
    rules.tensors(DTYPES, a=a, b=b)
    if a.dim() != 2 or b.dim() != 2 or a.shape[0 if transpose_a else 1] != b.shape[0]:
        raise ValueError(f"warpline: {tuple(a.shape)} and {tuple(b.shape)} cannot be multiplied")
    check_sizes(a=a, b=b)


@registration.operator
def matmul(launch: Launch, a: Tensor, b: Tensor, transpose_a: bool) -> Tensor:
    """`a @ b`, or `a.T @ b`."""
    _check(a, b, transpose_a)
    out = a.new_empty((a.shape[1 if transpose_a else 0], b.shape[1]))
    if launch:
        multiply(launch, "both_transposed" if transpose_a else "b_transposed", out, a, b)
    return out
