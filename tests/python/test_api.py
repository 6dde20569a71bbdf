"""The public Python API. Add to it; a change that needs an edit here breaks users' code.

The names and signatures are read from the source, so that they are checked without PyTorch too.
"""

import ast
import importlib
from pathlib import Path

import pytest

PYTHON = Path(__file__).resolve().parents[2] / "python"

FUNCTIONS = {
    "warpline": ["include_dir()"],
    "warpline_torch": [
        "add_layer_norm(x, residual, weight, bias=None, eps=1e-05)",
        "add_rms_norm(x, residual, weight, eps=1e-06)",
        "attention(q, k, v, *, key_lengths=None, **keywords)",
        "attention_with_lse(q, k, v, *, key_lengths=None, **keywords)",
        "build()",
        "fp8_linear(x, weight, x_scales, weight_scales, *, out_dtype=torch.bfloat16)",
        "gated_linear(x, weight, up, *, activation='silu')",
        "grouped_linear(x, weight, ends)",
        "histogram(keys, bins)",
        "layer_norm(x, weight, bias=None, eps=1e-05)",
        "linear(x, weight, bias=None, *, activation=None, residual=None)",
        "packed_attention(q, k, v, query_starts, key_starts, *, key_lengths=None, **keywords)",
        "paged_attention(q, k_pages, v_pages, page_table, key_lengths, *, query_starts=None, "
        "**keywords)",
        "prefix_sum(x, *, exclusive=False)",
        "quantize_activations(x)",
        "quantize_weights(weight)",
        "rms_norm(x, weight, eps=1e-06)",
        "softmax(x)",
        "top_k(x, k, *, largest=True)",
    ],
    "warpline_torch.llama": ["convert(model)"],
}

ATTENTION_KEYWORDS = (
    "causal=False, scale=None, align_to_last_key=None, window=(-1, -1), soft_cap=None, "
    "alibi_slopes=None, repeatable=False"
)

SCHEMAS = [
    "attention(Tensor q, Tensor k, Tensor v, bool causal, float? scale, bool with_lse)"
    " -> (Tensor, Tensor)",
    "fp8_linear(Tensor x, Tensor weight, Tensor x_scales, Tensor weight_scales, "
    "ScalarType out_dtype) -> Tensor",
    "gated_linear(Tensor x, Tensor weight, Tensor up, str activation) -> Tensor",
    "grouped_linear(Tensor x, Tensor weight, Tensor ends) -> Tensor",
    "histogram(Tensor keys, SymInt bins) -> Tensor",
    "layer_norm(Tensor x, Tensor weight, Tensor bias, float eps) -> Tensor",
    "linear(Tensor x, Tensor weight, Tensor? bias, str? activation, Tensor? residual) -> Tensor",
    "prefix_sum(Tensor x, bool exclusive) -> Tensor",
    "rms_norm(Tensor x, Tensor weight, float eps) -> Tensor",
    "softmax(Tensor x) -> Tensor",
    "top_k(Tensor x, SymInt k, bool largest) -> (Tensor, Tensor)",
]


def source_of(module):
    path = PYTHON.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def statements(module):
    return ast.parse(source_of(module).read_text(encoding="utf-8")).body


def exported(module):
    for node in statements(module):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return ast.literal_eval(node.value)
    pytest.fail(f"{module} has no __all__")


def signature(module, name):
    """Without annotations. It follows the module's imports from its own package."""
    package = ".".join(source_of(module).parent.relative_to(PYTHON).parts)
    for node in statements(module):
        if isinstance(node, ast.FunctionDef) and node.name == name:
            for parameter in ast.walk(node.args):
                if isinstance(parameter, ast.arg):
                    parameter.annotation = None
            return f"{name}({ast.unparse(node.args)})"
        if isinstance(node, ast.ImportFrom) and name in [each.name for each in node.names]:
            return signature(f"{package}.{node.module}", name)
    pytest.fail(f"{module} has no function {name}")


@pytest.mark.parametrize("module", FUNCTIONS)
def test_the_functions_keep_their_names_and_signatures(module):
    assert [signature(module, name) for name in sorted(exported(module))] == FUNCTIONS[module]


def test_attention_keeps_its_keywords():
    shared = signature("warpline_torch.ops.attention", "_attend")
    assert shared.endswith(f"*, {ATTENTION_KEYWORDS})")


def test_the_operators_named_after_functions_keep_their_schemas():
    torch = pytest.importorskip("torch")
    names = sorted(importlib.import_module("warpline_torch").__all__)
    operators = [getattr(torch.ops.warpline, name, None) for name in names]
    schemas = [str(each.default._schema) for each in operators if each is not None]
    assert schemas == [f"warpline::{schema}" for schema in SCHEMAS]
