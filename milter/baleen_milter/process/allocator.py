"""Keeping a worker's memory flat under glibc's allocator. Under any other, this does nothing.

glibc gives threads separate heaps, and each keeps its own high-water mark. With a thread for each
busy connection, a worker's memory would creep up to many times what it uses. Python runs one
thread at a time, so a single heap costs nothing.
"""

import ctypes

# From malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_ARENA_MAX = -8
# Left alone, both thresholds rise with the largest message so far, up to 32 and 64 MB. These keep
# room for a message of Postfix's default limit, since fresh pages cost more than reading it.
OPTIONS = {M_ARENA_MAX: 1, M_MMAP_THRESHOLD: 12 << 20, M_TRIM_THRESHOLD: 16 << 20}


def use_one_small_heap() -> None:
    """Call it before any thread starts."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, value in OPTIONS.items():
            mallopt(option, value)
