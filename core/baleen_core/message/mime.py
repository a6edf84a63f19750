"""The leaves of a message's MIME tree (RFC 2046), however broken the tree is.

Whatever can't be taken apart, or lies past a limit, becomes a leaf of plain text, so that
breaking the structure hides nothing.
"""

import re
from dataclasses import dataclass

from baleen_core.message import header
from baleen_core.message.encodings import from_transfer_encoding
from baleen_core.message.limits import (
    MAX_HEADER_BYTES,
    MAX_MESSAGE_BYTES,
    MAX_NESTING,
    MAX_PARTS,
    MAX_TEXT_BYTES,
)

Span = tuple[int, int]

PLAIN = b"text/plain"
HTML = b"text/html"
ENCLOSED = (b"message/rfc822", b"message/global")

_MEDIA_TYPE = re.compile(rb"[\w.+-]+/[\w.+-]+")
_FIRST_DELIMITER = re.compile(rb"\n--(\S{1,200})[ \t]*\n(?i:content-)")
_DELIMITER_END = re.compile(rb"(--)?[ \t]*(?:\n|\Z)")


@dataclass(slots=True)
class Part:
    media_type: bytes
    body: memoryview
    charset: bytes = b""
    encoding: bytes = b""
    file_name: str = ""
    shown: bool = True  # False where a mail client shows a richer alternative in its place

    @property
    def is_text(self) -> bool:
        return self.media_type.startswith((b"text/", b"message/"))


def leaves(fields: dict[bytes, bytes], data: bytes, body: Span, limits: set[str]) -> list[Part]:
    """The leaves in order. The names of the limits that were hit are added to `limits`."""
    return _Walk(limits).read(fields, data, body, depth=0)


def _view(data: bytes, span: Span) -> memoryview:
    return memoryview(data)[span[0] : span[1]]


class _Walk:
    """One walk down a tree, and what it may still spend."""

    def __init__(self, limits: set[str]) -> None:
        self.limits = limits
        self.parts_left = MAX_PARTS
        self.header_bytes_left = MAX_HEADER_BYTES
        self.bytes_left = 3 * MAX_MESSAGE_BYTES  # each level of nesting searches its content again

    def read(self, fields: dict[bytes, bytes], data: bytes, body: Span, depth: int) -> list[Part]:
        content_type = fields.get(b"content-type", b"")
        declared = _MEDIA_TYPE.search(content_type.partition(b";")[0])
        media_type = declared[0].lower() if declared else PLAIN
        parameters = header.parameters(content_type)
        encoding = fields.get(b"content-transfer-encoding", b"").lower().lstrip(b'"')

        if media_type.startswith(b"multipart/") or media_type in ENCLOSED:
            self.bytes_left -= body[1] - body[0]
            if depth >= MAX_NESTING or self.bytes_left < 0:
                self.limits.add("nesting")
                return [Part(PLAIN, _view(data, body))]
            if media_type in ENCLOSED:
                return self._enclosed(data, body, encoding, depth)
            if children := self._children(data, body, parameters.get(b"boundary", b""), depth):
                if media_type == b"multipart/alternative":
                    _choose_alternative(children)
                return [part for child in children for part in child]
            media_type = PLAIN

        name = parameters.get(b"name", b"")
        if disposition := fields.get(b"content-disposition"):
            name = header.parameters(disposition).get(b"filename") or name
        file_name = header.decode(name[:500]) if name else ""
        charset = parameters.get(b"charset", b"")
        return [Part(media_type, _view(data, body), charset, encoding, file_name)]

    def _enclosed(self, data: bytes, body: Span, encoding: bytes, depth: int) -> list[Part]:
        if not encoding.startswith((b"base64", b"quoted")):
            return self._child(data, body, depth)
        # RFC 2046 forbids encoding a message. It is read all the same, at the price of text.
        encoded = _view(data, body)[:MAX_TEXT_BYTES].tobytes()
        self.bytes_left -= len(encoded) * (MAX_MESSAGE_BYTES // MAX_TEXT_BYTES)
        if len(encoded) == MAX_TEXT_BYTES:
            self.limits.add("text")
        data, start = header.normalize(from_transfer_encoding(encoded, encoding))
        return self._child(data, (start, len(data)), depth)

    def _child(self, data: bytes, span: Span, depth: int) -> list[Part]:
        if self.header_bytes_left < 0:
            self.limits.add("headers")
            return [Part(PLAIN, _view(data, span))]
        fields, body, _ = header.read(data, *span)
        self.header_bytes_left -= body - span[0]
        return self.read(dict(reversed(fields)), data, (body, span[1]), depth + 1)

    def _children(self, data: bytes, body: Span, boundary: bytes, depth: int) -> list[list[Part]]:
        start, end = body
        if not boundary or data.find(b"--" + boundary, start, end) < 0:
            found = _FIRST_DELIMITER.search(data, start - 1, min(end, start + MAX_HEADER_BYTES))
            if not found:
                return []
            boundary = found[1]
        pieces, rest = self._cut(data, body, b"--" + boundary)
        children = [self._child(data, piece, depth) for piece in pieces]
        return [*children, [Part(PLAIN, _view(data, rest))]] if rest else children

    def _cut(self, data: bytes, body: Span, delimiter: bytes) -> tuple[list[Span], Span | None]:
        """The pieces between delimiters, and what was left if the parts ran out."""
        pieces: list[Span] = []
        (at, end), start = body, None
        while (found := data.find(delimiter, at, end)) >= 0:
            self.parts_left -= 1
            if self.parts_left < 0:
                self.limits.add("parts")
                return pieces, (start or body[0], end)
            at = found + len(delimiter)
            starts_line = data.startswith(b"\n", found - 1)
            if starts_line and (line := _DELIMITER_END.match(data, at, end)):
                if start:
                    pieces.append((start, max(found - 1, start)))
                if line[1]:
                    return pieces, None
                start = line.end()
        return [*pieces, (start, end)] if start else [], None


def _choose_alternative(children: list[list[Part]]) -> None:
    """Mail clients show the HTML, so a harmless plain part before it must not count.

    Some show the last alternative whatever it is, so a plain part after it does.
    """
    html_follows = False
    for child in reversed(children):
        if html_follows and len(child) == 1 and child[0].media_type == PLAIN:
            child[0].shown = False
        html_follows = html_follows or any(part.media_type == HTML for part in child)
