"""The header fields that carry a verdict: which to remove from a message, and which to add."""

from collections.abc import Iterator, Mapping

from baleen_core.verdict_fields import FLAG, ID, OBSERVED_STATUS, OURS, SPAM, STATUS, shown_score
from baleen_milter.scan.policy import Decision

# The mail server searches the whole header for each removal, so the time is quadratic.
MAX_REMOVALS = 1000


def removals(counts: Mapping[str, int], observing: bool) -> Iterator[tuple[str, int]]:
    """Name each inbound field to remove. Indexes count from 1, and shift, so the last is first."""
    for name, count in counts.items():
        if name in OURS or not observing:
            for index in range(min(count, MAX_REMOVALS), 0, -1):
                yield name, index


def additions(
    decision: Decision, verdict_id: str, model_id: str, kind: str = ""
) -> list[tuple[str, str]]:
    """The fields that state a decision, in the order in which they are to stand."""
    answer = "Yes" if decision.spam else "No"
    scores = (
        f"score={shown_score(decision.score, decision.required)} required={decision.required:.1f}"
    )
    status = f"{answer}, {scores} reason={decision.reason} model={model_id}"
    if kind:
        status += f" kind={kind}"
    if decision.action == "observe":
        return [(OBSERVED_STATUS, status), (ID, verdict_id)]
    flag = [(FLAG, "YES")] if decision.spam else []
    return [(SPAM, answer), *flag, (STATUS, status), (ID, verdict_id)]
