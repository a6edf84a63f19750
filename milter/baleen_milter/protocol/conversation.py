"""One connection from the mail server, as a series of events: one method for each.

`Conversation` ignores them all and accepts every message. The session and the gate override
what they need. Only `end` may change or refuse a message.
"""

import logging
from typing import Protocol

from baleen_milter.scan.counters import Counters

logger = logging.getLogger(__name__)


class Context(Protocol):
    """The part of pymilter's connection object that we use."""

    def getpriv(self) -> "Conversation": ...
    def setpriv(self, conversation: "Conversation", /) -> object: ...
    def getsymval(self, name: str, /) -> str | None: ...
    def setsymlist(self, stage: int, names: str, /) -> None: ...
    def addheader(self, name: str, value: str, index: int, /) -> None: ...
    def chgheader(self, name: str, index: int, value: str | None, /) -> None: ...
    def setreply(self, code: str, status: str, text: str, /) -> None: ...
    def quarantine(self, reason: str, /) -> None: ...


def macro(context: Context, name: str) -> str:
    """A macro's value, or "" if the mail server didn't send it."""
    try:
        return context.getsymval(name) or ""
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")


class Conversation:
    """`in_flight` holds from MAIL until the message is answered or given up."""

    def __init__(self, counters: Counters) -> None:
        self.counters = counters
        self.in_flight = False

    def connect(self, address: str) -> None:
        """A client connected from this IP address, or "" if it has none."""

    def helo(self, name: bytes) -> None:
        """The client named itself."""

    def undecodable(self, argument: bytes) -> None:
        """A HELO, a host name or a field's name was lost, for not being UTF-8."""

    def mail(self, context: Context, sender: bytes) -> None:
        """A message begins. No abort need have followed the one before."""
        self.in_flight = True

    def recipient(self, context: Context, recipient: bytes) -> None:
        """The mail server accepted a recipient."""

    def header(self, name: str, value: bytes) -> None:
        """One field, with its folds as LF."""

    def body(self, chunk: bytes) -> None:
        """The next piece of the body, with CRLF line ends."""

    def end(self, context: Context) -> bool:
        """The message is complete. Return whether it is accepted."""
        self.abort()
        return True

    def abort(self) -> None:
        """Forget the message."""
        self.in_flight = False

    def failed(self, error: BaseException) -> None:
        """One of the methods above raised. The mail server is told to go on."""
        self.counters.count("errors", "protocol")
        logger.error("a milter callback failed", exc_info=error)
