"""The checks of four operators' arguments, and the rules that they share."""

from .ops.attention_arguments import check as attention
from .ops.histogram import check as histogram
from .ops.norms import check as rms_norm
from .ops.softmax import check as softmax
from .rules import FLOATS, contiguous, row_pitch, tensors

__all__ = [
    "FLOATS",
    "attention",
    "contiguous",
    "histogram",
    "rms_norm",
    "row_pitch",
    "softmax",
    "tensors",
]
