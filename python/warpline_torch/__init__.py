"""warpline's kernels as PyTorch operators, in `torch.ops.warpline`.

They run on the current stream, can be captured in a CUDA graph and traced by `torch.compile`. Only
attention has a backward pass. nvcc compiles what a call needs on first use; `build` compiles all.
"""

from . import checks as checks
from .native import build
from .operators import (
    attention,
    attention_with_lse,
    grouped_linear,
    histogram,
    packed_attention,
    paged_attention,
    rms_norm,
    softmax,
    top_k,
)

__all__ = [
    "attention",
    "attention_with_lse",
    "build",
    "grouped_linear",
    "histogram",
    "packed_attention",
    "paged_attention",
    "rms_norm",
    "softmax",
    "top_k",
]
