"""Recognizing the mail that `baleen digest` and `baleen release` send, which gets no verdict."""

from pathlib import Path

from baleen_core.store import marks
from baleen_milter.scan.inbound import Inbound
from baleen_milter.scan.origin import Border


def is_own_mail(inbound: Inbound, border: Border, state_dir: Path) -> bool:
    """Whether this is a digest or a released message.

    It must come from inside the site, with a fresh mark for this text and these recipients.
    """
    envelope, (raw, body_start) = inbound.envelope, inbound.text()
    if not (marks.may_have_one(raw[:body_start]) and border.is_inside(envelope.client)):
        return False
    key = marks.read_key(state_dir)
    mark = marks.verify(raw, key)
    return mark is not None and mark.is_fresh_for(key, envelope.recipients)
