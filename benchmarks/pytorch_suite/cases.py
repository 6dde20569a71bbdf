"""The cases: their data, their contenders and the check of each output."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import warpline_torch

from . import attention_cases, llama_cases
from .data import Skipped, normal, rows_agree
from .sampler import Trial

ELEMENTS = 2**28
EPS = 1e-6


def compiled(function: Callable[..., Tensor], mode: str) -> Callable[..., Tensor]:
    """Specialised to the shapes of its first call, which is torch.compile at its fastest."""
    return torch.compile(function, mode=mode, fullgraph=True, dynamic=False)


def row_trial(
    ours: Callable[..., Tensor], eager: Callable[..., Tensor], mode: str, *inputs: Tensor
) -> Trial:
    wanted = eager(*(x.float() for x in inputs))
    contenders = {"warpline": ours, "eager": eager, "compile": compiled(eager, mode)}
    return Trial(
        {name: partial(run, *inputs) for name, run in contenders.items()},
        lambda out: rows_agree(out, wanted),
        "copy",
        2 * inputs[0].nbytes,
    )


def softmax(columns: int, mode: str) -> Trial:
    x = normal(ELEMENTS // columns, columns)
    return row_trial(warpline_torch.softmax, lambda x: torch.softmax(x, -1), mode, x)


def rms_norm(columns: int, mode: str) -> Trial:
    return row_trial(
        partial(warpline_torch.rms_norm, eps=EPS),
        lambda x, weight: F.rms_norm(x, weight.shape, weight, EPS),
        mode,
        normal(ELEMENTS // columns, columns),
        normal(columns),
    )


def rms_norm_backward(columns: int, mode: str) -> Trial:
    """Both gradients, through autograd. What each forward pass saves is not timed."""
    x, d_out = (normal(ELEMENTS // 4 // columns, columns) for _ in range(2))
    inputs = x.requires_grad_(), normal(columns).requires_grad_()

    def eager(x: Tensor, weight: Tensor) -> Tensor:
        return F.rms_norm(x, weight.shape, weight, EPS)

    def backward_of(forward: Callable[..., Tensor]) -> Callable[[], Tensor]:
        # Otherwise torch.compile would reuse the saved tensors' memory, and could run only once.
        with torch._functorch.config.patch(donated_buffer=False):
            out = forward(*inputs)
            torch.autograd.grad(out, inputs, d_out, retain_graph=True)
        return partial(torch.autograd.grad, out, inputs, d_out, retain_graph=True)

    exact = [each.detach().float().requires_grad_() for each in inputs]
    wanted = torch.autograd.grad(eager(*exact), exact, d_out.float())
    forwards: dict[str, Callable[..., Tensor]] = {
        "warpline": partial(warpline_torch.rms_norm, eps=EPS),
        "eager": eager,
        "compile": compiled(eager, mode),
    }
    return Trial(
        {name: backward_of(forward) for name, forward in forwards.items()},
        lambda got: all(map(rows_agree, got, wanted)),
        "copy",
        3 * x.nbytes,
    )


def call_of_rms_norm() -> Trial:
    x, weight = normal(8, 4096), normal(4096)
    wanted = F.rms_norm(x.float(), (4096,), weight.float(), EPS)
    contenders = {
        "warpline": partial(warpline_torch.rms_norm, x, weight, EPS),
        "eager": partial(F.rms_norm, x, (4096,), weight, EPS),
    }
    is_right = partial(rows_agree, wanted=wanted)
    return Trial(dict(contenders), is_right, "copy", 2 * x.nbytes, on_host=True)


def histogram(bins: int, mode: str) -> Trial:
    keys = torch.randint(bins, (ELEMENTS,), dtype=torch.int32, device="cuda")
    wanted = torch.bincount(keys, minlength=bins)

    def scatter(keys: Tensor) -> Tensor:
        return keys.new_zeros(bins).index_add_(0, keys, torch.ones_like(keys))

    return Trial(
        {
            "warpline": partial(warpline_torch.histogram, keys, bins),
            # bincount first reads the keys for their range, and waits for it. histc is told.
            "eager_bincount": partial(torch.bincount, keys, minlength=bins),
            "eager_histc": partial(torch.histc, keys, bins, 0, bins),
            "compile": partial(compiled(scatter, mode), keys),
        },
        lambda counts: bool(torch.equal(counts.long(), wanted)),
        "read",
        keys.nbytes,
    )


def top_k(rows: int, columns: int, k: int, dtype: torch.dtype) -> Trial:
    x = torch.randn(rows, columns, device="cuda").to(dtype)
    wanted = x.sort(descending=True).values[:, :k]
    return Trial(
        # Both also write the values. Among equal ones, eager may choose any.
        {
            "warpline": lambda: warpline_torch.top_k(x, k)[1],
            "eager": lambda: torch.topk(x, k).indices,
        },
        lambda indices: bool(
            torch.equal(x.gather(1, indices), wanted) and indices.sort().values.diff().all()
        ),
        "read",
        x.nbytes,
    )


def grouped(groups: int, m: int, n: int, k: int) -> Trial:
    if torch.cuda.get_device_capability() != (9, 0):
        raise Skipped("the peer needs sm_90")
    x, weight = normal(m, k), normal(groups, n, k)
    # As a router that favours no expert would deal the rows.
    sizes = torch.bincount(torch.randint(groups, (m,), device="cuda"), minlength=groups)
    ends = sizes.cumsum(0).int()
    parts = zip(x.split(sizes.tolist()), weight, strict=True)
    wanted = torch.cat([rows.float() @ own.float().T for rows, own in parts])
    reads = m <= 128 * groups
    return Trial(
        {
            "warpline": partial(warpline_torch.grouped_linear, x, weight, ends),
            "grouped_mm": partial(torch._grouped_mm, x, weight.mT, ends),
        },
        lambda out: rows_agree(out, wanted),
        "read" if reads else "tensor",
        weight.nbytes if reads else 2 * m * n * k,
    )


def all_cases(compile_mode: str, seed: int = 1) -> dict[str, Callable[[], Trial]]:
    cases = attention_cases.all_cases(seed)
    for make in (softmax, rms_norm):
        for columns in (1024, 4096, 32768):
            name = f"torch_{make.__name__}_bf16/{columns}_columns"
            cases[name] = partial(make, columns, compile_mode)
    for columns in (128, 1024, 4096, 16384):
        name = f"torch_rms_norm_backward_bf16/{columns}_columns"
        cases[name] = partial(rms_norm_backward, columns, compile_mode)
    cases["torch_call/rms_norm"] = call_of_rms_norm
    for label, bins in (("256", 256), ("50000", 50000), ("5Mi", 5 * 2**20)):
        cases[f"torch_histogram/{label}_bins"] = partial(histogram, bins, compile_mode)
    for label, dtype, rows, columns, k in [
        ("f32", torch.float32, 64, 131072, 50),
        ("f32", torch.float32, 64, 131072, 2048),
        ("f32", torch.float32, 16384, 256, 8),
        ("f32", torch.float32, 4096, 4096, 1024),
        ("bf16", torch.bfloat16, 2048, 50257, 20),
    ]:
        name = f"torch_top_k_{label}/{rows}x{columns}_k{k}"
        cases[name] = partial(top_k, rows, columns, k, dtype)
    for groups, m, n, k in [
        (8, 16384, 14336, 4096),
        (64, 16384, 1536, 2048),
        (64, 512, 1536, 2048),
    ]:
        cases[f"torch_grouped_bf16/{groups}_groups_{m}x{n}x{k}"] = partial(grouped, groups, m, n, k)
    return cases | llama_cases.all_cases()
