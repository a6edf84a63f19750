"""The header fields that carry a verdict: which to remove from a message, and which to add."""

from collections.abc import Iterator, Mapping, Sequence

from baleen_core.verdict_fields import (
    FLAG,
    FOR,
    ID,
    LEVEL,
    OBSERVED_STATUS,
    OURS,
    SCORE,
    SPAM,
    STATUS,
    shown_score,
)
from baleen_milter.scan.policy import Decision

# The mail server searches the whole header for each removal, so the time is quadratic.
MAX_REMOVALS = 1000
MAX_STARS = 50  # As SpamAssassin has it.
TOKENS_TO_A_FIELD, TOKENS_TO_A_LINE = 400, 4


def removals(counts: Mapping[str, int], observing: bool) -> Iterator[tuple[str, int]]:
    """Name each inbound field to remove. Indexes count from 1, and shift, so the last is first."""
    for name, count in counts.items():
        if name in OURS or not observing:
            for index in range(min(count, MAX_REMOVALS), 0, -1):
                yield name, index


def additions(
    decision: Decision, verdict_id: str, model_id: str, kind: str = "", why: str = ""
) -> list[tuple[str, str]]:
    """The fields that state a decision, in the order in which they are to stand."""
    answer = "Yes" if decision.spam else "No"
    score = shown_score(decision.score, decision.required)
    scores = f"score={score} required={decision.required:.1f}"
    status = f"{answer}, {scores} reason={decision.reason} model={model_id}"
    if kind:
        status += f" kind={kind}"
    if not decision.spam:  # Some Sieve rules look for "Yes" anywhere in the field.
        why = ",".join(reason for reason in why.split(",") if "yes" not in reason.lower())
    if why:
        status += f" why={why}"
    if decision.action == "observe":
        return [(OBSERVED_STATUS, status), (ID, verdict_id)]
    flag = [(FLAG, "YES")] if decision.spam else []
    # To Sieve, "-3.2" is infinitely large (RFC 4790, 9.1), so a rule by score would junk all ham.
    points = max(float(score), 0.0)
    level = [(LEVEL, "*" * min(int(points), MAX_STARS))] if points >= 1 else []
    fields = [(STATUS, status), (SCORE, f"{points:.1f}"), *level, (ID, verdict_id)]
    return [(SPAM, answer), *flag, *fields]


def for_recipients(
    tokens: Sequence[str], fields: Mapping[str, str], subject_tag: str
) -> Iterator[tuple[str, str]]:
    """The `additions` for some recipients, packed for the Sieve script that puts them in place."""
    verdict = "; ".join([fields[ID], fields[STATUS], fields[SCORE], fields.get(LEVEL, "")])
    for start in range(0, len(tokens), TOKENS_TO_A_FIELD):
        some = tokens[start : start + TOKENS_TO_A_FIELD]
        lines = [some[at : at + TOKENS_TO_A_LINE] for at in range(0, len(some), TOKENS_TO_A_LINE)]
        yield FOR, "\n\t".join([*map(" ".join, lines), f"; {verdict}; {subject_tag}".rstrip()])
