"""What the implementations that are not ours are."""

# These do a simpler job than the case, so falling short of one is no loss to a peer.
YARDSTICKS = frozenset({"memcpy"})

_WORDS = {
    "atomic_add": "plain atomicAdd",
    "binary_semaphore": "cuda::binary_semaphore",
    "cg": "Cooperative Groups",
    "cg_sync_and_read": "Cooperative Groups by hand",
    "chevrons": "a <<<>>> launch",
    "compile": "torch.compile",
    "contiguous": "the same rows in order",
    "cub": "CUB",
    "cub_atomic": "CUB with atomics",
    "cub_merge": "CUB, merge sort",
    "cub_one_by_one": "CUB, one sum at a time",
    "cub_radix": "CUB, radix sort",
    "cub_raking": "CUB, raking",
    "cublas": "cuBLAS",
    "cublas_dense": "cuBLAS on the dense matrix",
    "cublas_then_gate": "cuBLAS, then a kernel for the gate",
    "cublaslt_mma_sync": "cuBLASLt, held to mma.sync",
    "cublaslt_tuned": "cuBLASLt, tuned",
    "cuda_barrier": "cuda::barrier",
    "cuda_pipeline": "cuda::pipeline",
    "cudnn": "cuDNN",
    "eager": "eager PyTorch",
    "eager_bincount": "torch.bincount",
    "eager_histc": "torch.histc",
    "flash": "FlashAttention-2",
    "flashinfer": "FlashInfer",
    "grouped_mm": "torch._grouped_mm",
    "hand_written": "hand-written PTX",
    "hand_written_unfenced": "hand-written PTX, no fence",
    "labeled_partition": "cg::labeled_partition",
    "lesson_before": "the lesson before",
    "many_blocks": "plain loads by many blocks",
    "memcpy": "a copy of the same bytes",
    "no_window": "no L2 window",
    "separate_launches": "separate launches",
    "shuffle": "a loop of shuffles",
    "stock": "transformers with cuDNN",
    "stream_order": "ordinary launches",
    "synchronous": "synchronous loads",
    "syncthreads": "__syncthreads",
    "syncthreads_last": "__syncthreads after the work",
    "torch_varlen": "PyTorch's varlen_attn",
    "unchecked": "an unchecked build",
    "untraced": "an untraced build",
}


def in_words(implementation: str) -> str:
    """One that is not known here keeps the name that its file gives it."""
    return _WORDS.get(implementation, implementation)
