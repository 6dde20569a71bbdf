"""For tests of the Python package. It gives them the modules that need no PyTorch."""

import importlib
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# The package under another name, without the __init__.py that imports PyTorch.
sys.modules["without_torch"] = types.ModuleType("without_torch")
sys.modules["without_torch"].__path__ = [str(ROOT / "python/warpline_torch")]
compiler = importlib.import_module("without_torch.compiler")
sources = importlib.import_module("without_torch.sources")

needs_nvcc = pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc on PATH")


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
