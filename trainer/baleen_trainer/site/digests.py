"""Keeping the site's own digests out of training. They are wanted, but full of spam's subjects."""

from collections.abc import Callable

from baleen_core.errors import BaleenError
from baleen_core.message import header
from baleen_core.settings import Settings
from baleen_core.store import marks
from baleen_core.verdict_fields import ID, value_of
from baleen_trainer.sources.mail import Mail


def is_digest(mail: Mail, settings: Callable[[], Settings]) -> bool:
    """Whether this is one of the site's digests.

    The settings are read only if needed, since they may be closed to whoever trains.
    """
    if not marks.may_have_one(mail.raw):
        return False
    try:
        key = marks.read_key(settings().state_dir)
    except BaleenError:
        key = b""
    if key and not mail.rewritten:
        return marks.is_digest(mail.raw, key)
    # The mark can't be verified. But a message that forges one is scanned, and so has an id.
    fields = header.split(mail.raw)[0]
    claims_to_be = (value_of(marks.FIELD, fields) or b"").startswith(b"digest ")
    return claims_to_be and value_of(ID, fields) is None
