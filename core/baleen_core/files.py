"""Writing files: on disk, so that a reader or a crash never sees half of one, and in memory."""

import ctypes
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

MFD_CLOEXEC = 1


def write_atomically(path: Path, data: bytes | Iterable[bytes], mode: int = 0o600) -> None:
    """Replace `path` with `data`, durably. The file is private unless `mode` says otherwise."""
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines([data] if isinstance(data, bytes | bytearray) else data)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)


def memory_file(data: bytes) -> int:
    """The descriptor of a nameless file in memory that holds `data`."""
    # Pythons that were built for an old C library, such as conda-forge's, have no os.memfd_create.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"baleen", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)
        return os.dup(file.fileno())
