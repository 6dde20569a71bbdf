"""An eighth of Llama 3's 8B model: 4 of its 32 layers, and an eighth of its vocabulary.

`stock` is transformers' model with the fastest kernels that PyTorch has for it: cuDNN's attention,
with no mask and no copy of shared heads, and the fused RMSNorm. Neither model is compiled.
"""

import copy
import importlib.util
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from .data import Skipped, normal
from .sampler import Trial

LAYERS = 4
VOCABULARY = 16032


def _by_cudnn(_: nn.Module, q: Tensor, k: Tensor, v: Tensor, *__: Any, **___: Any) -> Any:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        out = F.scaled_dot_product_attention(q, k, v, is_causal=q.shape[2] > 1, enable_gqa=True)
    return out.transpose(1, 2), None


def _models() -> dict[str, Any]:
    if importlib.util.find_spec("transformers") is None:
        raise Skipped("it needs transformers")
    if torch.cuda.get_device_capability() < (8, 0):
        raise Skipped("it needs sm_80")
    import transformers

    from warpline_torch import llama

    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        intermediate_size=14336,
        num_hidden_layers=LAYERS,
        num_key_value_heads=8,
        max_position_embeddings=16384,
    )
    with torch.device("cuda"):
        stock = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    ours = llama.convert(copy.deepcopy(stock))
    transformers.AttentionInterface.register("by_cudnn", _by_cudnn)
    stock.set_attn_implementation("by_cudnn")
    for name, module in list(stock.named_modules()):
        if type(module).__name__ == "LlamaRMSNorm":
            fused = nn.RMSNorm(config.hidden_size, module.variance_epsilon)
            fused.weight = module.weight
            stock.set_submodule(name, fused)
    return {"warpline": ours, "stock": stock}


def _tokens(*shape: int) -> Tensor:
    return torch.randint(VOCABULARY, shape, device="cuda")


def _trial(
    step_of: Callable[[Any], Callable[[], Tensor]], ceiling: str, work: Callable[[int], float]
) -> Trial:
    """`work` is given the number of the layers' parameters."""
    models = _models()
    contenders = {name: step_of(model) for name, model in models.items()}
    wanted = contenders["stock"]().float()
    parameters = sum(p.numel() for p in models["stock"].model.layers.parameters())
    return Trial(
        contenders,
        lambda got: bool((got.float() - wanted).norm() < 0.1 * wanted.norm()),
        ceiling,
        work(parameters),
    )


def _flop(parameters: int, tokens: int) -> float:
    return 2 * parameters * tokens + LAYERS * 2 * 4096 * tokens**2


def prefill(count: int = 16000) -> Trial:
    tokens = _tokens(1, count)

    def step_of(model: Any) -> Callable[[], Tensor]:
        return torch.no_grad()(lambda: model(tokens, logits_to_keep=1).logits)

    return _trial(step_of, "tensor", lambda parameters: _flop(parameters, count))


def decode_step(batch: int = 8, keys: int = 4096) -> Trial:
    """In a CUDA graph. Every replay fills the last row of the cache."""
    tokens, earlier = _tokens(batch, 1), normal(LAYERS, 2, batch, 8, keys - 1, 128)

    def step_of(model: Any) -> Callable[[], Tensor]:
        from transformers import StaticCache

        cache = StaticCache(model.config, max_cache_len=keys)
        for index, (k, v) in enumerate(earlier):
            cache.update(k, v, index)

        @torch.no_grad()  # type: ignore[untyped-decorator]
        def step() -> Tensor:
            logits = model(tokens, past_key_values=cache).logits
            torch._foreach_sub_([layer.cumulative_length for layer in cache.layers], 1)
            return logits

        step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            logits = step()

        def replay(_keep: object = step) -> Tensor:
            graph.replay()
            return logits

        return replay

    return _trial(step_of, "read", lambda parameters: 2 * parameters + earlier.nbytes)


def training_step(count: int = 4096) -> Trial:
    """Both passes and a fused AdamW, whose rate is 0 so that every step has the same gradients."""
    tokens = _tokens(1, count)

    def step_of(model: Any) -> Callable[[], Tensor]:
        optimizer = torch.optim.AdamW(model.train().parameters(), lr=0.0, fused=True)

        def step() -> Tensor:
            optimizer.zero_grad()
            model(tokens, labels=tokens, use_cache=False).loss.backward()
            optimizer.step()
            return model.model.layers[0].self_attn.q_proj.weight.grad

        return step

    return _trial(step_of, "tensor", lambda parameters: 3 * _flop(parameters, count))


def all_cases() -> dict[str, Callable[[], Trial]]:
    return {
        "llama/prefill_16000": prefill,
        "llama/decode_step": decode_step,
        "llama/training_step": training_step,
    }
