"""The CuPy example. Compiling it needs CuPy, and running it a GPU too."""

import pytest

cp = pytest.importorskip("cupy")
np = pytest.importorskip("numpy")

import top_class  # noqa: E402


def has_gpu():
    try:
        return cp.cuda.runtime.getDeviceCount() > 0
    except cp.cuda.runtime.CUDARuntimeError:
        return False


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="needs a GPU")


@needs_gpu
@pytest.mark.parametrize(("columns", "threads"), [(1, 256), (31, 32), (1000, 100), (50257, 1024)])
def test_equals_numpy(columns, threads):
    # Rounded, so that rows have ties.
    logits = np.random.default_rng(columns).normal(-50, 3, (37, columns)).round()
    classes, probabilities = top_class.top_class(cp.asarray(logits.astype(np.float32)), threads)
    np.testing.assert_array_equal(classes.get(), logits.argmax(axis=1))
    wanted = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
    np.testing.assert_allclose(probabilities.get(), wanted, rtol=1e-4)


@needs_gpu
def test_the_program_agrees_with_cupy():
    assert top_class.main() == 0


def test_refuses_a_wrong_dtype_or_shape():
    with pytest.raises(TypeError, match="float64; it must have float32"):
        top_class.top_class(np.zeros((2, 2)))
    with pytest.raises(ValueError, match="must have rows of 1"):
        top_class.top_class(np.zeros((2, 0), np.float32))
