"""warpline's CUDA headers, for CuPy and for extensions. The operators are in `warpline_torch`."""

import re
from pathlib import Path

__all__ = ["include_dir"]


def include_dir() -> str:
    """The folder to give the compiler, so that it finds <warpline/warpline.cuh>."""
    package = Path(__file__).resolve().parent
    # A wheel holds a copy. A checkout, and so an editable install, has them beside python/.
    for folder in (package / "include", package.parent.parent / "include"):
        if (folder / "warpline" / "warpline.cuh").is_file():
            return str(folder)
    raise FileNotFoundError(f"warpline: {package} has lost its headers; install it again")


def _version() -> str:
    config = Path(include_dir(), "warpline", "core", "config.cuh").read_text(encoding="utf-8")
    parts = dict(re.findall(r"#define WARPLINE_VERSION_(\w+) (\d+)", config))
    return "{MAJOR}.{MINOR}.{PATCH}".format(**parts)


__version__ = _version()
