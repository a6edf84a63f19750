"""The leaves of a message's MIME tree (RFC 2046), however broken the tree is.

Whatever can't be taken apart, or lies past a limit, becomes a leaf of plain text, so that
breaking the structure hides nothing.
"""

import re
from dataclasses import dataclass, field

from baleen_core.message import header, kinds
from baleen_core.message.encodings import from_transfer_encoding
from baleen_core.message.limits import (
    MAX_NESTING,
    MAX_PART_HEADER_BYTES,
    MAX_PARTS,
    MAX_PREAMBLE_BYTES,
    MAX_SEARCHED_BYTES,
    MAX_TEXT_BYTES,
)

Span = tuple[int, int]

PLAIN = b"text/plain"
HTML = b"text/html"
ENCLOSED = (b"message/rfc822", b"message/global")

_MARKUP = (HTML, b"text/x-amp-html", b"application/xhtml+xml", b"image/svg+xml")
_MARKUP_NAMES = (".html", ".htm", ".shtml", ".shtm", ".xhtml", ".xht", ".hta", ".svg")
_ENCLOSED_NAMES = (".eml", ".mht", ".mhtml")
_INVITATIONS = (b"text/calendar", b"text/x-vcalendar", b"application/ics")
_INVITATION_NAMES = (".ics", ".ical", ".vcs")
# Text under one of these endings opens at a click, whatever type it claims.
_DOCUMENT_ENDINGS = ("", "text", "md", "log", "csv", "tsv", "vcf", "doc", "xls")
_SIGNATURES = (b"application/pgp", b"application/pkcs7", b"application/x-pkcs7")
_MAX_NAME_BYTES = 500
_USUAL_HEADER_BYTES = 2000  # of a part
_MEDIA_TYPE = re.compile(rb"(?<![\w.+-])([\w.+-]++)\s*+/\s*+([\w.+-]++)")
_FIRST_DELIMITER = re.compile(rb"\n--(\S{1,200})[ \t]*\n(?i:content-)")
_DELIMITER_END = re.compile(rb"(--)?[ \t]{0,1000}+(?:\n|\Z)")


@dataclass(slots=True)
class Inside:
    """What was found in a container, and in those inside it."""

    names: list[str] = field(default_factory=list)  # ".exe" stands for a program of any name
    plain_names: set[str] = field(default_factory=set)  # see `kinds.TEXT_OR_PROGRAM_ENDINGS`
    pages: list[str] = field(default_factory=list)  # of PDFs
    links: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Part:
    media_type: bytes
    body: memoryview
    charset: bytes = b""
    encoding: bytes = b""
    file_name: str = ""
    joins_lines: bool = False  # RFC 3676: a space at the end of a line goes, with the break
    kind: kinds.Kind = ""  # of an attachment
    inside: Inside | None = None
    shown: bool = True  # False where a mail client shows a richer alternative in its place
    enclosed: memoryview | None = None  # the innermost attached message that it is in, if any

    @property
    def is_markup(self) -> bool:
        """An attachment is opened by its name, whatever type it claims."""
        return self.media_type in _MARKUP or self.file_name.lower().endswith(_MARKUP_NAMES)

    @property
    def is_text(self) -> bool:
        by_type = self.media_type.startswith((b"text/", b"message/"))
        return by_type or self.is_markup or self.file_name.lower().endswith(".txt")

    @property
    def is_invitation(self) -> bool:
        if self.media_type in (PLAIN, HTML) or self.is_markup:  # These are shown as they are.
            return False
        if (name := self.file_name.lower()).endswith(".txt"):
            return False
        by_name = name.endswith(_INVITATION_NAMES)
        return by_name or self.media_type in _INVITATIONS or self.kind == "invitation"

    @property
    def is_read(self) -> bool:
        """Whether it is part of the message's text."""
        return self.shown and (self.is_text or self.is_invitation)

    @property
    def is_document(self) -> bool:
        """Whether it is a PDF, or text under another type, which is read apart from the message."""
        if self.inside:
            return bool(self.inside.pages)
        if self.kind not in ("text", "markup") or self.is_text or self.is_invitation:
            return False
        opens = kinds.ending_of(self.file_name) in _DOCUMENT_ENDINGS
        return opens and not self.media_type.startswith(_SIGNATURES)


def leaves(fields: dict[bytes, bytes], data: bytes, body: Span, limits: set[str]) -> list[Part]:
    """The leaves in order. The names of the limits that were hit are added to `limits`."""
    return _Walk(limits, len(data)).read(fields, data, body, 0, PLAIN)


def _view(data: bytes, span: Span) -> memoryview:
    return memoryview(data)[span[0] : span[1]]


