"""The Generic Test for Unsolicited Bulk Email: a string that is spam whatever the model says."""

import re

from baleen_core.message import Message, text

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
GTUBE_SCORE = 1000.0
MAX_TEST_BYTES = 100_000

_ON_ITS_OWN = re.compile(rf"^{re.escape(GTUBE)}\s*?$", re.MULTILINE)
# In any language: a quoted header field with an address, a ruled heading, a patch, or a code block.
_ABOUT_A_TEST = re.compile(
    r"^(?:\W?\w{2,12}\W?:.*@|From: |-{2,} ?\w|diff -|@@ -|```)", re.MULTILINE
)
_ANSWERING = (b"in-reply-to", b"references", b"list-id")


def is_test(message: Message) -> bool:
    """Whether the sender put the string on a line of the body, and didn't quote or attach it."""
    if GTUBE not in message.text or not message.headers.keys().isdisjoint(_ANSWERING):
        return False
    first = [part for part in message.parts if part.shown][:1]
    if sum(len(part.body) for part in first) > MAX_TEST_BYTES:
        return False
    body = text.read([part for part in first if not (part.file_name or part.enclosed)], set())
    found = _ON_ITS_OWN.search(body.text)
    if not found or re.search("<blockquote|<code", body.html, re.IGNORECASE):
        return False
    return not _ABOUT_A_TEST.search(body.text, 0, found.start())
