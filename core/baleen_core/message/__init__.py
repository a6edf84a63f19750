"""Bytes become a `Message`: what the sender wrote, as the recipient would see it.

`parse` never raises, and bounds its own work (see `limits`). It drops whatever was added on the
way to a mailbox, such as other filters' verdicts, because that gives the label away in training
and is missing in the milter. A message therefore reads the same before and after delivery.
"""

import re
from dataclasses import dataclass, field

from baleen_core.message import header, markup, mime
from baleen_core.message.encodings import from_transfer_encoding, to_text
from baleen_core.message.limits import MAX_MESSAGE_BYTES, MAX_TAGS, MAX_TEXT_BYTES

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
# Where Postfix, passing a message on, has broken a line that was too long for SMTP.
_BROKEN_LINE = re.compile(rb"\n (?<=\n[^\n]{998}\n )")
_SPAM_WORDS = r"(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)\b"
_SUBJECT_TAG = re.compile(
    rf"[\[{{(] ?\**+ ?{_SPAM_WORDS}[^\]}})]{{0,30}}[\]}})]:?"
    rf"|(?<!\*)\*++ ?{_SPAM_WORDS}[^*]{{0,20}}\*++(?:\([\d.]+\))?:?|^{_SPAM_WORDS}:",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Message:
    headers: dict[bytes, bytes]  # the first of each of SENDER_FIELDS, in the sender's order
    subject: str
    received: list[bytes]  # newest first, with those that delivery added
    parts: list[mime.Part]
    fields: header.Fields  # all of them, so never for a column: some give the label away
    limits: set[str]
    text: str = ""  # what a mail client shows
    html: str = ""
    pages: list[markup.Page] = field(default_factory=list)

    @property
    def sender(self) -> str:
        """The From address in lower case, or "" unless there is exactly one."""
        found = header.addresses(self.headers.get(b"from", b""))
        return found[0] if len(set(found)) == 1 else ""


def parse(raw: bytes) -> Message:
    limits = {"size"} if len(raw) > MAX_MESSAGE_BYTES else set()
    data, start = header.normalize(raw[:MAX_MESSAGE_BYTES])
    fields, body, cut = header.read(data, start, len(data))
    if cut:
        limits.add("headers")
    headers: dict[bytes, bytes] = {}
    received = []
    for name, value in fields:
        if name == b"received":
            received.append(value)
        elif name in SENDER_FIELDS and name not in headers:
            headers[name] = value
    subject = _untagged(header.decode(headers.pop(b"subject", b"")))
    # Mailbox formats differ in how many blank lines end a message.
    tail = data[max(body, len(data) - 100) :]
    end = len(data) - len(tail) + len(tail.rstrip(b"\n"))
    parts = mime.leaves(headers, data, (body, end), limits)
    message = Message(headers, subject, received, parts, fields, limits)
    _read_text(message)
    return message


def text_of(part: mime.Part, max_bytes: int) -> str:
    """A text part's content. Of a longer one, the start and the end are read."""
    if len(part.body) <= max_bytes:
        body = part.body.tobytes()
    else:
        head, tail = part.body[: max_bytes // 2].tobytes(), part.body[-max_bytes // 2 :].tobytes()
        # Whole lines, so that base64 stays aligned.
        body = head[: head.rfind(b"\n") + 1 or None] + tail[tail.find(b"\n") + 1 :]
    # Whether a line starts with ">From " depends on the mailbox format, not on the sender.
    body = _BROKEN_LINE.sub(b"", b"\n" + body)[1:].replace(b">From ", b"From ")
    data = from_transfer_encoding(body, part.encoding)
    return to_text(data, part.charset)


def _untagged(subject: str) -> str:
    lowered = subject.lower()
    if "spam" in lowered or "junk" in lowered:
        subject = _SUBJECT_TAG.sub(" ", subject)
    return " ".join(subject.split())


def _read_text(message: Message) -> None:
    parts = [part for part in message.parts if part.is_text and part.shown]
    max_bytes = MAX_TEXT_BYTES
    if sum(len(part.body) for part in parts) > MAX_TEXT_BYTES:
        message.limits.add("text")
        max_bytes //= len(parts)
    texts, sources = [], []
    tags_left = MAX_TAGS
    for part in parts:
        text = text_of(part, max_bytes)
        if part.media_type == mime.HTML:
            page = markup.render(text, max(tags_left, 1), message.limits)
            tags_left -= text.count("<")
            message.pages.append(page)
            sources.append(text)
            text = page.text
        texts.append(text)
    message.text, message.html = "\n".join(texts).strip(), "\n".join(sources)
    if not message.text:
        unshown = [part for part in message.parts if not part.shown]
        message.text = text_of(unshown[0], MAX_TEXT_BYTES).strip() if unshown else ""
