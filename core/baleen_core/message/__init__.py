"""Bytes become a `Message`: what the sender wrote, as the recipient would see it.

`parse` never raises, and bounds its own work (see `limits`). It drops whatever was added on the
way to a mailbox, such as other filters' verdicts, because that gives the label away in training
and is missing in the milter. A message therefore reads the same before and after delivery.
"""

import re
from dataclasses import dataclass, replace

from baleen_core.lazy import lazy
from baleen_core.message import header, links, markup, mime, text, wrappers
from baleen_core.message.containers.opening import look_inside
from baleen_core.message.encodings import unreversed
from baleen_core.message.limits import MAX_ENCLOSED_HEADER_BYTES, MAX_ENCLOSURES, MAX_MESSAGE_BYTES
from baleen_core.message.text import Document, text_of
from baleen_core.verdict_fields import TAG

__all__ = ["MAX_MESSAGE_BYTES", "Message", "parse", "text_of"]

# Filters and mail stores invent new names all the time, so the senders' fields are listed instead.
SENDER_FIELDS = frozenset(
    b"""from sender reply-to to cc subject date message-id in-reply-to references organization
    mime-version content-type content-transfer-encoding content-disposition content-language
    user-agent x-mailer x-mimeole x-priority x-msmail-priority importance thread-index
    x-accept-language x-originating-ip x-sender x-php-originating-script x-php-script
    disposition-notification-to auto-submitted precedence errors-to mailing-list x-mailman-version
    list-id list-post list-unsubscribe list-unsubscribe-post feedback-id""".split()
)
MAX_FROM_FIELDS = 10
MAX_UNSHOWN_BYTES = 256 << 10  # of plain alternatives, which are searched for links
_TAG_FIELD = TAG.lower().encode()
_SPAM_WORDS = r"(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)\b"
_SUBJECT_TAG = re.compile(
    rf"[\[{{(] ?\**+ ?{_SPAM_WORDS}[^\]}})]{{0,30}}[\]}})]:?"
    rf"|(?<!\*)\*++ ?{_SPAM_WORDS}[^*]{{0,20}}\*++(?:\([\d.]+\))?:?|^{_SPAM_WORDS}:",
    re.IGNORECASE,
)


@dataclass
class Message:
    headers: dict[bytes, bytes]  # the first of each of SENDER_FIELDS, in the sender's order
    subject: str
    received: list[bytes]  # newest first, with those that delivery added
    parts: list[mime.Part]
    fields: header.Fields  # all of them, so never for a column: some give the label away
    limits: set[str]
    text: str  # all that a mail client shows, with the attachments that are text
    readings: list[str]  # other texts that the recipient may read in its place
    html: str
    pages: list[markup.Page]
    documents: list[Document]  # attachments that are read apart, such as PDFs
    opened: bool = False  # whether `text` has the documents too

    @property
    def sender(self) -> str:
        """The From address in lower case, or "" unless there is exactly one."""
        found = header.addresses(self.headers.get(b"from", b""))
        return found[0] if len(set(found)) == 1 else ""

    @property
    def named_senders(self) -> list[str]:
        """Every address that a From field names or shows, in lower case."""
        values = [value for name, value in self.fields if name == b"from"][:MAX_FROM_FIELDS]
        return [address for value in values for address in header.shown_addresses(value)]

    @property
    def authors(self) -> list[str]:
        """The From address or, unless there is exactly one, the first few that are shown."""
        return [sender] if (sender := self.sender) else self.named_senders[:MAX_FROM_FIELDS]

    @property
    def enclosures(self) -> list["Enclosure"]:
        """The messages that are attached to this one or to each other, in order."""
        found: dict[int, Enclosure] = {}
        for part in self.parts:
            if raw := part.enclosed:
                found.setdefault(id(raw), Enclosure(raw, [])).parts.append(part)
        return list(found.values())

    @lazy
    def links(self) -> list[str]:
        """Where every link leads, even one that is hidden or in an attachment. Each comes once."""
        found = [link for page in self.pages for link in page.links]
        found += links.targets_in(self.html)
        found += [link for document in self.documents for link in document.links]
        unshown = [part for part in self.parts if not part.shown]
        texts = [self.subject, self.text]
        texts += [text_of(part, MAX_UNSHOWN_BYTES // len(unshown)) for part in unshown]
        texts += [hidden for page in self.pages for hidden in page.hidden]
        texts += [page for document in self.documents for page in document.pages]
        found += links.written_in("\n".join(texts))
        return wrappers.destinations(list(dict.fromkeys(found)), self.limits)

    @property
    def file_names(self) -> list[str]:
        """The names of the attachments, and of the files in them."""
        inside = [name for part in self.parts if part.inside for name in part.inside.names]
        return [part.file_name for part in self.parts if part.file_name] + inside

    def with_documents(self) -> "Message":
        """The message for a recipient who opens its documents, and may read only a first page."""
        pages = [page for document in self.documents for page in document.pages]
        first_pages = [document.pages[0] for document in self.documents]
        readings = [page for page in first_pages if page.strip()]
        text = "\n".join([self.text, *pages]).strip()
        return replace(self, text=text, readings=readings, opened=True)

    def without_enclosures(self) -> "Message":
        """What the sender wrote round the messages that are attached."""
        parts = [part for part in self.parts if not part.enclosed]
        return replace(self, parts=parts, **text.read(parts, set())._asdict())


@dataclass(slots=True)
class Enclosure:
    """An attached message, with the parts that are its own."""

    raw: memoryview
    parts: list[mime.Part]

    @property
    def text_bytes(self) -> int:
        return sum(len(part.body) for part in self.parts if part.is_read)

    def header_alone(self) -> Message:
        start = self.raw[:MAX_ENCLOSED_HEADER_BYTES].tobytes()
        return parse(start[: header.read(start, 0, len(start))[1]])

    def read(self) -> Message:
        """The message as if it had come by itself."""
        parts = [replace(part, enclosed=None) for part in self.parts]
        content = text.read(parts, set(), MAX_ENCLOSURES)
        return replace(self.header_alone(), parts=parts, **content._asdict())


def parse(raw: bytes) -> Message:
    limits = {"size"} if len(raw) > MAX_MESSAGE_BYTES else set()
    data, start = header.normalize(raw[:MAX_MESSAGE_BYTES])
    fields, body, cut = header.read(data, start, len(data))
    if cut:
        limits.add("headers")
    headers: dict[bytes, bytes] = {}
    received = []
    tag = b""
    for name, value in fields:
        if name == b"received":
            received.append(value)
        elif name in SENDER_FIELDS and name not in headers:
            headers[name] = value
        elif name == _TAG_FIELD:
            tag = tag or value
    subject = header.decode(headers.pop(b"subject", b""))
    subject = _untagged(unreversed(subject.removeprefix(header.decode(tag)) if tag else subject))
    # Mailbox formats differ in how many blank lines end a message.
    tail = data[max(body, len(data) - 100) :]
    end = len(data) - len(tail) + len(tail.rstrip(b"\n"))
    parts = mime.leaves(headers, data, (body, end), limits)
    look_inside(parts, limits)
    return Message(headers, subject, received, parts, fields, limits, *text.read(parts, limits))


def _untagged(subject: str) -> str:
    lowered = subject.lower()
    if "spam" in lowered or "junk" in lowered:
        subject = _SUBJECT_TAG.sub(" ", subject)
    return " ".join(subject.split())
