"""Keeping a retraining from going on if the mailboxes that it had to skip held most of the mail."""

from collections.abc import Sequence

from baleen_core.errors import BaleenError
from baleen_core.model.manifest import Manifest
from baleen_trainer.sources.imap import UNOPENED


def check_most_is_left(
    skipped: Sequence[tuple[str, str]], labels: Sequence[bool], current: Manifest
) -> None:
    """Raise BaleenError if a mailbox couldn't be opened, and half of the ham or spam is gone.

    `labels` are true for spam. A model of the rest could pass the comparison with the current one,
    which lacks the same mail.
    """
    unopened = [name for name, reason in skipped if reason == UNOPENED]
    if not unopened or current.origin != "site":
        return
    spam = sum(labels)
    for kind, now, before in (
        ("ham", len(labels) - spam, current.ham),
        ("spam", spam, current.spam),
    ):
        if now < before / 2:
            raise BaleenError(
                f"not promoted: {unopened[0]} can't be opened, and over half of the {kind} is "
                "missing. Mend that, or take the user out of `users_file`"
            )
