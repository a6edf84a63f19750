"""The leaves of a message's MIME tree (RFC 2046), however broken the tree is.

Whatever can't be taken apart, or lies past a limit, becomes a leaf of plain text, so that
breaking the structure hides nothing.
"""

import re
from dataclasses import dataclass

from baleen_core.message import header
from baleen_core.message.encodings import from_transfer_encoding
from baleen_core.message.limits import MAX_HEADER_BYTES, MAX_MESSAGE_BYTES, MAX_NESTING, MAX_PARTS

PLAIN = b"text/plain"
HTML = b"text/html"

_MEDIA_TYPE = re.compile(rb"[\w.+-]+/[\w.+-]+")
_FIRST_DELIMITER = re.compile(rb"\n--(\S{1,200})[ \t]*\n(?i:content-)")
_DELIMITER_END = re.compile(rb"(--)?[ \t]*(?:\n|\Z)")
_ENCLOSED = (b"message/rfc822", b"message/global")


@dataclass(slots=True)
class Part:
    media_type: bytes
    body: bytes
    charset: bytes = b""
    encoding: bytes = b""
    file_name: str = ""
    shown: bool = True  # False where a mail client shows a richer alternative in its place

    @property
    def is_text(self) -> bool:
        return self.media_type.startswith((b"text/", b"message/"))


def leaves(fields: header.Fields, body: bytes, limits: set[str]) -> list[Part]:
    """The leaves in order. The names of the limits that were hit are added to `limits`."""
    return _Walk(limits).read(fields, body, depth=0)


class _Walk:
    """One walk down a tree, and what it may still spend."""

    def __init__(self, limits: set[str]) -> None:
        self.limits = limits
        self.parts_left = MAX_PARTS
        self.header_bytes_left = MAX_HEADER_BYTES
        self.bytes_left = 2 * MAX_MESSAGE_BYTES  # each level of nesting reads its content again

    def read(self, fields: header.Fields, body: bytes, depth: int) -> list[Part]:
        first = dict(reversed(fields))
        content_type = first.get(b"content-type", b"")
        declared = _MEDIA_TYPE.search(content_type.partition(b";")[0])
        media_type = declared[0].lower() if declared else PLAIN
        parameters = header.parameters(content_type)
        encoding = first.get(b"content-transfer-encoding", b"").lower().lstrip(b'"')

        if media_type.startswith(b"multipart/") or media_type in _ENCLOSED:
            self.bytes_left -= len(body)
            if depth >= MAX_NESTING or self.bytes_left < 0:
                self.limits.add("nesting")
                return [Part(PLAIN, body)]
            if media_type in _ENCLOSED:
                return self._child(from_transfer_encoding(body, encoding), depth)
            if children := self._children(body, parameters.get(b"boundary", b""), depth):
                if media_type == b"multipart/alternative":
                    _choose_alternative(children)
                return [part for child in children for part in child]
            media_type = PLAIN

        disposition = header.parameters(first.get(b"content-disposition", b""))
        name = disposition.get(b"filename") or parameters.get(b"name", b"")
        charset = parameters.get(b"charset", b"")
        return [Part(media_type, body, charset, encoding, header.decode(name[:500]))]

    def _child(self, raw: bytes, depth: int) -> list[Part]:
        if self.header_bytes_left < 0:
            self.limits.add("headers")
            return [Part(PLAIN, raw)]
        fields, body, _ = header.split_part(raw)
        self.header_bytes_left -= len(raw) - len(body)
        return self.read(fields, body, depth + 1)

    def _children(self, body: bytes, boundary: bytes, depth: int) -> list[list[Part]]:
        if not boundary or b"--" + boundary not in body:
            found = _FIRST_DELIMITER.search(b"\n" + body[:MAX_HEADER_BYTES])
            if not found:
                return []
            boundary = found[1]
        pieces, rest = self._cut(body, b"--" + boundary)
        children = [self._child(piece, depth) for piece in pieces]
        return [*children, [Part(PLAIN, rest)]] if rest else children

    def _cut(self, body: bytes, delimiter: bytes) -> tuple[list[bytes], bytes]:
        """The pieces between delimiters, and what was left when the parts ran out."""
        pieces: list[bytes] = []
        start = at = 0
        while (found := body.find(delimiter, at)) >= 0:
            self.parts_left -= 1
            if self.parts_left < 0:
                self.limits.add("parts")
                return pieces, body[start:]
            at = found + len(delimiter)
            starts_line = found == 0 or body.startswith(b"\n", found - 1)
            if starts_line and (line := _DELIMITER_END.match(body, at)):
                if start:
                    pieces.append(body[start : found - 1])
                if line[1]:
                    return pieces, b""
                start = line.end()
        return [*pieces, body[start:]] if start else [], b""


def _choose_alternative(children: list[list[Part]]) -> None:
    """Mail clients show the HTML, so a harmless plain part beside it must not count."""
    if any(part.media_type == HTML for child in children for part in child):
        for child in children:
            if len(child) == 1 and child[0].media_type == PLAIN:
                child[0].shown = False
