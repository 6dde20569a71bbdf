"""Each operator's check of its arguments, and the rules that they share, in one place."""

from .ops.attention_arguments import check as attention
from .ops.grouped_linear import check as grouped_linear
from .ops.histogram import check as histogram
from .ops.norms import check as rms_norm
from .ops.softmax import check as softmax
from .ops.top_k import check as top_k
from .rules import FLOATS, contiguous, no_derivative, row_pitch, tensors

__all__ = [
    "FLOATS",
    "attention",
    "contiguous",
    "grouped_linear",
    "histogram",
    "no_derivative",
    "rms_norm",
    "row_pitch",
    "softmax",
    "tensors",
    "top_k",
]
