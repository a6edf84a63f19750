"""What a private Postfix and a private Sendmail share: SMTP in, one Maildir out."""

import re
import smtplib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rigs.server import LOOPBACK, PATIENCE, Server

DOMAIN = "example.test"
HOSTNAME = f"mx.{DOMAIN}"
SENDER = "sender@example.org"
RECIPIENT = f"user@{DOMAIN}"
HELO = "client.example.org"
MAIL_OWNER = 65534  # nobody


@dataclass(frozen=True)
class Reply:
    code: int
    text: str


def on_the_wire(raw: bytes) -> bytes:
    """A stored message as an SMTP client sends it: no mbox From line, CRLF line ends."""
    if raw.startswith(b"From "):
        raw = raw.partition(b"\n")[2]
    return re.sub(rb"\r*\n|\r", b"\r\n", raw)


def transact(
    session: smtplib.SMTP,
    raw: bytes,
    sender: str = SENDER,
    recipients: Sequence[str] = (RECIPIENT,),
) -> Reply:
    """Send one message. Return the reply to its end, or the first refusal before that."""
    code, text = session.docmd("MAIL", f"FROM:<{sender}>")
    for recipient in recipients:
        if code == 250:
            code, text = session.docmd("RCPT", f"TO:<{recipient}>")
    if code == 250:
        code, text = session.data(on_the_wire(raw))
    else:
        session.rset()
    return Reply(code, text.decode(errors="replace"))


class Mta(Server):
    """Takes mail for any address at example.test, and delivers it all to `maildir`."""

    port: int

    @property
    def maildir(self) -> Path:
        return self.directory / "mail" / "box"

    def session(self, helo: str = HELO, address: str = "") -> smtplib.SMTP:
        """An SMTP session, past EHLO. Commands are sent as Latin-1, so any byte can be had."""
        session = smtplib.SMTP(LOOPBACK, self.port, HELO, PATIENCE, (address or LOOPBACK, 0))
        session.command_encoding = "latin-1"
        session.ehlo(helo)
        return session

    def send(
        self,
        raw: bytes,
        sender: str = SENDER,
        recipients: Sequence[str] = (RECIPIENT,),
        helo: str = HELO,
        address: str = "",
    ) -> Reply:
        with self.session(helo, address) as session:
            return transact(session, raw, sender, recipients)

    def delivered(self, count: int = 0, timeout: float = PATIENCE) -> list[Path]:
        """Wait until the Maildir has at least `count` messages. Return them, oldest first."""
        new = self.maildir / "new"
        self.wait_for(lambda: len(list(new.glob("*"))) >= count, f"{count} deliveries", timeout)
        return sorted(new.glob("*"), key=lambda path: (path.stat().st_mtime_ns, path.name))

    def take(self) -> bytes:
        """Wait for a delivery, and take the oldest out of the Maildir."""
        path = self.delivered(1)[0]
        raw = path.read_bytes()
        path.unlink()
        return raw
