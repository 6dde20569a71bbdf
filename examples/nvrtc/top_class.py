"""Compiles top_class.cu with NVRTC, through CuPy, and checks it against CuPy's own functions."""

import sys
from pathlib import Path

import cupy as cp

HERE = Path(__file__).resolve().parent
SOURCE = (HERE / "top_class.cu").read_text()
# CuPy adds the CUDA and CCCL include paths, and the -default-device that generic lambdas need.
OPTIONS = ("-std=c++17", f"-I{HERE.parents[1] / 'include'}")

_kernel = cp.RawKernel(SOURCE, "top_class", options=OPTIONS)


def top_class(logits: cp.ndarray, threads: int = 256) -> tuple[cp.ndarray, cp.ndarray]:
    """Each row's most likely class, the lowest in a tie, and its probability under softmax."""
    if logits.dtype != cp.float32:
        raise TypeError(f"logits has dtype {logits.dtype}; it must have float32")
    if logits.ndim != 2 or not 0 < logits.shape[1] <= 2**30:
        raise ValueError(f"logits has shape {logits.shape}; it must have rows of 1 to 2^30")
    rows, columns = logits.shape
    classes, probabilities = cp.empty(rows, cp.int32), cp.empty(rows, cp.float32)
    if rows > 0:
        arguments = (cp.ascontiguousarray(logits), cp.int32(columns), classes, probabilities)
        _kernel((rows,), (threads,), arguments)
    return classes, probabilities


def main() -> int:
    logits = cp.random.default_rng(0).standard_normal((1024, 50257), dtype=cp.float32)
    classes, probabilities = top_class(logits)
    wanted = 1 / cp.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
    right = cp.array_equal(classes, logits.argmax(axis=1)) and cp.allclose(
        probabilities, wanted, rtol=1e-4, atol=0
    )
    print(f"top class of {len(logits)} rows:", "equal to CuPy's" if right else "WRONG")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
