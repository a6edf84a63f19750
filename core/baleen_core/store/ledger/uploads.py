"""Telling a move from a migration, when an IMAP client uploads mail in place of moving it.

An upload doesn't say where the message was. So it is a report only if it contradicts the place
that we know: the user's last label, or else the verdict. A migration still contradicts us where
the old server filed nothing in Junk. It is known by uploading many messages that correct nothing
as well, and then none of its uploads count.
"""

from typing import Any

import sqlalchemy as sql

from baleen_core.store.ledger import quota
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.schema import mail, reports, uploads

PAUSE_SECONDS = 600  # A longer one ends a run of uploads.
# A run is a migration once it has more than so many that correct nothing, and of either label.
MAX_UNCHANGED = 20
MAX_RESCUES = 5
MAX_MISSES = 50


def corrects(
    connection: sql.Connection, verdict: sql.Row[Any], reporter: str, *, spam: bool
) -> bool:
    """Tell whether the upload of a scanned message goes against where this user had it."""
    own = (reports.c.reporter == reporter, reports.c.claimed_id == verdict.id)
    said = connection.scalar(
        sql.select(reports.c.spam).where(*own, reports.c.digest == verdict.digest)
    )
    if said is not None:
        return bool(said != spam)
    # Mail that was only observed lies wherever the site's other filter put it.
    return bool(verdict.spam != spam and verdict.action != "observe")


def is_migration(
    database: Database, connection: sql.Connection, reporter: str, moment: float, kind: str
) -> bool:
    """Count an upload, and tell whether the reporter's run of uploads looks like a migration.

    `kind` is "unchanged", "rescues" or "misses".
    """
    own = uploads.c.reporter == reporter
    going_on = sql.func.abs(uploads.c.last - moment) < PAUSE_SECONDS
    found = connection.execute(uploads.select().where(own, going_on)).first()
    run: dict[str, Any] = {"first": moment, "unchanged": 0, "rescues": 0, "misses": 0}
    run |= found._asdict() if found else {}
    run |= {"reporter": reporter, "last": moment, kind: run[kind] + 1}
    insert = database.insert(uploads).values(run)
    connection.execute(insert.on_conflict_do_update(index_elements=uploads.primary_key, set_=run))
    many = run["rescues"] > MAX_RESCUES or run["misses"] > MAX_MISSES
    return bool(many and run["unchanged"] > MAX_UNCHANGED)


def undo(database: Database, connection: sql.Connection, reporter: str) -> list[bytes]:
    """Delete the reports that this user's present run of uploads made. Return their mail."""
    first = sql.select(uploads.c.first).where(uploads.c.reporter == reporter).scalar_subquery()
    made = (reports.c.reporter == reporter, reports.c.uploaded, reports.c.time >= first)
    held = sql.select(mail.c.raw).where(mail.c.message == reports.c.message, *made)
    texts = list(connection.scalars(held))
    undone = connection.execute(reports.delete().where(*made).returning(reports.c.message))
    quota.drop_unheld(connection, undone.all())
    return texts
