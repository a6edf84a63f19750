"""The ledger's tables, alike in SQLite and PostgreSQL.

A release that changes them raises VERSION and adds the step from the version before to UPGRADES.
Times are seconds since 1970. An `hour` is the hour in which a message was scanned.
"""

from collections.abc import Callable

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
    Table,
    Text,
)

VERSION = 2
HOUR_SECONDS = 3600
DAY_SECONDS = 24 * HOUR_SECONDS
# Only the front of the audit's queue is indexed. At any large site the audit never gets further.
INDEXED_AUDIT_RANK = 0.001

_ID = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData()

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
    Column("queue_id", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("score", Double, nullable=False),
    Column("spam", Boolean, nullable=False),
    Column("action", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("audit_probability", Double, nullable=False),
    Column("audit_rank", Double),  # of flagged mail that was delivered; the lowest is audited first
    Column("facts", LargeBinary),  # sealed, as `digest` describes; NULL before version 2
    sqlite_with_rowid=False,
)
Index(
    "verdicts_to_audit",
    verdicts.c.audit_rank,
    sqlite_where=verdicts.c.audit_rank < INDEXED_AUDIT_RANK,
    postgresql_where=verdicts.c.audit_rank < INDEXED_AUDIT_RANK,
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

# Each reporter's last label for a message. The last three columns come from its verdict, if any.
reports = Table(
    "reports",
    metadata,
    Column("reporter", Text, primary_key=True),
    Column("claimed_id", _ID, primary_key=True),  # empty when the message has none
    Column("digest", LargeBinary, primary_key=True),
    Column("message", LargeBinary, nullable=False),
    Column("spam", Boolean, nullable=False),
    Column("time", Double, nullable=False, index=True),
    Column("audited", Boolean, nullable=False),
    Column("flagged", Boolean),
    Column("model", Text),
    Column("hour", Integer, index=True),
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


def hour_of(moment: float) -> int:
    return int(moment // HOUR_SECONDS)


def _add_facts(connection: Connection) -> None:
    kind = verdicts.c.facts.type.compile(connection.dialect)
    connection.exec_driver_sql(f"ALTER TABLE verdicts ADD COLUMN facts {kind}")


UPGRADES: dict[int, Callable[[Connection], None]] = {1: _add_facts}
