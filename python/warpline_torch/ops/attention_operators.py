"""Both passes of attention as operators, and the derivative that joins them."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch
from .attention_arguments import DTYPES, Options, has_usable_strides, strided

_scratch = native.Binding("attention_scratch")
# By the suffix of their names.
_forward = {s: native.Binding(f"attention{s}", DTYPES, (64, 128, 256)) for s in ("", "_scored")}
_backward = {s: native.Binding(f"attention_backward{s}", DTYPES, (64, 128)) for s in _forward}


def _function(bindings: dict[str, native.Binding], name: str, q: Tensor, options: Options) -> Any:
    suffix = "_scored" if options.functor() else ""
    size = max(64, 1 << (q.shape[3] - 1).bit_length())
    return bindings[suffix].function(name + suffix, q.get_device(), q.dtype, size)


def _scratch_for(name: str, q: Tensor, *arguments: object) -> tuple[Tensor | None, int]:
    return native.scratch(_scratch.function(f"{name}_scratch", q.get_device()), q, *arguments)


class _Derivative(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, with_lse: bool, *rest: Any
    ) -> tuple[Tensor, Tensor]:
        Options(*rest).check_derivative(q)
        out, lse = attend(q, k, v, True, *rest)
        ctx.save_for_backward(q, k, v, out, lse, *rest[:5])
        ctx.set_materialize_grads(False)
        ctx.with_lse, ctx.numbers = with_lse, rest[5:]
        return out, lse if with_lse else lse.new_empty(0)

    @staticmethod
    def backward(ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        rules.no_second_derivative("attention")
        saved = ctx.saved_tensors
        d_out = torch.zeros_like(saved[3]) if given[0] is None else given[0]
        d_lse = given[1] if ctx.with_lse else None
        gradients = _attend_backward(d_out, d_lse, *saved, *ctx.numbers)
        return *gradients, *[None] * (1 + len(Options._fields))


@partial(registration.operator, derivative=_Derivative.apply)
def attend(
    launch: Launch,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    with_lse: bool,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    key_lengths: Tensor | None,
    page_table: Tensor | None,
    alibi_slopes: Tensor | None,
    causal: bool,
    scale: float | None,
    align_to_last_key: bool,
    window_before: int,
    window_after: int,
    soft_cap: float | None,
    repeatable: bool,
    rows_first: bool,
) -> tuple[Tensor, Tensor]:
    options = Options(
        *(query_starts, key_starts, key_lengths, page_table, alibi_slopes, causal, scale),
        *(align_to_last_key, window_before, window_after, soft_cap, repeatable, rows_first),
    )
    options.check(q, k, v)
    out = options.new_like(q, partly_written=query_starts is not None)
    lse = q.new_empty(q.shape[:3] if with_lse else (0,), dtype=torch.float32)
    if launch and out.numel() > 0:
        if with_lse and query_starts is not None:
            lse.fill_(-torch.inf)
        problem = options.problem(q, k)
        scratch, size = _scratch_for("attend", q, problem)
        _function(_forward, "attend", q, options)(
            strided(q, k, v, out),
            lse.data_ptr() if with_lse else None,
            *(problem, native.address(scratch), size, *options.functor()),
        )
    return out, lse


@registration.operator
def _attend_backward(
    launch: Launch,
    d_out: Tensor,
    d_lse: Tensor | None,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    key_lengths: Tensor | None,
    page_table: Tensor | None,
    alibi_slopes: Tensor | None,
    causal: bool,
    scale: float | None,
    align_to_last_key: bool,
    window_before: int,
    window_after: int,
    soft_cap: float | None,
    repeatable: bool,
    rows_first: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    options = Options(
        *(query_starts, key_starts, key_lengths, page_table, alibi_slopes, causal, scale),
        *(align_to_last_key, window_before, window_after, soft_cap, repeatable, rows_first),
    )
    options.check(q, k, v)
    options.check_derivative(q)
    for name, x in (("out", out), ("d_out", d_out), ("lse", lse), ("d_lse", d_lse)):
        wanted = (q.shape, q.dtype) if "out" in name else (q.shape[:3], torch.float32)
        if x is not None and (x.shape, x.dtype, x.device) != (*wanted, q.device):
            raise ValueError(f"warpline: {name} must have the shape and dtype {wanted} on q's GPU")
    d_q = options.new_like(q, partly_written=query_starts is not None)
    unused_keys = key_starts is not None or key_lengths is not None
    d_k, d_v = (options.new_like(x, partly_written=unused_keys) for x in (k, v))
    if launch and d_q.numel() + d_k.numel() > 0:
        # Autograd may hand over any view, such as one number expanded.
        out, d_out = (
            x if has_usable_strides(x) and x.data_ptr() % 16 == 0 else x.new_empty(x.shape).copy_(x)
            for x in (out, d_out)
        )
        lse, d_lse = lse.contiguous(), None if d_lse is None else d_lse.contiguous()
        repeatable = repeatable or torch.are_deterministic_algorithms_enabled()
        problem = options.problem(q, k)
        scratch, size = _scratch_for("attend_backward", q, problem, repeatable)
        _function(_backward, "attend_backward", q, options)(
            strided(q, k, v, out, d_out, d_q, d_k, d_v),
            *(
                lse.data_ptr(),
                native.address(d_lse),
                problem,
                native.address(scratch),
                size,
                repeatable,
            ),
            *options.functor(),
        )
    return d_q, d_k, d_v


@registration.composite
def _attention(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, with_lse: bool
) -> tuple[Tensor, Tensor]:
    options = Options(
        None, None, None, None, None, causal, scale, False, -1, -1, None, False, False
    )
    out, lse = torch.ops.warpline.attend.default(q, k, v, with_lse, *options)
    return out, lse
