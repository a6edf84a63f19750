"""Keeps a benchmark off the network: the peers would look up the hosts that old spam names."""

import os
import sys

from rigs import Unavailable

MARK = "BALEEN_BENCH_ISOLATED"


def isolate() -> None:
    """Start this program again in a network namespace that has only loopback."""
    if MARK in os.environ:
        return
    if os.geteuid() != 0:
        raise Unavailable("the benchmark needs root, for its network namespace and its Postfix")
    script = 'ip link set lo up && exec "$@"'
    command = ["unshare", "--net", "sh", "-c", script, "sh", sys.executable, *sys.orig_argv[1:]]
    os.execvpe(command[0], command, {**os.environ, MARK: "1"})


def require_isolation() -> None:
    if MARK not in os.environ:
        raise Unavailable("this peer runs only after bench.isolation.isolate()")
