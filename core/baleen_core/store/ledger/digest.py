"""Digests that recognise a message after it has been delivered, stored and forwarded.

Transport changes line ends, breaks long lines and quotes "From " lines, so white space and ">"
don't count. The ledger stores only `keyed` digests, which can't confirm a guess at the text
without the key.

The facts of a verdict name people and hosts. So they are sealed with a secret that only the body
gives, and again with the key: only someone who has both the message and the key can read them.
"""

import hashlib
import hmac
from functools import lru_cache

DIGESTED_BYTES = 64 * 1024
KEYED_BYTES = 16
_CHANGED_IN_TRANSIT = b" \t\r\n>"


def text_digest(text: bytes) -> bytes:
    """Hash the first DIGESTED_BYTES of `text` that transport leaves alone."""
    return digest_and_secret(text)[0]


def digest_and_secret(text: bytes) -> tuple[bytes, bytes]:
    """The text's digest, and a second hash of it that the first doesn't reveal."""
    state = hashlib.sha256()
    wanted = DIGESTED_BYTES
    start = 0
    while wanted and start < len(text):
        piece = text[start : start + DIGESTED_BYTES].translate(None, _CHANGED_IN_TRANSIT)[:wanted]
        state.update(piece)
        wanted -= len(piece)
        start += DIGESTED_BYTES
    digest = state.digest()
    state.update(b" secret")  # No text hashes alike, since its spaces are dropped.
    return digest, state.digest()


def keyed(key: bytes, digest: bytes) -> bytes:
    """Return the form of a digest that may be stored."""
    state = _hmac_with(key).copy()
    state.update(digest)
    return state.digest()[:KEYED_BYTES]


@lru_cache(maxsize=4)
def _hmac_with(key: bytes) -> hmac.HMAC:
    """An HMAC to copy, which is several times as quick as making one."""
    return hmac.new(key, digestmod="sha256")


def seal(data: bytes, secret: bytes, verdict_id: str) -> bytes:
    """Encrypt or decrypt, with SHAKE-256 as the key stream. An id is used only once."""
    stream = hashlib.shake_256(secret + verdict_id.encode()).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
