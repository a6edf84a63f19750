"""With this folder on PYTHONPATH, `time.time` and `time.time_ns` are CLOCK_SHIFT seconds ahead."""

import os
import time

_SHIFT = int(os.environ["CLOCK_SHIFT"])
_true, _true_ns = time.time, time.time_ns
time.time = lambda: _true() + _SHIFT
time.time_ns = lambda: _true_ns() + _SHIFT * 10**9
