"""The notes that workers send to memory's writer, one for each message."""

import re
import struct
from collections.abc import Iterable, Sequence

import msgspec

from baleen_core.memory import correspondence, history, strikes
from baleen_core.memory.entries import MAX_RECIPIENTS, Store
from baleen_core.memory.traits import Person, Traits, own_id, person
from baleen_core.message import header

_PERSON = struct.Struct("8s8s")
_AUTOMATIC_FIELDS = frozenset(
    b"""x-autoreply x-autorespond x-autoresponder x-auto-reply x-loop x-failed-recipients
    x-sieve-redirected-from x-ms-exchange-inbox-rules-loop delivered-to list-id
    x-auto-response-suppress""".split()
)
_AUTOMATIC_VALUES = {
    b"auto-submitted": (b"auto",),
    b"precedence": (b"bulk", b"junk", b"list", b"auto"),
    b"content-type": (b"multipart/report",),
    b"return-path": (b"<>",),
}
_AUTOMATIC_SUBJECT = re.compile(
    r"auto(?:matic reply|-?reply|):|out of (?:the )?office", re.IGNORECASE
)
_LEAVING_SUBJECT = re.compile(
    r"(?:re: ?)?(?:please )?(?:unsub|(?:remove|leave|stop|opt.?out)(?: me\b|\W*$))", re.IGNORECASE
)
# A mail client that unsubscribes sends no subject, or the code that the sender asked for.
_CODE_SUBJECT = re.compile(r"(?:[^\s\d]*\d\S*)?")
_LEAVING_ADDRESS = re.compile(r"unsub|opt-?out|(?:^|[-+])(?:leave|remove|request)[-+@]")


class Scanned(msgspec.Struct, frozen=True, array_like=True, tag=0, gc=False):
    """A message that the model scored."""

    traits: Traits
    score: float
    users: Sequence[bytes]  # their names
    recipients: Sequence[bytes]  # their addresses

    def apply(self, store: Store, day: int) -> None:
        history.note_scanned(store, self.traits, self.score, day, self.recipients)
        if self.score < history.PASSED_BELOW:
            strikes.note_kept(store, self.traits, self.recipients)
        history.note_users(store, self.users, day)


class Sent(msgspec.Struct, frozen=True, array_like=True, tag=1, gc=False):
    """A message that a user sent."""

    author: Person
    message_id: bytes
    recipients: Sequence[Person]
    time: float
    may_unsubscribe: bool = False

    def apply(self, store: Store, day: int) -> None:
        history.note_sent(store, self.author, self.message_id, self.recipients, self.time)
        correspondence.note_written(
            store, self.author[1], self.recipients, self.time, may_unsubscribe=self.may_unsubscribe
        )


class Submitted(msgspec.Struct, frozen=True, array_like=True, tag=2, gc=False):
    """A message from a login. The outbound watch counts it, and decides what memory learns."""

    login: str
    time: float
    fingerprint: bytes  # of its body and its recipients
    subject: bytes  # without its numbers
    spam: bool
    doubtful: bool  # It is spam, or would be under a looser budget.
    newsletter: bool  # It offers to unsubscribe.
    recipients: bytes  # the outside ones, as `packed` gives them
    sent: Sent | None

    def people(self) -> list[Person]:
        return list(_PERSON.iter_unpack(self.recipients))


Note = Scanned | Sent | Submitted


def packed(addresses: Iterable[str]) -> bytes:
    """The digests of these addresses, each once, run together."""
    return b"".join(sorted({_PERSON.pack(*person(address)) for address in addresses}))


def sent(fields: header.Fields, recipients: Sequence[str], time: float) -> Sent | None:
    """The note for a message that a user sent.

    There is none for a bounce, an automatic reply, a request to unsubscribe, or mail that a list or
    a rule only passes on.
    """
    for name, value in fields:
        if name in _AUTOMATIC_FIELDS or value.lower().startswith(_AUTOMATIC_VALUES.get(name, ())):
            return None
    first = dict(reversed(fields))
    authors = header.addresses(first.get(b"from", b""))
    if any(author.startswith("mailer-daemon@") for author in authors):
        return None
    subject = header.decode(first.get(b"subject", b"")).strip()
    if _AUTOMATIC_SUBJECT.match(subject) or _LEAVING_SUBJECT.match(subject):
        return None
    # Spam is often forged as from its own recipient, and people do write to themselves.
    others = [address for address in recipients if "@" in address and address not in authors]
    others = [a for a in others if not _LEAVING_ADDRESS.search(a.lower(), 0, a.rindex("@") + 1)]
    people = list(map(person, others[:MAX_RECIPIENTS]))
    coded = b"in-reply-to" not in first and bool(_CODE_SUBJECT.fullmatch(subject))
    return Sent(person(authors[0] if authors else ""), own_id(first), people, time, coded)
