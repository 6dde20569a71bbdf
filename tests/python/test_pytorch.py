"""The PyTorch operators on a GPU, against PyTorch's own results."""

import ctypes
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from torch_support import needs_ampere, needs_gpu, normal, torch

# isort: split
import torch.nn.functional as F

import warpline_torch as wt

pytestmark = needs_gpu

HALVES = [torch.float16, torch.bfloat16]
RTOL = {torch.float16: 2e-3, torch.bfloat16: 1.6e-2, torch.float32: 1e-4}


@pytest.fixture(autouse=True, scope="module")
def built():
    wt.build()


def random_keys(count, low, high):
    return torch.randint(low, high, (count,), dtype=torch.int32, device="cuda")


def assert_rows_close(got, x, wanted):
    assert (got.dtype, got.shape, got.is_contiguous()) == (x.dtype, x.shape, True)
    subnormal = 1e-7 if x.dtype == torch.float16 else 0
    torch.testing.assert_close(got.double(), wanted, rtol=RTOL[x.dtype], atol=subnormal)


def check_row_operators(x):
    weight = normal(x.shape[-1], dtype=x.dtype)
    assert_rows_close(wt.softmax(x), x, torch.softmax(x.double(), -1))
    wanted = F.rms_norm(x.double(), weight.shape, weight.double(), 0.25)
    assert_rows_close(wt.rms_norm(x, weight, 0.25), x, wanted)


@pytest.mark.parametrize("dtype", [*HALVES, torch.float32], ids=str)
@pytest.mark.parametrize("shape", [(1,), (3, 5, 77), (130, 4096), (5, 50257), (2, 300000)], ids=str)
def test_row_operators(shape, dtype):
    check_row_operators(normal(*shape, dtype=dtype))


def test_row_operators_take_padded_and_unaligned_rows():
    check_row_operators(normal(3, 5, 1003)[..., 1:1000])
    check_row_operators(normal(6, 4, 256)[:, 2:3])


def test_empty_tensors():
    assert wt.softmax(normal(0, 8)).shape == (0, 8)
    assert wt.rms_norm(normal(4, 0), normal(0)).shape == (4, 0)
    assert wt.histogram(random_keys(0, 0, 1), 3).tolist() == [0, 0, 0]
    assert wt.histogram(random_keys(5, 0, 1), 0).shape == (0,)


@pytest.mark.parametrize(
    ("count", "bins"), [(100, 1000), (1 << 20, 256), ((1 << 23) + 5, 1 << 20)], ids=str
)
def test_histogram_ignores_keys_out_of_range(count, bins):
    keys = random_keys(count + 1, -bins // 8, bins + bins // 8)[1:]
    counts = wt.histogram(keys, bins)
    wanted = torch.bincount(keys[(keys >= 0) & (keys < bins)], minlength=bins)
    torch.testing.assert_close(counts, wanted.int(), rtol=0, atol=0)


def check_attention(q, k, v, causal, scale=None):
    out, lse = wt.attention_with_lse(q, k, v, causal=causal, scale=scale)
    assert out.dtype == q.dtype
    assert torch.equal(wt.attention(q, k, v, causal=causal, scale=scale), out)
    q, k, v = (x.double().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (q, k, v))
    wanted = F.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=scale)
    torch.testing.assert_close(out.double(), wanted, rtol=RTOL[out.dtype], atol=RTOL[out.dtype])
    scores = q @ k.mT * (scale or q.shape[3] ** -0.5)
    if causal:
        scores.masked_fill_(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
    torch.testing.assert_close(lse, scores.logsumexp(-1).float(), rtol=0, atol=2e-3)


@needs_ampere
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("head_size", [64, 128])
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (512, 512), (333, 1000), (777, 130)])
def test_attention(queries, keys, head_size, dtype, causal):
    q = normal(2, 6, queries, head_size, dtype=dtype)
    k, v = (normal(2, 2, keys, head_size, dtype=dtype) for _ in range(2))
    check_attention(q, k, v, causal)


@needs_ampere
@pytest.mark.parametrize("batches", [1, 3])
def test_attention_on_views_of_one_projection(batches):
    q, k, v = normal(batches, 300, 3, 4, 128).permute(2, 0, 3, 1, 4)
    check_attention(q, k, v, causal=True, scale=0.05)


@needs_ampere
def test_an_error_of_the_library_is_raised_and_leaves_the_operator_usable():
    k = normal(1, 1, 64, 64)
    unaligned = normal(k.numel() + 1)[1:].view(k.shape)
    with pytest.raises(RuntimeError, match=r"warpline: .*16"):
        wt.attention(unaligned, k, k)
    check_attention(k, k, k, causal=False)


