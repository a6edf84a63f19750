"""The senders, and the reader of what arrives. Each attempt has a number, in a header."""

import itertools
import random
import re
import smtplib
import threading
from collections import Counter, deque
from collections.abc import Sequence

from baleen_core.message.header import split
from bench import files, hostile_files
from rigs.mta import RECIPIENT, SENDER, on_the_wire
from rigs.postfix import Postfix

ABORT_SHARE = 0.05
MESSAGES_PER_SESSION = 20
CLIENT = "203.0.113.25"
PATIENCE = 600  # Seconds, as RFC 5321 has a client wait at the end of DATA.
HOSTILE_EVERY = 50  # messages
NOISE_BYTES = 20_000


def with_hostile_files(mail: Sequence[bytes]) -> list[bytes]:
    """The mail, and among it messages with attachments that are costly to read or damaged."""
    noise = random.Random(0).randbytes(NOISE_BYTES)
    made = {name: make() for name, make in hostile_files.BOMBS.items()}
    made |= {name: pack(noise) for name, pack in hostile_files.PACKERS.items()}
    fields = "From: ann@example.org\nX-Hostile: yes\n"
    hostile = [files.mail_with(files.part(*file), fields=fields) for file in made.items()]
    mixed = list(mail)
    for place, raw in zip(range(0, len(mail), HOSTILE_EVERY), itertools.cycle(hostile)):
        mixed.insert(place, raw)
    return mixed


class Senders:
    """`connections` threads that send `total` messages between them, and give others up."""

    def __init__(
        self, postfix: Postfix, mail: Sequence[bytes], total: int, connections: int
    ) -> None:
        self.accepted: set[int] = set()
        self.aborted: set[int] = set()
        self.refused: list[str] = []
        self._postfix = postfix
        self._mail = [_dot_stuffed(raw) for raw in mail]
        self._total = total
        self._tickets = itertools.count()
        self._attempts = itertools.count()
        self._threads = [
            threading.Thread(target=self._send, args=(random.Random(seed),), daemon=True)
            for seed in range(connections)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def are_busy(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def _send(self, chance: random.Random) -> None:
        more = True
        while more:
            try:
                more = self._session(chance)
            except OSError as error:
                self.refused.append(repr(error))
                return

    def _session(self, chance: random.Random) -> bool:
        """Send over one connection. Return whether any mail is left to send."""
        with self._postfix.session(address=CLIENT) as session:
            assert session.sock
            session.sock.settimeout(PATIENCE)
            for _ in range(MESSAGES_PER_SESSION):
                number = next(self._attempts)
                data = b"X-Soak: %d\r\n%b" % (number, self._mail[number % len(self._mail)])
                if chance.random() < ABORT_SHARE:
                    self.aborted.add(number)
                    _give_up(session, data, hang_up=chance.random() < 0.5)
                    if session.sock is None:
                        break
                elif next(self._tickets) < self._total:
                    self._complete(session, number, data)
                else:
                    return False
        return True

    def _complete(self, session: smtplib.SMTP, number: int, data: bytes) -> None:
        replies = [session.mail(SENDER), session.rcpt(RECIPIENT), session.docmd("DATA")]
        if [code for code, _ in replies] == [250, 250, 354]:
            session.send(data)
            replies.append(session.getreply())
        if [code for code, _ in replies] == [250, 250, 354, 250]:
            self.accepted.add(number)
        else:
            self.refused.append(repr(replies))
            session.rset()


def _give_up(session: smtplib.SMTP, data: bytes, *, hang_up: bool) -> None:
    """Reset after the recipient, or drop the connection halfway through the text."""
    session.mail(SENDER)
    session.rcpt(RECIPIENT)
    if hang_up:
        session.docmd("DATA")
        session.send(data[: len(data) // 2])
        session.close()
    else:
        session.rset()


def _dot_stuffed(raw: bytes) -> bytes:
    return re.sub(rb"(?m)^\.", b"..", on_the_wire(raw)).removesuffix(b"\r\n") + b"\r\n.\r\n"


class Arrivals:
    """What reached the Maildir. `by_ids` counts messages by how many X-Baleen-Id they have."""

    def __init__(self, postfix: Postfix) -> None:
        self.copies: Counter[int] = Counter()
        self.by_ids: Counter[int] = Counter()
        self.ids: set[str] = set()
        self.hostile = 0
        self.passed = deque[bytes](maxlen=1)  # the latest message that was scanned and not flagged
        self._postfix = postfix

    def collect(self) -> None:
        """Count the deliveries so far, and delete them."""
        for path in (self._postfix.maildir / "new").glob("*"):
            fields, _ = split(raw := path.read_bytes())
            self.copies[int(dict(fields)[b"x-soak"])] += 1
            ids = [value.decode() for name, value in fields if name == b"x-baleen-id"]
            self.by_ids[len(ids)] += 1
            self.ids.update(ids)
            named = dict(fields)
            self.hostile += b"x-hostile" in named
            # A worker that is killed while it adds its fields leaves only the first of them.
            status = named.get(b"x-spam-status", b"").strip()
            if b"x-baleen-id" in named and status.startswith(b"No"):
                self.passed.append(raw)
            path.unlink()
