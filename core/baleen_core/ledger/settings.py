"""The `[ledger]` table of the settings file."""

from typing import Annotated

import msgspec
from msgspec import Meta

MAX_DAYS = 3650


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
            description="Days for which the text of a reported message is kept for training.",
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

    def __repr__(self) -> str:
        """Leave out the URL, which may hold a password."""
        names = [name for name in self.__struct_fields__ if name != "url"]
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"LedgerSettings({shown})"
