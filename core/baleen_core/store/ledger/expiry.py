"""Which rows have expired, judged so that a wrong clock can't erase the ledger.

The ledger notes each day on which it is used, in the order of use. A row is kept for N days if
either the clock or that list says that its day is one of the last N. So a clock that jumps, either
way, costs one day for each day that it stays wrong, and what was written meanwhile expires in turn.
"""

import time
from collections.abc import Iterable

import sqlalchemy as sql

from baleen_core.days import DAY_SECONDS, day_of
from baleen_core.settings.storage import MAX_DAYS
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.schema import days

END_OF_TIME = 16**9 - 1  # The last second that an id can name.

_LATEST = sql.text("SELECT day, turn FROM days ORDER BY turn DESC, day DESC LIMIT :count")


def note_days(database: Database, connection: sql.Connection, moments: Iterable[float]) -> None:
    """Note the days with which rows are being stamped."""
    # Two, or hosts whose clocks disagree would take turns at rewriting the list.
    latest = connection.execute(_LATEST, {"count": 2}).all()
    turn = latest[0].turn + 1 if latest else 0
    new = set(map(day_of, moments)) - {row.day for row in latest}
    for day in sorted(new):
        insert = database.insert(days).values(day=day, turn=turn)
        connection.execute(
            insert.on_conflict_do_update(index_elements=days.primary_key, set_={"turn": turn})
        )
    if new:
        connection.execute(days.delete().where(days.c.turn < turn - MAX_DAYS))


def expired(connection: sql.Connection, kept_days: int) -> list[tuple[float, float]]:
    """The spans of time, each without its end, whose rows are no longer kept."""
    now = time.time()
    used = connection.scalars(_LATEST, {"count": kept_days})
    kept = [(now - kept_days * DAY_SECONDS, now + DAY_SECONDS)]
    kept += [(day * DAY_SECONDS, (day + 1) * DAY_SECONDS) for day in used]
    spans, reached = [], 0.0
    for start, end in sorted(kept):
        if start > reached:
            spans.append((reached, start))
        reached = max(reached, end)
    return [*spans, (reached, END_OF_TIME)]
