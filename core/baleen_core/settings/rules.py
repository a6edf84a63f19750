"""The `[[rules]]` in the settings: points for mail in which a field matches a pattern.

Patterns run on RE2, whose time is linear in the text. It is imported only if there is a rule.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from baleen_core import verdict_fields

FIELDS = ("subject", "from", "text", "link", "attachment")
HEADER = "header:"
MAX_RULES = 2000
MAX_NAME_BYTES = 60
MAX_POINTS = 10_000
MAX_INSTRUCTIONS = 1_000_000  # of all patterns. A word has 10, and .{0,100} has 900.
MAX_MEMORY_BYTES = 2 << 20  # for the patterns that are searched together

_HEADER_FIELD = re.compile(rf"{HEADER}[!-9;-~]+")
# Baleen sets the first ones aside unread. The mail server adds or drops the others by itself.
_UNSEEN = verdict_fields.ALL.union(
    ("authentication-results", "return-path", "delivered-to", "x-original-to", "bcc")
)
_ESCAPE = re.compile(r"\\Q.*?(?:\\E|$)|\\.")
_LINE_ANCHORS = {r"\A": "^", r"\z": "$"}
_DOT_ALL = re.compile(r"(?:\(\?[imU]+\))?\(\?[imU]*s")
# A pattern that matches all of these would match any mail.
_UNLIKE_TEXTS = ("", "a", "Z 9.")


class PatternRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One of the `[[rules]]`."""

    name: Annotated[str, Meta(description="What `baleen why` and the metrics call it.")]
    field: Annotated[
        str | tuple[str, ...],
        Meta(
            description='Where to look: "subject", "from", "text", "link", "attachment" or '
            '"header:NAME", or a list of them.'
        ),
    ]
    pattern: Annotated[
        str,
        Meta(
            description="A regular expression for RE2, best in single quotes. To ignore case, "
            "start it with (?i)."
        ),
    ]
    points: Annotated[
        float,
        Meta(
            description="Added to the score once, however often it matches. 100 blocks, 0 only "
            "counts, and a negative number helps mail to pass."
        ),
    ]

    def __post_init__(self) -> None:
        name = self.name
        if not (name.strip() and name.isprintable() and len(name.encode()) <= MAX_NAME_BYTES):
            raise ValueError(f"`name` must be one line of at most {MAX_NAME_BYTES} bytes")
        if not abs(self.points) <= MAX_POINTS:
            raise ValueError(f"`points` must be a number from -{MAX_POINTS} to {MAX_POINTS}")
        for field in self.fields or ("",):
            _check_field(field)
        _checked_size(self)

    @property
    def fields(self) -> tuple[str, ...]:
        named = (self.field,) if isinstance(self.field, str) else self.field
        return tuple(field.lower() for field in named)

    @property
    def spans_lines(self) -> bool:
        """Whether a match may run on from one paragraph, link or name into the next."""
        return _DOT_ALL.match(self.pattern) is not None

    @property
    def expression(self) -> str:
        """The pattern for a text that has each paragraph, link or name on a line of its own."""
        return "(?m)" + _ESCAPE.sub(lambda one: _LINE_ANCHORS.get(one[0], one[0]), self.pattern)

    def matches(self, line: str) -> bool:
        return bool(search_set([self]).Match(line))


def search_set(rules: Sequence[PatternRule]) -> Any:
    """RE2's set of rules that are alike in `spans_lines`. Too large a set is a `ValueError`."""
    import re2

    patterns = re2.Set.SearchSet(_options(rules[0].spans_lines))
    for rule in rules:
        patterns.Add(rule.expression)
    try:
        patterns.Compile()
    except re2.error as error:
        raise ValueError("`pattern` is too large; lower its counts, or divide it") from error
    return patterns


def _options(spans_lines: bool) -> Any:
    import re2

    options = re2.Options()
    options.never_nl = not spans_lines
    options.never_capture = True
    options.log_errors = False
    options.max_mem = MAX_MEMORY_BYTES
    return options


def check_together(rules: tuple[PatternRule, ...]) -> None:
    if len(rules) > MAX_RULES:
        raise ValueError(f"`rules`: there are {len(rules):,}, and at most {MAX_RULES:,} may be")
    sizes = {rule.name: _checked_size(rule) * len(rule.fields) for rule in rules}
    if sum(sizes.values()) > MAX_INSTRUCTIONS:
        largest = max(sizes, key=sizes.__getitem__)
        raise ValueError(f"`rules`: together they are too large; the largest is {largest!r}")
    for name, count in Counter(rule.name for rule in rules).items():
        if count > 1:
            raise ValueError(f"`rules`: {count} rules have the name {name!r}")


def with_rule_named(error: str, table: dict[str, Any]) -> str:
    """Add the rule's name to an error that gives only its number."""
    place = re.search(r" - at `rules\[(\d+)\][^`]*`$", error)
    rule = table["rules"][int(place[1])] if place else None
    return f"rule {rule['name']!r}: {error}" if isinstance(rule, dict) and "name" in rule else error


@lru_cache(maxsize=2 * MAX_RULES)  # The daemon reads its settings anew with each model or list.
def _checked_size(rule: PatternRule) -> int:
    """How many instructions the pattern compiles to. A mistake in it is a `ValueError`."""
    import re2

    if any(character < " " for character in rule.pattern):
        raise ValueError(
            "`pattern` has a line break or a control character; write it on one line, and in "
            "single quotes, as double quotes change what \\b means"
        )
    try:
        size: int = re2.compile(rule.expression, _options(rule.spans_lines)).programsize
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "", 1)
        if re.search(r"\(\?<?[=!]|\\[1-9]", cause):
            cause += "; RE2 has no look-around or back-references"
        raise ValueError(f"`pattern`: {cause}") from error
    alone = search_set([rule])
    is_meant = rule.pattern == ".*" or all(one.startswith(HEADER) for one in rule.fields)
    if all(map(alone.Match, _UNLIKE_TEXTS)) and not (rule.pattern and is_meant):
        raise ValueError("`pattern` matches any text; look for a stray |, or else write '.*'")
    return size


def _check_field(field: str) -> None:
    if field not in FIELDS and not _HEADER_FIELD.fullmatch(field):
        raise ValueError(f"`field`: {field!r} is none of {', '.join(FIELDS)} and header:NAME")
    if (name := field.removeprefix(HEADER)) in _UNSEEN:
        raise ValueError(f"`field`: no rule sees {name}, which Baleen or the mail server writes")
