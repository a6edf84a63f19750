"""Reports: taking them from the spool, joining them to verdicts, and giving them out for training.

A report is matched when the ledger has a verdict with its id and the digest of its body. Taking
the same report in twice changes nothing, so a file is removed only after its transaction.
"""

import hashlib
import logging
import pwd
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import sqlalchemy as sql

from baleen_core.message.header import Fields, split
from baleen_core.store import marks
from baleen_core.store.directory import locked
from baleen_core.store.ledger import expiry, quota, schema, uploads
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.digest import keyed, text_digest
from baleen_core.store.ledger.excerpt import excerpt
from baleen_core.store.ledger.queue import SETTLE_SECONDS, claimed_id, id_time
from baleen_core.store.ledger.schema import mail, reports, verdicts
from baleen_core.store.spool import DamagedReport, Report, Spool, is_for_wanted_mail, read_report
from baleen_core.terminal import printable

TAKEN_AT_ONCE = 200
CLOCK_SKEW_SECONDS = 60  # between the hosts of a fleet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReportedMail:
    """A message with the label that training should use."""

    message: bytes  # the key of its text in the ledger
    spam: bool
    reporter: str
    time: float
    matched: bool
    for_everyone: bool = False  # a second user, the administrator or the only user says so
    raw: bytes = b""  # empty until `with_texts` has read it


@dataclass(frozen=True)
class Label:
    """What one reporter says of one message."""

    raw: bytes
    spam: bool
    reporter: str
    time: float
    audited: bool = False
    uploaded: bool = False
    withdrawn: bool = False  # It takes back a report that turned out to be part of a migration.
    bulk: bool = False  # It is only for training, and memory leaves it out.
    rewritten: bool = False  # as `Details` has it


class Intake(NamedTuple):
    """How many reports were taken from the spool, and how many still wait."""

    taken: int
    left: int


class _Outcome(NamedTuple):
    about: tuple[str, str, bytes]  # the key of its row
    verdict: str  # "spam", "ham" or "unmatched"
    changed: bool  # It is the reporter's first label for the message, or a different one.
    text: bytes  # as much of the message as was kept


def take_in(
    database: Database,
    act: Callable[[sql.Connection, Sequence[Label]], None],
    *,
    patient: bool = False,
) -> Intake:
    """Move a batch of reports into the ledger, and `act` on them in the same transaction.

    If `patient`, as after an outage, every report whose verdict is unknown stays in the spool.
    """
    spool = Spool(database.state_dir)
    if not spool.waiting():
        return Intake(0, 0)
    with locked(database.state_dir / "spool.lock"):
        waiting = spool.waiting()
        with database.writing() as connection:
            done, labels = _take_batch(database, connection, waiting, patient)
            if labels:
                act(connection, labels)
        for path in done:
            path.unlink(missing_ok=True)
    return Intake(len(done), len(waiting) - len(done))


def _take_batch(
    database: Database, connection: sql.Connection, waiting: Sequence[Path], patient: bool
) -> tuple[list[Path], list[Label]]:
    """Store some reports. Return the files that are done with, and the labels for memory."""
    done: list[Path] = []
    labels: list[Label] = []
    changes = {}
    for path in waiting:
        if len(done) == TAKEN_AT_ONCE:
            break
        try:
            report = read_report(path)
        except (DamagedReport, FileNotFoundError) as error:
            log.warning("discarding %s: %s", printable(str(path)), printable(str(error)))
            done.append(path)
            continue
        label = _label(database, report)
        if _is_early(connection, label, patient):
            continue
        done.append(path)
        if not label.spam and not is_for_wanted_mail(report.details.moved_to):
            continue
        if marks.is_digest(label.raw, marks.key_from(database.key)):
            continue
        if label.uploaded and (kind := _upload_kind(database, connection, label)) != "move":
            undone = uploads.undo(database, connection, label.reporter) if kind else []
            labels += (replace(label, raw=raw, withdrawn=True) for raw in undone)
            continue
        outcome = store(database, connection, label)
        labels.append(replace(label, raw=outcome.text))
        if outcome.changed:
            changes[outcome.about] = (outcome.verdict, "spam" if label.spam else "ham")
    for reporter in sorted({label.reporter for label in labels}):
        quota.enforce(database, connection, reporter)
    _count(database, connection, Counter(changes.values()))
    return done, labels


