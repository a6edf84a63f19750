"""Taking messages out of the mail that forwards them as attachments.

They are cut out byte for byte. A library would write them out anew, and a message that has been
mended on the way no longer matches its verdict.
"""

import re

from baleen_core.message import header
from baleen_core.message.encodings import from_transfer_encoding
from baleen_core.message.limits import MAX_PARTS
from baleen_core.message.mime import ENCLOSED
from baleen_core.verdict_fields import ID, value_of

MAX_DEPTH = 4  # Signing, or a list's footer, puts one multipart around another.


def meant_messages(raw: bytes) -> list[bytes]:
    """Return the attachments, or the message itself if it has none or it alone was scanned."""
    attached = attached_messages(raw)
    if not attached or (_has_id(raw) and not any(map(_has_id, attached))):
        return [raw]
    return attached


def attached_messages(raw: bytes) -> list[bytes]:
    """Return the messages attached to `raw`, but not those attached to these in turn."""
    return _attached(*header.split(raw), depth=0)


def _has_id(raw: bytes) -> bool:
    return value_of(ID, header.split(raw)[0]) is not None


def _attached(fields: header.Fields, body: bytes, depth: int) -> list[bytes]:
    first = dict(reversed(fields))
    content_type = first.get(b"content-type", b"")
    media_type = content_type.partition(b";")[0].strip().lower()
    parameters = header.parameters(content_type)
    if media_type in ENCLOSED or _file_name(first).lower().endswith(".eml"):
        encoding = first.get(b"content-transfer-encoding", b"").lower()
        message = from_transfer_encoding(body, encoding)
        return [message] if header.split(message)[0] else []
    # A bounce quotes the user's own mail. It doesn't forward it.
    is_bounce = parameters.get(b"report-type", b"").lower() == b"delivery-status"
    if not media_type.startswith(b"multipart/") or is_bounce or depth == MAX_DEPTH:
        return []
    found = []
    for part in parts_of(body, parameters.get(b"boundary", b"")):
        part_fields, part_body = header.split(part)
        if media_type == b"multipart/digest":  # Its parts are messages unless they say otherwise.
            part_fields.append((b"content-type", ENCLOSED[0]))
        found += _attached(part_fields, part_body, depth + 1)
    return found


def _file_name(fields: dict[bytes, bytes]) -> str:
    disposition = header.parameters(fields.get(b"content-disposition", b""))
    content_type = header.parameters(fields.get(b"content-type", b""))
    return header.decode(disposition.get(b"filename") or content_type.get(b"name", b""))


def parts_of(body: bytes, boundary: bytes) -> list[bytes]:
    """The parts of a multipart body, each with its header."""
    delimiter = b"\n--" + re.escape(boundary)
    inside = re.split(delimiter + rb"--", b"\n" + body, maxsplit=1)[0]
    return re.split(delimiter + rb"[ \t]*\n", inside, maxsplit=MAX_PARTS)[1:]
