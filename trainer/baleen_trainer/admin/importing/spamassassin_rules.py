"""SpamAssassin's plain `header`, `body` and `uri` rules, with their scores, as `[[rules]]`.

A rule is spread over several lines, in any order and any file, so none is judged until all are
read. One that would come out meaning something else is named and left behind.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from baleen_core.settings.rules import HEADER, PatternRule
from baleen_trainer.admin.importing import perl
from baleen_trainer.admin.importing.lists import Imported

PLAIN_KINDS = ("header", "body", "uri")
KINDS = (*PLAIN_KINDS, "meta", "rawbody", "full", "mimeheader", "uri_detail", "askdns")
KEYS = (*KINDS, "score", "describe", "tflags", "shortcircuit", "replace_rules")

_HEADER_TEST = re.compile(r"([!-9;-~]+?)(:\S*?)?\s*([=!]~)\s*(.*)")
_SCORE = re.compile(r"-?\d+(?:\.\d+)?")
_MADE_UP_FIELDS = re.compile(r"ALL(?:-\w+)?|EnvelopeFrom|MESSAGEID|X-Relay-Countries|X-Spam-.*")


@dataclass
class _Draft:
    """What the lines so far say of one name."""

    place: str = ""  # of its definition
    kind: str = ""
    test: str = ""
    scores: tuple[float, ...] = ()  # without and with network tests and Bayes, if a line gave any
    flags: list[str] = field(default_factory=list)
    obstacle: str = ""  # why it can't be carried over, if another line is the cause
    other_lines: list[str] = field(default_factory=list)


class RuleReader:
    """Collects the lines whose first word is among `KEYS`."""

    def __init__(self, found: Imported) -> None:
        self._found = found
        self._drafts: defaultdict[str, _Draft] = defaultdict(_Draft)

    def take(self, key: str, rest: str, place: str) -> None:
        name, value = [*rest.split(maxsplit=1), "", ""][:2]
        if key == "replace_rules":
            self._leave_behind(rest.split(), f"{place} has ReplaceTags rewrite it")
            return
        draft = self._drafts[name]
        if key in KINDS:
            draft.place, draft.kind, draft.test = place, key, value
        elif key != "describe":
            draft.other_lines.append(f"{place}: {key} {rest}")
        if key == "score":
            _set_scores(draft, value.split(), place)
        elif key == "tflags":
            draft.flags = value.split()
        elif key == "shortcircuit" and value != "off":
            draft.obstacle = f"{place} makes it end the scan"

    def take_conditional(self, key: str, rest: str, place: str) -> None:
        """Take a line that may or may not have been in force, and could change a rule."""
        if key != "describe":
            names = rest.split() if key == "replace_rules" else rest.split()[:1]
            self._leave_behind(names, f"{place} may change it")

    def finish(self) -> None:
        """Make a rule of each draft, or note why it is left behind."""
        for name, draft in self._drafts.items():
            if not draft.kind:
                cause = "the rule is not among these"
                self._found.left += [f"{line}: {cause}" for line in draft.other_lines]
                continue
            where = f"{draft.place}: {draft.kind} {name}"
            try:
                rule = _rule(name, draft)
            except ValueError as error:
                self._found.left.append(f"{where}: {error}")
                continue
            self._found.rules.append(rule)
            if len(set(draft.scores)) > 1:
                self._found.changed.append(
                    f"{where}: of its four scores it has {rule.points:g}, which is the one for "
                    "Bayes with network tests"
                )

    def _leave_behind(self, names: list[str], cause: str) -> None:
        for name in names:
            self._drafts[name].obstacle = cause


def _set_scores(draft: _Draft, words: list[str], place: str) -> None:
    """A score in brackets is added to the one before."""
    numbers = [word.removeprefix("(").removesuffix(")") for word in words]
    is_relative = numbers != words
    if len(words) not in (1, 4) or not all(map(_SCORE.fullmatch, numbers)):
        draft.obstacle = f"the score at {place} is neither one number nor four"
    elif is_relative and not draft.scores:
        draft.obstacle = f"the score at {place} adds to one that is not among these"
    else:
        before = draft.scores if is_relative else (0.0,) * 4
        draft.scores = tuple(
            round(a + float(b), 6) for a, b in zip(before, numbers * 4, strict=False)
        )


def _rule(name: str, draft: _Draft) -> PatternRule:
    if draft.kind not in PLAIN_KINDS or draft.test.startswith("eval:"):
        raise ValueError("only plain header, body and uri rules are carried over")
    if name.startswith("__"):
        raise ValueError("it is part of a meta rule, and has no score of its own")
    if draft.obstacle:
        raise ValueError(draft.obstacle)
    if "multiple" in draft.flags:
        raise ValueError("it scores each match, and Baleen's rules score once")
    if not (points := _points(name, draft)):
        raise ValueError("a score of 0 turns it off")
    if draft.kind == "header":
        return _header_rule(name, draft.test, points)
    # SpamAssassin reads the subject as the body's first paragraph.
    in_body = "text" if "nosubject" in draft.flags else ("subject", "text")
    return PatternRule(
        name, "link" if draft.kind == "uri" else in_body, perl.as_re2(draft.test), points
    )


def _points(name: str, draft: _Draft) -> float:
    if draft.scores:
        return draft.scores[-1]
    return (0.01 if name.startswith("T_") else 1.0) * (-1 if "nice" in draft.flags else 1)


def _header_rule(name: str, test: str, points: float) -> PatternRule:
    if test.startswith("exists:"):
        return PatternRule(name, _fields(test.removeprefix("exists:")), "^", points)
    if not (found := _HEADER_TEST.fullmatch(test)):
        raise ValueError("it is not like `Subject =~ /pattern/`")
    header, part, operator, written = found.groups()
    if operator == "!~" or "[if-unset:" in written:
        raise ValueError("a rule can't score what is missing, as !~ and [if-unset] do")
    if part not in (None, ":"):
        raise ValueError(f"a rule sees the whole field, decoded, and has nothing like {part}")
    rule = PatternRule(name, _fields(header), perl.as_re2(written), points)
    if rule.matches(""):
        raise ValueError("it also scores mail without that field, which a rule can't")
    return rule


def _fields(header: str) -> str | tuple[str, ...]:
    if header == "ToCc":
        return f"{HEADER}To", f"{HEADER}Cc"
    if _MADE_UP_FIELDS.fullmatch(header):
        raise ValueError(f"{header} is SpamAssassin's own, and no field of the message")
    if header.lower() == "received":
        raise ValueError("a milter doesn't see the Received field that your own server adds")
    return HEADER + header
