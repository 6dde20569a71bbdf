"""Attention and its mask, for transformers' two interfaces.

Our mask says where each sequence's rows lie. transformers hands on only tensors of four dimensions,
so it is int32 in one of these shapes, or None if every query sees all the keys up to its own:

    [1, 1, 1, batch]          the number of keys in a cache that is not full
    [1, 1, 3, sequences + 1]  the starts of packed queries, those of keys, and the keys' numbers

A step of one query has a sequence for each head of keys, so that the cache is packed as it lies.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.masking_utils import causal_mask_function

from .. import operators, rules
from ..ops.attention import attention_by_rows
from ..ops.attention_arguments import is_head_size


def check(config: Any) -> None:
    if not is_head_size(config.head_dim):
        raise ValueError(
            f"warpline: head_dim is {config.head_dim}; it must be a multiple of 8 from 32 to 256"
        )


def _may_wait(x: Tensor) -> bool:
    """Whether the host may read `x`."""
    return not (
        torch.compiler.is_compiling() or (x.is_cuda and torch.cuda.is_current_stream_capturing())
    )


def _require(condition: Tensor, message: str) -> None:
    if not _may_wait(condition):
        torch._assert_async(condition, f"warpline: {message}")
    elif not condition:
        raise ValueError(f"warpline: {message}")


def _described(query_starts: Tensor, key_starts: Tensor, key_lengths: Tensor) -> Tensor:
    return torch.stack([query_starts, key_starts, F.pad(key_lengths, (0, 1))]).int()[None, None]


def _documents(sees: Callable[..., Tensor], batches: int, rows: int, device: Any) -> Tensor | None:
    """For sequences that share a row of the batch, which transformers finds by their positions."""
    batch, row = torch.arange(batches, device=device)[:, None], torch.arange(1, rows, device=device)
    _require(~sees(batch, 0, row - 1, row).any(), "the mask must be causal")
    goes_on = sees(batch, 0, row, row - 1).expand(batches, rows - 1)
    if not _may_wait(goes_on):
        _require(goes_on.all(), "positions may start again only in a model that runs eagerly")
        return None
    starts = F.pad(F.pad(~goes_on, (1, 0), value=True).flatten(), (0, 1), value=True).nonzero()[
        :, 0
    ]
    return _described(starts, starts, starts.diff())


def sequences(
    *,
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor,
    kv_offset: int,
    mask_function: Callable[..., Tensor],
    attention_mask: Tensor | None,
    config: Any,
    device: Any,
    use_vmap: bool = False,
    **_: Any,
) -> Tensor | None:
    used = q_offset + q_length
    is_full = not isinstance(used, Tensor) and used == kv_length
    is_causal = mask_function is causal_mask_function
    alone = attention_mask is None and is_full and q_length == kv_length
    if kv_offset != 0 or use_vmap or not (is_causal or alone):
        raise ValueError("warpline: the mask must be causal, with padding or packed sequences")
    if not is_causal:
        return _documents(mask_function, batch_size, q_length, device)
    if attention_mask is None:
        if is_full:
            return None
        return torch.zeros(1, 1, 1, batch_size, dtype=torch.int32, device=device).add_(used)

    if len(attention_mask) != batch_size:
        raise ValueError(
            f"warpline: attention_mask has {len(attention_mask)} rows, but the batch {batch_size}"
        )
    # Causality already hides padding on the right from every real query.
    real = attention_mask[:, :kv_length]
    real = real & (torch.arange(real.shape[1], device=device) < used)
    runs = (real & ~F.pad(real, (1, -1))).sum(1)
    _require((runs <= 1).all(), "the mask has padding between tokens; to generate, pad on the left")
    skipped = (real.cumsum(1) == 0).sum(1).clamp(max=used)
    if is_full and _may_wait(real) and not skipped.any():
        return None
    if q_length == 1:
        skipped = skipped[:, None].expand(-1, config.num_key_value_heads).flatten()
    each = torch.arange(len(skipped) + 1, device=device)
    return _described(each * q_length, each * kv_length + F.pad(skipped, (0, 1)), used - skipped)


def _is_ours(mask: Tensor) -> bool:
    return mask.dtype == torch.int32 and mask.shape[:3] in ((1, 1, 1), (1, 1, 3))


def attend(
    module: nn.Module,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """From [batch, head, row, size] to [batch, row, head, size]."""
    if dropout:
        raise ValueError(f"warpline: attention_dropout is {dropout}; it must be 0")
    if not getattr(module, "is_causal", True):
        raise ValueError("warpline: the layer's is_causal is false; attention must be causal")
    if attention_mask is not None and not _is_ours(attention_mask):
        raise ValueError("warpline: attention_mask must be [batch, token]; it has four dimensions")
    q, k, v = rules.autocast(q, k, v)
    batches, heads, queries, size = q.shape
    # One query sees every key, whatever the alignment.
    keywords: Any = {"causal": queries > 1, "align_to_last_key": True, "scale": scaling}
    if attention_mask is None or attention_mask.shape[2] == 1:
        lengths = None if attention_mask is None else attention_mask[0, 0, 0]
        return attention_by_rows(q, k, v, lengths, **keywords), None
    query_starts, key_starts, lengths = attention_mask[0, 0]
    if queries == 1 and len(lengths) - 1 == batches * k.shape[1]:
        q = q.reshape(batches * k.shape[1], -1, size)
        k, v = k.reshape(-1, 1, size), v.reshape(-1, 1, size)
    else:
        q, k, v = (x.transpose(1, 2).flatten(0, 1) for x in (q, k, v))
    out = operators.packed_attention(
        q, k, v, query_starts, key_starts, key_lengths=lengths[:-1], **keywords
    )
    return out.reshape(batches, queries, heads, size), None
