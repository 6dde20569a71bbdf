"""The cases of attention: their contenders, and the check of each output."""

import functools
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

import warpline_torch
from warpline_torch import compiler, native

from . import attention_shapes as shapes
from .attention_shapes import Shape
from .data import Skipped, normal, rows_agree
from .sampler import Trial

_PEERS = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}


def _inputs(s: Shape) -> tuple[Tensor, Tensor, Tensor]:
    if torch.cuda.get_device_capability() < (8, 0):
        raise Skipped("it needs sm_80")
    keys = (s.batches, s.kv_heads, s.keys, s.size)
    return normal(s.batches, s.heads, s.queries, s.size), normal(*keys), normal(*keys)


def _by_peer(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    with sdpa_kernel(backend):
        shared = k.shape[1] != q.shape[1]
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=shared)


def _checker(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Callable[[Tensor], bool]:
    """In float, for up to 256 queries of every head, in the first and the last batch."""
    rows = torch.linspace(0, q.shape[2] - 1, min(256, q.shape[2]), device="cuda").long()
    ends = [0, len(q) - 1]
    own = q[ends][:, :, rows].float().unflatten(1, (k.shape[1], -1)).flatten(2, 3)
    scores = (own @ k[ends].float().mT * q.shape[3] ** -0.5).unflatten(2, (-1, len(rows)))
    if causal:
        scores.masked_fill_(torch.arange(k.shape[2], device="cuda") > rows[:, None], -torch.inf)
    wanted = (scores.softmax(-1).flatten(2, 3) @ v[ends].float()).view(2, q.shape[1], len(rows), -1)
    return lambda out: bool(out.isfinite().all()) and rows_agree(out[ends][:, :, rows], wanted)


def prefill(s: Shape) -> Trial:
    q, k, v = _inputs(s)
    peers = {name: partial(_by_peer, peer, q, k, v, s.causal) for name, peer in _PEERS.items()}
    ours = partial(warpline_torch.attention, q, k, v, causal=s.causal)
    return Trial({"warpline": ours, **peers}, _checker(q, k, v, s.causal), "tensor", s.flop)


@functools.cache
def _ampere_function(size: int, device: int) -> Callable[..., None]:
    binding = native.binding_of("attention")
    variant = binding.variants[torch.bfloat16, size]
    library = compiler.compile_variant(variant, (8, 0), as_ptx=True)
    return binding.load(library, "attention", device, native.DTYPES[torch.bfloat16])


def by_ampere_code(s: Shape) -> Trial:
    """Our attention as built for compute_80, whatever the GPU."""
    q, k, v = _inputs(s)
    function = _ampere_function(s.size, q.get_device())

    def ours() -> Tensor:
        out = torch.empty_like(q)
        tensors = (native.Strided(x.data_ptr(), *x.stride()[:3]) for x in (q, k, v, out))
        function(*tensors, None, *s, s.size**-0.5)
        return out

    peer = partial(_by_peer, _PEERS["flash"], q, k, v, s.causal)
    return Trial({"warpline": ours, "flash": peer}, _checker(q, k, v, s.causal), "tensor", s.flop)


def decode(s: Shape) -> Trial:
    trial = prefill(s)
    return Trial(
        trial.contenders, trial.is_right, "read", 4 * s.batches * s.kv_heads * s.keys * s.size
    )


def paged(s: Shape) -> Trial:
    try:
        import flashinfer
    except ImportError as error:
        raise Skipped("the peer needs flashinfer-python") from error
    q, k, v = _inputs(s)
    each = s.keys // 16
    table = torch.randperm(s.batches * each, device="cuda")
    k_pages, v_pages = (x.new_empty(len(table), s.kv_heads, 16, s.size) for x in (k, v))
    for pages, x in ((k_pages, k), (v_pages, v)):
        pages[table] = x.unflatten(2, (each, 16)).transpose(1, 2).flatten(0, 1)
    table = table.int()
    lengths = table.new_full((s.batches,), s.keys)
    peer = flashinfer.BatchDecodeWithPagedKVCacheWrapper(
        q.new_zeros(2**28, dtype=torch.uint8), "HND", use_tensor_cores=True, backend="fa2"
    )
    starts = each * torch.arange(s.batches + 1, dtype=torch.int32, device="cuda")
    peer.plan(
        *(starts, table, torch.full_like(lengths, 16), s.heads, s.kv_heads, s.size, 16),
        q_data_type=q.dtype,
        kv_data_type=q.dtype,
    )
    ours = partial(
        warpline_torch.paged_attention, q, k_pages, v_pages, table.view(-1, each), lengths
    )
    return Trial(
        {
            "warpline": ours,
            "flashinfer": lambda: peer.run(q[:, :, 0], (k_pages, v_pages))[:, :, None],
        },
        _checker(q, k, v, False),
        "read",
        2 * k.nbytes,
    )


def ragged(causal: bool) -> Trial:
    from torch.nn.attention.varlen import varlen_attn

    lengths = shapes.ragged_lengths()
    q, k, v = (x[0].transpose(0, 1).contiguous() for x in _inputs(shapes.usual(128, 16384, causal)))
    starts = torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device="cuda")

    def sequences(x: Tensor) -> tuple[Tensor, ...]:
        return x.transpose(0, 1)[None].split(lengths, dim=2)

    checks = [_checker(a, b, c, causal) for a, b, c in zip(*map(sequences, (q, k, v)), strict=True)]
    peer = partial(varlen_attn, q, k, v, starts, starts, max(lengths), max(lengths))
    return Trial(
        {
            "warpline": partial(
                warpline_torch.packed_attention, q, k, v, starts, starts, causal=causal
            ),
            "torch_varlen": partial(peer, window_size=(-1, 0 if causal else -1)),
        },
        lambda out: all(check(own) for check, own in zip(checks, sequences(out), strict=True)),
        "tensor",
        sum(Shape(1, 16, 16, n, n, 128, causal).flop for n in lengths),
    )


