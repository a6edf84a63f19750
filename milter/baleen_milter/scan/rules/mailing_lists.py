"""Telling a mailing list's mail, which bears its members' names and breaks their signatures."""

import re

from baleen_core.message import Message
from baleen_core.sender.domains import owner_of
from baleen_core.sender.facts import UNKNOWN, Facts
from baleen_core.sender.providers import MAILBOXES

_MARKS = (b"list-id", b"list-post", b"mailing-list", b"x-mailman-version")
_NAMING = (b"list-id", b"list-post", b"mailing-list", b"list-unsubscribe", b"sender", b"errors-to")
_DOMAIN = re.compile(rb"(?<![\w.-])[\w-]++\.[\w.-]++")
_FIELD_BYTES = 1000


def is_from_list(message: Message, facts: Facts) -> bool:
    """Anyone can write list fields, so a domain that they name must have sent the message.

    Where DNS is off or gave no answer, the list has the benefit of the doubt.
    """
    headers = message.headers
    if headers.get(b"precedence", b"").lower() != b"list" and headers.keys().isdisjoint(_MARKS):
        return False
    if not facts.checks:
        return True
    text = b" ".join(headers.get(name, b"")[:_FIELD_BYTES] for name in _NAMING)
    named = {owner_of(domain.decode()) for domain in _DOMAIN.findall(text)} - MAILBOXES
    senders = [
        domain
        for method, domain, result in facts.checks
        if method != "dmarc" and result in ("pass", UNKNOWN)
    ]
    return not named.isdisjoint(map(owner_of, filter(None, [*senders, facts.client_name])))
