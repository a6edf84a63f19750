"""Notice when one mark separates the classes, such as an old filter's tag or banner.

Real spam has no word in common that wanted mail lacks. So such a word was put there on the way to
the folder, and a model that relies on it does well on held-out mail and badly on new mail.
"""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from baleen_core.columns.analysis import Analysis, ends
from baleen_core.message import parse
from baleen_trainer.sources.mail import Mail, skipping

MIN_MESSAGES = 20
# A mark is in at least this share of the spam or of the ham, and in at most RARE of the other.
COMMON = {True: 0.7, False: 0.98}
RARE = 0.02
TEXT_CHARACTERS = 4_000
MAX_SHOWN = 6
WIDTH = 100
_WORD = re.compile(r"[^\W\d_]{2,30}|[^\w\s]{3,10}")
_SUBJECT_WORD = re.compile(r"[^\s\d]{1,30}")

Mark = tuple[str, str]  # a place in a message, and a word in it


def warn_of_marks(samples: Mapping[bool, Sequence[Mail]]) -> list[str]:
    """Return the lines of a warning if one mark separates these samples of spam and of ham."""
    if min(len(samples[True]), len(samples[False])) < MIN_MESSAGES:
        return []
    counts = {spam: _count(mails) for spam, mails in samples.items()}
    for spam, (name, other) in ((True, ("spam", "ham")), (False, ("ham", "spam"))):
        ours, theirs = len(samples[spam]), len(samples[not spam])
        found = [
            mark
            for mark, count in counts[spam].most_common()
            if count >= COMMON[spam] * ours and counts[not spam][mark] <= RARE * theirs
        ]
        if found:
            return textwrap.wrap(
                f"Warning: one mark separates the classes. {_describe(found)} is in "
                f"{counts[spam][found[0]] / ours:.0%} of the {name} and in "
                f"{counts[not spam][found[0]] / theirs:.0%} of the {other}. If a filter, a "
                "forward or an export put it there, incoming mail won't have it, and the model "
                "will do far worse than its held-out rates. Train on mail as it arrived.",
                WIDTH,
            )
    return []


def _count(mails: Sequence[Mail]) -> Counter[Mark]:
    counts: Counter[Mark] = Counter()
    for mail in mails:
        with skipping(mail, lambda name, reason: None):  # It has been named already.
            counts.update(dict.fromkeys(_marks(mail), 1))
    return counts


def _marks(mail: Mail) -> list[Mark]:
    """List a message's possible marks, from the parts that the columns read."""
    message = parse(mail.raw)
    marks = [("the subject", word) for word in _SUBJECT_WORD.findall(message.subject)]
    marks += [("the text", word) for word in _WORD.findall(ends(message.text, TEXT_CHARACTERS))]
    marks += [("the attachments", part.file_name) for part in message.parts if part.file_name]
    for name, value in message.headers.items():
        field = name.decode().title()
        marks.append(("the header", f"{field}:"))
        if name != b"date":
            marks += [(field, word) for word in _WORD.findall(value.decode(errors="replace"))]
    if Analysis(message, mail.facts).identity.border.client:
        marks.append(("the header", "Received:"))
    return marks


def _describe(marks: list[Mark]) -> str:
    places = defaultdict(list)
    for place, word in marks:
        places[place].append(word)
    place, words = next(iter(places.items()))
    return f'"{" ".join(words[:MAX_SHOWN])}" in {place}'
