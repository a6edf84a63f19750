"""Finding verdicts, newest first, each as it was given and with the reports that followed."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import sqlalchemy as sql

from baleen_core.model import reasons
from baleen_core.store.ledger import history, schema, search_keys
from baleen_core.store.ledger.database import Database, in_batches
from baleen_core.store.ledger.queue import POLICY, WITH_MEMORY, first_id, id_time
from baleen_core.store.ledger.schema import released, reports, tallies, verdicts
from baleen_core.store.ledger.summary import Summary, decrypt


class LaterReport(NamedTuple):
    time: float
    reporter: str
    spam: bool
    audited: bool


class Given(NamedTuple):
    """A recorded verdict, with its reports. What release 0.1.0 didn't record is None."""

    id: str
    queue_id: str
    time: float
    score: float
    required: float | None
    spam: bool
    action: str
    model: str | None  # that scored it, even if it was overruled
    decided_by: str  # "model", "memory" or "policy"
    checks: str | None  # empty if the sender wasn't verified
    reasons: list[reasons.Reason] | None
    reports: list[LaterReport]
    digest: bytes
    released: float | None  # when it was taken out of quarantine
    summary: Summary | None


class Wanted(NamedTuple):
    """What to search for: an id, a queue id, one of `search_keys`, or an address or a domain."""

    id: str = ""
    queue_id: str = ""
    name: bytes = b""
    party: str = ""  # as `search_keys.normal` gives it


def find(database: Database, wanted: Wanted, since: float, most: int) -> list[Given]:
    """The newest verdicts since that time that match, up to `most`."""
    with database.reading() as connection:
        ids: set[str] = set()
        for column, value in ((verdicts.c.id, wanted.id), (verdicts.c.queue_id, wanted.queue_id)):
            if value:
                query = sql.select(verdicts.c.id).where(column == value, verdicts.c.time >= since)
                ids.update(connection.scalars(query))
        if wanted.party and not ids:
            parties = history.Filter(since=since, parties=frozenset([wanted.party]))
            with contextlib.closing(history.entries(connection, database.key, parties)) as mail:
                ids.update(entry.id for entry in islice(mail, most))
        if wanted.name:
            ids.update(_by_name(database, connection, wanted.name, since, most))
        found = [
            given
            for some in in_batches(sorted(ids))
            for given in _given(connection, database.key, some)
            if given.time >= since
        ]
    return sorted(found, key=lambda given: -given.time)[:most]


def _by_name(
    database: Database, connection: sql.Connection, name: bytes, since: float, most: int
) -> list[str]:
    """Look in each hour that had mail, from the newest back, until there are enough."""
    table, hour = schema.names, tallies.c.hour
    in_use = sql.select(hour).distinct().where(hour >= schema.hour_of(since)).order_by(hour.desc())
    named = sql.select(table.c.id).where(table.c.name == search_keys.number(database.key, name))
    newest = named.order_by(table.c.hour.desc(), table.c.id.desc())
    ids: list[str] = []
    for hours in in_batches(connection.scalars(in_use).all()):
        ids += connection.scalars(newest.where(table.c.hour.in_(hours)).limit(most - len(ids)))
        if len(ids) == most:  # Ids are in order only to the second, so take all of the last one.
            second = id_time(ids[-1])
            near = table.c.hour.in_([schema.hour_of(second), schema.hour_of(second) + 1])
            rest = named.where(near, table.c.id >= first_id(second), table.c.id < ids[-1])
            return [*ids, *connection.scalars(rest)]
    return ids


def _given(connection: sql.Connection, key: bytes, ids: Sequence[str]) -> Iterator[Given]:
    later = defaultdict(list)
    about = reports.select().where(reports.c.claimed_id.in_(ids)).order_by(reports.c.time)
    for row in connection.execute(about):
        report = LaterReport(row.time, row.reporter, row.spam, row.audited)
        later[row.claimed_id, row.digest].append(report)
    more = (released.c.time.label("released"), history.SEALED.label("sealed"))
    query = sql.select(verdicts, *more).where(verdicts.c.id.in_(ids))
    for row in connection.execute(query.outerjoin(released, released.c.id == verdicts.c.id)):
        model = row.model.removesuffix(WITH_MEMORY)
        yield Given(
            id=row.id,
            queue_id=row.queue_id,
            time=row.time,
            score=row.score,
            required=row.required,
            spam=row.spam,
            action=row.action,
            model=row.overruled if model == POLICY else model,
            decided_by=POLICY if model == POLICY else "model" if model == row.model else "memory",
            checks=row.checks,
            reasons=None if row.reasons is None else reasons.read(row.reasons),
            reports=later[row.id, row.digest],
            digest=row.digest,
            released=row.released,
            summary=decrypt(row.sealed, key, row.id),
        )
