"""The names behind a message, and which of them something backs up.

Anyone can write any From, List-Id or Return-Path. Where the daemon verified the sender, only what
passed counts. Stored mail without that record, like mail that met a silent resolver, is taken at
its word.
"""

import re

from baleen_core.lazy import lazy
from baleen_core.message import Message, header
from baleen_core.sender.domains import domain_of, owner_of
from baleen_core.sender.facts import UNKNOWN, Facts

MAX_SIGNATURES = 5
LIST_FIELDS = frozenset(
    b"""list-id list-post list-unsubscribe list-unsubscribe-post mailing-list x-mailman-version
    precedence errors-to sender""".split()
)
REPLY_FIELDS = frozenset((b"in-reply-to", b"references", b"thread-index"))

_SIGNER = re.compile(rb"(?:^|;)\s*+d\s*+=\s*+([\w.-]{1,253})")
_HOST = re.compile(rb"(?:@|//|<)([\w-]++(?:\.[\w-]++){1,10})(?![\w.+=-]*+@)")
_CREDIBLE = ("pass", UNKNOWN)


class Names:
    """Each is a registered domain, or "" if there is none, unless its own line says otherwise."""

    def __init__(self, message: Message, facts: Facts, border: Facts) -> None:
        self._message, self._facts = message, facts
        found = header.addresses(message.headers.get(b"from", b""))
        self.address = found[-1] if found else ""  # of the From field
        self.domain = domain_of(self.address)  # that address's whole domain
        self.author = owner_of(self.domain)
        self.client = owner_of(border.client_name) if border.client_name else ""
        # Mail from inside has whatever envelope a local program gave it.
        self.return_path = owner_of(facts.sender) if facts.sender and border.client else ""
        self.signers = self._signers()

    def _signers(self) -> list[str]:
        if checks := self._facts.checks:
            found = [c.domain for c in checks if c.method == "dkim" and c.result in _CREDIBLE]
        else:
            values = [value for name, value in self._message.fields if name == b"dkim-signature"]
            found = [d[1].decode() for d in map(_SIGNER.search, values[:MAX_SIGNATURES]) if d]
        return list(dict.fromkeys(map(owner_of, found))) if found else []

    @lazy
    def backed(self) -> set[str]:
        """Those who signed it, sent it, or take its bounces."""
        refuted = any(c.method == "spf" and c.result not in _CREDIBLE for c in self._facts.checks)
        return {*self.signers, self.client, "" if refuted else self.return_path} - {""}

    @lazy
    def list_owner(self) -> str:
        """The mailing list's domain, if the message really came from there."""
        for name in (b"list-id", b"list-post", b"mailing-list"):
            for host in _HOST.findall(self._message.headers.get(name, b"")[:1000])[:3]:
                if (owner := owner_of(host.decode())) in self.backed:
                    return owner
        return ""

    def owner_in(self, field: bytes) -> str:
        found = header.addresses(self._message.headers.get(field, b""))
        return owner_of(found[0]) if found else ""
