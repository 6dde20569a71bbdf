"""The top-k operator: what it refuses and how it traces, and on a GPU its results."""

import pytest

torch = pytest.importorskip("torch")

import warpline_torch as wt  # noqa: E402

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64]
NAN = float("nan")


def meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def normal(*shape, dtype=torch.float32):
    generator = torch.Generator("cuda").manual_seed(sum(shape))
    return (100 * torch.randn(shape, device="cuda", generator=generator)).to(dtype)


def assert_is_top(got, x, k, largest=True):
    """A stable sort breaks ties as the operator does, but takes -0 for +0, so x has no -0."""
    wanted = torch.sort(x, descending=largest, stable=True)
    for ours, theirs in zip(got, wanted, strict=True):
        assert ours.is_contiguous()
        torch.testing.assert_close(ours, theirs[..., :k], rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("x", "k", "message"),
    [
        (torch.zeros(4), 1, "x is on cpu"),
        (meta(4, dtype=torch.uint8), 1, "x has dtype torch.uint8"),
        (meta(), 1, "x is a scalar"),
        (meta(4, 8).T, 1, "rows must be contiguous"),
        (meta(8).requires_grad_(), 1, "no backward pass"),
        (meta(4, 8), 9, "k is 9; it must be 0 to the 8 elements"),
        (meta(4, 8), -1, "k is -1"),
        (meta(5000), 2049, "at most 2048"),
        (meta(2**30 + 1), 1, r"at most 2\^30"),
    ],
)
def test_refuses_by_name(x, k, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wt.top_k(x, k)


def test_one_graph_serves_every_size_and_k():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    select = torch.compile(wt.top_k, backend=backend, fullgraph=True, dynamic=True)
    for rows, columns, k in ((3, 100, 5), (70, 9000, 40)):
        values, indices = select(meta(2, rows, columns, dtype=torch.bfloat16), k)
        assert (values.shape, values.dtype) == ((2, rows, k), torch.bfloat16)
        assert (indices.shape, indices.dtype) == ((2, rows, k), torch.int64)
    assert len(graphs) == 1


@needs_gpu
@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_equals_a_stable_sort(dtype, largest):
    for *shape, k in [(1, 1), (3, 5, 77, 8), (130, 4096, 300), (5, 50257, 50), (300000, 2048)]:
        x = normal(*shape, dtype=dtype)
        if dtype.is_floating_point:
            x[..., 3::1001] = NAN
        assert_is_top(wt.top_k(x, k, largest=largest), x, k, largest)


@needs_gpu
def test_takes_rows_at_any_offset_and_pitch():
    x = normal(4, 3, 70001)[..., 3:-5]
    assert_is_top(wt.top_k(x, 20), x, 20)


@needs_gpu
@pytest.mark.parametrize(("largest", "wanted"), [(True, [3, 1, 2, 4, 0]), (False, [0, 1, 2, 4, 3])])
def test_nan_is_greatest_as_in_torch(largest, wanted):
    x = torch.tensor([5, 7, 7, NAN, 7], device="cuda")
    values, indices = wt.top_k(x, 5, largest=largest)
    assert indices.tolist() == wanted
    torch.testing.assert_close(values, x.topk(5, largest=largest).values, equal_nan=True)


@needs_gpu
@pytest.mark.parametrize(("shape", "k"), [((3, 5), 0), ((0, 5), 2), ((3, 0), 0)])
def test_empty_results(shape, k):
    assert [out.shape for out in wt.top_k(normal(*shape), k)] == [(shape[0], k)] * 2


@needs_gpu
def test_replays_in_a_cuda_graph():
    x = normal(8, 100000)
    wt.top_k(x, 50)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = wt.top_k(x, 50)
    x.neg_()
    graph.replay()
    assert_is_top(got, x, 50)


@needs_gpu
def test_under_torch_compile():
    x = normal(8, 50000)
    assert_is_top(torch.compile(lambda x: wt.top_k(2 * x, 9), fullgraph=True)(x), 2 * x, 9)


@needs_gpu
def test_passes_opcheck():
    torch.library.opcheck(torch.ops.warpline.top_k.default, (normal(4, 1000), 7, False))
