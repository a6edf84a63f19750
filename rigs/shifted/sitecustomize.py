"""With this folder on PYTHONPATH, `time.time` and `time.time_ns` follow the `rigs.clock.Clock`."""

import mmap
import os
import time
from pathlib import Path

with Path(os.environ["CLOCK_FILE"]).open("rb") as _file:
    _shift = memoryview(mmap.mmap(_file.fileno(), 0, prot=mmap.PROT_READ)).cast("q")
_true, _true_ns = time.time, time.time_ns
time.time = lambda: _true() + _shift[0]
time.time_ns = lambda: _true_ns() + _shift[0] * 10**9
