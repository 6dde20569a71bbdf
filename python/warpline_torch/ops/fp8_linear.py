"""A linear layer in fp8, and the rounding of its operands."""

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch
from . import products

FP8 = torch.float8_e4m3fn
BLOCK = 128

# In the order of `form` in fp8_linear.cu.
_FORMS = ("scales", "block_scales")

_binding = native.Binding("fp8_linear", products.DTYPES, forms=_FORMS)
_rounding = native.Binding("quantize", rules.FLOATS)


def _blocks(size: int) -> int:
    return (size + BLOCK - 1) // BLOCK


@rules.once_sizes_are_known
def _check(x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor) -> None:
    rules.tensors((FP8,), x=x, weight=weight)
    rules.tensors((torch.float32,), x_scales=x_scales, weight_scales=weight_scales)
    if x_scales.device != x.device:
        raise ValueError(f"warpline: x_scales is on {x_scales.device}, but x on {x.device}")
    if x.dim() != 2 or weight.dim() != 2 or x.shape[1] != weight.shape[1]:
        raise ValueError(
            f"warpline: x and weight have shapes {tuple(x.shape)} and {tuple(weight.shape)}; they "
            "must be (m, k) and (n, k)"
        )
    products.check_sizes(x=x, weight=weight)
    m, (n, k) = x.shape[0], weight.shape
    given = tuple(x_scales.shape), tuple(weight_scales.shape)
    by_blocks = (m, _blocks(k)), (_blocks(n), _blocks(k))
    if given != by_blocks and not (given[0] in ((), (m,)) and given[1] in ((), (n,))):
        raise ValueError(
            f"warpline: the scales have shapes {given}; they must be {by_blocks}, or else each () "
            "or one for each row"
        )


def _new_scales(like: Tensor, m: int, k: int) -> Tensor:
    """Column-major, with columns that start on 16 bytes."""
    return like.new_empty_strided((m, _blocks(k)), (1, (m + 3) // 4 * 4), dtype=torch.float32)


@registration.operator
def _fp8_linear(
    launch: Launch,
    x: Tensor,
    weight: Tensor,
    x_scales: Tensor,
    weight_scales: Tensor,
    out_dtype: torch.dtype,
) -> Tensor:
    _check(x, weight, x_scales, weight_scales)
    m, (n, k) = x.shape[0], weight.shape
    if out_dtype not in products.DTYPES:
        raise TypeError(f"warpline: out_dtype is {out_dtype}; it must be float16 or bfloat16")
    out = x.new_empty((m, n), dtype=out_dtype)
    if launch and out.numel():
        by_blocks, pitch = x_scales.dim() == 2, (m + 3) // 4 * 4
        if not by_blocks:
            x_scales = x_scales.contiguous()
        elif x_scales.stride() != (1, pitch) or x_scales.data_ptr() % 16:
            x_scales = _new_scales(x, m, k).copy_(x_scales)
        if not weight_scales.is_contiguous() or (by_blocks and weight_scales.data_ptr() % 16):
            weight_scales = weight_scales.clone(memory_format=torch.contiguous_format)
        (a, a_pitch), (b, b_pitch) = products.as_matrix(x), products.as_matrix(weight)
        c, c_pitch = products.room_for(out)
        _binding.function("fp8_linear", x.get_device(), out.dtype, _FORMS[by_blocks])(
            *(by_blocks, m, n, k, a.data_ptr(), a_pitch, b.data_ptr(), b_pitch),
            *(c.data_ptr(), c_pitch, x_scales.data_ptr(), pitch if by_blocks else x_scales.dim()),
            *(weight_scales.data_ptr(), weight_scales.dim() == 1),
        )
        products.fill(out, c)
    return out


@rules.once_sizes_are_known
def _check_rounding(x: Tensor) -> None:
    rules.tensors(rules.FLOATS, x=x)
    if x.dim() != 2 or x.shape[1] % 16:
        raise ValueError(
            f"warpline: x has shape {tuple(x.shape)}; it must be a matrix whose rows have a "
            "multiple of 16 elements"
        )
    products.check_sizes(x=x)


@registration.operator
def _quantize(launch: Launch, x: Tensor, as_weights: bool) -> tuple[Tensor, Tensor]:
    _check_rounding(x)
    rows, k = x.shape
    out = x.new_empty(x.shape, dtype=FP8)
    if as_weights:
        scales = x.new_empty((_blocks(rows), _blocks(k)), dtype=torch.float32)
    else:
        scales = _new_scales(x, rows, k)
    if launch and x.numel():
        x, pitch = products.as_matrix(x)
        run = _rounding.function("quantize", x.get_device(), x.dtype)
        outputs = out.data_ptr(), scales.data_ptr(), scales.stride(1)
        run(as_weights, rows, k, x.data_ptr(), pitch, *outputs)
    return out, scales


def quantize_activations(x: Tensor) -> tuple[Tensor, Tensor]:
    """`x` in float8_e4m3fn, and a scale for each 1 x 128 of its elements."""
    return _quantize(x, False)


def quantize_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """`weight` in float8_e4m3fn, and a scale for each 128 x 128 of its elements."""
    return _quantize(weight, True)


def fp8_linear(
    x: Tensor,
    weight: Tensor,
    x_scales: Tensor,
    weight_scales: Tensor,
    *,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """`(x * x_scales) @ (weight * weight_scales).T`, in `out_dtype`.

    The scales come from the `quantize` functions, or each is one number, or one for each row.
    """
    return _fp8_linear(x, weight, x_scales, weight_scales, out_dtype)
