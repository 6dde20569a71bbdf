"""LayerNorm over the last dimension."""

from functools import partial

from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch
from . import norms

_binding = native.Binding("layer_norm", rules.FLOATS)


def _derivative(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return norms.Derivative.apply(_layer_norm, x, None, weight, bias, eps)


@partial(registration.operator, derivative=_derivative)
def _layer_norm(launch: Launch, x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    pitch = norms.check(x, weight, eps, bias)
    out = x.new_empty(x.shape)
    if launch and (count := x.numel()):
        columns = x.shape[-1]
        run = _binding.function("layer_norm", x.get_device(), x.dtype)
        launch(run, x, pitch, out, count // columns, columns, weight, bias, eps)
    return out


def _or_zeros(bias: Tensor | None, weight: Tensor) -> Tensor:
    return weight.new_zeros(weight.shape) if bias is None else bias


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor | None = None, eps: float = 1e-5) -> Tensor:
    """`torch.nn.functional.layer_norm` over the last dimension."""
    return _layer_norm(*rules.promoted(x, weight, _or_zeros(bias, weight)), eps)


def add_layer_norm(
    x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor | None = None, eps: float = 1e-5
) -> tuple[Tensor, Tensor]:
    """The `layer_norm` of `x + residual`, and that sum."""
    return norms.add_norm(*rules.promoted(x, residual, weight, _or_zeros(bias, weight)), eps)
