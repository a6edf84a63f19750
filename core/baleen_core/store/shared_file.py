"""Files that exist only in memory, which the daemon's processes share by their descriptors."""

import ctypes
import os

MFD_CLOEXEC = 1


def shared_file(data: bytes = b"") -> int:
    """Make a file without a name that holds `data`, and return its descriptor."""
    # Pythons that were built for an old C library, such as conda-forge's, have no os.memfd_create.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"baleen", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)
        return os.dup(file.fileno())
