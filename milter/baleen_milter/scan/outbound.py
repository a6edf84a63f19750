"""Watching for hijacked logins: a worker sends their mail to be counted, and stops a suspect's.

The score is only counted. It is no verdict, and is never written on the message.
"""

import logging
import math
import re
import time
from collections.abc import Container

from baleen_core.memory import notes
from baleen_core.memory.reader import NoteQueue
from baleen_core.memory.traits import digest, user_of
from baleen_core.message import header, parse
from baleen_core.message.gtube import GTUBE_SCORE, is_test
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import Model
from baleen_core.outbound.suspects import Suspects, login_name
from baleen_core.sender.domains import domain_of
from baleen_core.sender.facts import Facts
from baleen_core.sender.identity import ROLE_ACCOUNTS
from baleen_core.settings import Settings
from baleen_core.settings.matching import names_for, spellings
from baleen_core.settings.outbound import Fate
from baleen_core.store.ledger.digest import text_digest
from baleen_milter.scan.counters import Counters
from baleen_milter.scan.envelope import Envelope
from baleen_milter.scan.inbound import Inbound

logger = logging.getLogger(__name__)

SCORED_BYTES = 128 * 1024  # of the body, so that nobody's attachments wait for a score
MAX_RECIPIENTS = 1000
# Many messages are counted before an alarm, so this budget can be looser than a verdict's.
DOUBTFUL_BUDGET = 0.01

# A mail server sends victim%far.example@example.org, and its like, on to far.example.
_ROUTED = re.compile(r"[%!]|@.*@")
# Stand-ins for the fields that a mail program may leave for the server to add.
_SUPPLIED = {
    b"date": b"Thu, 1 Jan 2026 12:00:00 +0000",
    b"message-id": b"<1@localhost>",
    b"to": b"recipient@localhost",
}
_NUMBERS = re.compile(r"\d+")


class Outbound:
    """Watches logins under one set of settings. Any number of threads may use it."""

    def __init__(
        self, settings: Settings, model: Model, counters: Counters, queue: NoteQueue
    ) -> None:
        self._settings, self._model, self._counters, self._queue = settings, model, counters, queue
        self._exempt = set(map(login_name, settings.outbound.exempt))
        self._local_domains = spellings(settings.local_domains)
        measured = model.manifest.rise_for(DOUBTFUL_BUDGET) if model.manifest.budgets else 0.0
        self._doubtful_score = SPAM_SCORE + min(measured, 0.0)
        self._suspects = Suspects(settings.state_dir)

    def watches(self, envelope: Envelope) -> bool:
        if not envelope.login or self._settings.outbound.action == "off":
            return False
        return login_name(envelope.login) not in self._exempt

    def watch(self, inbound: Inbound, *, teaches: bool) -> Fate:
        """Pass a watched login's message on to be counted, and say what becomes of it.

        `teaches` says that memory may learn its recipients, unless the login is a suspect.
        """
        login = login_name(inbound.envelope.login)
        try:
            if not self._queue.put(self._described(inbound, login, teaches=teaches)):
                self._counters.count("errors", "outbound")
        except Exception:  # Nothing that a suspect writes may get its mail past the hold.
            logger.exception("a login's message could not be counted")
            self._counters.count("errors", "outbound")
        if (fate := self._settings.suspects_fate) != "accept" and login in self._suspects:
            self._counters.count("stopped", fate)
            return fate
        return "accept"

    def _described(self, inbound: Inbound, login: str, *, teaches: bool) -> notes.Submitted:
        """What is counted of a message: digests of its text and recipients, and its score."""
        envelope, now = inbound.envelope, time.time()
        raw, body_start = inbound.text()
        fields = header.read(raw, 0, body_start)[0]
        first = dict(reversed(fields))
        outside = self._outside(envelope, login)
        people = notes.packed(outside)
        start = raw[: body_start + SCORED_BYTES]
        text = text_digest(start[body_start:])
        subject = _NUMBERS.sub("", header.decode(first.get(b"subject", b""))).strip().lower()
        score = self._score(start, first, envelope) if outside else -math.inf
        teaches = teaches and self._settings.memory.enabled and bool(envelope.sender)
        return notes.Submitted(
            login=login,
            time=now,
            fingerprint=digest(text + people),
            subject=digest(subject or text),
            spam=score >= SPAM_SCORE,
            doubtful=score >= self._doubtful_score,
            newsletter=b"list-unsubscribe" in first,
            recipients=people,
            sent=notes.sent(fields, envelope.recipients, now) if teaches else None,
        )

    def _outside(self, envelope: Envelope, login: str) -> list[str]:
        """The recipients outside the site, but for role accounts such as abuse@.

        The envelope sender says nothing of the site's domains, as a hijacker chooses it.
        """
        own = self._local_domains or frozenset([domain_of(login)] if "@" in login else [])
        found = [
            address
            for address in envelope.recipients
            if _ROUTED.search(address)
            or (
                "@" in address
                and own.isdisjoint(names_for(address))
                and user_of(address) not in ROLE_ACCOUNTS
            )
        ]
        return found[:MAX_RECIPIENTS]

    def _score(self, raw: bytes, fields: Container[bytes], envelope: Envelope) -> float:
        """The model's score for what was written. If that fails, only the recipients count.

        Users connect from anywhere, and their programs leave fields to the mail server. Neither
        says anything of a login's mail, though a model holds both against a stranger's.
        """
        facts = Facts(
            authenticated=True, sender=envelope.sender, recipients=tuple(envelope.recipients)
        )
        missing = [b"%b: %b\n" % field for field in _SUPPLIED.items() if field[0] not in fields]
        try:
            message = parse(b"".join([*missing, raw]))
            return GTUBE_SCORE if is_test(message) else self._model.score(message, facts)
        except Exception:
            logger.exception("a login's message could not be scored")
            self._counters.count("errors", "outbound")
            return -math.inf
