"""The ledger's tables, alike in SQLite and PostgreSQL.

A release that changes them raises VERSION and adds the step from the version before to UPGRADES.
A new table needs no step, since an upgrade ends by creating those that are missing.
Times are seconds since 1970. An `hour` is the hour in which a message was scanned.
"""

from collections.abc import Callable
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    false,
    func,
    select,
)
from sqlalchemy.schema import CreateColumn

from baleen_core.days import day_of
from baleen_core.settings.storage import MAX_DAYS

VERSION = 4
HOUR_SECONDS = 3600
# Only the front of the audit's queue is indexed. At any large site the audit never gets further.
INDEXED_AUDIT_RANK = 0.001
MIN_REPORT_SIZE = 4096  # So that a quota in bytes bounds the rows too.
# A name in `about`, for as long as `remembered` lacks the reports from before version 3.
UNRECORDED = "unrecorded_reports"

_ID = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData()

# The columns of `verdicts` that `search_bits` describes. They are NULL before version 4.
SUBJECT_BITS = [Column(f"subject_bits_{number}", BigInteger) for number in range(6)]
COPY_BITS = [Column(f"copy_bits_{number}", BigInteger) for number in range(2)]
SEARCH_BITS = [
    Column("sender_bits", BigInteger),
    Column("recipient_bits", BigInteger),
    *SUBJECT_BITS,
    *COPY_BITS,
]