# Each operator as a function of one tensor, and a maker of that tensor.
CALLS = [
    pytest.param(wt.softmax, lambda: normal(64, 40000), id="softmax"),
    pytest.param(lambda x: wt.rms_norm(x, x[0]), lambda: normal(64, 1024), id="rms_norm"),
    pytest.param(
        lambda x: wt.histogram(x, 1 << 20), lambda: random_keys(1 << 22, 0, 1 << 20), id="histogram"
    ),
    pytest.param(
        lambda x: wt.attention(x, x, x, causal=True),
        lambda: normal(2, 2, 300, 64),
        id="attention",
        marks=needs_ampere,
    ),
]


@pytest.mark.parametrize(("call", "make"), CALLS)
def test_a_graph_replays_on_new_data(call, make):
    x = make()
    call(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = call(x)
    for _ in range(2):
        x.copy_(make())
        graph.replay()
        assert torch.equal(out, call(x))


@pytest.mark.parametrize(("call", "make"), CALLS)
def test_runs_on_the_current_stream(call, make):
    x, late = make(), make()
    wanted = call(late)
    with torch.cuda.stream(torch.cuda.Stream()):
        # Fills this stream's pool first, since cudaMalloc could synchronise.
        call(x)
        torch.cuda.synchronize()
        torch.cuda._sleep(100_000_000)  # On any other stream, the call would overtake the copy.
        x.copy_(late)
        got = call(x)
    torch.cuda.synchronize()
    assert torch.equal(got, wanted)


@pytest.mark.parametrize(("call", "make"), CALLS)
def test_runs_on_a_new_thread(call, make):
    x = make()
    with ThreadPoolExecutor(1) as pool:
        assert torch.equal(pool.submit(call, x).result(), call(x))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_runs_on_a_gpu_that_is_not_current():
    x = normal(8, 100).to("cuda:1")
    assert_rows_close(wt.softmax(x), x, torch.softmax(x.double(), -1))
    assert torch.cuda.current_device() == 0


@pytest.mark.parametrize(("call", "make"), CALLS)
def test_compiles_without_a_graph_break(call, make):
    x = make()
    compiled = torch.compile(lambda x: call(x + 1) * 2, fullgraph=True)
    assert torch.equal(compiled(x), call(x + 1) * 2)


def test_calls_a_c_function_by_name():
    keys, size = random_keys(100, 0, 4), ctypes.c_size_t(1)
    counts = keys.new_empty(4)
    wt.native.call("histogram_scratch", 0, 100, 4, size)
    wt.native.call("histogram", 0, keys.data_ptr(), 100, counts.data_ptr(), 4, None, size.value)
    assert torch.equal(counts, torch.bincount(keys, minlength=4).int())


def test_sharded_histogram():
    script = Path(__file__).resolve().parents[2] / "examples/pytorch/sharded_histogram.py"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=gpu"]
    command = [*torchrun, "--master-addr=127.0.0.1", script, "--keys=200000001"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    assert f"on {torch.cuda.device_count()} GPU(s): equal to torch.bincount" in done.stdout


def test_leaves_the_callers_green_context_current():
    driver = ctypes.CDLL("libcuda.so.1")

    def current():
        context = ctypes.c_void_p()
        assert driver.cuCtxGetCurrent(ctypes.byref(context)) == 0
        return context.value

    x = normal(64, 1024)
    torch.cuda.synchronize()
    whole = current()
    green = torch.cuda.green_contexts.GreenContext.create(16, 0)
    green.set_context()
    try:
        part = current()
        y = wt.softmax(x)
        assert current() == part != whole
        torch.cuda.synchronize()
    finally:
        green.pop_context()
    torch.testing.assert_close(y, torch.softmax(x, -1))


def test_a_variant_may_first_be_loaded_during_a_capture(tmp_path, monkeypatch):
    x = normal(64, 1024, dtype=torch.float16)
    wanted = wt.softmax(x)
    # To the loader, a copy is a library that it has not seen.
    for library in wt.compiler.cache_folder().glob("softmax-float16-*.so"):
        shutil.copy(library, tmp_path)
    monkeypatch.setenv("WARPLINE_TORCH_CACHE", str(tmp_path))
    wt.ops.softmax._binding.function.cache_clear()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = wt.softmax(x)
    graph.replay()
    assert torch.equal(out, wanted)
