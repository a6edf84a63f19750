"""Finding the `[[rules]]` that a message matches. The daemon and the commands all ask here.

A field is read as the recipient sees it: decoded, and with each paragraph, link or name on a line
of its own. The rules of a field are searched in sets, each in one pass. The sender decides how long
a field is, so it is prepared and searched a piece at a time, and the fields take turns until the
time is up.
"""

import re
import time
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from baleen_core.message import Message, header
from baleen_core.message.encodings import unreversed
from baleen_core.model.reasons import code_of_rule
from baleen_core.sender.facts import Facts
from baleen_core.settings.rules import HEADER, PatternRule, search_set
from baleen_core.verdict_fields import TAG, value_of

SET_SIZE = 25  # Larger sets are quicker on most mail, but far slower on mail made to slow them.
PIECE_BYTES = 8 << 10  # A search can't be stopped, and on such mail it takes 10 ms a kilobyte.
OVERLAP_BYTES = 512
MAX_HEADER_BYTES = 32 << 10  # of the fields of one name
MAX_SECONDS = 0.08  # of CPU time, for one message
NORMALIZED_AT_ONCE = 256  # characters, as the time grows with the square of a run of accents

# The order of turns, so that no message can slow the search of its body and hide its subject.
_ORDER = {"subject": -2, "from": -1, "text": 1, "attachment": 2, "link": 3}
_SEPARATOR = "\uffff"  # Unicode's code that is no character.

# Soft hyphens, spaces of no width, marks of direction, variation selectors, fillers and tags.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\u00ad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef]+"
)
_UP_TO_PATH = re.compile(r"^(?:\w++://)?[^/?#]*+")
_BLANK_LINE = re.compile(r"\n[^\S\n]*+\n")

RuleSet = tuple[Any, Sequence[PatternRule]]  # RE2's set, and the rules in its order


class PatternRules:
    """The site's rules, compiled for searching. Any thread may use them."""

    def __init__(self, rules: Iterable[PatternRule]) -> None:
        alike: defaultdict[tuple[str, bool], list[PatternRule]] = defaultdict(list)
        for rule in rules:
            for field in rule.fields:
                alike[field, rule.spans_lines].append(rule)
        self._sets: dict[str, list[RuleSet]] = {}
        for (field, _), some in sorted(alike.items(), key=lambda one: _ORDER.get(one[0][0], 0)):
            for start in range(0, len(some), SET_SIZE):
                self._sets.setdefault(field, []).extend(_compiled(some[start : start + SET_SIZE]))

    def matching(self, message: Message, facts: Facts) -> list[PatternRule]:
        """The rules that match, each once. If time runs out, `message.limits` gains a name."""
        if not self._sets:
            return []
        deadline = time.thread_time() + MAX_SECONDS
        turns = deque((sets, _pieces(field, message, facts)) for field, sets in self._sets.items())
        found: dict[str, PatternRule] = {}
        for (patterns, rules), piece in _searches(turns):
            found |= {rules[at].name: rules[at] for at in patterns.Match(piece) or ()}
            if time.thread_time() > deadline:
                message.limits.add("rules")
                break
        return [found[name] for name in sorted(found)]


def terms_of(rules: Iterable[PatternRule]) -> dict[str, float]:
    """The rules' points, as terms of a score."""
    return {code_of_rule(rule.name): rule.points for rule in rules}


def _compiled(rules: Sequence[PatternRule]) -> list[RuleSet]:
    """The rules as one set, or as several if they are too large for one."""
    try:
        return [(search_set(rules), rules)]
    except ValueError:  # Each fits by itself, as the settings have checked.
        half = len(rules) // 2
        return _compiled(rules[:half]) + _compiled(rules[half:])


def _searches(
    turns: deque[tuple[list[RuleSet], Iterator[bytes]]],
) -> Iterator[tuple[RuleSet, bytes]]:
    """Each field's next piece in turn, with each of that field's sets."""
    while turns:
        sets, pieces = turns.popleft()
        if (piece := next(pieces, None)) is not None:
            turns.append((sets, pieces))
            yield from ((one, piece) for one in sets)


