"""Handing digests to the site's mail server by SMTP.

The envelope has no sender, so a digest never bounces. Nothing here names an address in an error,
since the timer's output goes to the log.
"""

import contextlib
import smtplib
import socket
from collections.abc import Iterator, Sequence
from typing import Literal

from baleen_core.errors import BaleenError
from baleen_core.settings.digest import DigestSettings
from baleen_core.settings.endpoints import parse_host_port
from baleen_core.store import marks
from baleen_core.store.ledger import notices
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.history import Entry
from baleen_trainer.admin.digest import letter

TIMEOUT_SECONDS = 120

# "taken": another run sent it meanwhile.
Outcome = Literal["sent", "taken", "refused", "deferred"]


def send(
    database: Database, settings: DigestSettings, key: bytes, user: str, mail: Sequence[Entry]
) -> Outcome:
    """Send a user's digest. Mail that the server doesn't take stays due for the next one.

    If the server falls silent once it has the text, the digest counts as sent.
    """
    with _session(settings.server) as session:
        needs_utf8 = not f"{user}{settings.sender}".isascii()
        if needs_utf8 and not session.has_extn("smtputf8"):
            return "refused"
        code, reply = session.mail("", ["SMTPUTF8"] if needs_utf8 else [])
        if code != 250:  # It has heard of no user yet, so it will take no digest at all.
            raise smtplib.SMTPException(f"{code} {reply.decode(errors='replace')}")
        code, _ = session.docmd("RCPT", f"TO:<{user}>")
        if code // 100 != 2:
            return _failure(code)
        if not (claimed := notices.claim(database, user, mail)):
            return "taken"
        raw = letter.write(user, claimed, settings.sender).as_bytes()
        try:
            code, _ = session.data(marks.add(raw, key, "digest", [user]).replace(b"\n", b"\r\n"))
        except smtplib.SMTPDataError as refusal:
            code = refusal.smtp_code
        if code != 250:
            notices.give_back(database, user, claimed)
            return _failure(code)
    return "sent"


def _failure(code: int) -> Outcome:
    return "refused" if code >= 500 else "deferred"


@contextlib.contextmanager
def _session(server: str) -> Iterator[smtplib.SMTP]:
    """Open an SMTP session for one digest.

    Each has its own, as a mail server drops a client after a few unknown recipients.
    """
    host, port = parse_host_port(server)
    try:
        with contextlib.closing(
            smtplib.SMTP(host, port, socket.gethostname(), TIMEOUT_SECONDS)
        ) as session:
            session.ehlo_or_helo_if_needed()
            yield session
            with contextlib.suppress(OSError):
                session.quit()
    except OSError as error:
        raise BaleenError(
            f"cannot send digests through {server} (digest.server): {error}"
        ) from None
