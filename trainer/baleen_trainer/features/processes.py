"""Worker processes that end with the command, and whose death doesn't end it.

Each worker imports this module, so it stays light.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from itertools import chain, islice
from typing import Any, TypeVar

from joblib import Parallel, delayed, register_parallel_backend
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import LokyBackend

POLL_SECONDS = 0.2

Item = TypeVar("Item")
Result = TypeVar("Result")


def tie_workers() -> None:
    """Make joblib's workers end when this process does, even by SIGKILL.

    The resource trackers then follow, since nothing holds their pipes open.
    """
    # Naming a backend in parallel_config would also overrule the callers that prefer threads.
    register_parallel_backend("loky", _TiedBackend)


class _TiedBackend(LokyBackend):  # type: ignore[misc]
    def configure(self, *args: Any, **options: Any) -> Any:
        return super().configure(*args, **options, initializer=_watch, initargs=(os.getpid(),))


def _watch(parent: int) -> None:
    """Start a thread that ends this worker when its parent has gone."""

    # Linux's PR_SET_PDEATHSIG follows the thread that started a worker, not its process.
    def wait() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def dismiss_workers() -> None:
    """End the idle workers, which take over 100 MB each. Later work starts new ones."""
    get_reusable_executor(reuse=True).shutdown()


def map_batches(
    work: Callable[..., list[Result]],
    batches: Iterator[list[Item]],
    *arguments: object,
    fatal: Result,
) -> Iterator[Result]:
    """Run `work` on each batch, on every core, and yield each item's result in order.

    A batch that kills its worker is tried again in halves. The item at fault gets `fatal`.
    """
    first = list(islice(batches, 2))
    jobs, batches = -1 if len(first) > 1 else 1, chain(first, batches)
    pending: deque[list[Item]] = deque()

    def tasks() -> Iterable[object]:
        for batch in batches:
            pending.append(batch)
            yield delayed(work)(batch, *arguments)

    def in_halves(batch: list[Item]) -> list[Result]:
        try:
            return list(Parallel(jobs)([delayed(work)(batch, *arguments)])[0])
        except BrokenExecutor:
            half = len(batch) // 2
            return in_halves(batch[:half]) + in_halves(batch[half:]) if half else [fatal]

    while True:
        try:
            for results in Parallel(jobs, return_as="generator", batch_size=1)(tasks()):
                pending.popleft()
                yield from results
            return
        except BrokenExecutor:
            while pending:
                yield from in_halves(pending.popleft())