def _label(database: Database, report: Report) -> Label:
    """Turn a report into a label. Only an account that acts for others may name the reporter."""
    try:
        account = pwd.getpwuid(report.uid).pw_name
    except KeyError:
        account = f"uid {report.uid}"
    trusted = {0, database.state_dir.stat().st_uid, *database.settings.mail_users}
    is_trusted, details = not trusted.isdisjoint({account, report.uid}), report.details
    reporter = printable(details.reporter.lower()) or account
    if reporter != account and not is_trusted:
        log.warning("%s is not in ledger.mail_users, so its report counts as its own", account)
        reporter = account
    return Label(
        report.raw,
        details.spam,
        database.storable(reporter),
        details.time,
        uploaded=details.uploaded,
        bulk=details.bulk,
        rewritten=details.rewritten and is_trusted,
    )


def _is_early(connection: sql.Connection, label: Label, patient: bool) -> bool:
    """Whether a report should wait, because its verdict may still be on its way."""
    verdict_id = claimed_id(split(label.raw)[0])
    if not verdict_id or not (patient or abs(time.time() - id_time(verdict_id)) < SETTLE_SECONDS):
        return False
    return connection.scalar(sql.select(verdicts.c.id).where(verdicts.c.id == verdict_id)) is None


def _upload_kind(
    database: Database, connection: sql.Connection, label: Label
) -> Literal["move", "migration", ""]:
    """Count an upload, and tell what it is. It is "" if it corrects nothing."""
    fields, body = split(label.raw)
    verdict = _verdict(connection, claimed_id(fields), keyed(database.key, text_digest(body)))
    if verdict is None:
        return ""
    corrects = uploads.corrects(connection, verdict, label.reporter, spam=label.spam)
    kind = ("misses" if label.spam else "rescues") if corrects else "unchanged"
    if uploads.is_migration(database, connection, label.reporter, label.time, kind):
        return "migration"
    return "move" if corrects else ""


def _verdict(connection: sql.Connection, verdict_id: str, digest: bytes) -> sql.Row[Any] | None:
    same = (verdicts.c.id == verdict_id, verdicts.c.digest == digest)
    return connection.execute(verdicts.select().where(*same)).first()


def store(database: Database, connection: sql.Connection, label: Label) -> _Outcome:
    """Keep a label and its message, unless the reporter has since said otherwise."""
    fields, body = split(label.raw)
    verdict_id, body_digest = claimed_id(fields), text_digest(body)
    message = keyed(database.key, fingerprint(fields, body_digest))
    digest = keyed(database.key, body_digest) if verdict_id else message
    if label.rewritten:
        scanned = sql.select(verdicts.c.digest).where(verdicts.c.id == verdict_id)
        digest = connection.scalar(scanned) or digest
    verdict, text = _verdict(connection, verdict_id, digest), excerpt(label.raw)
    row = {"reporter": label.reporter, "claimed_id": verdict_id, "digest": digest}
    row_values = {**row, "message": message, "spam": label.spam, "time": label.time}
    if verdict is not None:
        row_values |= _joined(verdict.spam, verdict.model, verdict.time)
    row_values |= {"audited": label.audited, "uploaded": label.uploaded}
    row_values["size"] = max(len(text), schema.MIN_REPORT_SIZE)
    changed = _keep_label(database, connection, row_values, label.time)
    _keep_mail(database, connection, message, text, label.time)
    expiry.note_days(database, connection, [label.time])
    outcome = "unmatched" if verdict is None else "spam" if verdict.spam else "ham"
    return _Outcome((label.reporter, verdict_id, digest), outcome, changed, text)


