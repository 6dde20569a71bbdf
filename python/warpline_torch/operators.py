"""Every operator's function. Importing an operator's module registers it with PyTorch."""

from .ops.attention import attention, attention_with_lse, packed_attention, paged_attention
from .ops.grouped_linear import grouped_linear
from .ops.histogram import histogram
from .ops.rms_norm import rms_norm
from .ops.softmax import softmax
from .ops.top_k import top_k

__all__ = [
    "attention",
    "attention_with_lse",
    "grouped_linear",
    "histogram",
    "packed_attention",
    "paged_attention",
    "rms_norm",
    "softmax",
    "top_k",
]
