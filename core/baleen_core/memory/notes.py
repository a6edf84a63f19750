"""What a worker tells memory of the mail that it sees. The digests are not yet keyed."""

from collections.abc import Sequence

import msgspec

from baleen_core.memory import ladder
from baleen_core.memory.traits import Traits, own_id, person
from baleen_core.message import header

_AUTOMATIC_FIELDS = frozenset(
    b"""x-autoreply x-autorespond x-autoresponder x-auto-reply x-loop x-failed-recipients
    x-sieve-redirected-from x-ms-exchange-inbox-rules-loop delivered-to list-id""".split()
)
_AUTOMATIC_VALUES = {
    b"auto-submitted": (b"auto",),
    b"precedence": (b"bulk", b"junk", b"list", b"auto"),
    b"content-type": (b"multipart/report",),
    b"return-path": (b"<>",),
}


class Scanned(msgspec.Struct, frozen=True, array_like=True, tag=0, gc=False):
    traits: Traits
    score: float
    users: Sequence[bytes]

    def apply(self, store: ladder.Store, day: int) -> None:
        ladder.note_scanned(store, self.traits, self.score, day)
        ladder.note_users(store, self.users, day)


class Sent(msgspec.Struct, frozen=True, array_like=True, tag=1, gc=False):
    author: ladder.Person
    message_id: bytes
    recipients: Sequence[ladder.Person]

    def apply(self, store: ladder.Store, day: int) -> None:
        ladder.note_sent(store, self.author, self.message_id, self.recipients, day)


Note = Scanned | Sent


def sent(fields: header.Fields, recipients: Sequence[str]) -> Sent | None:
    """The note for a message that a user sent.

    There is none for a bounce, an automatic reply, or mail that a list or a rule only passes on.
    """
    for name, value in fields:
        if name in _AUTOMATIC_FIELDS or value.lower().startswith(_AUTOMATIC_VALUES.get(name, ())):
            return None
    first = dict(reversed(fields))
    authors = header.addresses(first.get(b"from", b""))
    if any(author.startswith("mailer-daemon@") for author in authors):
        return None
    # Spam is often forged as from its own recipient, and people do write to themselves.
    others = [address for address in recipients if "@" in address and address not in authors]
    people = list(map(person, others[: ladder.MAX_RECIPIENTS]))
    return Sent(person(authors[0] if authors else ""), own_id(first), people)
