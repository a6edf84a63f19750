"""Reports: taking them from the spool, joining them to verdicts, and giving them out for training.

A report is matched when the ledger has a verdict with its id and the digest of its body. Taking
the same report in twice changes nothing, so a file is removed only after its transaction.
"""

import hashlib
import logging
import pwd
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sql

from baleen_core.ledger import schema
from baleen_core.ledger.database import Database
from baleen_core.ledger.digest import keyed, text_digest
from baleen_core.ledger.queue import SETTLE_SECONDS, claimed_id, id_time
from baleen_core.ledger.schema import mail, reports, verdicts
from baleen_core.message.header import Fields, split
from baleen_core.state.directory import locked
from baleen_core.state.spool import DamagedReport, Report, Spool, read_report
from baleen_core.terminal import printable

TAKEN_AT_ONCE = 200

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReportedMail:
    """A message with the label that training should use."""

    raw: bytes
    spam: bool
    reporter: str
    time: float
    matched: bool


@dataclass(frozen=True)
class Label:
    """What one reporter says of one message."""

    raw: bytes
    spam: bool
    reporter: str
    time: float
    audited: bool = False


class Intake(NamedTuple):
    taken: int
    left: int


class _Outcome(NamedTuple):
    about: tuple[str, str, bytes]
    verdict: str
    changed: bool


def take_in(database: Database, *, patient: bool = False) -> Intake:
    """Move a batch of reports into the ledger. If `patient`, leave all whose verdict is unknown."""
    spool = Spool(database.state_dir)
    if not spool.waiting():
        return Intake(0, 0)
    with locked(database.state_dir / "spool.lock"):
        waiting = spool.waiting()
        with database.writing() as connection:
            done = _take_batch(database, connection, waiting, patient)
        for path in done:
            path.unlink(missing_ok=True)
    return Intake(len(done), len(waiting) - len(done))


def _take_batch(
    database: Database, connection: sql.Connection, waiting: Sequence[Path], patient: bool
) -> list[Path]:
    done: list[Path] = []
    changes = {}
    for path in waiting:
        if len(done) == TAKEN_AT_ONCE:
            break
        try:
            label = _label(database, read_report(path))
        except (DamagedReport, FileNotFoundError) as error:
            log.warning("discarding %s: %s", printable(str(path)), printable(str(error)))
            done.append(path)
            continue
        if _is_early(connection, label, patient):
            continue
        outcome = store(database, connection, label)
        if outcome.changed:
            changes[outcome.about] = (outcome.verdict, "spam" if label.spam else "ham")
        done.append(path)
    _count(database, connection, Counter(changes.values()))
    return done


def _label(database: Database, report: Report) -> Label:
    """Believe the reporter's name only from an account that acts for others."""
    try:
        account = pwd.getpwuid(report.uid).pw_name
    except KeyError:
        account = f"uid {report.uid}"
    trusted = {0, database.state_dir.stat().st_uid, *database.settings.mail_users}
    reporter = printable(report.slip.reporter.lower()) or account
    if reporter != account and trusted.isdisjoint({account, report.uid}):
        log.warning("%s is not in ledger.mail_users, so its report counts as its own", account)
        reporter = account
    return Label(report.raw, report.slip.spam, reporter, min(report.slip.time, time.time()))


def _is_early(connection: sql.Connection, label: Label, patient: bool) -> bool:
    verdict_id = claimed_id(split(label.raw)[0])
    if not verdict_id or not (patient or abs(time.time() - id_time(verdict_id)) < SETTLE_SECONDS):
        return False
    return connection.scalar(sql.select(verdicts.c.id).where(verdicts.c.id == verdict_id)) is None


def store(database: Database, connection: sql.Connection, label: Label) -> _Outcome:
    """Keep a label and its message, unless the reporter has since said otherwise."""
    fields, body = split(label.raw)
    verdict_id, body_digest = claimed_id(fields), text_digest(body)
    message = keyed(database.key, _fingerprint(fields, body_digest))
    digest = keyed(database.key, body_digest) if verdict_id else message
    same = sql.and_(verdicts.c.id == verdict_id, verdicts.c.digest == digest)
    verdict = connection.execute(verdicts.select().where(same)).first()
    row = {"reporter": label.reporter, "claimed_id": verdict_id, "digest": digest}
    row_values = {**row, "message": message, "spam": label.spam, "time": label.time}
    if verdict is not None:
        row_values |= _joined(verdict.spam, verdict.model, verdict.time)
    changed = _keep_label(database, connection, {**row_values, "audited": label.audited})
    _keep_mail(database, connection, message, label)
    outcome = "unmatched" if verdict is None else "spam" if verdict.spam else "ham"
    return _Outcome((label.reporter, verdict_id, digest), outcome, changed)


