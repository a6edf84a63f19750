"""Verdicts, their ids, and the queue that takes them from the daemon's workers to the ledger.

A worker never waits. When the queue is full the verdict is dropped, not the mail.
"""

import os
import re
import time
from collections.abc import Sequence

import msgspec

from baleen_core.message.header import Fields
from baleen_core.sender.facts import Facts
from baleen_core.store.ledger.digest import digest_and_secret
from baleen_core.store.ledger.shared_queue import SharedQueue
from baleen_core.store.ledger.summary import Description
from baleen_core.verdict_fields import ID, value_of

MAX_QUEUE_ID = 64
SETTLE_SECONDS = 7  # A verdict this young may still be on its way from another host.
ALARM_BYTES = 32 * 1024  # about 40 messages
POLICY = "policy"  # in place of a model's id, where a list or GTUBE decided
WITH_MEMORY = "+memory"  # after a model's id, where memory changed its verdict
# The queue id of `baleen doctor`'s test message, which is not counted. No mail server gives it out.
TEST_QUEUE_ID = "DOCTOR"
_ID = re.compile(r"[0-9a-f]{32}")
_TIME_DIGITS = 9
_RANDOM_DIGITS = 23


class Grounds(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Why a verdict was given. It names nobody. Release 0.1.0 recorded none of it."""

    required: float | None = None
    reasons: str | None = None  # as `reasons.read` takes them
    overruled: str | None = None  # the model, where POLICY stands in its place


class Queued(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A verdict as a worker gives it. Nothing in it is encrypted, so it is never put on disk."""

    id: str
    queue_id: str
    time: float
    score: float
    spam: bool
    action: str
    model: str
    digest: bytes  # of the body
    secret: bytes  # of the body, for encrypting the facts
    audit_probability: float
    facts: Facts
    authors: Sequence[str]
    grounds: Grounds
    description: Description


def new_id(now: float | None = None) -> str:
    """Return an id that can't be guessed. It starts with the time, so the ledger only appends."""
    return first_id(time.time() if now is None else now) + os.urandom(12).hex()[:_RANDOM_DIGITS]


def first_id(moment: float) -> str:
    """Return the string that sorts between the ids made before `moment` and those made since."""
    return f"{max(int(moment), 0):0{_TIME_DIGITS}x}"


def is_id(text: str) -> bool:
    """Tell whether `text` has the form of an id."""
    return _ID.fullmatch(text) is not None


def claimed_id(fields: Fields) -> str:
    """Return the id in a message's header, or ""."""
    value = (value_of(ID, fields) or b"").decode("latin-1")
    return value if is_id(value) else ""


def id_time(verdict_id: str) -> int:
    """Return the second in which an id was made."""
    return int(verdict_id[:_TIME_DIGITS], 16)


def id_chance(verdict_id: str) -> float:
    """Return the random part of an id as a number from 0 to 1."""
    return int(verdict_id[_TIME_DIGITS:], 16) / float(16**_RANDOM_DIGITS)


class VerdictQueue(SharedQueue[Queued]):
    """Make it before forking. Workers call `record`, and the ledger's `Backlog` reads it."""

    def __init__(self) -> None:
        super().__init__(msgspec.json.Decoder(Queued), ALARM_BYTES)

    def record(
        self,
        *,
        id: str,
        queue_id: str,
        score: float,
        spam: bool,
        action: str,
        model: str,
        body: bytes,
        audit_probability: float,
        facts: Facts,
        authors: Sequence[str],
        grounds: Grounds,
        description: Description,
    ) -> bool:
        """Queue a verdict at once, or return False."""
        digest, secret = digest_and_secret(body)
        verdict = Queued(
            id=id,
            queue_id=queue_id[:MAX_QUEUE_ID].encode("unicode_escape").decode(),
            time=time.time(),
            score=float(score),
            spam=bool(spam),
            action=action,
            model=model,
            digest=digest,
            secret=secret,
            audit_probability=float(audit_probability),
            facts=facts,
            authors=authors,
            grounds=grounds,
            description=description,
        )
        return self.write(verdict)
