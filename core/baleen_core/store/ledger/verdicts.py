"""Writing verdicts to the ledger in batches, reading their facts, and forgetting them in time.

Writing a verdict twice counts it once, so a batch whose fate is unknown can simply be sent again.
"""

import time
from collections import Counter
from collections.abc import Sequence

import msgspec
import sqlalchemy as sql

from baleen_core.sender.facts import Facts
from baleen_core.store.ledger import (
    chief_reasons,
    expiry,
    schema,
    search_bits,
    search_keys,
    summary,
)
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.digest import digest_and_secret, keyed, seal
from baleen_core.store.ledger.queue import POLICY, first_id, id_chance
from baleen_core.store.ledger.verdict import Verdict

UNDELIVERED = ("reject", "quarantine")
PRUNED_AT_ONCE = 50_000

_IDS_BETWEEN = sql.text("SELECT id FROM verdicts WHERE id BETWEEN :first AND :last")
# As text, because SQLAlchemy compiles an upsert anew for every batch.
_ADD_TO_TALLY = sql.text(
    """INSERT INTO tallies (hour, model, spam, action, withheld, messages)
    VALUES (:hour, :model, :spam, :action, :withheld, :messages)
    ON CONFLICT (hour, model, spam, action, withheld)
    DO UPDATE SET messages = tallies.messages + excluded.messages"""
)


def write(database: Database, batch: Sequence[Verdict]) -> None:
    """Write those of these verdicts that the ledger doesn't have yet."""
    if not batch:
        return
    with database.writing() as connection:
        if not (new := _not_yet_written(connection, batch)):
            return
        key = database.key
        database.append(connection, schema.verdicts, [_row(verdict, key) for verdict in new])
        named = [
            (schema.hour_of(verdict.time), search_keys.number(key, name), verdict.id)
            for verdict in new
            for name in verdict.names
        ]
        database.append(connection, schema.names, named)
        summaries = [
            (verdict.id, summary.encrypt(verdict.summary, key, verdict.id))
            for verdict in new
            if verdict.summary
        ]
        database.append(connection, schema.summaries, summaries)
        _tally(connection, new)
        expiry.note_days(database, connection, (verdict.time for verdict in new))
        chief_reasons.tally(connection, new)


def _not_yet_written(connection: sql.Connection, batch: Sequence[Verdict]) -> Sequence[Verdict]:
    """The batch, less any verdicts that were written just before a crash or a failure.

    Those are always at its start, so if the first verdict is new, the rest aren't looked up.
    """
    if connection.scalar(_IDS_BETWEEN, {"first": batch[0].id, "last": batch[0].id}) is None:
        return batch
    ids = [verdict.id for verdict in batch]
    written = set(connection.scalars(_IDS_BETWEEN, {"first": min(ids), "last": max(ids)}))
    return [verdict for verdict in batch if verdict.id not in written]


def _row(verdict: Verdict, key: bytes) -> tuple[object, ...]:
    """The verdict as a row, in the order of the table's columns."""
    auditable = verdict.spam and verdict.action not in UNDELIVERED and verdict.model != POLICY
    # A would-be reject was spared only with its probability. Scaling its rank by that gives every
    # flagged message, delivered or not, the same chance of being at the front.
    rank = id_chance(verdict.id) * verdict.audit_probability if auditable else None
    return (
        verdict.id,
        verdict.queue_id,
        verdict.time,
        verdict.score,
        verdict.spam,
        verdict.action,
        verdict.model,
        keyed(key, verdict.digest),
        verdict.audit_probability,
        rank,
        seal(verdict.facts, key, verdict.id) or None,
        verdict.checks,
        *msgspec.structs.astuple(verdict.grounds),
        *search_bits.of_summary(key, verdict.summary),
    )


def _tally(connection: sql.Connection, batch: Sequence[Verdict]) -> None:
    """Add a batch to the hourly counts."""
    groups = Counter(
        (schema.hour_of(v.time), v.model, v.spam, v.action, v.spam and v.audit_probability < 1)
        for v in batch
    )
    fields = schema.tallies.columns.keys()
    # In one order on every host, or two of them could deadlock.
    rows = [dict(zip(fields, (*key, count), strict=True)) for key, count in sorted(groups.items())]
    connection.execute(_ADD_TO_TALLY, rows)


def recorded_facts(
    database: Database, connection: sql.Connection, claims: Sequence[tuple[str, bytes]]
) -> list[Facts | None]:
    """The facts for each id and body, or None unless that body was scanned under that id."""
    table = schema.verdicts
    query = sql.select(table.c.id, table.c.digest, table.c.facts).where(table.c.facts.is_not(None))
    found = connection.execute(query.where(table.c.id.in_([claim[0] for claim in claims])))
    rows = {row.id: row for row in found}

    def unsealed(verdict_id: str, body: bytes) -> Facts | None:
        digest, secret = digest_and_secret(body)
        row = rows.get(verdict_id)
        if row is None or row.digest != keyed(database.key, digest):
            return None
        text = seal(seal(row.facts, database.key, verdict_id), secret, verdict_id)
        return msgspec.json.decode(text, type=Facts)

    return [unsealed(*claim) for claim in claims]


def _delete(connection: sql.Connection, chosen: sql.Select[tuple[str]]) -> int:
    """Delete a run of verdicts with all that is kept about them, and count them."""
    table, named = schema.verdicts, schema.names
    deletion = table.delete().where(table.c.id.in_(chosen)).returning(table.c.id, table.c.time)
    if gone := connection.execute(deletion).all():
        ids, hours = [row.id for row in gone], [schema.hour_of(row.time) for row in gone]
        in_hours = named.delete().where(named.c.hour.between(min(hours), max(hours)))
        others = (schema.summaries, schema.released, schema.notified)
        for rows in (in_hours, *(other.delete() for other in others)):
            connection.execute(rows.where(rows.table.c.id >= min(ids), rows.table.c.id <= max(ids)))
    return len(gone)


def prune(database: Database) -> bool:
    """Delete expired verdicts and counts. Return whether more are left to delete."""
    settings, ids, room = database.settings, schema.verdicts.c.id, PRUNED_AT_ONCE
    with database.writing() as connection:
        expiry.note_days(database, connection, [time.time()])
    with database.writing() as connection:
        for start, end in expiry.expired(connection, settings.retention_days):
            old = sql.select(ids).where(ids >= first_id(start), ids < first_id(end))
            old = old.order_by(ids).limit(room).with_for_update(skip_locked=True)
            room -= _delete(connection, old)
        for span in expiry.expired(connection, max(settings.retention_days, settings.figure_days)):
            first, last = map(schema.hour_of, span)
            for table in (schema.tallies, schema.reason_tallies, schema.audits):
                connection.execute(table.delete().where(table.c.hour >= first, table.c.hour < last))
    return not room
