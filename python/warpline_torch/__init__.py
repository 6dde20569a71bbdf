"""warpline's kernels as PyTorch operators, in `torch.ops.warpline`.

They run on the current stream, can be captured in a CUDA graph and traced by `torch.compile`. nvcc
compiles what a call needs on first use; `build` compiles all. `warpline_torch.llama` puts a model
of transformers on them.
"""

from . import checks as checks
from .native import build
from .operators import (
    add_layer_norm,
    add_rms_norm,
    attention,
    attention_with_lse,
    fp8_linear,
    gated_linear,
    grouped_linear,
    histogram,
    layer_norm,
    linear,
    packed_attention,
    paged_attention,
    prefix_sum,
    quantize_activations,
    quantize_weights,
    rms_norm,
    softmax,
    top_k,
)

__all__ = [
    "add_layer_norm",
    "add_rms_norm",
    "attention",
    "attention_with_lse",
    "build",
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
