"""Compiles a .cu file to a shared library, unless the cache has it."""

import hashlib
import os
import platform
import runpy
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import cache, sources

_PACKAGE = Path(__file__).resolve().parent

# The headers that came with this package. `import warpline` could find another version's.
INCLUDE = Path(runpy.run_path(str(_PACKAGE.parent / "warpline" / "__init__.py"))["include_dir"]())
BINDINGS = _PACKAGE / "ops"

# Where `shared_library` looks for a source, and for its headers after INCLUDE.
SOURCES = BINDINGS
EXAMPLES = INCLUDE.parent / "examples"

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

# nvcc takes further flags from these.
_FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")


@dataclass(frozen=True)
class Variant:
    """One library to compile: a source, and the macros that pick a part of it."""

    name: str
    source: Path
    macros: tuple[str, ...] = ()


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


def _run(command: Sequence[str], subject: object) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError as error:
        raise RuntimeError(f"warpline: cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise RuntimeError(f"warpline: nvcc failed on {subject}:\n{done.stdout}{done.stderr}")
    return done.stdout


def compile_variant(
    variant: Variant,
    capability: tuple[int, int],
    more_includes: Sequence[Path] = (),
    as_ptx: bool = False,
) -> Path:
    """The library of `variant` for GPUs of that compute capability. Later ones run it `as_ptx`."""
    major, minor = capability
    arch = "90a" if (major, minor) == (9, 0) else f"{major}{minor}"
    nvcc = find_nvcc()
    flags = [*FLAGS, f"-gencode=arch=compute_{arch},code={'compute' if as_ptx else 'sm'}_{arch}"]
    flags += [f"-D{macro}" for macro in variant.macros]
    folders = (INCLUDE, *more_includes)
    texts = sources.with_includes(variant.source, folders)

    # No path is in the key, so every install of the same sources shares one library.
    settings = [platform.machine(), _run([nvcc, "--version"], "--version"), flags]
    settings += [os.environ.get(name, "") for name in _FLAG_VARIABLES]
    key = hashlib.sha256(repr(settings).encode())
    for text in texts.values():
        key.update(hashlib.sha256(text).digest())

    def make(output: Path) -> None:
        # One write, so that the lines of several threads do not mix.
        print(f"warpline: compiling {variant.name} for sm_{arch}\n", end="", file=sys.stderr)
        includes = [f'-I"{folder}"' for folder in folders]  # Unquoted, nvcc splits at commas.
        _run([nvcc, *flags, *includes, str(variant.source), "-o", str(output)], variant.source)
        if sources.with_includes(variant.source, folders) != texts:
            raise RuntimeError(
                f"warpline: {variant.source} or a header changed while nvcc read it; try again"
            )

    library = cache_folder().absolute() / f"{variant.name}-sm_{arch}-{key.hexdigest()[:16]}.so"
    cache.ensure(library, make)
    return library


def shared_library(name: str, capability: tuple[int, int]) -> Path:
    """The library of `name`.cu, with every variant in it, for GPUs of that compute capability."""
    return compile_variant(Variant(name, SOURCES / f"{name}.cu"), capability, [EXAMPLES])
