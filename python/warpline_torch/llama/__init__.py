"""Puts a Llama of transformers on warpline's operators. Only this module needs transformers."""

from typing import TypeVar

from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.models.llama import modeling_llama

from . import attention, layers

__all__ = ["convert"]

_Model = TypeVar("_Model", bound=nn.Module)

AttentionInterface.register("warpline", attention.attend)
AttentionMaskInterface.register("warpline", attention.sequences)


def convert(model: _Model) -> _Model:
    """Changes how `model` computes, in place, and returns it. Its parameters stay as they are."""
    if not isinstance(model, modeling_llama.LlamaPreTrainedModel):
        raise TypeError(
            f"warpline: the model is a {type(model).__name__}; it must be a Llama of transformers, "
            "so convert it before you wrap it"
        )
    attention.check(model.config)
    model.set_attn_implementation("warpline")
    for module in model.modules():
        if type(module) in layers.REPLACEMENTS:
            module.__class__ = layers.REPLACEMENTS[type(module)]
    return model
