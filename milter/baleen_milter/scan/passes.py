"""The pass by which the gate tells the scan that it has cleaned a message."""

import hmac
import secrets

KEY_BYTES = 32


class Passes:
    """Make it before forking, so that the gate and the workers have the same secret."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(KEY_BYTES)

    def issue(self, queue_id: str, authserv_id: str) -> str:
        return hmac.digest(self._key, f"{authserv_id} {queue_id}".encode(), "sha256")[:16].hex()

    def is_valid(self, shown: bytes, queue_id: str, authserv_id: str) -> bool:
        expected = self.issue(queue_id, authserv_id).encode()
        return bool(queue_id) and hmac.compare_digest(shown, expected)
