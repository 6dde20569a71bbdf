"""The grouped linear operator: what it refuses and how it traces, and on a GPU its results."""

import itertools

import pytest

torch = pytest.importorskip("torch")

import warpline_torch as wt  # noqa: E402

needs_gpu = pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8, 0),
    reason="needs a GPU from sm_80",
)


def meta(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="meta")


ENDS = meta(3, dtype=torch.int32)


@pytest.mark.parametrize(
    ("x", "weight", "ends", "message"),
    [
        (meta(5, 8, dtype=torch.float32), meta(3, 8, 8), ENDS, "x has dtype torch.float32"),
        (meta(5, 8), meta(3, 8, 8), meta(3, dtype=torch.int64), "ends has dtype torch.int64"),
        (meta(5, 8), meta(3, 8, 8), torch.zeros(3, dtype=torch.int32), "ends is on cpu"),
        (meta(5, 8), meta(3, 8, 16), ENDS, r"must be \(m, k\)"),
        (meta(5, 8), meta(4, 8, 8), ENDS, r"must be \(m, k\)"),
        (meta(5, 8), meta(8, 8), ENDS, r"must be \(m, k\)"),
        (meta(5, 12), meta(3, 8, 12), ENDS, "multiples of 8"),
        (meta(5, 8), meta(3, 8, 16).mT, ENDS, "weight has strides"),
        (meta(5, 12)[:, :8], meta(3, 8, 8), ENDS, "x has strides"),
        (meta(2**31, 8), meta(3, 8, 8), ENDS, "no size may exceed"),
        (meta(5, 8), meta(3, 8, 8).requires_grad_(), ENDS, "no backward pass"),
    ],
)
def test_refuses_by_name(x, weight, ends, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wt.grouped_linear(x, weight, ends)


def test_it_traces_without_a_break():
    traced = torch.compile(wt.grouped_linear, backend="eager", fullgraph=True, dynamic=True)
    assert traced(meta(70, 24), meta(3, 16, 24), ENDS).shape == (70, 16)


def assert_is_product(got, x, weight, ends):
    for own, (begin, end) in zip(weight, itertools.pairwise([0, *ends]), strict=True):
        wanted = x[begin:end].double() @ own.double().T
        torch.testing.assert_close(got[begin:end].double(), wanted, rtol=2**-8, atol=1e-3)


def inputs(m, groups, n, k, dtype):
    generator = torch.Generator("cuda").manual_seed(m)
    x, weight = (
        torch.randn(shape, device="cuda", generator=generator).to(dtype)
        for shape in ((m, k + 8), (groups, n, k))
    )
    return x[:, :k], weight


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("ends", "n", "k"),
    [([1], 8, 8), ([0, 1, 128, 257, 257], 136, 200), ([2000, 5000], 1024, 520), ([3, 9], 16, 0)],
)
def test_each_group_meets_its_own_weights(ends, n, k, dtype):
    x, weight = inputs(ends[-1], len(ends), n, k, dtype)
    got = wt.grouped_linear(x, weight, torch.tensor(ends, dtype=torch.int32, device="cuda"))
    assert_is_product(got, x, weight, ends)


@needs_gpu
def test_a_graph_follows_the_ends():
    x, weight = inputs(300, 3, 72, 64, torch.bfloat16)
    ends = torch.zeros(3, dtype=torch.int32, device="cuda")
    wt.grouped_linear(x, weight, ends)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = wt.grouped_linear(x, weight, ends)
    for given in ([0, 0, 300], [129, 130, 300]):
        ends.copy_(torch.tensor(given))
        graph.replay()
        assert_is_product(got, x, weight, given)
