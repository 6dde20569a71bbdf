"""What the PyTorch operators refuse, and how they trace. These need PyTorch, but no GPU."""

from functools import partial

import pytest

torch = pytest.importorskip("torch")

import warpline_torch as wt  # noqa: E402


def meta(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="meta")


ROWS, WEIGHT, KEYS, Q = meta(4, 8), meta(8), meta(8, dtype=torch.int32), meta(2, 4, 16, 64)

LISTS = meta(2, 5, dtype=torch.int32)

FP8, SCALE = meta(4, 16, dtype=torch.float8_e4m3fn), meta(dtype=torch.float32)

REFUSED = [
    (wt.softmax, [torch.zeros(4)], "x is on cpu; it must be on a CUDA device"),
    (wt.softmax, [ROWS.double()], "x has dtype torch.float64; it must have torch.float16 or"),
    (wt.softmax, [meta()], "x is a scalar"),
    (wt.softmax, [ROWS.T], "rows must be contiguous"),
    (wt.softmax, [WEIGHT[::2]], "rows must be contiguous"),
    (wt.softmax, [WEIGHT.expand(4, 8)], "evenly spaced and apart"),
    (wt.softmax, [meta(3, 5, 8)[:, :4]], "evenly spaced and apart"),
    (wt.prefix_sum, [WEIGHT.float().requires_grad_()], "no backward pass"),
    (wt.prefix_sum, [ROWS.float()], "it must have one dimension"),
    (wt.prefix_sum, [WEIGHT], "x has dtype torch.bfloat16"),
    (wt.layer_norm, [ROWS, WEIGHT, meta(7)], r"bias has shape \(7,\)"),
    (wt.add_rms_norm, [ROWS, ROWS[:2], WEIGHT], r"residual has shape \(2, 8\)"),
    (wt.add_layer_norm, [ROWS, ROWS.half(), WEIGHT], "residual has dtype torch.float16"),
    (wt.linear, [ROWS.float(), ROWS.float()], "x has dtype torch.float32"),
    (wt.linear, [ROWS, ROWS.T], r"must be \(..., k\) and \(n, k\)"),
    (wt.linear, [ROWS, ROWS, WEIGHT], r"bias has shape \(8,\); it must have \(4,\)"),
    (wt.linear, [meta(2**16, 2**16, 8), ROWS], "at most 2147418112 rows"),
    (partial(wt.linear, activation="relu"), [ROWS, ROWS], "activation is 'relu'"),
    (partial(wt.linear, residual=ROWS), [ROWS, ROWS], "residual has shape"),
    (wt.gated_linear, [ROWS, ROWS, ROWS[:2]], "up has shape"),
    (wt.quantize_weights, [ROWS], "a multiple of 16"),
    (wt.quantize_activations, [meta(4, 16).requires_grad_()], "no backward pass"),
    (wt.fp8_linear, [ROWS, ROWS, SCALE, SCALE], "x has dtype torch.bfloat16"),
    (wt.fp8_linear, [FP8, FP8, SCALE, SCALE.expand(3)], "the scales have shapes"),
    (partial(wt.fp8_linear, out_dtype=torch.float32), [FP8, FP8, SCALE, SCALE], "dtype is"),
    (wt.rms_norm, [ROWS, torch.zeros(8)], "weight is on cpu"),
    (wt.rms_norm, [ROWS, WEIGHT.float()], "weight has dtype torch.float32, but x torch.bfloat16"),
    (wt.rms_norm, [ROWS, meta(7)], r"weight has shape \(7,\); it must have \(8,\)"),
    (wt.rms_norm, [ROWS, meta(16)[::2]], "weight has strides"),
    (wt.rms_norm, [ROWS, WEIGHT, -1.0], "eps is -1"),
    (wt.histogram, [KEYS.long(), 4], "it must have torch.int32"),
    (wt.histogram, [KEYS[::2], 4], "it must be contiguous"),
    (wt.histogram, [KEYS, -1], "bins is -1"),
    (wt.attention, [Q.float()] * 3, "q has dtype torch.float32"),
    (wt.attention, [meta(2, 4, 16, 24)] * 3, "from 32 to 256"),
    (wt.attention, [meta(2, 4, 16, 256).requires_grad_()] * 3, "no backward pass at head size 256"),
    (wt.packed_attention, [Q, Q, Q, LISTS[0], LISTS[0]], r"must be \[row, head, size\]"),
    (wt.packed_attention, [Q[0], Q[0], Q[0], LISTS[0], LISTS[:, 0]], r"key_starts .* shape \(5,\)"),
    (wt.paged_attention, [Q, Q, Q, LISTS.long(), LISTS[0, :2]], "page_table has dtype torch.int64"),
    (wt.paged_attention, [Q, Q, Q, LISTS, LISTS[0]], r"key_lengths .* shape \(2,\)"),
    (wt.paged_attention, [Q.clone().requires_grad_(), Q, Q, LISTS, LISTS[0, :2]], "no backward"),
    (wt.attention, [Q, Q, meta(2, 4, 16, 68)[..., :64]], "v has strides .* multiples of 8"),
    (wt.attention, [Q, Q, Q[:, :, :8]], "k and v must be alike"),
    (wt.attention, [Q, Q[:, :3], Q[:, :3]], "multiple of k's 3"),
]


