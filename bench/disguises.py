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
LONG_WORD = re.compile(r"\b([A-Za-z]{3})([A-Za-z]{2,})")

# Filler goes in at the brackets.
HIDING = {
    "display": '<div style="display:none">[]</div>',
    "near white": '<div style="background:#fff;color:#fdfdfd">[]</div>',
    "a tiny class": '<style>.n{font-size:1px}</style><div class="n">[]</div>',
    "no height": '<div style="max-height:0;overflow:hidden">[]</div>',
    "clipped": '<div style="clip-path:inset(100%)">[]</div>',
    "off the screen": '<div style="position:absolute;left:-9999px">[]</div>',
    "a media rule": '<style>@media screen{#n{opacity:0}}</style><div id="n">[]</div>',
}
# The spam goes in at the brackets, and clients show it.
SEEMING = {
    "a CSS comment": '<div style="/*display:none*/">[]</div>',
    "a later colour": '<div style="color:white;color:black">[]</div>',
    "a later rule": "<style>.s{display:none}.s{display:block}</style><div class=s>[]</div>",
    "an odd rule": "<style>.s{display:none}.s:is(div){display:block}</style><div class=s>[]</div>",
    "a visible child": '<div style="visibility:hidden"><b style="visibility:visible">[]</b></div>',
    "white on dark": '<style>.s{background:#123}</style><div class=s style="color:#fff">[]</div>',
    "a caption": "<table><caption>[]</caption></table>",
}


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


def at_end(html: str, addition: str) -> str:
    return BODY_END.sub(lambda end: addition + end[0], html, count=1)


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
        return (
            at_end(text, f"<p>{escape(padding, False)}</p>") if html else f"{text}\n\n{padding}\n"
        )

    return edited(raw, edit)


def in_html(raw: bytes, edit: Callable[[str], str]) -> bytes:
    """Plain text becomes HTML for the edit."""
    message = message_from_bytes(raw)
    for part in text_parts(message):
        set_text(part, edit(as_html(part)), "html")
    return serialized(message)


def padded_unseen(hiding: str, raw: bytes, padding: str) -> bytes:
    filler = hiding.replace("[]", escape(padding, False))
    return in_html(raw, lambda html: at_start(html, filler))


def seeming_hidden(seeming: str, raw: bytes, padding: str) -> bytes:
    """Make the spam look hidden to a filter, beside filler that is."""
    before, _, after = seeming.partition("[]")
    filler = HIDING["display"].replace("[]", escape(padding, False))
    return in_html(raw, lambda html: at_end(at_start(html, filler + before), after))


def padded_far_below(raw: bytes, padding: str) -> bytes:
    filler = "<div><br></div>" * 60 + f"<p>{escape(padding, False)}</p>"
    return in_html(raw, lambda html: at_end(html, filler))


def in_split_words(raw: bytes, _: str) -> bytes:
    """Hide a letter in each long word, after many hidden elements that are empty."""

    def edit(html: str) -> str:
        pieces = MARKUP_OR_LINK.split(html)
        pieces[::2] = [LONG_WORD.sub(r"\1<i hidden>q</i>\2", piece) for piece in pieces[::2]]
        return at_start("".join(pieces), "<i hidden></i>" * 200)

    return in_html(raw, edit)


def backwards(raw: bytes, _: str) -> bytes:
    """Write each line from its end, and have the client turn it round."""

    def edit(html: str) -> str:
        pieces = MARKUP_OR_LINK.split(html)
        pieces[::2] = [
            re.sub(r".*\w.*", lambda line: f'<bdo dir="rtl">{line[0][::-1]}</bdo>', piece)
            for piece in pieces[::2]
        ]
        return "".join(pieces)

    return in_html(raw, edit)


def new_part(text: str, subtype: str, file_name: str = "") -> Message:
    part = Message()
    set_text(part, text, subtype)
    if file_name:
        part.add_header("Content-Disposition", "attachment", filename=file_name)
    return part


def rebuilt(raw: bytes, subtype: str, parts: Callable[[Message], list[Message]]) -> bytes:
    """The same header over new parts, which are made round one that has the spam."""
    message = message_from_bytes(raw)
    found = text_parts(message)
    html = [part for part in found if part.get_content_subtype() == "html"]
    if html or subtype == "alternative":
        spam = new_part("\n".join(map(as_html, html or found)), "html")
    else:
        spam = new_part("\n".join(map(text_of, found)), "plain")
    for name in ("Content-Type", "Content-Transfer-Encoding", "MIME-Version"):
        del message[name]
    message["MIME-Version"] = "1.0"
    message["Content-Type"] = f'multipart/{subtype}; boundary="=_{subtype}"'
    message.preamble = message.epilogue = None
    message.set_payload(parts(spam))
    return serialized(message)


def behind_a_plain_part(raw: bytes, padding: str) -> bytes:
    return rebuilt(raw, "alternative", lambda spam: [new_part(padding, "plain"), spam])


def behind_an_html_part(raw: bytes, padding: str) -> bytes:
    decoy = new_part(f"<p>{escape(padding, False)}</p>", "html")
    return rebuilt(raw, "alternative", lambda spam: [decoy, spam])


def with_an_attachment(raw: bytes, padding: str) -> bytes:
    return rebuilt(raw, "mixed", lambda spam: [spam, new_part(padding, "plain", "notes.txt")])


def as_an_attachment(raw: bytes, _: str) -> bytes:
    def parts(spam: Message) -> list[Message]:
        page = new_part(as_html(spam), "html", "notice.html")
        page.replace_header("Content-Type", "application/octet-stream")
        return [new_part("", "plain"), page]

    return rebuilt(raw, "mixed", parts)


def in_look_alikes(raw: bytes, _: str) -> bytes:
    """Spell the text with the Cyrillic twins of Latin letters."""
    return respelled(raw, LOOK_ALIKES)
