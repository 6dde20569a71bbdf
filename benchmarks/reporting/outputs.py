"""Writes the report's files."""

import os
import shutil
from pathlib import Path

from . import files
from .files import ReportError


def _target(path: Path) -> Path:
    """The file behind any symbolic links, if it may be written."""
    target = Path(os.path.realpath(path))
    if target.is_symlink() or (target.exists() and not target.is_file()):
        raise ReportError(f"cannot write to {path}: it is not a regular file")
    # The name protects one that is too damaged to be recognised.
    if target.exists() and (target.suffix.lower() == ".json" or files.holds_results(target)):
        raise ReportError(f"{path} looks like a results file, which is never overwritten")
    return target


def write_all(outputs: dict[Path, bytes]) -> None:
    """Changes no file until every new one is whole. A file keeps its links and permissions."""
    staged: dict[Path, tuple[Path, Path]] = {}
    try:
        for path, content in outputs.items():
            target = _target(path)
            partial = target.with_name(f".report-{os.getpid()}-{len(staged)}.partial")
            with partial.open("xb") as out:
                staged[path] = (partial, target)
                out.write(content)
            if target.exists():
                shutil.copymode(target, partial)
        for path, (partial, target) in staged.items():
            if target.exists() and target.stat().st_nlink > 1:
                shutil.copyfile(partial, target)  # Renaming would part it from its hard links.
            else:
                partial.replace(target)
            print(f"Wrote {path}")
    except OSError as error:
        raise ReportError(f"cannot write to {path}: {error.strerror}") from None
    finally:
        for partial, _ in staged.values():
            partial.unlink(missing_ok=True)
