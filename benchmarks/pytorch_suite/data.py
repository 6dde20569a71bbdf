"""What all cases share."""

import torch
from torch import Tensor


class Skipped(Exception):
    """A case that this GPU cannot run."""


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def rows_agree(got: Tensor, wanted: Tensor) -> bool:
    """By each row's relative error, so that small values get no free pass."""
    error = (got.float() - wanted).norm(dim=-1) / wanted.norm(dim=-1)
    return bool((error < 0.02).all())