def backward(s: Shape) -> Trial:
    inputs = q, k, v = tuple(x.requires_grad_() for x in _inputs(s))
    d_out = normal(*q.shape)
    outs = {
        "warpline": warpline_torch.attention(q, k, v, causal=s.causal),
        "warpline_repeatable": warpline_torch.attention(q, k, v, causal=s.causal, repeatable=True),
        **{name: _by_peer(peer, q, k, v, s.causal) for name, peer in _PEERS.items()},
    }
    # In float, for the last heads that share keys.
    counts = (s.heads // s.kv_heads, 1, 1)
    own = [
        x[-1:, -n:].detach().float().requires_grad_() for x, n in zip(inputs, counts, strict=True)
    ]
    exact = _by_peer(SDPBackend.MATH, own[0], own[1], own[2], s.causal)
    wanted = torch.autograd.grad(exact, own, d_out[-1:, -counts[0] :].float())

    def is_right(gradients: Any) -> bool:
        return all(
            bool(got.isfinite().all() and (got[-1:, -n:] - right).norm() < 0.01 * right.norm())
            for got, right, n in zip(gradients, wanted, counts, strict=True)
        )

    derive = partial(torch.autograd.grad, inputs=inputs, grad_outputs=d_out, retain_graph=True)
    contenders: dict[str, Callable[[], Any]] = {n: partial(derive, out) for n, out in outs.items()}
    return Trial(contenders, is_right, "tensor", 2.5 * s.flop)


def all_cases(seed: int) -> dict[str, Callable[[], Trial]]:
    cases: dict[str, Callable[[], Trial]] = {}
    forward = [(128, 1024, False), (128, 4096, False), (128, 16384, False), (128, 4096, True)]
    forward += [(128, 16384, True), (64, 4096, False), (64, 4096, True)]
    for family, make, sizes in (
        ("attention", prefill, [*forward, (256, 4096, False), (256, 4096, True)]),
        ("attention_ampere", by_ampere_code, forward),
        ("attention_backward", backward, [forward[0], forward[1], *forward[4:]]),
    ):
        for size, length, causal in sizes:
            name = f"{family}_bf16/d{size}_s{length}{'_causal' * causal}"
            cases[name] = partial(make, shapes.usual(size, length, causal))
    for causal in (False, True):
        cases[f"attention_ragged_bf16/d128{'_causal' * causal}"] = partial(ragged, causal)
    drawn = shapes.drawn(seed)
    for family, make, listed in (
        ("attention_sweep", prefill, shapes.PREFILL),
        ("attention_seeded", prefill, [s for s in drawn if s.queries > 1]),
        ("decode_sweep", decode, shapes.DECODE),
        ("decode_seeded", decode, [s for s in drawn if s.queries == 1]),
        ("paged_decode", paged, shapes.PAGED),
    ):
        cases |= {f"{family}_bf16/{s.name}": partial(make, s) for s in listed}
    return cases
