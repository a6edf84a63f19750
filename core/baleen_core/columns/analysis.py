"""One message with its facts, and the work that its columns share.

Each piece is done when first asked for.
"""

import re
from collections.abc import Callable, Container
from dataclasses import replace

import msgspec

from baleen_core.columns import hashing
from baleen_core.columns.word_counts import WordCounts
from baleen_core.lazy import lazy
from baleen_core.message import Message, header, links, route, wrappers
from baleen_core.message.folding import fold
from baleen_core.message.limits import MAX_ENCLOSURES
from baleen_core.message.links import MAX_LINKS
from baleen_core.sender.domains import owner_of
from baleen_core.sender.facts import Check, Facts, Recollection, as_stored
from baleen_core.sender.identity import Identity
from baleen_core.sender.world import Known, known_as

# Of a longer text, columns read the start and the end.
MAX_CHARACTERS = 100_000
MAX_HOSTS = 50
BARE_NOTE_CHARACTERS = 100
FIELD_BYTES = 200

# Of these fields only the place counts: one is a time, and the others are long and random.
_PLACE_ONLY = (b"date", b"references", b"thread-index")
# The fields of lists and of replies, which anyone can write.
_UNBACKED = frozenset(
    b"""list-id list-post list-unsubscribe list-unsubscribe-post mailing-list x-mailman-version
    precedence errors-to sender in-reply-to references thread-index""".split()
)
_REPLY = re.compile(r"^(?:re: ?)+", re.IGNORECASE)


class Analysis:
    """A message as the columns read it. Without `facts`, it takes those of the stored header."""

    def __init__(self, message: Message, facts: Facts | None = None) -> None:
        self.message = message
        self.identity = Identity(message, as_stored(message) if facts is None else facts)
        self.text = _with_subject(message, message.text)
        # For each sum that has been computed, the facts that held, by name, with their worth.
        self.behind: dict[str, dict[str, float]] = {}

    @property
    def facts(self) -> Facts:
        return self.identity.facts

    def remember(self, held: Recollection) -> None:
        """Add what memory holds to the facts. Do it before any column is computed."""
        self.identity.facts = msgspec.structs.replace(self.facts, memory=held)

    def judged(
        self, rank: Callable[["Analysis"], float] = lambda one: len(one.text)
    ) -> tuple["Analysis", "Analysis | None"]:
        """What a model judges as the sender's own, and any enclosure that it judges apart.

        Colleagues and correspondents pass spam on, to warn or to ask, so only their own words
        count. So do a complaint's, and a mail server's when it returns what a user sent. Anyone
        else answers for the enclosure that `rank` puts highest.
        """
        if not (enclosures := self.message.enclosures):
            return self, None
        identity, held = self.identity, self.facts.memory or Recollection()
        trusted = held.written_to or held.own_bounce or identity.is_complaint
        trusted = trusted or identity.is_colleague
        too_many = len(enclosures) > MAX_ENCLOSURES
        own = self
        if trusted or (identity.is_bounce and not too_many):
            own = Analysis(self.message.without_enclosures(), self.facts)
        if trusted or (identity.list_owner and too_many):  # One post doesn't condemn a digest.
            return own, None
        # Nothing of the enclosed header was verified, so its signatures count for nothing.
        unverified = Facts(checks=(Check("dkim", "", "none"),), listings=self.facts.listings)
        longest = sorted(enclosures, key=lambda one: -one.text_bytes)[:MAX_ENCLOSURES]
        apart = [Analysis(enclosure.read(), unverified) for enclosure in longest]
        return own, max(apart, key=rank) if len(apart) > 1 else apart[0]

    def with_documents(self) -> "Analysis | None":
        """This analysis with the text and links of the attached documents, or None without any."""
        if not any(one.links or "".join(one.pages).strip() for one in self.message.documents):
            return None
        return Analysis(self.message.with_documents(), self.facts)

    def without_note(self) -> "Analysis":
        """This analysis with the text of the attached documents in place of the message's own."""
        return Analysis(replace(self.message, text="").with_documents(), self.facts)

    @property
    def is_bare_note(self) -> bool:
        """Whether it has no link, picture or other file, and only says that a file is attached."""
        if not all(part.is_text or part.is_document for part in self.message.parts):
            return False
        texts = [self.message.subject, self.message.text, *self.message.readings]
        return max(map(len, texts)) < BARE_NOTE_CHARACTERS and not self.links

    @lazy
    def folded(self) -> list[bytes]:
        """The text, and then each other reading of the message."""
        others = (_with_subject(self.message, text) for text in self.message.readings)
        return [fold(self.text), *map(fold, others)]

    @lazy
    def word_hashes(self) -> list[bytes]:
        """For each reading, the hashes of its words in order, and then those of their pairs."""
        return list(map(hashing.words, self.folded))

    @lazy
    def header_text(self) -> bytes:
        return self._header_text(())

    @lazy
    def backed_header_text(self) -> bytes:
        """The header's text without list and reply fields, unless it did come from that list."""
        return self._header_text(() if self.identity.list_owner else _UNBACKED)

    def _header_text(self, left_out: Container[bytes]) -> bytes:
        message = self.message
        fields = [
            name + b":" + (b"" if name in _PLACE_ONLY else b" ".join(value.split())[:FIELD_BYTES])
            for name, value in message.headers.items()
            if name not in left_out
        ]
        subject = _REPLY.sub("", message.subject) if left_out else message.subject
        fields.append(subject[:FIELD_BYTES].encode(errors="replace"))
        text, border = b"\n".join(fields).translate(hashing.DIGITS_FOLDED), self.identity.border
        if not border.client:
            return text
        earlier = border.earlier_hops(message)
        return text + b"\n" + route.describe(border.client, border.helo, earlier)

    @lazy
    def written_name(self) -> str:
        """The name before the From address."""
        return header.decode(self.message.headers.get(b"from", b"").rpartition(b"<")[0][:300])

    @lazy
    def display_name(self) -> str:
        """The name before the From address, as a reader takes it."""
        return fold(self.written_name).decode().replace("'", "")

    @lazy
    def link_hosts(self) -> list[str]:
        return list(dict.fromkeys(self.hosts))[:MAX_HOSTS]

    @lazy
    def link_owners(self) -> set[str]:
        return set(map(owner_of, self.link_hosts))

    @lazy
    def others_links(self) -> list[Known]:
        """What each linked host is known as, but for those of whoever stands behind the message."""
        own = {self.identity.author, *self.identity.backed} if self.link_hosts else ()
        return [known_as(host) for host in self.link_hosts if owner_of(host) not in own]

    @lazy
    def counted(self) -> WordCounts:
        return WordCounts(self.text.encode(errors="replace"))

    @lazy
    def links(self) -> list[str]:
        """Where the written-out addresses and the link targets lead."""
        message, found = self.message, links.written_in(self.text)
        for page in message.pages:
            found += page.links
        for document in message.documents if message.opened else ():
            found += document.links
        return wrappers.destinations(found[:MAX_LINKS], set())[:MAX_LINKS]

    @lazy
    def hosts(self) -> list[str]:
        return list(filter(None, map(links.host_of, self.links)))


def _with_subject(message: Message, text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        text = ends(" ".join(text.split()), MAX_CHARACTERS)
    return f"{message.subject}\n{text}"


def ends(text: str, length: int) -> str:
    """At most about `length` characters: all of `text`, or else its start and its end."""
    return text if len(text) <= length else f"{text[: length // 2]} {text[-length // 2 :]}"
