"""Llama's modules, computed by warpline. They keep the names that transformers looks for."""

from typing import Any

from torch import Tensor, nn
from transformers import activations
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
from transformers.models.llama import modeling_llama as stock

from .. import operators
from ..ops.rotary import rotary

_ACTIVATIONS = {
    nn.SiLU: "silu",
    activations.SiLUActivation: "silu",
    activations.GELUActivation: "gelu",
    activations.GELUTanh: "gelu_tanh",
}


def _is_bare(module: nn.Module, kind: type) -> bool:
    """Whether it may be fused with others: no adapter, wrapper or hook expects to see its call."""
    hooks = module._forward_hooks or module._forward_pre_hooks
    hooks = hooks or module._backward_hooks or module._backward_pre_hooks
    hooks = hooks or nn.modules.module._has_any_global_hook()
    return type(module) is kind and not hooks and "forward" not in vars(module)


class Linear(nn.Linear):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        return operators.linear(x, self.weight, self.bias)


class LlamaRMSNorm(stock.LlamaRMSNorm):  # type: ignore[misc]
    def forward(self, hidden_states: Tensor) -> Tensor:
        return operators.rms_norm(hidden_states, self.weight, self.variance_epsilon)


class LlamaMLP(stock.LlamaMLP):  # type: ignore[misc]
    def gated(self, x: Tensor) -> Tensor:
        gate, up = self.gate_proj, self.up_proj
        kind = type(self.act_fn)
        plain = all(_is_bare(each, Linear) and each.bias is None for each in (gate, up))
        if plain and kind in _ACTIVATIONS and _is_bare(self.act_fn, kind):
            activation = _ACTIVATIONS[kind]
            return operators.gated_linear(x, gate.weight, up.weight, activation=activation)
        return self.act_fn(gate(x)) * up(x)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(self.gated(x))


class LlamaAttention(stock.LlamaAttention):  # type: ignore[misc]
    def forward(
        self,
        hidden_states: Tensor,
        position_embeddings: tuple[Tensor, Tensor],
        attention_mask: Tensor | None = None,
        past_key_values: Any = None,
        **keywords: Any,
    ) -> tuple[Tensor, Tensor | None]:
        q, k, v = (
            project(hidden_states).unflatten(-1, (-1, self.head_dim)).transpose(1, 2)
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        cos, sin = (x.to(q.dtype) for x in position_embeddings)
        q, k = rotary(q, cos, sin, False), rotary(k, cos, sin, False)
        if past_key_values is not None:
            k, v = past_key_values.update(k, v, self.layer_idx)
        name = self.config._attn_implementation
        attend = ALL_ATTENTION_FUNCTIONS.get_interface(name, stock.eager_attention_forward)
        dropout = self.attention_dropout if self.training else 0.0
        out, weights = attend(
            self, q, k, v, attention_mask, dropout=dropout, scaling=self.scaling, **keywords
        )
        return self.o_proj(out.flatten(2)), weights


class LlamaDecoderLayer(stock.LlamaDecoderLayer):  # type: ignore[misc]
    def forward(
        self, hidden_states: Tensor, attention_mask: Tensor | None = None, **keywords: Any
    ) -> Tensor:
        x = self.input_layernorm(hidden_states)
        x, _ = self.self_attn(hidden_states=x, attention_mask=attention_mask, **keywords)
        norm, mlp = self.post_attention_layernorm, self.mlp
        if _is_bare(norm, LlamaRMSNorm):
            x, total = operators.add_rms_norm(x, hidden_states, norm.weight, norm.variance_epsilon)
        else:
            total = hidden_states + x
            x = norm(total)
        if _is_bare(mlp, LlamaMLP) and _is_bare(down := mlp.down_proj, Linear):
            return operators.linear(mlp.gated(x), down.weight, down.bias, residual=total)
        return total + mlp(x)


REPLACEMENTS: dict[type, type] = {
    ours.__mro__[1]: ours
    for ours in (Linear, LlamaRMSNorm, LlamaMLP, LlamaAttention, LlamaDecoderLayer)
}
