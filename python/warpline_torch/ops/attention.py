"""Attention on batches, on packed sequences and on pages."""

from typing import TypedDict

import torch
from torch import Tensor
from typing_extensions import Unpack

from .attention_arguments import is_head_size
from .attention_operators import attend


class Keywords(TypedDict, total=False):
    """What every form takes. docs/pytorch.md says what each means."""

    causal: bool
    scale: float | None
    align_to_last_key: bool
    window: tuple[int, int]
    soft_cap: float | None
    alibi_slopes: Tensor | None
    repeatable: bool


def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    with_lse: bool,
    layout: tuple[Tensor | None, Tensor | None, Tensor | None, Tensor | None],
    rows_first: bool = False,
    /,
    *,
    causal: bool = False,
    scale: float | None = None,
    align_to_last_key: bool | None = None,
    window: tuple[int, int] = (-1, -1),
    soft_cap: float | None = None,
    alibi_slopes: Tensor | None = None,
    repeatable: bool = False,
) -> tuple[Tensor, Tensor]:
    if not isinstance(window, tuple | list) or len(window) != 2:
        raise TypeError(
            f"warpline: window is {window}; it must be (before, after), with -1 for all"
        )
    before, after = window
    # Unlike a linear layer, it leaves alone three inputs of one 16-bit dtype, as release 0.1 did.
    if torch.is_autocast_enabled("cuda") and not q.dtype == k.dtype == v.dtype != torch.float32:
        q, k, v = (x.to(torch.get_autocast_dtype("cuda")) for x in (q, k, v))
    to_last = layout[3] is not None if align_to_last_key is None else align_to_last_key
    out, lse = attend(
        q, k, v, with_lse, *layout, alibi_slopes, causal, scale, to_last, before, after, soft_cap,
        repeatable, rows_first or layout[0] is not None,
    )  # fmt: skip
    return out, lse


def _as_one_batch(name: str, x: Tensor) -> Tensor:
    if x.dim() != 3 or not is_head_size(x.shape[2]):
        raise ValueError(
            f"warpline: {name} has shape {tuple(x.shape)}; packed, it must be [row, head, size], "
            "and the size a multiple of 8 from 32 to 256"
        )
    return x.transpose(0, 1).unsqueeze(0)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    key_lengths: Tensor | None = None,
    **keywords: Unpack[Keywords],
) -> Tensor:
    """`scaled_dot_product_attention` of [batch, head, row, head size], with `enable_gqa`."""
    return _attend(q, k, v, False, (None, None, key_lengths, None), **keywords)[0]


def attention_by_rows(
    q: Tensor, k: Tensor, v: Tensor, key_lengths: Tensor | None, **keywords: Unpack[Keywords]
) -> Tensor:
    """`attention` as a contiguous [batch, row, head, head size], which a model needs next."""
    layout = (None, None, key_lengths, None)
    return _attend(q, k, v, False, layout, True, **keywords)[0].transpose(1, 2)


def attention_with_lse(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    key_lengths: Tensor | None = None,
    **keywords: Unpack[Keywords],
) -> tuple[Tensor, Tensor]:
    """`attention`, and the log-sum-exp of each query's scaled scores as float32."""
    return _attend(q, k, v, True, (None, None, key_lengths, None), **keywords)


def packed_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    query_starts: Tensor,
    key_starts: Tensor,
    *,
    key_lengths: Tensor | None = None,
    **keywords: Unpack[Keywords],
) -> Tensor:
    """Attention on [row, head, head size], where sequence b has the rows from `starts[b]` on."""
    q, k, v = _as_one_batch("q", q), _as_one_batch("k", k), _as_one_batch("v", v)
    out = _attend(q, k, v, False, (query_starts, key_starts, key_lengths, None), **keywords)[0]
    return out.squeeze(0).transpose(0, 1)


def paged_attention(
    q: Tensor,
    k_pages: Tensor,
    v_pages: Tensor,
    page_table: Tensor,
    key_lengths: Tensor,
    *,
    query_starts: Tensor | None = None,
    **keywords: Unpack[Keywords],
) -> Tensor:
    """Attention on keys in [page, head, row, head size]. The last query stands at the last key.

    `q` is as for `attention`, or with `query_starts` as for `packed_attention`.
    """
    q = q if query_starts is None else _as_one_batch("q", q)
    layout = (query_starts, None, key_lengths, page_table)
    out = _attend(q, k_pages, v_pages, False, layout, **keywords)[0]
    return out if query_starts is None else out.squeeze(0).transpose(0, 1)