def _fingerprint(fields: Fields, body_digest: bytes) -> bytes:
    """Tell messages apart by what their sender wrote, whatever id each copy was given."""
    first = dict(reversed(fields))
    digests = [text_digest(first.get(name, b"")) for name in (b"from", b"subject")]
    return hashlib.sha256(b"".join([*digests, body_digest])).digest()


def _joined(spam: bool, model: str, scanned: float) -> dict[str, object]:
    return {"flagged": spam, "model": model, "hour": schema.hour_of(scanned)}


def _keep_label(database: Database, connection: sql.Connection, row: dict[str, object]) -> bool:
    """Return whether this is the reporter's first label for the message, or a change of mind."""
    insert = database.insert(reports).values(row).on_conflict_do_nothing()
    if connection.execute(insert.returning(reports.c.spam)).first():
        return True
    same = [column == row[column.name] for column in reports.primary_key]
    older = reports.update().where(*same, reports.c.time <= row["time"]).values(row)
    changed = connection.execute(older.where(reports.c.spam != row["spam"])).rowcount
    connection.execute(older)
    return changed > 0


def _keep_mail(
    database: Database, connection: sql.Connection, message: bytes, label: Label
) -> None:
    insert = database.insert(mail).values(message=message, time=label.time, raw=label.raw)
    renew = insert.on_conflict_do_update(
        index_elements=mail.primary_key, set_={"time": label.time}, where=mail.c.time < label.time
    )
    connection.execute(renew)


def _count(
    database: Database, connection: sql.Connection, changes: Counter[tuple[str, str]]
) -> None:
    table = schema.feedback
    for (verdict, label), count in changes.items():
        row = {"host": database.host, "verdict": verdict, "label": label, "labels": count}
        insert = database.insert(table).values(row)
        added = {"labels": table.c.labels + count}
        connection.execute(
            insert.on_conflict_do_update(index_elements=table.primary_key, set_=added)
        )


def match_late(database: Database) -> None:
    """Join the reports that came before their verdict, as they can after an outage."""
    same = sql.and_(verdicts.c.id == reports.c.claimed_id, verdicts.c.digest == reports.c.digest)
    unmatched = reports.c.hour.is_(None)
    late = sql.select(verdicts).join(reports, same).where(unmatched).order_by(verdicts.c.id)
    with database.reading() as connection:
        found = connection.execute(late).all()
    for verdict in found:
        of_verdict = (reports.c.claimed_id == verdict.id, reports.c.digest == verdict.digest)
        joined = _joined(verdict.spam, verdict.model, verdict.time)
        with database.writing() as connection:
            connection.execute(reports.update().where(unmatched, *of_verdict).values(joined))


def prune(database: Database) -> None:
    """Delete expired text, and the labels that no rate needs any more."""
    settings, now = database.settings, time.time()
    text_cutoff = now - settings.report_days * schema.DAY_SECONDS
    label_cutoff = min(text_cutoff, now - (settings.window_days + 1) * schema.DAY_SECONDS)
    with database.writing() as connection:
        connection.execute(mail.delete().where(mail.c.time < text_cutoff))
        connection.execute(reports.delete().where(reports.c.time < label_cutoff))
    Spool(database.state_dir).sweep()


def reported_mail(database: Database) -> list[ReportedMail]:
    """Return each reported message once, oldest first. Among last labels, ham wins."""
    with database.reading() as connection:
        with_text = reports.select().join(mail, mail.c.message == reports.c.message)
        rows = connection.execute(with_text.order_by(reports.c.time)).all()
        last = {(row.message, row.reporter): row for row in rows}
        by_precedence = sorted(last.values(), key=lambda row: (not row.spam, -row.time))
        chosen = {row.message: row for row in by_precedence}
        matched = {row.message for row in rows if row.hour is not None}
        found = [
            ReportedMail(raw, row.spam, row.reporter, row.time, message in matched)
            for message, raw in connection.execute(sql.select(mail.c.message, mail.c.raw))
            if (row := chosen.get(message)) is not None
        ]
    return sorted(found, key=lambda reported: (reported.time, reported.raw))
