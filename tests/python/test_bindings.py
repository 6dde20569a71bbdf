"""The operators' C functions. These need neither PyTorch nor a GPU."""

import ctypes
import re
import shutil
from ctypes import POINTER, c_bool, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import pytest

from package_support import ROOT, compiler, needs_nvcc, run, sources

ROWS = [c_int, c_void_p, c_int64, c_void_p, c_int64, c_int64]

# The released parameters, after the device and the stream.
RELEASED = {
    "softmax": ROWS,
    "rms_norm": [*ROWS, c_void_p, c_float],
    "histogram_scratch": [c_int64, c_int64, POINTER(c_size_t)],
    "histogram": [c_void_p, c_int64, c_void_p, c_int64, c_void_p, c_size_t],
    "attention": [c_int, *[POINTER(sources.Strided)] * 4, c_void_p, *[c_int] * 6, c_bool, c_float],
}


def test_the_signatures_are_the_released_ones():
    found = {}
    for source in compiler.BINDINGS.glob("*.cu"):
        found |= sources.signatures(source)
    for name, parameters in RELEASED.items():
        assert found[name] == [c_int, c_void_p, *parameters]


def test_names_a_parameter_that_python_cannot_pass(tmp_path):
    (tmp_path / "op.cu").write_text("BINDING warpline_op(int device,\n   dim3 grid) {}")
    with pytest.raises(TypeError, match="warpline_op has the parameter 'dim3 grid'"):
        sources.signatures(tmp_path / "op.cu")


@needs_nvcc
def test_finds_the_same_includes_as_nvcc():
    source = compiler.BINDINGS / "histogram.cu"
    rule = run("nvcc", "-std=c++17", "-M", "-Iinclude", source.relative_to(ROOT), cwd=ROOT)
    names = rule.replace("\\\n", "").partition(":")[2].split()
    ours = {(ROOT / name).resolve() for name in names if not Path(name).is_absolute()}
    assert set(sources.with_includes(source, [compiler.INCLUDE])) == ours


@needs_nvcc
def test_a_variant_holds_only_its_own_kernel_and_loads(tmp_path, monkeypatch):
    folder = tmp_path / "with spaces, and a comma"
    monkeypatch.setattr(compiler, "INCLUDE", shutil.copytree(compiler.INCLUDE, folder / "include"))
    monkeypatch.setenv("WARPLINE_TORCH_CACHE", str(folder / "cache"))
    source = shutil.copytree(compiler.BINDINGS, folder / "ops") / "attention.cu"
    variant = compiler.Variant("attention", source, ("BINDING_DTYPE=1", "BINDING_HEAD_SIZE=128"))
    library = compiler.compile_variant(variant, (9, 0))

    plans = re.findall(rb"4planI\d+(__half|__nv_bfloat16)Li(\d+)E", library.read_bytes())
    assert set(plans) == {(b"__nv_bfloat16", b"128")}

    function = ctypes.CDLL(str(library)).warpline_attention
    function.argtypes, function.restype = sources.signatures(source)["attention"], ctypes.c_char_p
    no_such_gpu, tensors = 999, [sources.Strided()] * 4
    failure = function(no_such_gpu, None, 1, *tensors, None, 1, 1, 1, 1, 1, 128, False, 1.0)
    assert failure.startswith(b"warpline: ")
