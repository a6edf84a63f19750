"""The MTA's side of the milter protocol, version 6: enough to pass a message through a filter.

A connection that fails raises OSError; a peer that breaks the protocol raises MilterError.
The commands and flags are those of libmilter's mfdef.h.
"""

import re
import socket
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from baleen_core.settings.endpoints import HostPort, parse_milter_socket

VERSION = 6
ALL_ACTIONS = 0x1FF
ALL_STEPS = 0xFFFFF  # Every flag but SMFIP_HDR_LEADSPC, the last.
BODY_CHUNK = 65535
MAX_PACKET = 1 << 20

# For each command, the flags by which a filter declines to see it, and to answer it.
STEPS = {
    b"C": (0x001, 0x01000),
    b"H": (0x002, 0x02000),
    b"M": (0x004, 0x04000),
    b"R": (0x008, 0x08000),
    b"T": (0x200, 0x10000),
    b"L": (0x020, 0x00080),
    b"N": (0x040, 0x40000),
    b"B": (0x010, 0x80000),
    b"E": (0, 0),
}
ACTIONS = {b"a": "accept", b"c": "accept", b"r": "reject", b"t": "tempfail", b"d": "discard"}
HEADER_FIELD = re.compile(rb"([!-9;-~]+)[ \t]*: ?(.*(?:\n[ \t].*)*)\n?")


class MilterError(Exception):
    """The peer does not speak the milter protocol, or hung up."""


@dataclass(frozen=True)
class Envelope:
    sender: bytes = b"sender@example.org"
    recipients: Sequence[bytes] = (b"user@example.test",)
    macros: Mapping[str, str] = field(default_factory=dict)  # Sent with MAIL: "{auth_authen}".
    queue_id: str = ""  # Sent as the macro "i" at the end of the message.


@dataclass
class Outcome:
    """What the filter asked for. `action` is accept, reject, tempfail, discard or quarantine."""

    action: str = "accept"
    reply: str = ""  # The SMTP reply, or the reason for a quarantine.
    added: list[tuple[str, str]] = field(default_factory=list)
    changed: list[tuple[str, int, str]] = field(default_factory=list)  # An empty value deletes.

    def header(self, name: str) -> str | None:
        """The value of the first added header of this name."""
        return next((value for key, value in self.added if key.lower() == name.lower()), None)


