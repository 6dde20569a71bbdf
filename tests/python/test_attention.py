"""Attention's options, siblings and gradients on a GPU, against the definition in float64."""

import itertools

import pytest

from torch_support import needs_ampere, torch

# isort: split
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

import warpline_torch as wt

pytestmark = needs_ampere


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device="cuda").to(dtype).requires_grad_()


def ints(values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def defined(
    q,
    k,
    v,
    causal=False,
    align_to_last_key=False,
    window=(-1, -1),
    soft_cap=None,
    alibi_slopes=None,
):
    """The output and the log-sum-exp."""
    q, k, v = (x.double().repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (q, k, v))
    scores = q @ k.mT * q.shape[-1] ** -0.5
    queries, keys = scores.shape[-2:]
    position = torch.arange(queries, device="cuda") + (keys - queries) * align_to_last_key
    ahead = torch.arange(keys, device="cuda") - position[:, None]
    if soft_cap:
        scores = soft_cap * torch.tanh(scores / soft_cap)
    if alibi_slopes is not None:
        scores = scores - alibi_slopes[:, None, None] * ahead.abs()
    before, after = window[0], 0 if causal else window[1]
    seen = ((ahead >= -before) | (before < 0)) & ((ahead <= after) | (after < 0))
    scores = scores.masked_fill(~seen, -1e30)
    return (scores.softmax(-1) * seen) @ v, scores.logsumexp(-1)


def error(got, wanted):
    return ((got.double() - wanted).norm() / wanted.norm()).item()


def errors(function, exact, *inputs):
    """Of the output and of each gradient."""
    doubles = [x.detach().double().requires_grad_() for x in inputs]
    got, wanted = function(*inputs), exact(*doubles)
    d_out = torch.randn(got.shape, device="cuda", generator=torch.Generator("cuda").manual_seed(1))
    d_out = d_out.to(got.dtype)
    gradients = torch.autograd.grad(got, inputs, d_out)
    right = torch.autograd.grad(wanted, doubles, d_out.double())
    return [error(a, b) for a, b in zip((got, *gradients), (wanted, *right), strict=True)]


@pytest.mark.parametrize("repeatable", [False, True])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("size", "dtype"), [(64, torch.float16), (128, torch.bfloat16)], ids=str)
def test_the_error_is_within_twice_that_of_pytorch(size, dtype, causal, repeatable):
    inputs = [normal(2, heads, 1100, size, dtype=dtype) for heads in (6, 2, 2)]

    def exact(*x):
        return defined(*x, causal)[0]

    ours = errors(lambda *x: wt.attention(*x, causal=causal, repeatable=repeatable), exact, *inputs)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        theirs = errors(
            lambda *x: F.scaled_dot_product_attention(*x, is_causal=causal, enable_gqa=True),
            *(exact, *inputs),
        )
    print("error over PyTorch's:", [round(a / b, 2) for a, b in zip(ours, theirs, strict=True)])
    assert all(a <= 2 * b for a, b in zip(ours, theirs, strict=True))


@pytest.mark.parametrize("size", [128, 256])
@pytest.mark.parametrize(("queries", "keys"), [(1, 9000), (700, 700)])
@torch.no_grad()
def test_the_error_of_decoding_and_of_large_heads(queries, keys, size):
    q, k, v = normal(2, 8, queries, size), normal(2, 2, keys, size), normal(2, 2, keys, size)
    wanted = defined(q, k, v)[0]
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        theirs = F.scaled_dot_product_attention(q, k, v, enable_gqa=True)
    assert error(wt.attention(q, k, v), wanted) <= 2 * error(theirs, wanted)


