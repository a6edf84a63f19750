"""How much mail was flagged for each chief reason, counted by the hour as it is written.

The counts name nobody, so they outlast the verdicts.
"""

from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sql

from baleen_core.model import reasons
from baleen_core.store.ledger import schema
from baleen_core.store.ledger.queue import first_id
from baleen_core.store.ledger.schema import reason_tallies, verdicts
from baleen_core.store.ledger.verdict import Verdict

UNRECORDED = ""

_ADD = sql.text(
    """INSERT INTO reason_tallies (hour, code, messages) VALUES (:hour, :code, :messages)
    ON CONFLICT (hour, code) DO UPDATE SET messages = reason_tallies.messages + excluded.messages"""
)


def chief_code(written: str | None) -> str:
    """The code of the reason that flagged a message, or else of the one that added most points."""
    for reason in (written or "").split(","):
        if code := next((one.code for one in reasons.read(reason) if one.points >= 0), ""):
            return code
    return UNRECORDED


def tally(connection: sql.Connection, batch: Sequence[Verdict]) -> None:
    """Add the flagged verdicts of a batch to the hourly counts."""
    flagged = (verdict for verdict in batch if verdict.spam)
    groups = Counter((schema.hour_of(v.time), chief_code(v.grounds.reasons)) for v in flagged)
    # In one order on every host, or two of them could deadlock.
    rows = [{"hour": h, "code": code, "messages": n} for (h, code), n in sorted(groups.items())]
    if rows:
        connection.execute(_ADD, rows)


def count(connection: sql.Connection, hours: range) -> Counter[str]:
    """The flagged mail of these hours, by the code of its chief reason.

    From before the first tally, the verdicts that are still kept are counted instead.
    """
    table = reason_tallies.c
    query = sql.select(table.code, sql.cast(sql.func.sum(table.messages), sql.BigInteger))
    query = query.where(table.hour >= hours.start, table.hour < hours.stop).group_by(table.code)
    counts = Counter({row[0]: row[1] for row in connection.execute(query)})
    tallied = connection.scalar(sql.select(sql.func.min(table.hour))) or hours.stop
    first, last = (
        first_id(hour * schema.HOUR_SECONDS) for hour in (hours.start, min(tallied, hours.stop))
    )
    earlier = sql.select(verdicts.c.reasons).where(verdicts.c.id >= first, verdicts.c.id < last)
    counts.update(map(chief_code, connection.scalars(earlier.where(verdicts.c.spam))))
    return counts
