"""Counting the window. Mail belongs to it by the hour of its scan, whenever it was reported."""

import time

import sqlalchemy as sql

from baleen_core.store.ledger import schema
from baleen_core.store.ledger.counts import Counts, Window
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.queue import POLICY, WITH_MEMORY
from baleen_core.store.ledger.schema import audits, feedback, reports, tallies


def first_hour(database: Database) -> int:
    return schema.hour_of(time.time() - database.settings.window_days * schema.DAY_SECONDS)


def count_window(database: Database) -> Window:
    window, start = Window(database.settings.window_days), first_hour(database)
    with database.reading() as connection:
        _add_verdicts(connection, window, start)
        _add_reports(connection, window, start)
        _add_audits(connection, window, start)
        unmatched = sql.select(sql.func.count()).where(
            reports.c.hour.is_(None),
            ~reports.c.audited,
            reports.c.time >= start * schema.HOUR_SECONDS,
        )
        window.unmatched = connection.execute(unmatched).scalar_one()
    return window


def count_feedback(database: Database) -> dict[str, dict[str, int]]:
    """Return the labels ever taken in on this host, by verdict and label."""
    counts: dict[str, dict[str, int]] = {}
    with database.reading() as connection:
        for row in connection.execute(feedback.select().where(feedback.c.host == database.host)):
            counts.setdefault(row.verdict, {})[row.label] = row.labels
    return counts


def _parts(window: Window, decider: str) -> list[Counts]:
    own = window.models.setdefault(decider.removesuffix(WITH_MEMORY), Counts())
    return [window.total, own, *[window.changed] * decider.endswith(WITH_MEMORY)]


def _add_verdicts(connection: sql.Connection, window: Window, start: int) -> None:
    kinds = (tallies.c.model, tallies.c.spam, tallies.c.action, tallies.c.withheld)
    query = sql.select(*kinds, sql.cast(sql.func.sum(tallies.c.messages), sql.BigInteger))
    query = query.where(tallies.c.hour >= start).group_by(*kinds)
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


def _add_reports(connection: sql.Connection, window: Window, start: int) -> None:
    """Add the reported messages to the window's counts.

    A message counts once however many report it, and as ham if any of them says so.
    """
    wanted = sql.func.max(sql.case((reports.c.spam, 0), else_=1)).label("wanted")
    each = sql.select(reports.c.model, reports.c.flagged, wanted)
    each = each.where(reports.c.hour >= start, ~reports.c.audited)
    labelled = each.group_by(reports.c.claimed_id, reports.c.model, reports.c.flagged).subquery()
    kinds = (labelled.c.model, labelled.c.flagged, labelled.c.wanted)
    query = sql.select(*kinds, sql.func.count()).group_by(*kinds)
    for model, flagged, ham, messages in connection.execute(query):
        for counts in _parts(window, model):
            counts.reported += messages
            counts.rescued += messages if flagged and ham else 0
            counts.missed += messages if not flagged and not ham else 0


def _add_audits(connection: sql.Connection, window: Window, start: int) -> None:
    kinds = (audits.c.model, audits.c.withheld, audits.c.wanted)
    query = sql.select(*kinds, sql.func.count()).where(audits.c.hour >= start).group_by(*kinds)
    for model, withheld, wanted, messages in connection.execute(query):
        for counts in _parts(window, model):
            stratum = counts.withheld if withheld else counts.tagged
            if wanted is None:
                stratum.unreviewed += messages
            else:
                stratum.reviewed += messages
                stratum.wanted += messages if wanted else 0
