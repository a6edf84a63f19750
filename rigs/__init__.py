"""Private servers for the tests, the benchmarks and the demo. Not part of the distribution.

Each server is a context manager with its own scratch directory and a loopback port. None reads
or changes the machine's own mail set-up.
"""


class Unavailable(Exception):
    """This machine can't run the server. The text says why, and serves as a reason to skip."""


class ServerError(Exception):
    """A server failed to start or to answer in time. The text ends with its log."""