about = Table(
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

verdicts = Table(
    "verdicts",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("queue_id", Text, nullable=False, index=True),
    Column("time", Double, nullable=False),
    Column("score", Double, nullable=False),
    Column("spam", Boolean, nullable=False),
    Column("action", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("audit_probability", Double, nullable=False),
    Column("audit_rank", Double),  # of flagged mail that was delivered; the lowest is audited first
    # The rest is NULL before version 2, and as in `verdict.Verdict` and `queue.Grounds`.
    Column("facts", LargeBinary),  # encrypted, as `digest` describes
    Column("checks", Text),
    Column("required", Double),
    Column("reasons", Text),
    Column("overruled", Text),
    *SEARCH_BITS,
    sqlite_with_rowid=False,
)
# It has all that `history` filters by, so that a search reads none of the table's wide rows.
_TO_LIST = Index(
    "verdicts_to_list", *verdicts.c["time", "score", "spam", "action"], *SEARCH_BITS, verdicts.c.id
)
Index(
    "verdicts_to_audit",
    verdicts.c.audit_rank,
    sqlite_where=verdicts.c.audit_rank < INDEXED_AUDIT_RANK,
    postgresql_where=verdicts.c.audit_rank < INDEXED_AUDIT_RANK,
)

# What each verdict can be found by, as `search_keys` describes. The hour leads, so that writing and
# expiry each touch only one end of the table, however large it is.
names = Table(
    "names",
    metadata,
    Column("hour", Integer, primary_key=True),
    Column("name", BigInteger, primary_key=True),
    Column("id", _ID, primary_key=True),
    sqlite_with_rowid=False,
)

# Each verdict's addresses and subject, encrypted as `summary` describes.
summaries = Table(
    "summaries",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

# The quarantined mail that `baleen release` delivered.
released = Table(
    "released",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("time", Double, nullable=False),
)

# Whom `baleen digest` has told of each message. The recipient is a keyed number, as in `names`.
notified = Table(
    "notified",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("recipient", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# Written with the verdicts, so that a rate never has to count those.
tallies = Table(
    "tallies",
    metadata,
    Column("hour", Integer, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("spam", Boolean, primary_key=True),
    Column("action", Text, primary_key=True),
    Column("withheld", Boolean, primary_key=True),  # due to be rejected or quarantined
    Column("messages", BigInteger, nullable=False),
)

# Flagged mail by the code of its chief reason, as `chief_reasons` describes.
reason_tallies = Table(
    "reason_tallies",
    metadata,
    Column("hour", Integer, primary_key=True),
    Column("code", Text, primary_key=True),
    Column("messages", BigInteger, nullable=False),
)

# Each reporter's last label for a message. `flagged`, `model` and `hour` are its verdict's, if any.
reports = Table(
    "reports",
    metadata,
    Column("reporter", Text, primary_key=True),
    Column("claimed_id", _ID, primary_key=True, index=True),  # empty if the message has none
    Column("digest", LargeBinary, primary_key=True),
    Column("message", LargeBinary, nullable=False, index=True),
    Column("spam", Boolean, nullable=False),
    Column("time", Double, nullable=False, index=True),
    Column("audited", Boolean, nullable=False),
    Column("flagged", Boolean),
    Column("model", Text),
    Column("hour", Integer, index=True),
    # What it takes of the reporter's quota: 0 once it no longer holds the message's text.
    Column("size", Integer, nullable=False, server_default=str(MIN_REPORT_SIZE)),
    Column("uploaded", Boolean, nullable=False, server_default=false()),
)

# The reports that memory acted on, as `remembered` describes. They last as long as its entries.
remembered = Table(
    "remembered",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("reporter", Text, nullable=False),
    Column("time", Double, nullable=False, index=True),
    Column("sealed", LargeBinary, nullable=False),
)

# Each reporter's latest run of uploads by IMAP.
uploads = Table(
    "uploads",
    metadata,
    Column("reporter", Text, primary_key=True),
    Column("first", Double, nullable=False),
    Column("last", Double, nullable=False),
    Column("unchanged", Integer, nullable=False),
    Column("rescues", Integer, nullable=False),
    Column("misses", Integer, nullable=False),
)

# The days since 1970 on which the ledger was used. The highest turn is the latest use.
days = Table(
    "days",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("turn", Integer, nullable=False),
)

mail = Table(
    "mail",
    metadata,
    Column("message", LargeBinary, primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("raw", LargeBinary, nullable=False),
)

feedback = Table(
    "feedback",
    metadata,
    Column("host", Text, primary_key=True),
    Column("verdict", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("labels", BigInteger, nullable=False),
)

audits = Table(
    "audits",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("hour", Integer, nullable=False),
    Column("model", Text, nullable=False),
    Column("withheld", Boolean, nullable=False),
    Column("wanted", Boolean),  # NULL: drawn, but not reviewed
)

# One row, in a shared ledger only: the model that every host should serve.
fleet = Table(
    "fleet",
    metadata,
    Column("slot", Integer, primary_key=True, autoincrement=False),
    Column("model", Text, nullable=False),
    Column("pinned", Boolean, nullable=False),
    Column("trained", Double, nullable=False),
    Column("reason", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# In a shared ledger only: the entries of `memory.table`, and the turn in which each last changed.
memory = Table(
    "memory",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("good", SmallInteger, nullable=False),
    Column("bad", SmallInteger, nullable=False),
    Column("day", Integer, nullable=False),
    Column("turn", BigInteger, nullable=False, index=True),
)


def hour_of(moment: float) -> int:
    return int(moment // HOUR_SECONDS)


def _add_columns(connection: Connection, *columns: Column[Any]) -> None:
    for column in columns:
        definition = CreateColumn(column).compile(connection)
        connection.exec_driver_sql(f"ALTER TABLE {column.table.name} ADD COLUMN {definition}")


def _from_version_1(connection: Connection) -> None:
    added = verdicts.c["facts", "checks", "required", "reasons", "overruled"]
    _add_columns(connection, *added, reports.c.size, reports.c.uploaded)
    for index in (*reports.indexes, *verdicts.indexes - {_TO_LIST}):
        index.create(connection, checkfirst=True)
    days.create(connection, checkfirst=True)
    # Version 1 pruned by the clock alone, so every day up to its newest row counts as used.
    hour = connection.scalar(select(func.max(tallies.c.hour))) or 0
    reported = connection.scalar(select(func.max(reports.c.time))) or 0
    if last := day_of(max(hour * HOUR_SECONDS, reported)):
        rows = [{"day": last - age, "turn": -age} for age in range(MAX_DAYS)]
        connection.execute(days.insert(), rows)


def _from_version_2(connection: Connection) -> None:
    connection.execute(about.insert().values(name=UNRECORDED, value="1"))


def _from_version_3(connection: Connection) -> None:
    _add_columns(connection, *SEARCH_BITS)
    _TO_LIST.create(connection)


UPGRADES: dict[int, Callable[[Connection], None]] = {
    1: _from_version_1,
    2: _from_version_2,
    3: _from_version_3,
}
