"""A record of each report that memory acted on, so that it can be listed and forgotten.

Memory holds only digests, and a report's text expires long before its effect. A record names the
sender and the users, so it is encrypted with the ledger's key.
"""

from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

import msgspec
import sqlalchemy as sql

from baleen_core.message.header import split
from baleen_core.store.ledger import expiry, schema
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.digest import (
    decrypt_with_nonce,
    encrypt_with_nonce,
    keyed,
    text_digest,
)
from baleen_core.store.ledger.reports import Label, fingerprint
from baleen_core.store.ledger.schema import about, mail, remembered, reports

MAX_OF_A_REPORTER = 20_000  # Any local account may report, so none may fill the disk.

Content = TypeVar("Content")


class Record(NamedTuple, Generic[Content]):
    key: bytes
    time: float
    content: Content


def keep(
    database: Database,
    connection: sql.Connection,
    label: Label,
    content: msgspec.Struct,
    *,
    overwrite: bool = True,
) -> None:
    """Record a reporter's last report of a message."""
    fields, body = split(label.raw)
    key = keyed(database.key, fingerprint(fields, text_digest(body)) + label.reporter.encode())
    sealed = encrypt_with_nonce(content, database.key)
    row = {"reporter": label.reporter, "time": label.time, "sealed": sealed}
    insert = database.insert(remembered).values(key=key, **row)
    if overwrite:
        connection.execute(insert.on_conflict_do_update(index_elements=["key"], set_=row))
    else:
        connection.execute(insert.on_conflict_do_nothing())


def read(
    database: Database, connection: sql.Connection, kind: type[Content]
) -> list[Record[Content]]:
    """Every record, newest first. One that was encrypted with a key since lost is left out."""
    return [
        Record(row.key, row.time, content)
        for row in connection.execute(remembered.select().order_by(remembered.c.time.desc()))
        if (content := decrypt_with_nonce(row.sealed, database.key, kind)) is not None
    ]


def drop(connection: sql.Connection, records: Iterable[Record[Content]]) -> None:
    for record in records:
        connection.execute(remembered.delete().where(remembered.c.key == record.key))


def unrecorded(connection: sql.Connection) -> Iterator[Label]:
    """Yield the reports from before the upgrade that added this table. Later calls yield none."""
    if not connection.execute(about.delete().where(about.c.name == schema.UNRECORDED)).rowcount:
        return
    held = sql.select(reports).where(~reports.c.audited).order_by(reports.c.time.desc())
    for row in connection.execute(held).all():
        if raw := connection.scalar(sql.select(mail.c.raw).where(mail.c.message == row.message)):
            yield Label(raw, row.spam, row.reporter, row.time)


def prune(database: Database, days: int) -> None:
    """Delete the records that memory has outlived, and those past a reporter's limit."""
    moment = remembered.c.time
    place = sql.func.row_number().over(partition_by=remembered.c.reporter, order_by=moment.desc())
    ranked = sql.select(remembered.c.key, place.label("place")).subquery()
    surplus = sql.select(ranked.c.key).where(ranked.c.place > MAX_OF_A_REPORTER)
    with database.writing() as connection:
        for start, end in expiry.expired(connection, days + 1):
            connection.execute(remembered.delete().where(moment >= start, moment < end))
        connection.execute(remembered.delete().where(remembered.c.key.in_(surplus)))
