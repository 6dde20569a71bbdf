"""Compiles an operator's .cu file to a shared library, unless the cache has it."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1]
EXAMPLES = SOURCES.parent
INCLUDE = EXAMPLES.parent / "include"

FLAGS = (
    "-std=c++17",
    "-O3",
    "--shared",
    "-Xcompiler=-fPIC,-fvisibility=hidden",
    # As PyTorch's own extensions are built, so that this code can move into one.
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "--expt-relaxed-constexpr",
)


def find_nvcc() -> str:
    home = os.environ.get("CUDA_HOME")
    folders = (
        f"{home}/bin" if home else os.pathsep.join([*os.get_exec_path(), "/usr/local/cuda/bin"])
    )
    nvcc = shutil.which("nvcc", path=folders)
    if nvcc is None:
        raise RuntimeError(f"warpline: no nvcc in {folders}; set CUDA_HOME to CUDA 12.8 or newer")
    return nvcc


def cache_folder() -> Path:
    chosen = os.environ.get("WARPLINE_TORCH_CACHE")
    return Path(chosen) if chosen else Path.home() / ".cache" / "warpline_torch"


def shared_library(name: str, capability: tuple[int, int]) -> Path:
    """The library of `name`.cu for GPUs of that compute capability."""
    arch = "90a" if capability == (9, 0) else f"{capability[0]}{capability[1]}"
    source = SOURCES / f"{name}.cu"
    nvcc = find_nvcc()
    flags = [*FLAGS, f"-gencode=arch=compute_{arch},code=sm_{arch}"]

    digest = hashlib.sha256(subprocess.check_output([nvcc, "--version"]) + repr(flags).encode())
    for path in [source, *sorted(EXAMPLES.glob("*/*.cuh")), *sorted(INCLUDE.rglob("*.cuh"))]:
        digest.update(path.read_bytes())
    library = cache_folder() / f"{name}-sm_{arch}-{digest.hexdigest()[:16]}.so"
    if library.exists():
        return library

    library.parent.mkdir(parents=True, exist_ok=True)
    # Renamed when whole, since the ranks of one job may all be building it.
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        partial = Path(folder) / library.name
        command = [nvcc, *flags, f"-I{INCLUDE}", f"-I{EXAMPLES}", str(source), "-o", str(partial)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"warpline: nvcc failed on {source}:\n{done.stdout}{done.stderr}")
        partial.replace(library)
    return library
