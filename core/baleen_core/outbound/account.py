"""The record of one login. The ledger stores its fields by name, so more may be added."""

from typing import Literal

from msgspec import Struct, field

from baleen_core.days import DAY_SECONDS, day_of
from baleen_core.memory.notes import Sent

Reason = Literal["spam", "strangers", "copies"]

HABIT_DAYS = 100  # long enough for a quarterly newsletter
RECENT_DAYS = 60  # how far back a hijack is undone
RETRY_DAYS = 5  # for which mail servers try deferred mail again
MAX_COUNTED = 2000
MAX_FIRST_CONTACTS = 200
MAX_MAILINGS = 32


class Gauge(Struct, omit_defaults=True):
    """A level that suspicious mail raises, and that drains again."""

    level: float = 0.0
    since: float = 0.0  # when it last began to rise

    def add(self, amount: float, moment: float) -> None:
        # Another host of the fleet may bring an earlier message later.
        self.since = min(self.since, moment) if self.level else moment
        self.level += amount

    def drain(self, amount: float) -> None:
        self.level = max(self.level - amount, 0.0)


class Day(Struct, omit_defaults=True):
    """One day of a login's mail to the outside."""

    strangers: float = 0.0  # the weight of its mail to strangers
    readers: int = 0  # of its largest mailing
    new_readers: int = 0  # strangers who passed as the growth of a mailing


class Mailing(Struct, omit_defaults=True):
    """Messages with one subject."""

    first: float
    last: float
    readers: int = 0  # on the day of the last
    to_known: int = 0  # messages that went to no stranger
    to_strangers: int = 0
    spam: int = 0
    usual: bool = False  # The login sent it before it was expected to have a habit.
    wanted: bool = False  # The administrator said so.


class Counted(Struct, array_like=True):
    """A message that raised a gauge."""

    time: float
    fingerprint: bytes
    strangers: int
    spam: bool


class Suspicion(Struct):
    """Why a login is a suspect, and what it has sent since its mail changed."""

    reason: Reason
    began: float  # the first message that counts against it
    raised: float
    renewed: float  # when it was last over a limit
    usual: float  # the weight of its mail to strangers on a busy day
    messages: int
    strangers: int
    spam: int


class Account(Struct, omit_defaults=True):
    """One login's habit, its counts of suspicious mail, and any suspicion."""

    login: str
    first: float
    last: float
    strangers: Gauge = field(default_factory=Gauge)
    spam: Gauge = field(default_factory=Gauge)
    days: dict[int, Day] = {}
    mailings: dict[bytes, Mailing] = {}  # by the digest of the subject
    # Its messages to known people, less those to strangers, until that reaches `STEADY_LEAD`.
    lead: int = 0
    ordinary: int = 0  # its first few messages to colleagues or known people
    spammed: list[bytes] = []  # the last few addresses to which it sent spam
    counted: list[Counted] = []
    first_contacts: list[Sent] = []  # its messages to new correspondents, for undoing them
    suspicion: Suspicion | None = None
    cleared: float = 0.0
    excused: set[bytes] = set()  # the fingerprints of the mail that it was cleared of
    granted: float = 0.0  # a habit that the administrator accepted when it was cleared

    def trim(self) -> None:
        """Drop what has expired, or is past its limit."""
        now = self.last
        self.days = {d: day for d, day in self.days.items() if day_of(now) - d < HABIT_DAYS}
        recent = now - RECENT_DAYS * DAY_SECONDS
        self.counted = [one for one in self.counted[-MAX_COUNTED:] if one.time > recent]
        self.first_contacts = [
            one for one in self.first_contacts[-MAX_FIRST_CONTACTS:] if one.time > recent
        ]
        if now - self.cleared > RETRY_DAYS * DAY_SECONDS:
            self.excused = set()
        kept = sorted(self.mailings.items(), key=lambda pair: _priority(pair[1], now))
        self.mailings = dict(kept[-MAX_MAILINGS:])


def _priority(mailing: Mailing, now: float) -> tuple[bool, bool, int, float]:
    """A sort key that puts first the mailings that should be dropped first.

    Ordinary mail makes room first, so that it can't hide a slow mailing.
    """
    is_live = now - mailing.last < HABIT_DAYS * DAY_SECONDS
    is_recent = now - mailing.last < RETRY_DAYS * DAY_SECONDS
    suspicious = min(mailing.to_strangers + mailing.spam, 2) * is_recent
    return mailing.wanted and is_live, mailing.last == now, suspicious, mailing.last
