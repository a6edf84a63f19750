"""Writing out a recorded verdict, as text or as JSON."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from baleen_core.store.ledger.search import Given
from baleen_core.terminal import printable
from baleen_core.verdict_fields import shown_score
from baleen_trainer.phrases import listed

_ACTIONS = {
    "accept": "delivered",
    "tag": "delivered, marked as spam",
    "quarantine": "quarantined",
    "reject": "rejected",
    "observe": "delivered, as Baleen only observed",
}
_DECIDERS = {"memory": "memory changed its verdict", "policy": "a list or a rule overruled it"}
_UNRECORDED = "not recorded by the release that judged it"


class Shown(NamedTuple):
    """A verdict, with what `why` adds to it."""

    given: Given
    words: Sequence[tuple[str, float]] | None = None  # with their points, if we have the message
    note: str = ""


def as_json(shown: Shown) -> dict[str, object]:
    given = shown.given
    result: dict[str, object] = {
        "id": given.id,
        "verdict": _label(given.spam),
        "score": given.score,
        "reasons": [
            {"code": reason.code, "points": reason.points, "text": reason.words}
            for reason in given.reasons or ()
        ],
        "queue_id": given.queue_id,
        "time": given.time,
        "to": given.summary.recipients if given.summary else [],
        "required": given.required,
        "action": given.action,
        "released": given.released,
        "model": given.model,
        "decided_by": given.decided_by,
        "authentication": given.checks,
        "reports": [
            {"time": r.time, "reporter": r.reporter, "label": _label(r.spam), "audit": r.audited}
            for r in given.reports
        ],
    }
    if shown.words is not None:
        result["words"] = [{"word": word, "effect": effect} for word, effect in shown.words]
    return result | {"note": shown.note} if shown.note else result


def as_text(shown: Shown) -> str:
    given = shown.given
    score = f"{given.score:.1f}"
    if given.required is not None:
        score = f"{shown_score(given.score, given.required)} (spam from {given.required:.1f})"
    model = given.model or _UNRECORDED
    reasons = [f"{reason.points:+6.1f}  {reason.words}" for reason in given.reasons or ()]
    sections = {
        "for": [listed(given.summary.recipients)] if given.summary else [],
        "score": [score],
        "queue id": [given.queue_id or "none"],
        "Baleen id": [given.id],
        "model": ["; ".join(filter(None, (model, _DECIDERS.get(given.decided_by))))],
        "authentication": [_UNRECORDED if given.checks is None else given.checks or "not checked"],
        "reasons": [_UNRECORDED] if given.reasons is None else reasons or ["nothing stood out"],
        "words": [f"{effect:+6.2f}  {word}" for word, effect in shown.words or ()],
        "released": [_when(given.released)] if given.released else [],
        "reports": [
            f"{_when(r.time)}  {'an audit' if r.audited else r.reporter}: "
            f"{'spam' if r.spam else 'not spam'}"
            for r in given.reports
        ],
        "note": [shown.note] if shown.note else [],
    }
    lines = [
        f"{_when(given.time)}  {_label(given.spam)}: {_ACTIONS.get(given.action, given.action)}"
    ]
    for name, values in sections.items():
        lines += [f"  {'' if at else name:<16}{value}" for at, value in enumerate(values)]
    return "\n".join(map(printable, lines)) + "\n"


def _label(spam: bool) -> str:
    return "spam" if spam else "ham"


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(moment))
