"""The ledger's digests, which recognise a message after delivery, and its encryption.

Transport changes line ends, breaks long lines and quotes "From " lines, so white space and ">"
don't count. The ledger stores only `keyed` digests, which can't confirm a guess at the text
without the key.

The facts of a verdict name people and hosts. So they are encrypted with a secret that only the body
gives, and again with the key: only someone who has both the message and the key can read them.
"""

import hashlib
import hmac
import os
from functools import lru_cache
from typing import TypeVar

import msgspec

from baleen_core.message.scanning import without

DIGESTED_BYTES = 64 * 1024
KEYED_BYTES = 16
NONCE_BYTES = 12
_CHANGED_IN_TRANSIT = b" \t\r\n>"

Record = TypeVar("Record")


def text_digest(text: bytes) -> bytes:
    """Hash the first DIGESTED_BYTES of `text` that transport leaves alone."""
    return digest_and_secret(text)[0]


def digest_and_secret(text: bytes) -> tuple[bytes, bytes]:
    """The text's digest, and a second hash of it that the first doesn't reveal."""
    state = hashlib.sha256(without(text, _CHANGED_IN_TRANSIT, DIGESTED_BYTES))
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


def seal(data: bytes, secret: bytes, nonce: str) -> bytes:
    """Encrypt or decrypt, with SHAKE-256 as the key stream. A verdict's id serves as its nonce."""
    stream = hashlib.shake_256(secret + nonce.encode()).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))


def encrypt(record: msgspec.Struct, key: bytes, nonce: str) -> bytes:
    return seal(msgspec.msgpack.encode(record), key, nonce)


def decrypt(sealed: bytes, key: bytes, nonce: str, kind: type[Record]) -> Record | None:
    """The record that was encrypted, or None if that was with a key which has since been lost."""
    try:
        return msgspec.msgpack.decode(seal(sealed, key, nonce), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def encrypt_with_nonce(record: msgspec.Struct, key: bytes) -> bytes:
    """Encrypt a record that may be rewritten. A new nonce is stored before it each time."""
    nonce = os.urandom(NONCE_BYTES)
    return nonce + encrypt(record, key, nonce.hex())


def decrypt_with_nonce(sealed: bytes, key: bytes, kind: type[Record]) -> Record | None:
    return decrypt(sealed[NONCE_BYTES:], key, sealed[:NONCE_BYTES].hex(), kind)
