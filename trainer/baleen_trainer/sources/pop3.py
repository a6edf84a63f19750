"""Recognizing the flagged mail that `baleen-pop3` moved from Junk to a POP3 user's inbox.

Nobody rescued it, and a POP3 client marks all that it fetches as read. So it is no ham. Dovecot
gave it a keyword, which a Maildir keeps as a letter in the file's name and an mbox in a field.
"""

import re

from baleen_trainer.sources import streams
from baleen_trainer.sources.arrival import header_of
from baleen_trainer.sources.disk import Place

MAX_KEYWORD_BYTES = 64 * 1024
KEYWORD = b"$BaleenPop3"
_NUMBERED = re.compile(rb"^(\d\d?) %b\r?$" % re.escape(KEYWORD), re.MULTILINE)
_IN_MBOX = re.compile(rb"^X-Keywords:(?:.|\n[ \t])*%b" % re.escape(KEYWORD), re.MULTILINE)


def maildir_letter(maildir: Place) -> str | None:
    """The letter that stands for the keyword in this folder, if any message there has had it."""
    try:
        with (maildir / "dovecot-keywords").open() as file:
            found = _NUMBERED.search(file.read(MAX_KEYWORD_BYTES))
    except streams.READ_ERRORS:
        return None
    return chr(ord("a") + int(found[1])) if found else None


def is_marked_in_mbox(raw: bytes) -> bool:
    return _IN_MBOX.search(header_of(raw)) is not None
