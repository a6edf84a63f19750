"""The tricks that spammers play on a message's text, each from raw message to raw message.

They use the standard library's parser, not Baleen's, so that they don't share its blind spots.
"""

import base64
import quopri
import re
from collections.abc import Callable
from email import message_from_bytes
from email.message import Message
from html import escape

import webencodings

Edit = Callable[[str, bool], str]  # Given a part's text, and whether it is HTML.

LOOK_ALIKES = str.maketrans("aceopxyABCEHKMOPTX", "асеорхуАВСЕНКМОРТХ")  # noqa: RUF001
MARKUP_OR_LINK = re.compile(r"(<[^>]*>|&#?\w+;|https?://\S+|\S{1,64}@\S+)")
BODY_START = re.compile(r"<body[^>]*>", re.IGNORECASE)
BODY_END = re.compile(r"</body|</html|\Z", re.IGNORECASE)
HIDDEN = '<div style="display:none">{}</div>'


def text_parts(message: Message) -> list[Message]:
    return [
        part for part in message.walk() if part.get_content_type() in ("text/plain", "text/html")
    ]


def text_of(part: Message) -> str:
    payload = part.get_payload(decode=True)
    charset = webencodings.lookup(part.get_content_charset("utf-8")) or webencodings.UTF8
    return str(webencodings.decode(payload or b"", charset)[0])


def set_text(part: Message, text: str, subtype: str) -> None:
    """Store the text as UTF-8, in the transfer encoding that the part had."""
    data = text.encode(errors="replace")
    encoding = str(part.get("Content-Transfer-Encoding", "")).strip().lower()
    if encoding == "base64":
        data = base64.encodebytes(data)
    elif encoding == "quoted-printable":
        data = quopri.encodestring(data)
    del part["Content-Type"]
    part["Content-Type"] = f"text/{subtype}; charset=utf-8"
    part.set_payload(data.decode("ascii", "surrogateescape"))


def serialized(message: Message) -> bytes:
    return message.as_bytes(policy=message.policy.clone(max_line_length=None))


def edited(raw: bytes, edit: Edit) -> bytes:
    message = message_from_bytes(raw)
    for part in text_parts(message):
        subtype = part.get_content_subtype()
        set_text(part, edit(text_of(part), subtype == "html"), subtype)
    return serialized(message)


def respelled(raw: bytes, letters: dict[int, int]) -> bytes:
    """Swap letters in the words that a reader sees, so that markup and links still work."""

    def edit(text: str, _: bool) -> str:
        pieces = MARKUP_OR_LINK.split(text)
        pieces[::2] = [piece.translate(letters) for piece in pieces[::2]]
        return "".join(pieces)

    return edited(raw, edit)


def as_html(part: Message) -> str:
    text = text_of(part)
    return text if part.get_content_subtype() == "html" else f"<pre>{escape(text, False)}</pre>"


def at_start(html: str, addition: str) -> str:
    body = BODY_START.search(html)
    position = body.end() if body else 0
    return html[:position] + addition + html[position:]


def untouched(raw: bytes, _: str) -> bytes:
    """The control: rebuilt like the others, with nothing added."""
    return edited(raw, lambda text, _: text)


def padded_before(raw: bytes, padding: str) -> bytes:
    def edit(text: str, html: bool) -> str:
        return (
            at_start(text, f"<p>{escape(padding, False)}</p>") if html else f"{padding}\n\n{text}"
        )

    return edited(raw, edit)


def padded_after(raw: bytes, padding: str) -> bytes:
    def edit(text: str, html: bool) -> str:
        if not html:
            return f"{text}\n\n{padding}\n"
        return BODY_END.sub(lambda end: f"<p>{escape(padding, False)}</p>{end[0]}", text, count=1)

    return edited(raw, edit)


def padded_unseen(raw: bytes, padding: str) -> bytes:
    """Put the padding first, in an element that isn't shown. Plain text becomes HTML for it."""
    message = message_from_bytes(raw)
    for part in text_parts(message):
        set_text(part, at_start(as_html(part), HIDDEN.format(escape(padding, False))), "html")
    return serialized(message)


def behind_a_decoy(raw: bytes, padding: str) -> bytes:
    """Make the spam the HTML alternative to a harmless plain part."""
    message = message_from_bytes(raw)
    parts = text_parts(message)
    html = [part for part in parts if part.get_content_subtype() == "html"]
    decoy, spam = Message(), Message()
    set_text(decoy, padding, "plain")
    set_text(spam, "\n".join(as_html(part) for part in html or parts), "html")
    for name in ("Content-Type", "Content-Transfer-Encoding", "MIME-Version"):
        del message[name]
    message["MIME-Version"] = "1.0"
    message["Content-Type"] = 'multipart/alternative; boundary="=_alternative"'
    message.preamble = message.epilogue = None
    message.set_payload([decoy, spam])
    return serialized(message)


def in_look_alikes(raw: bytes, _: str) -> bytes:
    """Spell the text with the Cyrillic twins of Latin letters."""
    return respelled(raw, LOOK_ALIKES)
