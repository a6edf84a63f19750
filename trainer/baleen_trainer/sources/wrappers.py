"""Take a message out of the report that another filter wrapped it in, as SpamAssassin does.

The daemon sees mail as it arrives, so that is what must be learned. Anybody can imitate a wrapper,
so only mail that someone has labelled is unwrapped, and never mail that is to get a verdict.
"""

from baleen_core.verdict_fields import ID, value_of

MAX_WRAPPERS = 4  # Mail may pass several filters, or one filter twice.
MAX_PARTS = 4
_REPORT_BYTES = 1 << 16
_MAY_BE_WRAPPED = (b"x-spam-type", b"message/rfc822")


def unwrapped(raw: bytes) -> bytes:
    """Return the original of a wrapped message, and any other message as it is."""
    for _ in range(MAX_WRAPPERS):
        start = raw[:_REPORT_BYTES].lower()
        if not any(hint in start for hint in _MAY_BE_WRAPPED) or not (inner := _original(raw)):
            break
        raw = inner
    return raw


def _original(raw: bytes) -> bytes | None:
    # The parser takes a while to import, and `baleen report` must be quick.
    from baleen_core.message import header
    from baleen_core.message.encodings import from_transfer_encoding
    from baleen_trainer.sources.forwarded import parts_of

    outer, body = header.split(raw)
    boundary = header.parameters(value_of("content-type", outer) or b"").get(b"boundary")
    if not boundary:
        return None
    for part in parts_of(body, boundary)[:MAX_PARTS]:
        fields, content = header.split(part)
        kind = (value_of("content-type", fields) or b"").lower()
        marked = header.parameters(kind).get(b"x-spam-type") == b"original"
        if not marked and not kind.startswith(b"message/rfc822"):
            continue
        encoding = value_of("content-transfer-encoding", fields) or b""
        original = from_transfer_encoding(content, encoding.lower())
        inner = header.split(original)[0]
        # With an id that only the wrapper has, the wrapper is what arrived.
        was_scanned_wrapped = value_of(ID, outer) not in (None, value_of(ID, inner))
        if inner and not was_scanned_wrapped and (marked or _copies_fields_of(outer, inner)):
            return original
    return None


def _copies_fields_of(outer: list[tuple[bytes, bytes]], inner: list[tuple[bytes, bytes]]) -> bool:
    """Whether the outer header is a filter's wrapper, which copies the original's fields.

    A forward or a bounce has fields of its own.
    """

    def copied(name: str) -> bool:
        return bool(value := value_of(name, inner)) and value == value_of(name, outer)

    return copied("from") and (copied("message-id") or copied("date"))
