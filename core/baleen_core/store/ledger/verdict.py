"""A verdict with as much of its message as the ledger may keep."""

import socket
from collections.abc import Sequence

import msgspec

from baleen_core.settings.storage import Subjects
from baleen_core.store.ledger import search_keys
from baleen_core.store.ledger.digest import seal
from baleen_core.store.ledger.queue import Grounds, Queued
from baleen_core.store.ledger.summary import MAX_ADDRESS, Summary, fingerprints


class Verdict(msgspec.Struct, frozen=True, gc=False):
    """What the daemon decided about one message.

    `digest`, `facts`, `names` and `summary` could confirm a guess at its text, sender or
    recipients, so whoever stores them applies a key first.
    """

    id: str
    queue_id: str
    time: float
    score: float
    spam: bool
    action: str
    model: str
    digest: bytes  # of the body
    audit_probability: float
    grounds: Grounds = Grounds()
    checks: str | None = None  # the results of authentication, without their domains
    facts: bytes = b""  # encrypted with the body's secret
    names: Sequence[bytes] = ()  # its `search_keys`
    summary: Summary | None = None


def from_queue(queued: Queued, subjects: Subjects) -> Verdict:
    """Reduce a worker's record to what may be kept. In a batch, this costs far less CPU."""
    facts, described = queued.facts, queued.description
    names = {search_keys.digest(name) for name in (facts.client, described.message_id) if name}
    names.add(search_keys.of_message(queued.digest, queued.authors))
    checks = " ".join([f"{method}={result}" for method, _, result in facts.checks])
    keeps_subject = subjects == "all" or (subjects == "flagged" and queued.spam)
    summary = Summary(
        authors=[author[-MAX_ADDRESS:] for author in queued.authors],
        sender=facts.sender,
        recipients=facts.recipients,
        subject=described.subject if keeps_subject else None,
        fingerprints=fingerprints(described, queued.digest, queued.authors),
        host=socket.gethostname() if queued.action == "quarantine" else "",
    )
    return Verdict(
        id=queued.id,
        queue_id=queued.queue_id,
        time=queued.time,
        score=queued.score,
        spam=queued.spam,
        action=queued.action,
        model=queued.model,
        digest=queued.digest,
        audit_probability=queued.audit_probability,
        grounds=queued.grounds,
        checks=f"{checks} (p={facts.policy})" if checks and facts.policy else checks,
        facts=seal(msgspec.json.encode(facts), queued.secret, queued.id),
        names=list(names),
        summary=summary,
    )
