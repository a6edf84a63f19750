"""Keeps a benchmark off the network: the peers would look up the hosts that old spam names."""

import os
import sys

from rigs import Unavailable

MARK = "BALEEN_BENCH_ISOLATED"
OUTSIDE_ADDRESS = "203.0.113.25"  # On loopback too, for clients that must not seem local.


def isolate() -> None:
    """Start this program again in a network namespace that has only loopback. It needs root."""
    if MARK in os.environ:
        return
    script = f'ip link set lo up && ip address add {OUTSIDE_ADDRESS} dev lo && exec "$@"'
    command = ["unshare", "--net", "sh", "-c", script, "sh", sys.executable, *sys.orig_argv[1:]]
    os.execvpe(command[0], command, {**os.environ, MARK: "1"})


def require_isolation() -> None:
    if MARK not in os.environ:
        raise Unavailable("this peer runs only after bench.isolation.isolate()")
