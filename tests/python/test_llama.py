"""A Llama on the operators, beside the stock model, on a GPU."""

import copy
import os
import sys

import pytest

from package_support import ROOT, run
from torch_support import assert_same_function, distance, needs_ampere, normal, torch

transformers = pytest.importorskip("transformers")

from transformers.models.llama.modeling_llama import rotate_half  # noqa: E402

from warpline_torch import llama  # noqa: E402
from warpline_torch.ops.rotary import rotary  # noqa: E402

pytestmark = needs_ampere

WORDS = 251
EXAMPLE = ROOT / "examples/pytorch/llama.py"


def stock_model(**changes):
    sizes = {"hidden_size": 256, "intermediate_size": 344, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.06}
    config = transformers.LlamaConfig(vocab_size=WORDS, eos_token_id=None, **sizes | changes)
    return transformers.LlamaForCausalLM(config).to("cuda")


def three_models(**changes):
    """Ours and the stock one in bfloat16, and the stock one with the same weights in float32."""
    stock = stock_model(**changes).bfloat16()
    return llama.convert(copy.deepcopy(stock)), stock, copy.deepcopy(stock).float()


def assert_as_near_as_stock(results):
    for ours, stock, exact in zip(*results, strict=True):
        assert distance(ours, exact) < min(1.5 * distance(stock, exact) + 1e-3, 0.1)


def tokens_and_mask(left, right, length=150):
    columns = torch.arange(length, device="cuda")
    mask = torch.stack(
        [(columns >= a) & (columns < length - b) for a, b in zip(left, right, strict=True)]
    )
    return torch.randint(WORDS, mask.shape, device="cuda"), mask


def logits_and_gradients(model, tokens, real, **keywords):
    logits = model(tokens, **keywords).logits[real].float()
    torch.nn.functional.cross_entropy(logits, tokens[real]).backward()
    return logits.detach(), *(p.grad for p in model.parameters())


@pytest.mark.parametrize("size", [8, 40, 128])
@pytest.mark.parametrize("angles", [1, 3])
def test_rotary(size, angles):
    cos, sin = normal(2, angles, 7, size)
    assert_same_function(
        lambda x: rotary(x, cos, sin, False),
        lambda x: x * cos[:, None] + rotate_half(x) * sin[:, None],
        normal(3, 7, 70, size).transpose(1, 2),
    )


@pytest.mark.parametrize("use_cache", [False, True])
@pytest.mark.parametrize(
    ("left", "right"),
    [(None, None), ((0, 0, 0), (0, 9, 149)), ((149, 0, 17), (0, 0, 0)), ((3, 150, 0), (70, 0, 1))],
    ids=["unpadded", "right", "left", "both_and_empty"],
)
def test_logits_and_gradients(left, right, use_cache):
    tokens, real = tokens_and_mask(left or (0, 0), right or (0, 0))
    keywords = {"attention_mask": real.long() if left else None, "use_cache": use_cache}
    assert_as_near_as_stock(
        [logits_and_gradients(m, tokens, real, **keywords) for m in three_models()]
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True},
        {"hidden_act": "relu", "head_dim": 40, "num_key_value_heads": 4},
        {"hidden_act": "gelu_pytorch_tanh", "head_dim": 128, "num_key_value_heads": 1},
    ],
    ids=str,
)
def test_other_configurations_with_packed_documents_and_checkpoints(changes):
    tokens, real = tokens_and_mask((0, 0), (0, 0))
    lengths = (100, 1, 49, 150)
    positions = torch.cat([torch.arange(n, device="cuda") for n in lengths]).view(2, -1)
    results = []
    for model in three_models(**changes):
        model.train().gradient_checkpointing_enable()
        results.append(
            logits_and_gradients(model, tokens, real, position_ids=positions, use_cache=False)
        )
    assert_as_near_as_stock(results)


@pytest.mark.parametrize("left", [None, (0, 0, 0), (30, 0, 5)], ids=str)
@pytest.mark.parametrize("static", [False, True])
@torch.no_grad()
def test_steps_on_a_cache(static, left):
    tokens, mask = tokens_and_mask(left or (0, 0), (0,) * len(left or "ab"), 50)
    results = []
    for model in three_models():
        cache = transformers.StaticCache(model.config, 64) if static else None
        results.append([])
        for begin, end in ((0, 40), (40, 41), (41, 49), (49, 50)):
            seen = mask[:, :end] if left else None
            out = model(tokens[:, begin:end], attention_mask=seen, past_key_values=cache)
            cache = out.past_key_values
            results[-1].append(out.logits[mask[:, begin:end]])
    assert_as_near_as_stock(results)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generate_chooses_what_the_stock_model_rates_best(cache):
    ours, _, exact = three_models()
    tokens, mask = tokens_and_mask((9, 0), (0, 0), 20)
    keywords = {"cache_implementation": cache, "disable_compile": True, "do_sample": False}
    out = ours.generate(tokens, attention_mask=mask.long(), max_new_tokens=12, **keywords)
    for row, skipped in zip(out, (9, 0), strict=True):
        logits = exact(row[None, skipped:-1]).logits[0, -12:]
        assert (logits.amax(1) - logits.gather(1, row[-12:, None])[:, 0]).max() < 0.15


@torch.no_grad()
def test_a_padded_step_replays_in_a_cuda_graph():
    ours, _, exact = three_models()
    tokens, mask = tokens_and_mask((9, 0), (0, 0), 24)
    cache, token = transformers.StaticCache(ours.config, 24), tokens[:, 19:20].clone()
    step = {"attention_mask": mask, "past_key_values": cache}
    ours(tokens[:, :19], **step)
    ours(token, **step)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = ours(token, **step).logits
    wanted = exact(tokens, attention_mask=mask).logits
    for at in range(20, 24):
        token.copy_(tokens[:, at, None])
        graph.replay()
        assert distance(logits[:, 0], wanted[:, at]) < 0.04


