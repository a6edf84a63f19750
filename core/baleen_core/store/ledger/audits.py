"""Drawing flagged mail for review, and recording what the reviewer found.

Every flagged message gets a random rank when it is scanned, and an audit takes the lowest ranks
that no audit has taken yet. So several audits add up to one random sample, and a reviewer who
stops early still leaves one.
"""

import time
from typing import NamedTuple

import sqlalchemy as sql

from baleen_core.message.header import split
from baleen_core.store.ledger import quota, reports, schema
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.digest import keyed, text_digest
from baleen_core.store.ledger.schema import audits, verdicts
from baleen_core.store.ledger.window import first_hour

AUDITOR = "(audit)"


class Drawn(NamedTuple):
    """A flagged message that is up for review."""

    id: str
    queue_id: str
    time: float
    score: float
    model: str
    digest: bytes
    audit_probability: float


def draw(database: Database, count: int, *, again: bool = False) -> list[Drawn]:
    """Return the next of the sample or, `again`, those drawn before and left unreviewed."""
    rank = verdicts.c.audit_rank
    query = sql.select(*(verdicts.c[name] for name in Drawn._fields)).order_by(rank)
    query = query.where(verdicts.c.time >= first_hour(database) * schema.HOUR_SECONDS)
    if again:
        queries = [
            query.join(audits, audits.c.id == verdicts.c.id).where(audits.c.wanted.is_(None))
        ]
    else:
        query = query.where(~sql.exists().where(audits.c.id == verdicts.c.id))
        # Written out, or the database can't see that its partial index applies.
        front = sql.literal(schema.INDEXED_AUDIT_RANK, literal_execute=True)
        queries = [query.where(rank < front), query.where(rank >= front)]
    drawn: list[Drawn] = []
    with database.reading() as connection:
        for part in queries:
            drawn += [Drawn(*row) for row in connection.execute(part.limit(count - len(drawn)))]
    return drawn


def is_same_message(database: Database, drawn: Drawn, raw: bytes) -> bool:
    """Tell whether `raw` has the body that was scanned, and not only its id."""
    return keyed(database.key, text_digest(split(raw)[1])) == drawn.digest


def record_review(database: Database, drawn: Drawn, raw: bytes, *, wanted: bool) -> None:
    """Count a reviewed message, and keep it for training apart from users' reports."""
    label = reports.Label(raw, not wanted, AUDITOR, time.time(), audited=True)
    with database.writing() as connection:
        _record(database, connection, drawn, wanted)
        reports.store(database, connection, label)
        quota.enforce(database, connection, AUDITOR)


def record_unreviewed(database: Database, drawn: Drawn) -> None:
    """Count a message that couldn't be found or that the reviewer passed over."""
    with database.writing() as connection:
        _record(database, connection, drawn, None)


def _record(
    database: Database, connection: sql.Connection, drawn: Drawn, wanted: bool | None
) -> None:
    insert = database.insert(audits).values(
        id=drawn.id,
        hour=schema.hour_of(drawn.time),
        model=drawn.model,
        withheld=drawn.audit_probability < 1,
        wanted=wanted,
    )
    upsert = insert.on_conflict_do_update(
        index_elements=audits.primary_key, set_={"wanted": wanted}, where=audits.c.wanted.is_(None)
    )
    connection.execute(upsert)
