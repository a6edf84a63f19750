"""Counting verdicts, reports and audits over the last `ledger.window_days`, or over other hours.

Mail counts by the hour of its scan, not of its report.
"""

import math
import time

import sqlalchemy as sql

from baleen_core.days import DAY_SECONDS
from baleen_core.store.ledger import schema
from baleen_core.store.ledger.counts import Counts, Window
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.queue import POLICY, WITH_MEMORY
from baleen_core.store.ledger.schema import audits, feedback, reports, tallies

_LAST_HOUR = 2**31 - 1


def first_hour(database: Database) -> int:
    return schema.hour_of(time.time() - database.settings.window_days * DAY_SECONDS)


def count_window(database: Database) -> Window:
    with database.reading() as connection:
        window = count_hours(connection, range(first_hour(database), _LAST_HOUR))
    window.days = database.settings.window_days
    return window


def count_hours(connection: sql.Connection, hours: range) -> Window:
    window = Window(math.ceil(len(hours) / 24))
    _add_verdicts(connection, window, hours)
    _add_reports(connection, window, hours)
    _add_audits(connection, window, hours)
    unmatched = sql.select(sql.func.count()).where(
        reports.c.hour.is_(None),
        ~reports.c.audited,
        reports.c.time >= float(hours.start * schema.HOUR_SECONDS),
        reports.c.time < float(hours.stop * schema.HOUR_SECONDS),
    )
    window.unmatched = connection.execute(unmatched).scalar_one()
    return window


def first_known_hour(database: Database, connection: sql.Connection) -> int | None:
    """The hour from which the ledger has both counts and reports, or None if it has no counts."""
    kept = schema.hour_of(time.time() - database.settings.figure_days * DAY_SECONDS)
    first = connection.scalar(sql.select(sql.func.min(tallies.c.hour)))
    return None if first is None else max(first, kept)


def count_feedback(database: Database) -> dict[str, dict[str, int]]:
    """Return the labels ever taken in on this host, by verdict and label."""
    counts: dict[str, dict[str, int]] = {}
    with database.reading() as connection:
        for row in connection.execute(feedback.select().where(feedback.c.host == database.host)):
            counts.setdefault(row.verdict, {})[row.label] = row.labels
    return counts


def _within(table: sql.Table, hours: range) -> sql.ColumnElement[bool]:
    return table.c.hour.between(hours.start, hours.stop - 1)


def _parts(window: Window, decider: str) -> list[Counts]:
    """The counts that a verdict adds to: the total, its model's, and memory's if that decided."""
    own = window.models.setdefault(decider.removesuffix(WITH_MEMORY), Counts())
    return [window.total, own, *[window.changed] * decider.endswith(WITH_MEMORY)]


def _add_verdicts(connection: sql.Connection, window: Window, hours: range) -> None:
    kinds = (tallies.c.model, tallies.c.spam, tallies.c.action, tallies.c.withheld)
    query = sql.select(*kinds, sql.cast(sql.func.sum(tallies.c.messages), sql.BigInteger))
    query = query.where(_within(tallies, hours)).group_by(*kinds)
    query = query.order_by(sql.func.min(tallies.c.hour), tallies.c.model)
    for model, spam, action, withheld, messages in connection.execute(query):
        for counts in _parts(window, model):
            if spam and model == POLICY:
                counts.listed += messages
            elif spam:
                (counts.withheld if withheld else counts.tagged).messages += messages
            else:
                counts.passed += messages
            counts.rejected += messages if action == "reject" else 0
            counts.quarantined += messages if action == "quarantine" else 0


def _add_reports(connection: sql.Connection, window: Window, hours: range) -> None:
    """Add the reported messages to the window's counts.

    A message counts once however many report it, and as ham if any of them says so.
    """
    wanted = sql.func.max(sql.case((reports.c.spam, 0), else_=1)).label("wanted")
    each = sql.select(reports.c.model, reports.c.flagged, wanted)
    each = each.where(_within(reports, hours), ~reports.c.audited)
    labelled = each.group_by(reports.c.claimed_id, reports.c.model, reports.c.flagged).subquery()
    kinds = (labelled.c.model, labelled.c.flagged, labelled.c.wanted)
    query = sql.select(*kinds, sql.func.count()).group_by(*kinds)
    for model, flagged, ham, messages in connection.execute(query):
        for counts in _parts(window, model):
            counts.reported += messages
            counts.rescued += messages if flagged and ham else 0
            counts.missed += messages if not flagged and not ham else 0


def _add_audits(connection: sql.Connection, window: Window, hours: range) -> None:
    kinds = (audits.c.model, audits.c.withheld, audits.c.wanted)
    query = sql.select(*kinds, sql.func.count()).where(_within(audits, hours)).group_by(*kinds)
    for model, withheld, wanted, messages in connection.execute(query):
        for counts in _parts(window, model):
            stratum = counts.withheld if withheld else counts.tagged
            if wanted is None:
                stratum.unreviewed += messages
            else:
                stratum.reviewed += messages
                stratum.wanted += messages if wanted else 0
