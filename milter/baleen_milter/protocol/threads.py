"""Letting NumPy and other extensions run in libmilter's threads.

pymilter gives each connection a Python thread state, and libmilter moves a connection from thread
to thread. `PyGILState_Ensure` then finds no state or another connection's, and the worker hangs or
aborts. Python 3.12 and 3.13 call it whenever NumPy makes or frees an array. So a thread is told its
state for as long as it judges a message, and garbage is collected only then.
"""

import ctypes
import gc
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

# Held to replace the scanner, and by a thread of libmilter's while it uses one outside `call`. That
# thread is then never the last to hold a model, which would leave it to free the arrays.
SCANNER_LOCK = threading.Lock()
POSIX_THREAD_KEYS = 128

_c = ctypes.PyDLL(None)
_c.pthread_getspecific.restype = _c.PyThreadState_Get.restype = ctypes.c_void_p
_c.pthread_setspecific.argtypes = ctypes.c_uint, ctypes.c_void_p
# Where Python notes each thread's state. It has no call that changes this.
_STATE_KEYS = [
    key for key in range(POSIX_THREAD_KEYS) if _c.pthread_getspecific(key) == _c.PyThreadState_Get()
]


def call(function: Callable[[], Result]) -> Result:
    """Run `function` here, in one of libmilter's threads, as if Python had started that."""
    _note(_c.PyThreadState_Get())
    try:
        result = function()
        _collect_garbage()
        return result
    finally:
        disown_state()


def prepare() -> None:
    """Call it before libmilter starts."""
    gc.disable()  # Left on, it runs in whichever thread happens to allocate.


def disown_state() -> None:
    """Make this thread forget its connection's state, which pymilter has just made or it has used.

    Another thread may free the state. Python 3.12 and later would then write to the freed memory
    when this thread takes its next connection.
    """
    _note(None)


def _note(state: int | None) -> None:
    for key in _STATE_KEYS:
        _c.pthread_setspecific(key, state)


def _collect_garbage() -> None:
    """Collect the oldest generation that is due, as Python would."""
    counts, thresholds = gc.get_count(), gc.get_threshold()
    if counts[0] > thresholds[0]:
        gc.collect(max(age for age in range(3) if counts[age] > thresholds[age]))