def _pieces(field: str, message: Message, facts: Facts) -> Iterator[bytes]:
    """A field's values as lines, each as written and, if that differs, without its disguises."""
    for values in _portions(field, message, facts):
        lines = []
        for value in dict.fromkeys(values):
            lines.append(value.replace("\n", " "))
            if not (value.isascii() and value.isprintable()) or "  " in value:
                lines.append(_undisguised(value))
        if lines:
            yield from _cut("\n".join(dict.fromkeys(lines)), "\n")


def _undisguised(value: str) -> str:
    visible, size = _INVISIBLE.sub("", value), NORMALIZED_AT_ONCE
    slices = [visible[start : start + size] for start in range(0, len(visible), size)]
    return " ".join("".join([unicodedata.normalize("NFKC", one) for one in slices]).split())


def _portions(field: str, message: Message, facts: Facts) -> Iterator[Iterable[str]]:
    """A field's values, about a piece's worth at a time."""
    match field:
        case "text":
            pages = [page for document in message.documents for page in document.pages]
            for piece in _cut("\n\n".join([message.text, *pages]), "\n\n"):
                paragraphs = _BLANK_LINE.split(piece.decode(errors="ignore"))
                yield filter(None, [" ".join(one.split()) for one in paragraphs])
        case "link":  # Its scheme and its host are the same in any case.
            for portion in _in_portions(message.links):
                links = list(map(str.strip, portion))
                yield links + [_UP_TO_PATH.sub(lambda start: start[0].lower(), x) for x in links]
        case "attachment":
            yield from _in_portions(message.file_names)
        case _:
            yield _header_values(field, message, facts)


def _in_portions(values: list[str]) -> Iterator[list[str]]:
    for piece in _cut(_SEPARATOR.join(values), _SEPARATOR) if values else ():
        yield piece.decode(errors="ignore").split(_SEPARATOR)


def _header_values(field: str, message: Message, facts: Facts) -> list[str]:
    match field:
        case "from":
            return [*_header_values("header:from", message, facts), *message.named_senders]
        case "subject":  # `Message.subject` lacks the tags of other filters.
            return [message.subject, *_header_values("header:subject", message, facts)]
        case "header:received":  # The milter doesn't see those that the site adds.
            return _decoded(facts.earlier_hops(message))
    name = field.removeprefix(HEADER).encode()
    values = _decoded([value for key, value in message.fields if key == name])
    if name != b"subject":
        return values
    our_tag = header.decode(value_of(TAG, message.fields) or b"")
    return [one.removeprefix(our_tag).strip() for one in values]


def _decoded(values: Sequence[bytes]) -> list[str]:
    """Decode the header fields of one name: the first ones that fit the limit, and the last."""
    fitting = sum(size <= MAX_HEADER_BYTES for size in accumulate(map(len, values)))
    return [unreversed(header.decode(one)) for one in (*values[:fitting], *values[fitting:][-1:])]


def _cut(text: str, separator: str) -> list[bytes]:
    """The text in pieces: the first, the last, and then those between.

    It is cut at a separator if that can be done, and otherwise between words. Pieces overlap.
    """
    data, gap = text.encode(errors="replace"), separator.encode()
    pieces, start = [], 0
    while (limit := start + PIECE_BYTES) < len(data):
        end = data.rfind(gap, start + PIECE_BYTES // 2, limit)
        if end >= 0:
            earlier = data.rfind(gap, start + PIECE_BYTES // 4, end - OVERLAP_BYTES)
            following = (end if earlier < 0 else earlier) + len(gap)
        else:
            end = max(data.rfind(b" ", start, limit), limit - OVERLAP_BYTES)
            following = max(data.rfind(b" ", start, end - OVERLAP_BYTES), end - 2 * OVERLAP_BYTES)
        pieces.append(data[start:end])
        start = following
    return [*pieces[:1], data[start:], *pieces[1:]]
