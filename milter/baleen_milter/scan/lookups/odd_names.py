"""Questions that c-ares refuses to send, because the name is no host name.

SPF's macros make such names from addresses like bounce+7=ann@example.org. dnspython asks them.
"""

from typing import Any

import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

from baleen_core.settings.endpoints import parse_host_port

_READERS = {
    "MX": lambda record: _plain(record.exchange),
    "PTR": lambda record: _plain(record.target),
    "TXT": lambda record: b"".join(record.strings),
}


def look_up(name: str, kind: str, servers: tuple[str, ...], wait: float) -> tuple[Any, ...] | None:
    """The records as `Resolver` gives them, after at most `wait` seconds."""
    try:
        resolver = dns.resolver.Resolver(configure=not servers)
        if servers:
            addresses = map(parse_host_port, servers)
            resolver.nameservers = [dns.nameserver.Do53Nameserver(*one) for one in addresses]
        labels = dns.name.Name([*name.encode().split(b"."), b""])
        answer = resolver.resolve(labels, kind, lifetime=wait)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return ()
    except dns.exception.DNSException:
        return None
    return tuple(map(_READERS.get(kind, str), answer))


def _plain(name: dns.name.Name) -> str:
    return b".".join(name.labels[:-1]).decode("latin-1")
