"""The `[ledger]` and `[memory]` tables of the settings file: what the site keeps, and how long."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

MAX_DAYS = 3650

Subjects = Literal["flagged", "all", "none"]


class LedgerSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where verdicts and reports are kept, and for how long."""

    url: Annotated[
        Annotated[str, Meta(pattern=r"^postgres(ql)?(\+psycopg)?://")] | None,
        Meta(
            description="A postgresql:// URL through which several hosts share the ledger, the "
            "reports and the model. Unset, the ledger is a SQLite file in the state directory."
        ),
    ] = None
    retention_days: Annotated[
        int,
        Meta(
            ge=1,
            le=MAX_DAYS,
            description="Days for which a verdict is kept. A later report counts as unmatched.",
        ),
    ] = 45
    subjects: Annotated[
        Subjects,
        Meta(
            description="Which subjects are kept with the verdicts, encrypted, for `history` and "
            '`digest`: "flagged", "all" or "none". A change holds for new mail.'
        ),
    ] = "flagged"
    window_days: Annotated[
        int,
        Meta(
            ge=1,
            le=MAX_DAYS,
            description="The reported and audited rates cover mail scanned in this many days.",
        ),
    ] = 30
    report_days: Annotated[
        int,
        Meta(
            ge=1,
            le=MAX_DAYS,
            description="Days for which the text of a reported message is kept for training, and "
            "the counts behind the figures of `baleen status`.",
        ),
    ] = 180
    reporter_megabytes: Annotated[
        int,
        Meta(
            ge=4,
            description="Megabytes of ham, and as many of spam, that are kept for each reporter. "
            "Past that, the oldest makes room. The rates are not affected.",
        ),
    ] = 32
    audit_share: Annotated[
        float,
        Meta(
            ge=0,
            le=1,
            description="The share of mail due to be rejected or quarantined that is delivered "
            "as tagged instead, so that `baleen audit` can review it.",
        ),
    ] = 0.01
    mail_users: Annotated[
        tuple[str | int, ...],
        Meta(
            description="Accounts, by name or uid, that may report on behalf of others, as "
            "Dovecot's mail user does. Any other account reports under its own name."
        ),
    ] = ("vmail",)

    @property
    def figure_days(self) -> int:
        """How far back a rate can be given, which needs both the counts and the reports."""
        return max(self.window_days, self.report_days)

    def __repr__(self) -> str:
        """Leave out the URL, which may hold a password."""
        names = [name for name in self.__struct_fields__ if name != "url"]
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"LedgerSettings({shown})"


class MemorySettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What the site remembers of senders and reports."""

    enabled: Annotated[
        bool,
        Meta(description="Remember senders, correspondents and reports. Off, the model is alone."),
    ] = True
    one_user: Annotated[
        bool | None,
        Meta(
            description="All addresses are one person's, whose reports hold for them all. Unset, "
            "that is so once 50 messages have come and all were for the same user name."
        ),
    ] = None
    days: Annotated[
        int,
        Meta(ge=1, le=MAX_DAYS, description="Days for which an entry lasts after its last change."),
    ] = 400
    megabytes: Annotated[
        int,
        Meta(
            ge=1,
            le=4096,
            description="The size of memory on each host. The default holds a million senders. "
            "When it is full, the oldest and least used entries make room.",
        ),
    ] = 80
