"""Keeping a message that waits for DNS from holding up other connections.

libmilter's pool starts a thread only when it has no idle one, and can promise one idle thread to
several connections. The rest then wait until some thread is free. An empty connection makes it
start another, which goes on to serve one of them.
"""

import contextlib
import socket
import time
from typing import Any

from baleen_milter.protocol.session import Session
from baleen_milter.scan.lookups.resolver import WAITING

TICK_SECONDS = 0.04
NUDGES = 4  # for each message that waits, since any worker may accept them


def watch(sessions: set[Session], family: socket.AddressFamily, address: Any) -> None:
    """Connect to the milter socket, at `address`, whenever a message waits. Never returns."""
    before: set[object] = set()
    known: set[object] = set()
    while True:
        if not before:  # Waking for nothing would cost a quiet site more than its scans do.
            WAITING.wait()
        WAITING.clear()
        time.sleep(TICK_SECONDS)
        now: set[object] = {session.awaited for session in list(sessions)} - {None}
        slow = now & before
        for _ in range(NUDGES * len(slow - known) + bool(slow)):
            with contextlib.suppress(OSError), socket.socket(family) as connection:
                connection.settimeout(TICK_SECONDS)
                connection.connect(address)
        before, known = now, slow
