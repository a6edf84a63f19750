"""Leaving a process nothing but its memory and the descriptors that it already has.

A seccomp filter refuses every other system call, even to root. So the process can open no file and
no socket, start no program, and signal no other process.
"""

import ctypes
import errno
import resource
from pathlib import Path

# From seccomp.h.
ALLOW = 0x7FFF0000
REFUSE = 0x00050000 | errno.EPERM

# Names that this architecture lacks are ignored.
ALLOWED_CALLS = """brk mmap mmap2 mremap munmap mprotect madvise futex getrandom recv recvfrom send
    sendto pread64 close clock_gettime clock_gettime64 gettimeofday setitimer rt_sigaction
    rt_sigprocmask rt_sigreturn sigreturn restart_syscall exit exit_group""".split()

_library = ctypes.CDLL("libseccomp.so.2")
_library.seccomp_init.restype = ctypes.c_void_p


def confine(more_bytes: int, cpu_seconds: int) -> None:
    """Confine this process for good, with so much more memory and so much CPU in all."""
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _lower(resource.RLIMIT_AS, size + more_bytes)
    _lower(resource.RLIMIT_CPU, cpu_seconds)
    _lower(resource.RLIMIT_CORE, 0)  # A dump would hold mail.
    rules = ctypes.c_void_p(_library.seccomp_init(REFUSE))
    for name in ALLOWED_CALLS:
        number = _library.seccomp_syscall_resolve_name(name.encode())
        _library.seccomp_rule_add(rules, ALLOW, number, 0)
    if failure := _library.seccomp_load(rules):
        raise OSError(-failure, "the kernel refused a seccomp filter")


def _lower(kind: int, limit: int) -> None:
    highest = resource.getrlimit(kind)[1]
    limit = limit if highest == resource.RLIM_INFINITY else min(limit, highest)
    resource.setrlimit(kind, (limit, limit))
