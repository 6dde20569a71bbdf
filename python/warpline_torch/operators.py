"""Every operator's function. Importing an operator's module registers it with PyTorch."""

from .ops import rotary as rotary  # Only `llama` calls it, but `build` must know of it.
from .ops.attention import attention, attention_with_lse, packed_attention, paged_attention
from .ops.fp8_linear import fp8_linear, quantize_activations, quantize_weights
from .ops.grouped_linear import grouped_linear
from .ops.histogram import histogram
from .ops.layer_norm import add_layer_norm, layer_norm
from .ops.linear import gated_linear, linear
from .ops.prefix_sum import prefix_sum
from .ops.rms_norm import add_rms_norm, rms_norm
from .ops.softmax import softmax
from .ops.top_k import top_k

__all__ = [
    "add_layer_norm",
    "add_rms_norm",
    "attention",
    "attention_with_lse",
    "fp8_linear",
    "gated_linear",
    "grouped_linear",
    "histogram",
    "layer_norm",
    "linear",
    "packed_attention",
    "paged_attention",
    "prefix_sum",
    "quantize_activations",
    "quantize_weights",
    "rms_norm",
    "softmax",
    "top_k",
]