def _file_name(value: bytes) -> str:
    """A part's file name, with the true ending that opens it, however it is made to look."""
    if len(value) > _MAX_NAME_BYTES:
        value = value[: _MAX_NAME_BYTES // 2] + value[-_MAX_NAME_BYTES // 2 :]
    return header.decode(value)


class _Walk:
    """One walk down a tree, and what it may still spend."""

    def __init__(self, limits: set[str], size: int) -> None:
        self.limits = limits
        self.parts_left = MAX_PARTS
        self.header_bytes_left = MAX_PART_HEADER_BYTES
        # Each level of nesting searches its content again.
        self.bytes_left = max(3 * size, MAX_SEARCHED_BYTES)
        self.encoded_bytes_left = MAX_TEXT_BYTES

    def read(
        self, fields: dict[bytes, bytes], data: bytes, body: Span, depth: int, default: bytes
    ) -> list[Part]:
        content_type = fields.get(b"content-type", b"")
        declared = _MEDIA_TYPE.search(header.uncommented(content_type).partition(b";")[0])
        media_type = b"/".join(declared.groups()).lower() if declared else default
        parameters = header.parameters(content_type)
        encoding = header.uncommented(fields.get(b"content-transfer-encoding", b""))
        encoding = encoding.lower().lstrip(b'" \t')
        name = header.parameters(fields.get(b"content-disposition", b"")).get(b"filename")
        file_name = _file_name(name) if (name := name or parameters.get(b"name")) else ""

        multipart = media_type.startswith(b"multipart/")
        if multipart or media_type in ENCLOSED or file_name.lower().endswith(_ENCLOSED_NAMES):
            self.bytes_left -= body[1] - body[0] if multipart else 0
            if depth >= MAX_NESTING or self.bytes_left < 0:
                self.limits.add("nesting")
                return [Part(PLAIN, _view(data, body))]
            if not multipart:
                return self._enclosed(data, body, encoding, depth)
            if children := self._children(data, body, media_type, parameters, depth):
                return children
            media_type = PLAIN
        charset = parameters.get(b"charset", b"")
        joins_lines = parameters.get(b"delsp", b"").lower() == b"yes"
        content = _view(data, body)
        is_attached = file_name or media_type not in (PLAIN, HTML)
        kind = kinds.of_part(content, encoding, file_name) if is_attached else ""
        return [Part(media_type, content, charset, encoding, file_name, joins_lines, kind)]

    def _enclosed(self, data: bytes, body: Span, encoding: bytes, depth: int) -> list[Part]:
        # RFC 2046 forbids encoding a message. It is read all the same, at the price of text.
        if encoding.startswith((b"base64", b"quoted")):
            encoded = _view(data, body)[: self.encoded_bytes_left].tobytes()
            self.encoded_bytes_left -= len(encoded)
            if not self.encoded_bytes_left:
                self.limits.add("text")
            data, _ = header.normalize(from_transfer_encoding(encoded, encoding))
            body = 0, len(data)
        body = header.after_separator(data, *body), body[1]
        parts, whole = self._child(data, body, depth, PLAIN), _view(data, body)
        for part in parts:
            part.enclosed = part.enclosed or whole
        return parts

    def _child(self, data: bytes, span: Span, depth: int, default: bytes) -> list[Part]:
        if self.header_bytes_left < 0:
            self.limits.add("headers")
            return [Part(PLAIN, _view(data, span))]
        fields, body, _ = header.read(data, *span)
        self.header_bytes_left -= body - span[0]
        return self.read(dict(reversed(fields)), data, (body, span[1]), depth + 1, default)

    def _children(
        self, data: bytes, body: Span, media_type: bytes, parameters: dict[bytes, bytes], depth: int
    ) -> list[Part]:
        start, end = body
        boundary = parameters.get(b"boundary", b"")
        pieces, rest = self._cut(data, body, boundary) if boundary else ([], None)
        if not pieces and not rest:
            found = _FIRST_DELIMITER.search(data, start - 1, min(end, start + MAX_PREAMBLE_BYTES))
            self.bytes_left -= end - start
            pieces, rest = self._cut(data, body, found[1]) if found else ([], None)
        default = ENCLOSED[0] if media_type == b"multipart/digest" else PLAIN  # RFC 2046, 5.1.5
        children = [self._child(data, piece, depth, default) for piece in pieces]
        if media_type == b"multipart/alternative":
            _choose_alternative(children)
        parts = [part for child in children for part in child]
        return [*parts, Part(PLAIN, _view(data, rest))] if rest else parts

    def _cut(self, data: bytes, body: Span, boundary: bytes) -> tuple[list[Span], Span | None]:
        """The pieces between delimiters, and what was left if the parts ran out."""
        pieces: list[Span] = []
        at, end, start, delimiter = max(body[0] - 1, 0), body[1], None, b"\n--" + boundary
        while (found := _find_delimiter(data, delimiter, at, end)) >= 0:
            self.parts_left -= 1
            if self.parts_left < 0:
                self.limits.add("parts")
                return pieces, (start or body[0], end)
            at = found + len(delimiter)
            if line := _DELIMITER_END.match(data, at, end):
                if start:
                    pieces.append((start, max(found, start)))
                if line[1]:
                    return pieces, None
                start = line.end()
        return [*pieces, (start, end)] if start else [], None


def _find_delimiter(data: bytes, delimiter: bytes, at: int, end: int) -> int:
    """As `data.find`, but twenty times as quick through an attachment, since base64 has no dash."""
    past_header = min(at + _USUAL_HEADER_BYTES, end)
    found = data.find(delimiter, at, min(past_header + len(delimiter), end))
    if found < 0 and (dash := data.find(b"-", past_header, end)) >= 0:
        return data.find(delimiter, dash - 1, end)
    return found


def _choose_alternative(children: list[list[Part]]) -> None:
    """Mark the alternatives that no mail client shows.

    Clients show the HTML, so a harmless plain part before it must not count. Some show the last
    alternative whatever it is, so a plain part after it does.
    """
    html_follows = False
    for child in reversed(children):
        if html_follows and len(child) == 1 and child[0].media_type == PLAIN:
            child[0].shown = False
        html_follows = html_follows or any(part.media_type == HTML for part in child)
    if sum(any(part.shown for part in child) for child in children) > 1:
        children.reverse()  # The one that is most likely read comes first.
