"""The public mail that the shipped files learn from, without the marks that give its label away."""

import email
import email.header
import email.policy
import re
from dataclasses import replace
from pathlib import Path

from baleen_core.message import parse
from baleen_core.message.encodings import to_text
from baleen_trainer.features.gathering import tell_skipped
from baleen_trainer.sources.index import read_index
from baleen_trainer.sources.mail import Mail, read_path

_DEFANGED = re.compile(r"hxxp|\[([.:@])\]", re.IGNORECASE)
# What collectors and templates put in place of names, and the names of whoever collected.
_STAND_INS = re.compile(
    r"(?<![\w.+@-])[\w.+@-]{0,40}?(?:redacted|REDACTED|johndoe|ajcorrigan|spamassassin|netnoteinc|taint\.org|jmason)[\w.+@-]*"
    r"|(?:https?://|\b[\w.+-]{1,30}@)?\b(?:www\.)?example\.(?:com|org|net|jp)\b[\w/.=?&-]*"
    r"|Example|\bAlex\b",
)


def neutralise(raw: bytes) -> bytes:
    """Undo the collectors' marks in the subject and the text. The header's names stay."""
    message = email.message_from_bytes(raw, policy=email.policy.compat32)
    for part in message.walk():
        body = part.get_payload(decode=True)
        if part.get_content_maintype() == "text" and isinstance(body, bytes):
            text = to_text(body, (part.get_content_charset() or "").encode(errors="replace"))
            del part["Content-Transfer-Encoding"]
            part.set_param("charset", "utf-8")
            part.set_payload(_unmarked(text).encode(errors="replace"))
    if subject := parse(raw).subject:
        del message["Subject"]
        message["Subject"] = email.header.Header(_unmarked(subject), "utf-8")
    return message.as_bytes(policy=email.policy.compat32.clone(max_line_length=0))


def _unmarked(text: str) -> str:
    return _STAND_INS.sub("", _DEFANGED.sub(lambda found: found[1] or "http", text))


def read_sources(corpora: Path) -> dict[str, list[Mail]]:
    def folder(name: str, *, spam: bool) -> list[Mail]:
        found = read_path(corpora / name / ("spam" if spam else "ham"), tell_skipped)
        return [replace(mail, spam=spam) for mail in found]

    streams = ("spamassassin", "commercial")
    mail = {name: list(read_index(corpora / name / "index", tell_skipped)) for name in streams}
    # The benchmarks judge on the second half of this stream, so nothing may learn from that.
    del mail["spamassassin"][len(mail["spamassassin"]) // 2 :]
    mail |= {name: folder(name, spam=False) for name in ("newsletters", "notices", "bounces")}
    mail["assorted"] = folder("assorted", spam=False) + folder("assorted", spam=True)
    mail["scams"] = folder("scams", spam=True)
    return {
        name: [replace(one, raw=neutralise(one.raw), arrival=None) for one in found]
        for name, found in mail.items()
    }