@pytest.mark.parametrize(
    "options",
    [
        {"causal": True, "align_to_last_key": True},
        {"window": (70, 5)},
        {"soft_cap": 2.0, "causal": True},
        {"soft_cap": 1e9},
        {"alibi_slopes": True, "align_to_last_key": True},
        {"soft_cap": 50.0, "alibi_slopes": True, "window": (200, -1)},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize(("queries", "keys"), [(3, 900), (333, 200)])
def test_options(queries, keys, options):
    if "alibi_slopes" in options:
        options = options | {"alibi_slopes": 0.1 * torch.rand(4, device="cuda")}
    inputs = normal(2, 4, queries, 96), normal(2, 2, keys, 96), normal(2, 2, keys, 96)
    found = errors(
        lambda *x: wt.attention(*x, **options), lambda *x: defined(*x, **options)[0], *inputs
    )
    assert all(e < 0.01 for e in found), found


def test_packed_sequences_and_the_rows_after_them():
    queries, keys = [100, 0, 257, 30], [100, 9, 300, 0]
    starts = [[0, *itertools.accumulate(lengths)] for lengths in (queries, keys)]

    def exact(q, k, v):
        outs = [
            defined(*(x.transpose(0, 1) for x in (q[a:b], k[c:d], v[c:d])), True, True)[0]
            for (a, b), (c, d) in zip(*map(itertools.pairwise, starts), strict=True)
        ]
        return F.pad(torch.cat(outs, 1), (0, 0, 0, len(q) - starts[0][-1])).transpose(0, 1)

    def ours(*x):
        return wt.packed_attention(*x, *map(ints, starts), causal=True, align_to_last_key=True)

    found = errors(ours, exact, normal(400, 4, 128), normal(420, 2, 128), normal(420, 2, 128))
    assert all(e < 0.01 for e in found), found


def test_key_lengths():
    def exact(q, k, v):
        return torch.stack(
            [defined(q[b], k[b, :, :n], v[b, :, :n])[0] for b, n in enumerate((7, 290))]
        )

    inputs = [normal(2, 2, 300, 128) for _ in range(3)]
    found = errors(lambda *x: wt.attention(*x, key_lengths=ints([7, 290])), exact, *inputs)
    assert all(e < 0.01 for e in found), found


def test_a_loss_of_the_log_sum_exp_and_an_expanded_gradient():
    inputs = [normal(1, 2, 200, 128) for _ in range(3)]

    def loss(out, lse):
        return out.sum().double() + lse.square().sum()

    got = torch.autograd.grad(loss(*wt.attention_with_lse(*inputs)), inputs)
    for a, b in zip(got, torch.autograd.grad(loss(*defined(*inputs)), inputs), strict=True):
        assert error(a, b.double()) < 0.01


@pytest.mark.parametrize("packed", [False, True])
@torch.no_grad()
def test_a_captured_paged_step_follows_the_lengths(packed):
    k, v = (normal(200, 32, 2, 128).transpose(1, 2) for _ in range(2))
    table, lengths = torch.randperm(200, device="cuda").int().view(2, 100), ints([2, 2])
    q = normal(2, 8, 2, 128)
    given = q.transpose(1, 2).flatten(0, 1) if packed else q
    starts = ints([0, 2, 4]) if packed else None
    wt.paged_attention(given, k, v, table, lengths, query_starts=starts, causal=True)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = wt.paged_attention(given, k, v, table, lengths, query_starts=starts, causal=True)
    got = out.unflatten(0, (2, 2)).transpose(1, 2) if packed else out
    for step in ([2, 33], [3199, 64], [3200, 1000]):
        lengths.copy_(ints(step))
        graph.replay()
        for b, n in enumerate(step):
            own = (x[table[b]].transpose(0, 1).flatten(1, 2)[:, :n] for x in (k, v))
            assert error(got[b], defined(q[b], *own, True, True)[0]) < 0.01


def test_very_large_scores_give_finite_gradients():
    q, k = (
        (12000 * normal(1, 2, 200, 64, dtype=torch.float32)).half().clamp(-6e4, 6e4)
        for _ in range(2)
    )
    v = normal(1, 2, 200, 64, dtype=torch.float16)
    (d_v,) = torch.autograd.grad(wt.attention(q, k, v).sum(), v)
    assert d_v.isfinite().all()


def test_autocast_casts_mixed_inputs():
    q, k = normal(1, 2, 70, 128, dtype=torch.float32), normal(1, 2, 70, 128)
    with torch.autocast("cuda", torch.bfloat16):
        out = wt.attention(q, k, k)
    assert torch.equal(out, wt.attention(q.bfloat16(), k, k))
    assert torch.autograd.grad(out.sum(), q)[0].dtype == torch.float32


def test_repeatable_gradients_have_the_same_bits():
    inputs = [normal(1, 4, 3000, 128) for _ in range(3)]
    out, d_out = wt.attention(*inputs, repeatable=True), normal(1, 4, 3000, 128)
    first, *others = (torch.autograd.grad(out, inputs, d_out, retain_graph=True) for _ in range(4))
    assert all(torch.equal(a, b) for other in others for a, b in zip(first, other, strict=True))


def test_memory_grows_as_the_sequence_does():
    def peak(tokens):
        inputs = [normal(1, 2, tokens, 128) for _ in range(3)]
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        gradients = torch.autograd.grad(wt.attention(*inputs, causal=True), inputs, inputs[0])
        used = torch.cuda.max_memory_allocated() - before
        assert all(x.isfinite().all() for x in gradients)
        return used / inputs[0].nbytes

    usual, tenfold = peak(16384), peak(163840)
    print(f"both passes take {usual:.2f} and {tenfold:.2f} times the bytes of q")
    assert tenfold < 1.05 * usual < 7


def test_a_compiled_training_step():
    inputs = [normal(2, 2, 300, 128) for _ in range(3)]
    compiled = torch.compile(wt.attention, fullgraph=True, backend="aot_eager")
    found = errors(lambda *x: compiled(*x, causal=True), lambda *x: defined(*x, True)[0], *inputs)
    assert all(e < 0.01 for e in found), found


def test_the_operator_passes_pytorchs_own_checks():
    inputs = [normal(2, 2, 70, 128) for _ in range(3)]
    options = (None, None, ints([70, 9]), None, None, True, None, False, 30, -1, None, True, True)
    torch.library.opcheck(torch.ops.warpline.attend.default, (*inputs, True, *options))
