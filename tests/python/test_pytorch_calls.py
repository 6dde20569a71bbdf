"""What the operators compile and pass to C, with the libraries replaced. These need no GPU."""

import ctypes

import pytest

torch = pytest.importorskip("torch")

import warpline_torch as wt  # noqa: E402

STREAM = 2**40 + 8


@pytest.fixture
def compiled(monkeypatch):
    """The variants that are asked for, on what seems to be an H100."""
    variants = []
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (9, 0))
    monkeypatch.setattr(wt.native, "compile_variant", lambda variant, _: variants.append(variant))
    return variants


@pytest.fixture
def calls(compiled, monkeypatch):
    """The arguments of each C call, as ctypes has converted them. Tensors may be on the CPU."""
    seen = []

    def fields(struct):
        return tuple(getattr(struct, name) for name, _ in struct._fields_)

    def record(*arguments):
        plain = list(arguments)
        for i, value in enumerate(arguments):
            if isinstance(value, ctypes.POINTER(wt.native.Strided)):
                plain[i] = [fields(value[j]) for j in range(4)]
            elif isinstance(value, ctypes.POINTER(wt.sources.AttentionProblem)):
                plain[i] = fields(value[0])
            elif isinstance(value, ctypes.POINTER(ctypes.c_size_t)):
                plain[i] = value[0] = 48
        seen.append(plain)

    library = {
        f"warpline_{name}": ctypes.CFUNCTYPE(ctypes.c_void_p, *types)(record)
        for binding in wt.native._bindings
        for name, types in binding.signatures.items()
    }
    monkeypatch.setattr(ctypes, "CDLL", lambda _: library)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: STREAM, raising=False)
    monkeypatch.setattr(wt.rules, "tensors", lambda *_, **__: None)
    yield seen
    for binding in wt.native._bindings:
        binding.function.cache_clear()


def test_row_operators(compiled, calls):
    x, weight = torch.zeros(2, 3, 8)[..., :5], torch.zeros(5)
    outs = [wt.softmax(x), wt.softmax(x), wt.rms_norm(x, weight, 0.25)]
    rows = [[-1, STREAM, 2, x.data_ptr(), 8, out.data_ptr(), 6, 5] for out in outs]
    assert calls == [*rows[:2], [*rows[2], weight.data_ptr(), 0.25]]
    assert [(variant.name, variant.macros) for variant in compiled] == [
        ("softmax-float32", ("BINDING_DTYPE=2",)),
        ("rms_norm-float32", ("BINDING_DTYPE=2",)),
    ]


def test_histogram(calls):
    keys = torch.zeros(7, dtype=torch.int32)
    counts = wt.histogram(keys, 3)
    scratch = calls[1].pop(6)
    assert scratch is not None
    assert calls == [
        [-1, STREAM, 7, 3, 48],
        [-1, STREAM, keys.data_ptr(), 7, counts.data_ptr(), 3, 48],
    ]


def test_top_k(compiled, calls):
    x = torch.zeros(2, 3, 8, dtype=torch.int64)[..., :5]
    values, indices = wt.top_k(x, 4, largest=False)
    scratch = calls[1].pop(11)
    assert scratch is not None
    assert calls == [
        [-1, STREAM, 5, 6, 5, 4, 48],
        [-1, STREAM, 5, x.data_ptr(), 6, 5, 8, 4, False, values.data_ptr(), indices.data_ptr(), 48],
    ]
    assert {variant.name for variant in compiled} == {"top_k-int64"}


def test_grouped_linear(compiled, calls):
    x = torch.zeros(5, 32, dtype=torch.bfloat16)[:, :24]
    weight = torch.zeros(3, 16, 24, dtype=torch.bfloat16)
    ends = torch.zeros(3, dtype=torch.int32)
    out = wt.grouped_linear(x, weight, ends)
    inputs = [x.data_ptr(), 32, weight.data_ptr(), 384, 24, ends.data_ptr()]
    assert calls == [[-1, STREAM, 1, *inputs, out.data_ptr(), 3, 5, 16, 24]]
    assert {variant.name for variant in compiled} == {"grouped_linear-bfloat16"}


def test_attention(compiled, calls):
    q = torch.zeros(2, 6, 5, 64, dtype=torch.bfloat16)
    k, v = torch.zeros(2, 2, 3, 7, 64, dtype=torch.bfloat16)
    out, lse = wt.attention_with_lse(q, k, v, causal=True)
    tensors = [(x.data_ptr(), *x.stride()[:3]) for x in (q, k, v, out)]
    problem = (2, 6, 3, 5, 7, 64, True, 0.125, False, -1, -1, *[None] * 4, 0, 0, 0)
    assert calls[1].pop(6) is not None
    assert calls == [
        [-1, STREAM, problem, 48],
        [-1, STREAM, 1, tensors, lse.data_ptr(), problem, 48],
    ]
    assert [variant.name for variant in compiled] == [
        "attention_scratch",
        "attention-bfloat16-head64",
    ]


def test_paged_attention_with_a_soft_cap(compiled, calls):
    q, pages = torch.zeros(2, 6, 1, 136).half(), torch.zeros(9, 3, 16, 136).half()
    table, lengths = torch.zeros(2, 5, dtype=torch.int32), torch.zeros(2, dtype=torch.int32)
    wt.paged_attention(q, pages, pages, table[:, :4], lengths, scale=1, window=(7, 0), soft_cap=30)
    lists = (None, None, lengths.data_ptr(), table.data_ptr())
    assert calls[1][5] == (2, 6, 3, 1, 64, 136, False, 1, True, 7, 0, *lists, 5, 16, 9)
    assert calls[1][-2:] == [30, None]
    assert compiled[1].name == "attention_scored-float16-head256"


def test_the_backward_pass_of_packed_sequences(compiled, calls):
    q, starts = torch.zeros(9, 2, 64).half().requires_grad_(), torch.zeros(4, dtype=torch.int32)
    out = wt.packed_attention(q, q, q, starts, starts, repeatable=True)
    out.sum().backward()
    assert (out.is_contiguous(), q.grad.shape) == (True, q.shape)
    assert calls[3][3][0] == (q.data_ptr(), 9 * 128, 64, 128)
    assert calls[3][6][:6] == (3, 2, 2, 9, 9, 64)
    assert calls[3][-2:] == [48, True]
    assert compiled[-1].name == "attention_backward-float16-head64"


def test_an_empty_tensor_compiles_nothing(compiled, calls):
    assert wt.softmax(torch.zeros(0, 4)).shape == (0, 4)
    assert (compiled, calls) == ([], [])


@pytest.mark.parametrize("capability", [(9, 0), (8, 0)])
def test_build_compiles_every_variant_once(compiled, monkeypatch, capability):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    wt.build()
    assert len({variant.name for variant in compiled}) == len(compiled) == 87