def connect(address: str, timeout: float) -> socket.socket:
    """Connect to `unix:PATH` or `inet:PORT@HOST`."""
    where = parse_milter_socket(address)
    if isinstance(where, HostPort):
        connection = socket.create_connection(where, timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(timeout)
    try:
        connection.connect(where)
    except OSError:
        connection.close()
        raise
    return connection


def split(raw: bytes) -> tuple[list[tuple[bytes, bytes]], bytes]:
    """Split a message as an MTA hands it over: folds as LF, and the body's line ends as CRLF."""
    raw = raw.replace(b"\r\n", b"\n")
    position = raw.find(b"\n") + 1 if raw.startswith(b"From ") else 0
    fields = []
    while match := HEADER_FIELD.match(raw, position):
        fields.append((match[1], match[2]))
        position = match.end()
    return fields, raw[position:].removeprefix(b"\n").replace(b"\n", b"\r\n")


def _strings(*values: bytes) -> bytes:
    return b"".join(value.partition(b"\0")[0] + b"\0" for value in values)


class MilterClient:
    """One SMTP connection's worth of milter session: a context manager that can scan many."""

    def __init__(
        self,
        address: str,
        *,
        client_address: str = "192.0.2.1",
        helo: bytes = b"client.example.org",
        timeout: float = 10.0,
    ) -> None:
        self._address = address
        self._client_address = client_address
        self._helo = helo
        self._timeout = timeout

    def __enter__(self) -> Self:
        self._socket = connect(self._address, self._timeout)
        self._reader = self._socket.makefile("rb")
        try:
            self._negotiate()
            self._early_outcome = self._greet()
        except (OSError, MilterError):
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def scan(self, raw: bytes, envelope: Envelope | None = None) -> Outcome:
        """Pass one message through the filter."""
        envelope = envelope or Envelope()
        outcome = self.begin(raw, envelope) or self.finish(envelope.queue_id)
        self.abort()
        return outcome

    def begin(self, raw: bytes, envelope: Envelope | None = None) -> Outcome | None:
        """Send all but the end of the message. Return the outcome if the filter has one already."""
        if self._early_outcome:
            return self._early_outcome
        envelope = envelope or Envelope()
        fields, body = split(raw)
        self._define(b"M", envelope.macros)
        steps = [(b"M", _strings(b"<%b>" % envelope.sender))]
        steps += [(b"R", _strings(b"<%b>" % recipient)) for recipient in envelope.recipients]
        steps += [(b"T", b""), *((b"L", _strings(*pair)) for pair in fields), (b"N", b"")]
        steps += [(b"B", body[at : at + BODY_CHUNK]) for at in range(0, len(body), BODY_CHUNK)]
        for command, data in steps:
            if outcome := self._step(command, data):
                return outcome
        return None

    def finish(self, queue_id: str = "") -> Outcome:
        """End the message that `begin` sent."""
        self._define(b"E", {"i": queue_id} if queue_id else {})
        return self._step(b"E", b"") or Outcome()

    def abort(self) -> None:
        """Give up the message under way, as RSET does."""
        self._write(b"A", b"")

    def _negotiate(self) -> None:
        self._write(b"O", struct.pack("!III", VERSION, ALL_ACTIONS, ALL_STEPS))
        command, data = self._read()
        if command != b"O" or len(data) < struct.calcsize("!III"):
            raise MilterError("the peer is not a milter")
        _, _, self._declined = struct.unpack_from("!III", data)

    def _greet(self) -> Outcome | None:
        address = self._client_address.encode()
        family = b"6" if b":" in address else b"4"
        name = f"[{self._client_address}]".encode()
        client = _strings(name) + family + struct.pack("!H", 25) + _strings(address)
        return self._step(b"C", client) or self._step(b"H", _strings(self._helo))

    def _define(self, command: bytes, macros: Mapping[str, str]) -> None:
        if macros:
            words = [word.encode() for pair in macros.items() for word in pair]
            self._write(b"D", command + _strings(*words))

    def _step(self, command: bytes, data: bytes) -> Outcome | None:
        """Send a command if the filter wants it. Return None if the message is to go on."""
        unwanted, unanswered = STEPS[command]
        if self._declined & unwanted:
            return None
        self._write(command, data)
        if self._declined & unanswered:
            return None
        outcome = Outcome()
        answer = self._collect(outcome)
        return None if answer in (b"c", b"s") and command != b"E" else outcome

    def _collect(self, outcome: Outcome) -> bytes:
        """Note the filter's requests up to its answer, and return the answer's code."""
        while True:
            answer, data = self._read()
            index = int.from_bytes(data[:4]) if answer in (b"i", b"m") else None
            text = data if index is None else data[4:]
            first, _, rest = text.decode(errors="replace").removesuffix("\0").partition("\0")
            if answer in (b"h", b"i"):
                outcome.added.append((first, rest))
            elif answer == b"m":
                outcome.changed.append((first, index or 0, rest))
            elif answer == b"q":
                outcome.action, outcome.reply = "quarantine", first
            elif answer == b"y":
                outcome.action, outcome.reply = "reject" if first[:1] == "5" else "tempfail", first
                return answer
            elif answer in ACTIONS or answer == b"s":
                if ACTIONS.get(answer, "accept") != "accept":
                    outcome.action = ACTIONS[answer]
                return answer

    def _write(self, command: bytes, data: bytes) -> None:
        self._socket.sendall(struct.pack("!I", len(data) + 1) + command + data)

    def _read(self) -> tuple[bytes, bytes]:
        prefix = self._reader.read(4)
        length = int.from_bytes(prefix)
        if length > MAX_PACKET:
            raise MilterError("the peer is not a milter")
        packet = self._reader.read(length)
        if len(prefix) < 4 or not packet or len(packet) < length:
            raise MilterError("the milter closed the connection")
        return packet[:1], packet[1:]
