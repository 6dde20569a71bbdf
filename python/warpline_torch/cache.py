"""Keeps compiled libraries on disk, for any number of processes at once."""

import contextlib
import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _is_whole(library: Path) -> bool:
    """Loading a truncated library would kill the process, so each ends with its own checksum."""
    try:
        data = library.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(data[:-_CHECKSUM_BYTES]).digest() == data[-_CHECKSUM_BYTES:]


@contextlib.contextmanager
def _lock(library: Path) -> Iterator[None]:
    """Lets one rank of a job compile while the others wait."""
    descriptor = os.open(library.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        # Some network file systems have no locks. Each rank then compiles, with the same result.
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def ensure(library: Path, make: Callable[[Path], None]) -> None:
    """Unless `library` is there and whole, fills it with what `make` writes to a given path."""
    if _is_whole(library):
        return
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        with _lock(library), tempfile.TemporaryDirectory(dir=library.parent) as folder:
            if _is_whole(library):
                return
            partial = Path(folder, library.name)
            make(partial)
            with partial.open("r+b") as file:
                file.write(hashlib.sha256(file.read()).digest())
            partial.replace(library)
    except OSError as error:
        raise RuntimeError(
            f"warpline: cannot add {library.name} to the cache in {library.parent}: {error}; "
            "set WARPLINE_TORCH_CACHE to a folder that you can write to"
        ) from error
