"""One message with its facts, and the work that its columns share.

Each piece is done when first asked for.
"""

import re

from baleen_core import authentication
from baleen_core.columns import hashing
from baleen_core.columns.folding import fold
from baleen_core.columns.word_counts import WordCounts
from baleen_core.facts import Facts, at_border, from_header
from baleen_core.lazy import lazy
from baleen_core.message import Message, route
from baleen_core.message.markup import attribute_values

# Of a longer text, columns read the start and the end.
MAX_CHARACTERS = 100_000
MAX_LINKS = 500
FIELD_BYTES = 200

# Of these fields only the place counts: one is a time, and the others are long and random.
_PLACE_ONLY = (b"date", b"references", b"thread-index")
_URL = re.compile(r"https?://[^\s<>\"']{1,500}")
_HOST = re.compile(r"https?://(?:[^/?#@\s]*+@)?([^/?#:\s\\]*)")


class Analysis:
    """Without `facts`, they are those that the stored header shows."""

    def __init__(self, message: Message, facts: Facts | None = None) -> None:
        self.message = message
        self.facts = from_header(message.received) if facts is None else facts
        text = message.text
        if len(text) > MAX_CHARACTERS:
            text = " ".join(text.split())
            text = ends(text, MAX_CHARACTERS)
        self.text = f"{message.subject}\n{text}"

    @lazy
    def folded(self) -> bytes:
        return fold(self.text)

    @lazy
    def word_hashes(self) -> bytes:
        """The text's words in order, and then their pairs."""
        return hashing.words(self.folded)

    @lazy
    def header_text(self) -> bytes:
        message = self.message
        fields = [
            name + b":" + (b"" if name in _PLACE_ONLY else b" ".join(value.split())[:FIELD_BYTES])
            for name, value in message.headers.items()
        ]
        fields.append(message.subject[:FIELD_BYTES].encode(errors="replace"))
        text, border = b"\n".join(fields).translate(hashing.DIGITS_FOLDED), self.border
        if not border.client:
            return text
        earlier = border.earlier_hops(message)
        return text + b"\n" + route.describe(border.client, border.helo, earlier)

    @lazy
    def border(self) -> Facts:
        return at_border(self.facts, self.message)

    @lazy
    def sender(self) -> str:
        return self.message.sender

    @lazy
    def counted(self) -> WordCounts:
        return WordCounts(self.text.encode(errors="replace"))

    @lazy
    def links(self) -> list[str]:
        """Link targets and written-out addresses, in lower case."""
        found = _URL.findall(self.text)
        for page in self.message.pages:
            found += attribute_values(page.document, "//a/@href")
        return [link.strip()[:500].lower() for link in found[:MAX_LINKS]]

    @lazy
    def hosts(self) -> list[str]:
        return [host for link in self.links if (host := host_of(link))]

    @lazy
    def proofs(self) -> frozenset[str]:
        return authentication.proofs(self.message, self.facts)


def host_of(link: str) -> str:
    found = _HOST.match(link)
    return found[1] if found else ""


def ends(text: str, length: int) -> str:
    """At most about `length` characters: all of `text`, or else its start and its end."""
    return text if len(text) <= length else f"{text[: length // 2]} {text[-length // 2 :]}"