@pytest.mark.parametrize("left", [None, (9, 0)], ids=str)
def test_compiles_to_one_graph(left):
    ours, stock, exact = three_models()
    tokens, real = tokens_and_mask(left or (0, 0), (0, 0))
    keywords = {"attention_mask": real if left else None, "use_cache": False}
    models = torch.compile(ours, fullgraph=True), stock, exact
    assert_as_near_as_stock([logits_and_gradients(m, tokens, real, **keywords) for m in models])


def test_losses_track_over_200_steps():
    stock = stock_model(initializer_range=0.02)
    # A chain in which each word has four successors, so that the loss falls towards log 4.
    successors = torch.randint(WORDS, (WORDS, 4), device="cuda")
    words = [torch.randint(WORDS, (200, 8), device="cuda")]
    for _ in range(63):
        words.append(successors[words[-1], torch.randint_like(words[0], 4)])
    curves = []
    for model in (llama.convert(copy.deepcopy(stock)), stock):
        optimizer, losses = torch.optim.AdamW(model.parameters(), lr=1e-3), []
        for tokens in torch.stack(words, -1):
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.detach())
        curves.append(torch.stack(losses))
    assert curves[1][-1] < 0.35 * curves[1][0]
    assert (curves[0] / curves[1] - 1).abs().max() < 0.02


@pytest.mark.parametrize(
    "change",
    [
        lambda mlp: setattr(mlp, "act_fn", torch.nn.ReLU()),
        lambda mlp: setattr(mlp.up_proj, "bias", torch.nn.Parameter(mlp.up_proj.weight[:, 0] * 9)),
        lambda mlp: mlp.act_fn.register_forward_hook(lambda _, __, out: -out),
    ],
    ids=["activation", "bias", "hook"],
)
@torch.no_grad()
def test_follows_a_change_to_the_mlp(change):
    models, tokens = three_models(), tokens_and_mask((0,), (0,))[0]
    for model in models:
        change(model.model.layers[0].mlp)
    assert_as_near_as_stock([[model(tokens).logits] for model in models])


def test_hooks_are_still_called():
    ours, seen = three_models()[0], []
    tokens = tokens_and_mask((0,), (0,))[0]
    wanted = ours(tokens).logits.detach()
    names = ["post_attention_layernorm", "mlp.up_proj", "mlp.down_proj"]
    for name in names:
        module = ours.model.layers[0].get_submodule(name)
        module.register_forward_hook(lambda *_, name=name: seen.append(name))
    assert distance(ours(tokens).logits.detach(), wanted) < 0.02
    assert seen == names
    with torch.nn.modules.module.register_module_forward_hook(lambda m, *_: seen.append(m)):
        ours(tokens)
    assert ours.model.layers[1].mlp.gate_proj in seen


def test_refuses_by_name():
    tokens, mask = tokens_and_mask((0,), (0,), 8)
    model = llama.convert(stock_model(attention_dropout=0.1).bfloat16().eval())
    with pytest.raises(ValueError, match="padding between tokens"):
        model(tokens, attention_mask=mask & (torch.arange(8, device="cuda") != 3))
    with pytest.raises(ValueError, match="four dimensions"):
        model(tokens, attention_mask=mask.expand(1, 1, 8, 8).int())
    with pytest.raises(ValueError, match="has 1 rows, but the batch 2"):
        model(tokens.expand(2, 8), attention_mask=mask)
    with pytest.raises(ValueError, match="must be causal"):
        model(tokens, is_causal=False)
    model.model.layers[1].self_attn.is_causal = False
    with pytest.raises(ValueError, match="is_causal is false"):
        model(tokens)
    with pytest.raises(ValueError, match="attention_dropout is"):
        model.train()(tokens)
    with pytest.raises(TypeError, match="must be a Llama"):
        llama.convert(torch.nn.Linear(1, 1))
    small = stock_model(head_dim=16)
    with pytest.raises(ValueError, match="head_dim is 16"):
        llama.convert(small)
    assert type(small.lm_head) is torch.nn.Linear


@pytest.mark.parametrize("parallel", ["ddp", "fsdp"])
def test_the_example_learns_to_count_under_torchrun(parallel):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=gpu"]
    port = 20000 + (os.getpid() + len(parallel)) % 20000
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "NCCL_SOCKET_IFNAME": "lo"}
    said = run(*torchrun, *address, EXAMPLE, "--parallel", parallel, env=env, timeout=900)
    assert f"{parallel} on {torch.cuda.device_count()} GPU(s)" in said
    assert "[40, 43, 46, 49, 52] -> [55, 58, 61, " in said


def test_the_example_takes_a_folder_and_a_text(tmp_path):
    letters = {"<unk>": 0, "<s>": 1, "</s>": 2} | {c: i + 3 for i, c in enumerate("▁abc")}
    transformers.LlamaTokenizer(vocab=letters, merges=[]).save_pretrained(tmp_path)
    stock_model().save_pretrained(tmp_path)
    (tmp_path / "text").write_bytes(b"\xef\xbb\xbfabc cab\r\n" * 30)
    options = ["--model", tmp_path, "--text", tmp_path / "text", "--steps=2"]
    said = run(sys.executable, EXAMPLE, *options, "--prompt=ab", "--prompt=abc c", timeout=900)
    assert "step 2: loss" in said
    assert "abc c -> " in said
