"""The two ways of writing where the daemon listens: a milter socket, and HOST:PORT.

Both parsers raise `ValueError` with the name of the setting and the accepted forms.
"""

import re
from typing import NamedTuple

MAX_PORT = 65535
MAX_PATH_BYTES = 107  # The size of sun_path, less its terminator.
LOOPBACK = {"inet": "127.0.0.1", "inet6": "::1"}


class HostPort(NamedTuple):
    """A TCP address."""

    host: str
    port: int


def parse_milter_socket(text: str) -> str | HostPort:
    """Give the path of `unix:PATH`, or the address of `inet:PORT@HOST` (loopback if no host)."""
    if match := re.fullmatch(r"(?:unix|local):([^\0]+)", text):
        if len(match[1].encode(errors="replace")) > MAX_PATH_BYTES:
            raise ValueError(f"`socket`: a socket's path can be at most {MAX_PATH_BYTES} bytes")
        return match[1]
    match = re.fullmatch(r"(inet6?):([0-9]{1,5})(?:@\[?([\w.:-]+)\]?)?", text)
    if match is None or not 0 < int(match[2]) <= MAX_PORT:
        raise ValueError(f"`socket`: {text!r} is neither unix:PATH nor inet:PORT@HOST")
    return HostPort(match[3] or LOOPBACK[match[1]], int(match[2]))


def parse_host_port(text: str, key: str = "metrics") -> HostPort:
    """Give the address of `HOST:PORT`, where an IPv6 host stands in brackets."""
    match = re.fullmatch(r"(?:\[([\w.:]+)\]|([\w.-]+)):([0-9]{1,5})", text)
    if match is None or not 0 < int(match[3]) <= MAX_PORT:
        raise ValueError(f"`{key}`: {text!r} is not HOST:PORT")
    return HostPort(match[1] or match[2], int(match[3]))
