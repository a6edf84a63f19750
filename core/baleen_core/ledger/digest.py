"""Digests that recognise a message after it has been delivered, stored and forwarded.

Transport changes line ends, breaks long lines and quotes "From " lines, so white space and ">"
don't count. The ledger stores only `keyed` digests, which can't confirm a guess at the text
without the key.
"""

import hashlib
import hmac

DIGESTED_BYTES = 64 * 1024
KEYED_BYTES = 16
_CHANGED_IN_TRANSIT = b" \t\r\n>"


def text_digest(text: bytes | bytearray) -> bytes:
    """Hash the first DIGESTED_BYTES of `text` that transport leaves alone."""
    digest = hashlib.sha256()
    wanted = DIGESTED_BYTES
    start = 0
    while wanted and start < len(text):
        piece = text[start : start + DIGESTED_BYTES].translate(None, _CHANGED_IN_TRANSIT)[:wanted]
        digest.update(piece)
        wanted -= len(piece)
        start += DIGESTED_BYTES
    return digest.digest()


def keyed(key: bytes, digest: bytes) -> bytes:
    """Return the form of a digest that may be stored."""
    return hmac.digest(key, digest, "sha256")[:KEYED_BYTES]
