"""RMSNorm over the last dimension."""

from functools import partial

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch
from . import norms

_binding = native.Binding("rms_norm", rules.FLOATS)


def _derivative(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return norms.Derivative.apply(_rms_norm, x, None, weight, None, eps)


@partial(registration.operator, derivative=_derivative)
def _rms_norm(launch: Launch, x: Tensor, weight: Tensor, eps: float) -> Tensor:
    pitch = norms.check(x, weight, eps)
    out = torch.empty_like(x, memory_format=torch.contiguous_format)
    if launch and (count := x.numel()):
        columns = x.shape[-1]
        run = _binding.function("rms_norm", x.get_device(), x.dtype)
        launch(run, x, pitch, out, count // columns, columns, weight, eps)
    return out


def rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """`torch.nn.functional.rms_norm` over the last dimension."""
    return _rms_norm(*rules.promoted(x, weight), eps)


def add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor, eps: float = 1e-6
) -> tuple[Tensor, Tensor]:
    """The `rms_norm` of `x + residual`, and that sum."""
    return norms.add_norm(*rules.promoted(x, residual, weight), None, eps)