def fingerprint(fields: Fields, body_digest: bytes) -> bytes:
    """A digest of From, Subject and body, which all copies share whatever their ids."""
    first = dict(reversed(fields))
    digests = [text_digest(first.get(name, b"")) for name in (b"from", b"subject")]
    return hashlib.sha256(b"".join([*digests, body_digest])).digest()


def _joined(spam: bool, model: str, scanned: float) -> dict[str, object]:
    return {"flagged": spam, "model": model, "hour": schema.hour_of(scanned)}


def _is_superseded(stamp: sql.Column[float], moment: float) -> sql.ColumnElement[bool]:
    """The condition that a stored time gives way to `moment`.

    A time in the future does too: it is a wrong clock's, and would outrank all later reports.
    """
    return sql.or_(stamp <= moment, stamp > time.time() + CLOCK_SKEW_SECONDS)


def _keep_label(
    database: Database, connection: sql.Connection, row: dict[str, object], moment: float
) -> bool:
    """Store a label. Return whether it is the reporter's first for the message, or a change."""
    insert = database.insert(reports).values(row).on_conflict_do_nothing()
    if connection.execute(insert.returning(reports.c.spam)).first():
        return True
    same = [column == row[column.name] for column in reports.primary_key]
    older = reports.update().where(*same, _is_superseded(reports.c.time, moment)).values(row)
    changed = connection.execute(older.where(reports.c.spam != row["spam"])).rowcount
    connection.execute(older)
    return changed > 0


def _keep_mail(
    database: Database, connection: sql.Connection, message: bytes, text: bytes, moment: float
) -> None:
    insert = database.insert(mail).values(message=message, time=moment, raw=text)
    renew = insert.on_conflict_do_update(
        index_elements=mail.primary_key,
        set_={"time": moment},
        where=_is_superseded(mail.c.time, moment),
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
    settings = database.settings
    lifetimes = (
        (mail.c.time, settings.report_days),
        (reports.c.time, max(settings.report_days, settings.window_days + 1)),
        (schema.uploads.c.last, 1),
    )
    with database.writing() as connection:
        for stamp, days in lifetimes:
            for start, end in expiry.expired(connection, days):
                connection.execute(stamp.table.delete().where(stamp >= start, stamp < end))
    Spool(database.state_dir).sweep()


def reported_mail(
    database: Database, for_all: Callable[[set[str]], set[str]]
) -> list[ReportedMail]:
    """Return each reported message once, oldest first, and as yet without its text.

    Among the reporters' last labels, ham wins. `for_all` picks the reporters whose report holds
    for everyone.
    """
    with database.reading() as connection:
        with_text = reports.select().join(mail, mail.c.message == reports.c.message)
        rows = connection.execute(with_text.order_by(reports.c.time)).all()
        last = {(row.message, row.reporter): row for row in rows}
        by_precedence = sorted(last.values(), key=lambda row: (not row.spam, -row.time))
        chosen = {row.message: row for row in by_precedence}
        trusted = for_all({row.reporter for row in rows})
        votes: Counter[bytes] = Counter()  # Two make a label hold for everyone.
        for report in last.values():
            votes[report.message] += 1 + (report.audited or report.reporter in trusted)
        matched = {row.message for row in rows if row.hour is not None}
    found = [
        ReportedMail(key, row.spam, row.reporter, row.time, key in matched, votes[key] > 1)
        for key, row in chosen.items()
    ]
    return sorted(found, key=lambda reported: (reported.time, reported.message))


def with_texts(database: Database, reported: Sequence[ReportedMail]) -> list[ReportedMail]:
    """Return these messages with their texts, leaving out any that have expired meanwhile."""
    wanted = mail.c.message.in_([one.message for one in reported])
    # Release 0.1.0 kept messages whole, so they come one at a time, and are cut here.
    query = sql.select(mail.c.message, mail.c.raw).where(wanted).execution_options(yield_per=1)
    with database.reading() as connection:
        texts = {message: excerpt(raw) for message, raw in connection.execute(query)}
    return [replace(one, raw=texts[one.message]) for one in reported if one.message in texts]
