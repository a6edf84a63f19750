"""Questions to the site's resolver. They run side by side, in c-ares's thread, and are cached.

Only `wait` and `look_up` wait. Make a `Resolver` after the fork.
"""

import math
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

import pycares
from pycares import errno

from baleen_core.sender.domains import MAX_NAME
from baleen_core.settings import Dns
from baleen_milter.scan.counters import Counters
from baleen_milter.scan.lookups import odd_names

MAX_CACHED = 5000
MAX_CACHED_BYTES = 4096  # of one answer
MAX_PENDING = 5000
LONGEST_SECONDS = 3600
ABSENT_SECONDS = 30
FAILED_SECONDS = 1
FIRST_TRY_SECONDS = 0.25  # c-ares about doubles it for each further try.
# c-ares has a cache of its own, of any size, which goes with the channel.
QUESTIONS_PER_CHANNEL = 1000
WAITING = threading.Event()  # Set whenever a thread of this process starts to wait.

# TXT as bytes, A and AAAA as addresses, MX, NS and PTR as names. Empty if there are none.
Records = tuple[Any, ...]
Answer = Future[Records | None]  # None where DNS gave no usable answer

_TYPES = {
    "A": (pycares.QUERY_TYPE_A, "addr"),
    "AAAA": (pycares.QUERY_TYPE_AAAA, "addr"),
    "MX": (pycares.QUERY_TYPE_MX, "exchange"),
    "NS": (pycares.QUERY_TYPE_NS, "nsdname"),
    "PTR": (pycares.QUERY_TYPE_PTR, "dname"),
    "TXT": (pycares.QUERY_TYPE_TXT, "data"),
}
_ABSENT = (errno.ARES_ENOTFOUND, errno.ARES_ENODATA, errno.ARES_EBADNAME)
_NAME = re.compile(r"(?:[ -\-/-\[\]-~]{1,63}(?:\.|\Z))*")
_HOST_NAME = re.compile(r"[A-Za-z0-9_.-]*")


class NotCached(Exception):
    """The answer would have to be waited for. It is `on_its_way`, unless the name is odd."""

    def __init__(self, on_its_way: Answer | None) -> None:
        self.on_its_way = on_its_way


def wait(answer: Future[Any], deadline: float) -> Any:
    """The result, or None if it isn't there by this time of `time.monotonic`."""
    try:
        if not answer.done():
            WAITING.set()
        return answer.result(max(deadline - time.monotonic(), 0))
    except TimeoutError:
        return None


@cache
def _errands() -> "SimpleQueue[Callable[[], None]]":
    """The way to the one thread that may call c-ares.

    c-ares calls back at once if it has the answer or can't send. In a thread of libmilter's, cffi
    would then hang the worker, as `protocol.threads` explains.
    """
    errands: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def run() -> None:
        while True:
            errands.get()()

    threading.Thread(target=run, name="resolver", daemon=True).start()
    return errands


def _known(records: Records | None) -> Answer:
    answer: Answer = Future()
    answer.set_result(records)
    return answer


def _is_valid(name: str) -> bool:
    return len(name) <= MAX_NAME and bool(_NAME.fullmatch(name))


class Resolver:
    """A caching DNS client for any thread. At worst, two that race ask one question twice."""

    def __init__(self, settings: Dns, counters: Counters) -> None:
        self.denials = 0  # How many answers in a row were "no such record".
        self._settings = settings
        self._counters = counters
        self._cache: OrderedDict[tuple[str, str], tuple[float, Answer]] = OrderedDict()
        self._pending: set[Answer] = set()
        self._channel: pycares.Channel | None = None
        self._questions = 0
        _errands()

    def ask(self, name: str, kind: str) -> Answer:
        key = name.lower().removesuffix("."), kind
        cached = self._cache.get(key)
        if cached and time.monotonic() < cached[0]:
            self._counters.count("lookups", "cached")
            return cached[1]
        if not _is_valid(key[0]):
            return _known(())
        if len(self._pending) >= MAX_PENDING:
            self._counters.count("lookups", "failed")
            return _known(None)
        answer: Answer = Future()
        self._pending.add(answer)
        self._cache[key] = time.monotonic() + self._settings.timeout, answer
        if len(self._cache) > MAX_CACHED:
            self._cache.popitem(last=False)
        _errands().put(partial(self._send, key, answer))
        return answer

    def _send(self, key: tuple[str, str], answer: Answer) -> None:
        settle = partial(self._settle, key, answer)
        try:
            self._open_channel().query(f"{key[0]}.", _TYPES[key[1]][0], callback=settle)
        except Exception:  # noqa: BLE001 - the thread must outlive any one question.
            settle(None, errno.ARES_ECONNREFUSED)

    def look_up(self, name: str, kind: str) -> Records | None:
        """Ask about any name, and wait for `dns.timeout` at most."""
        name, seconds = name.removesuffix("."), self._settings.timeout
        if _HOST_NAME.fullmatch(name) or not _is_valid(name):
            records: Records | None = wait(self.ask(name, kind), time.monotonic() + seconds)
            return records
        records = odd_names.look_up(name, kind, self._settings.servers, seconds)
        self._counters.count("lookups", "failed" if records is None else "answered")
        return records

    def recall(self, name: str, kind: str) -> Records | None:
        """The answer if it is in the cache. Otherwise ask, and raise `NotCached`."""
        cached = self._cache.get((name.lower().removesuffix("."), kind))
        if not (cached and time.monotonic() < cached[0] and cached[1].done()):
            raise NotCached(self.ask(name, kind) if _HOST_NAME.fullmatch(name) else None)
        self._counters.count("lookups", "cached")
        return cached[1].result()

    def _open_channel(self) -> pycares.Channel:
        self._questions += 1
        if self._channel is None or self._questions > QUESTIONS_PER_CHANNEL:
            self._questions = 0
            self._channel = pycares.Channel(
                servers=self._settings.servers,
                timeout=FIRST_TRY_SECONDS,
                tries=max(3, 2 + math.ceil(math.log2(self._settings.timeout / FIRST_TRY_SECONDS))),
            )
        return self._channel

    def _settle(self, key: tuple[str, str], answer: Answer, reply: Any, error: int | None) -> None:
        if answer.done():  # c-ares reports some failures both ways.
            return
        number, field = _TYPES[key[1]]
        records: Records | None = None
        seconds = FAILED_SECONDS
        if error is None or error in _ABSENT:
            found = reply.answer if reply else []
            records = tuple(getattr(one.data, field) for one in found if one.type == number)
            seconds = min(one.ttl for one in found) if records else ABSENT_SECONDS
            self.denials = 0 if records else self.denials + 1
        if sum(len(record) + 50 for record in records or ()) > MAX_CACHED_BYTES:
            self._cache.pop(key, None)
        elif key in self._cache:
            self._cache[key] = time.monotonic() + min(max(seconds, 1), LONGEST_SECONDS), answer
        self._counters.count("lookups", "failed" if records is None else "answered")
        self._pending.discard(answer)
        answer.set_result(records)
