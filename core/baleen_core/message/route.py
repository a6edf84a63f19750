"""The Received headers, as far as they are the same in the milter and in a mailbox.

A stored message has hops that the milter never saw: the mail server's own, a content filter's,
LMTP. Those on top that came from a local address are dropped. The first from a public address is
the border, of which the milter knows only the HELO and the address; so only those are kept.
"""

import re
from typing import NamedTuple

MAX_HOPS = 6

# The HELO comes first and is the client's to choose, so the last address before "by" counts.
_ADDRESS = re.compile(rb"[\[(](?:ipv6:)?(?:::ffff:)?(\d+\.\d+\.\d+\.\d+|[0-9a-f]*:[0-9a-f:]+)[\])]")
_LOCAL_ADDRESS = re.compile(
    rb"127\.|10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|169\.254\.|0\.|::1?$|f[cde][0-9a-f]{2}:"
    rb"|0:0:0:0:0:0:0:1$|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7])\."
)
_LOCAL_PROTOCOL = re.compile(rb" with (?:utf8)?(?:lmtp|imap|pop|local)")
_AUTHENTICATED = re.compile(rb" with (?:e|utf8)smtps?a\b")
_HOST_NAME = re.compile(rb"[a-z0-9.-]{0,100}")
_QUEUE_ID_OR_RECIPIENT = re.compile(rb" (?:id|for) \S+")


class Route(NamedTuple):
    hops: bytes  # a line each, newest first, without dates, queue ids and recipients
    from_outside: bool  # it crossed the border, and not from a user who had logged in


def received_header(helo: bytes, address: str) -> bytes:
    """The header that the mail server adds for a client, and hides from milters."""
    client = address.encode("ascii", errors="replace") or b"127.0.0.1"
    return b"Received: from %s ([%s]) by milter\r\n" % (_host_name(helo.lower()), client)


def read(received: list[bytes]) -> Route:
    """The route that the values of a message's Received headers describe."""
    for at, value in enumerate(received):
        hop = value.lower()
        client, _, server = hop[len(b"from ") :].partition(b" by ")
        if not hop.startswith(b"from ") or _LOCAL_PROTOCOL.search(server):
            continue
        found = _ADDRESS.findall(client)
        if found and not _LOCAL_ADDRESS.match(found[-1]):
            border = b"border %s %s" % (_host_name(client), found[-1])
            earlier = [hop.partition(b";")[0][:300] for hop in received[at + 1 : at + MAX_HOPS]]
            hops = _QUEUE_ID_OR_RECIPIENT.sub(b"", b"\n".join([b"", *earlier]).lower())
            return Route(border + hops, not _AUTHENTICATED.search(server))
    return Route(b"", from_outside=False)


def _host_name(text: bytes) -> bytes:
    name = _HOST_NAME.match(text)
    return (name[0] if name else b"") or b"unknown"
