"""Questions to the site's resolvers. They run side by side, and their answers are cached.

Only `wait` waits. Make a `Resolver` after the fork.
"""

import math
import re
import threading
import time
from collections import OrderedDict
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from baleen_core.sender.domains import MAX_NAME
from baleen_core.settings.dns import Dns
from baleen_core.settings.endpoints import HostPort, parse_host_port
from baleen_milter.scan.counters import Counters
from baleen_milter.scan.lookups import wire
from baleen_milter.scan.lookups.servers import Servers
from baleen_milter.scan.lookups.wire import NO_SUCH_NAME, Records, Reply

SYSTEM_SETTINGS = Path("/etc/resolv.conf")
MAX_CACHED_BYTES = 16 << 20
ANSWER_BYTES, RECORD_BYTES = 2000, 60  # What each takes in memory, apart from its text.
MAX_PENDING = 5000
SHORTEST_SECONDS, LONGEST_SECONDS = 1, 3600
LONGEST_DENIAL_SECONDS = 300  # A broken resolver denies everything, for as long as a day.
WAITING = threading.Event()  # Set whenever a thread of this process starts to wait.

_NAME = re.compile(r"(?:[ -\-/-\[\]-~]{1,63}(?:\.(?!\Z)|\Z))*")
_NAME_SERVER = re.compile(r"^nameserver[ \t]+([^\s#;]+)", re.MULTILINE)


class Answer(Future[Records | None]):
    """The records, or None where DNS gave no usable answer."""

    expires = math.inf  # by `time.monotonic`
    size = ANSWER_BYTES
    from_first = True  # The first resolver gave it, and not one that stood in.


def _known(records: Records | None) -> Answer:
    answer = Answer()
    answer.set_result(records)
    return answer


def _system_servers() -> list[HostPort]:
    """The resolvers that the C library would ask."""
    try:
        hosts = _NAME_SERVER.findall(SYSTEM_SETTINGS.read_text("utf-8-sig", errors="replace"))
    except OSError:
        hosts = []
    return [HostPort(host, 53) for host in hosts or ["127.0.0.1"]]


class Resolver:
    """A caching DNS client for any thread. At worst, two that race ask one question twice."""

    def __init__(self, settings: Dns, counters: Counters) -> None:
        self.denials = 0  # How many answers in a row were "no such record".
        self.failures = 0  # How many questions had no usable answer.
        self.servers = Servers(settings.timeout)
        self._settings = settings
        self._counters = counters
        self._lock = threading.Lock()
        self._cache: OrderedDict[tuple[str, str], Answer] = OrderedDict()  # The oldest first.
        self._cached_bytes = 0
        self.read_servers()

    def read_servers(self) -> None:
        """Follow any change in the system's resolvers, unless `dns.servers` names others."""
        self.servers.use(list(map(parse_host_port, self._settings.servers)) or _system_servers())

    def ask(self, name: str, kind: str, *, for_list: bool = False) -> Answer:
        key = name.lower().removesuffix("."), kind
        now, timeout = time.monotonic(), self._settings.timeout
        cached = self._cache.get(key)
        if cached and now < cached.expires:
            self._counters.count("lookups", "cached")
            return cached
        if len(key[0]) > MAX_NAME or not _NAME.fullmatch(key[0]):
            return _known(NO_SUCH_NAME)
        if len(self.servers) >= MAX_PENDING:
            self._counters.count("lookups", "failed")
            return _known(None)
        # Lookups start before a message's time does, and other messages may come to share them.
        # So a question stays open for a whole timeout after the last of those could.
        answer = Answer()
        answer.expires = now + timeout
        self._keep(key, answer, ANSWER_BYTES)
        settle = partial(self._settle, key, answer, for_list)
        self.servers.send(wire.question(*key), 2 * timeout, settle, for_list=for_list)
        return answer

    def ask_afresh(self, name: str, kind: str, *, for_list: bool = False) -> Answer:
        """Ask past the cache, as a test must."""
        answer = Answer()

        def settle(reply: Reply, from_first: bool) -> None:
            answer.from_first = from_first
            answer.set_result(reply.records)

        asked = wire.question(name, kind)
        self.servers.send(asked, self._settings.timeout, settle, for_list=for_list)
        return answer

    def wait(self, result: Future[Any], deadline: float) -> Any:
        """An answer or what follows from one, or None if it isn't there by this monotonic time."""
        if result.done():
            return result.result()
        self.servers.collect()
        if result.done():
            return result.result()
        WAITING.set()
        try:
            with self.servers.awaited():
                return result.result(max(deadline - time.monotonic(), 0))
        except TimeoutError:
            return None

    def _settle(
        self, key: tuple[str, str], answer: Answer, for_list: bool, reply: Reply, from_first: bool
    ) -> None:
        records = reply.records
        if records is None:
            self.failures += 1
        else:
            self.denials = 0 if records else self.denials + 1
        longest = LONGEST_SECONDS if records else LONGEST_DENIAL_SECONDS
        # A list may have refused the resolver that stood in, and that mustn't outlast the fault.
        seconds = 0 if for_list and not from_first else min(reply.seconds, longest)
        answer.expires = time.monotonic() + max(seconds, SHORTEST_SECONDS)
        answer.from_first = from_first
        if records is not None:
            self._keep(key, answer, ANSWER_BYTES + sum(RECORD_BYTES + len(one) for one in records))
        self._counters.count("lookups", "failed" if records is None else "answered")
        answer.set_result(records)

    def _keep(self, key: tuple[str, str], answer: Answer, size: int) -> None:
        with self._lock:
            if before := self._cache.pop(key, None):
                self._cached_bytes -= before.size
            self._cache[key], answer.size = answer, size
            self._cached_bytes += size
            while self._cached_bytes > MAX_CACHED_BYTES:
                self._cached_bytes -= self._cache.popitem(last=False)[1].size