@pytest.mark.parametrize(("operator", "arguments", "message"), REFUSED)
def test_refuses_by_name(operator, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        operator(*arguments)


def test_takes_a_parameter_when_no_gradient_is_wanted():
    with torch.no_grad():
        assert wt.rms_norm(ROWS, torch.nn.Parameter(WEIGHT)).shape == ROWS.shape


def through_a_dual_tensor(function, x):
    with torch.autograd.forward_ad.dual_level():
        return function(torch.autograd.forward_ad.make_dual(x, x))


@pytest.mark.parametrize(
    "derive",
    [
        lambda f, x: torch.func.grad(lambda y: f(y).sum())(x),
        lambda f, x: torch.func.vjp(f, x),
        lambda f, x: torch.func.jvp(f, (x,), (x,)),
        through_a_dual_tensor,
    ],
    ids=["grad", "vjp", "jvp", "dual"],
)
@pytest.mark.parametrize(
    ("function", "x"),
    [
        (wt.softmax, ROWS),
        (torch.ops.warpline.softmax, ROWS),
        (lambda weight: wt.rms_norm(ROWS, weight), WEIGHT),
        (lambda weight: wt.linear(ROWS, weight, activation="silu"), ROWS),
        (wt.prefix_sum, WEIGHT.float()),
    ],
    ids=["softmax", "by_name", "rms_norm", "linear", "prefix_sum"],
)
def test_refuses_the_derivatives_of_torch_func_and_tangents(derive, function, x):
    with pytest.raises(ValueError, match=r"has no (backward pass|forward derivative)"):
        derive(function, x)


def test_attention_has_a_first_derivative_and_refuses_the_others():
    q = Q.clone().requires_grad_()
    (first,) = torch.autograd.grad(
        torch.ops.warpline.attention(q, Q, Q, True, None, False)[0], q, Q
    )
    assert first.shape == q.shape
    with pytest.raises(ValueError, match="has no second derivative"):
        torch.autograd.grad(wt.attention(q, Q, Q), q, Q, create_graph=True)
    with pytest.raises(ValueError, match="has no forward derivative"):
        through_a_dual_tensor(lambda v: wt.attention(Q, Q, v), Q)
    with pytest.raises(ValueError, match="no backward pass under"):
        torch.func.grad(lambda v: wt.attention(Q, Q, v).sum())(Q)


@pytest.mark.parametrize("keywords", [{"window": 5}, {"window": None}, {"soft_cap": 1e39}], ids=str)
def test_attention_refuses_keywords_by_name(keywords):
    with pytest.raises((TypeError, ValueError), match=f"warpline: {next(iter(keywords))} is"):
        wt.attention(Q, Q, Q, **keywords)


def test_one_graph_serves_every_size():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    @torch.compile(backend=backend, fullgraph=True, dynamic=True)
    def model(x, weight, keys):
        heads = wt.softmax(wt.rms_norm(x[..., :64], weight)).transpose(1, 2)
        return *wt.attention_with_lse(heads, heads, heads), wt.histogram(keys, x.shape[1])

    for rows in (100, 300):
        out, lse, counts = model(meta(2, rows, 4, 72), meta(64), meta(rows + 1, dtype=torch.int32))
        assert (out.shape, out.dtype) == ((2, 4, rows, 64), torch.bfloat16)
        assert out.is_contiguous()
        assert (lse.shape, lse.dtype) == ((2, 4, rows), torch.float32)
        assert (counts.shape, counts.dtype) == ((rows,), torch.int32)
    assert len(graphs) == 1
