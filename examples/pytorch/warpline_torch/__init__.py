"""Stands for this checkout's python/warpline_torch, so that it works with nothing installed."""

import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path

_here = Path(__file__).resolve().parents[1]
_package = _here.parents[1] / "python" / "warpline_torch"

__path__ = [str(_package)]
SourceFileLoader(__name__, str(_package / "__init__.py")).exec_module(sys.modules[__name__])
vars(sys.modules[f"{__name__}.compiler"])["SOURCES"] = _here
