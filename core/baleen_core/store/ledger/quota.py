"""Keeping each reporter's mail within `ledger.reporter_megabytes`. The oldest makes room.

Ham and spam have that much each, so that a flood of spam reports can't push out the rescues. A
label that was matched to a verdict outlives its text, so the rates lose nothing.
"""

import logging
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql

from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.schema import mail, reports

log = logging.getLogger(__name__)


def enforce(database: Database, connection: sql.Connection, reporter: str) -> None:
    """Delete the reporter's oldest mail, as far as it is over the quota."""
    newest_first = (reports.c.time.desc(), reports.c.claimed_id, reports.c.digest)
    used = sql.func.sum(reports.c.size).over(partition_by=reports.c.spam, order_by=newest_first)
    held = sql.select(reports, used.label("used"))
    held = held.where(reports.c.reporter == reporter, reports.c.size > 0)
    rows = held.subquery()
    over = rows.select().where(rows.c.used > database.settings.reporter_megabytes << 20)
    if oldest := connection.execute(over).all():
        log.info("a reporter is over the quota, so %d old reports make room", len(oldest))
    for row in oldest:
        same = [column == getattr(row, column.name) for column in reports.primary_key]
        release = reports.delete() if row.hour is None else reports.update().values(size=0)
        connection.execute(release.where(*same))
    drop_unheld(connection, oldest)


def drop_unheld(connection: sql.Connection, released: Sequence[sql.Row[Any]]) -> None:
    """Delete the text of these reports, unless another report still holds it."""
    held = sql.exists().where(reports.c.message == mail.c.message, reports.c.size > 0)
    for row in released:
        connection.execute(mail.delete().where(mail.c.message == row.message, ~held))
