"""A score is a sum of named terms, and `add_up` is the one function that makes it.

The daemon, `check`, `why`, the holdout, promotion and the replays all take it from here, so what is
judged is what is served. A term's name is a code of `reasons`.
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.sender.facts import Ruling

BY_MODEL, BY_HISTORY, BY_RULES = "score", "history", "rule"
PASSING: tuple[Ruling, ...] = ("rescued", "reply")
JUNKING: tuple[Ruling, ...] = ("reported", "campaign")
BY_REPORTS: Ruling = "campaign"
# With those of a bad history. Mail that the model puts further below the threshold is plainly
# wanted, and other people's reports can't junk it.
MOST_REPORT_POINTS = 6.0
JUST_BELOW = 0.1  # the threshold, so that the rounded score in a header shows it too
# People mostly attach, and mail servers mostly return, wanted mail. It also looks odder than it is,
# with nothing of its header verified. So an enclosed message must be this much more plainly spam.
ENCLOSED_POINTS = -2.0
# Wanted invoices and offers read somewhat like spam. So documents change nothing unless the message
# scores this much with them opened, and count in full only once it is plainly spam.
DOCUMENTS_COUNT_FROM, DOCUMENTS_COUNT_FULLY = SPAM_SCORE - 1.5, SPAM_SCORE + 0.5
# "See the attachment" alone reads like spam too, so a harmless document may take this much off such
# a note. It takes nothing off other mail, or it would serve spammers as filler.
HARMLESS_DOCUMENT_POINTS = -1.5
# The site's `[[rules]]` block a message to which they give this much, as the block list does.
BLOCKING_POINTS = 100.0

Terms = Mapping[str, float]
NO_TERMS: Terms = MappingProxyType({})


class Score(NamedTuple):
    """A score on SpamAssassin's scale, with the `terms` that add up to its `total`."""

    total: float
    terms: Terms
    alone: float  # the model's terms, without memory's
    # What gave the verdict: BY_MODEL, BY_HISTORY, memory's ruling, BY_RULES, or what overruled it.
    decided_by: str = BY_MODEL
    leading: tuple[str, ...] = ()  # the terms that decide whatever the others say
    otherwise: "Score | None" = None  # where a list or a rule decided, the score without them
    rule_points: float = 0.0  # of the site's `[[rules]]` together

    @property
    def blocked_by_rules(self) -> bool:
        return self.rule_points >= BLOCKING_POINTS


def worse_of(own: Terms, enclosed: Terms) -> Terms:
    """The model's terms for a message, or for the one that it encloses if that scores higher."""
    enclosed = {**enclosed, "enclosed": ENCLOSED_POINTS}
    return enclosed if sum(enclosed.values()) > sum(own.values()) else own


def with_documents(
    own: Terms, opened: Terms, without_note: Callable[[], float], is_bare_note: bool
) -> Terms:
    """The model's terms for a message, given those that it has with its documents opened.

    `without_note` gives its score with the documents in place of its text. They raise it no further
    than that, or a business letter and its invoice would add up to spam.
    """
    alone, total = sum(own.values()), sum(opened.values())
    if total < alone and is_bare_note:
        return {**own, "harmless-document": max(total - alone, HARMLESS_DOCUMENT_POINTS)}
    least = max(alone, DOCUMENTS_COUNT_FROM)
    if total <= least or (total := min(total, without_note())) <= least:
        return own
    share = (total - DOCUMENTS_COUNT_FROM) / (DOCUMENTS_COUNT_FULLY - DOCUMENTS_COUNT_FROM)
    return (
        {**opened, "document": 0.0} if share >= 1 else {**own, "document": share * (total - alone)}
    )


def add_up(
    of_model: Terms,
    of_memory: Terms = NO_TERMS,
    ruling: Ruling = "",
    required: float = SPAM_SCORE,
    overruling: Terms = NO_TERMS,
    report_points: float = 0.0,
    of_rules: Terms = NO_TERMS,
) -> Score:
    """The terms of the model, memory and the site's rules, and then the reports' or a ruling's.

    A ruling adds what it needs to cross `required`. `overruling` names the lists and rules that
    apply, each with the score that it sets. The first of them takes memory's place.
    """
    alone, history, rule_points = (sum(one.values()) for one in (of_model, of_memory, of_rules))
    terms, total = {**of_model, **of_memory, **of_rules}, alone + history + rule_points
    if blocked := rule_points >= BLOCKING_POINTS:
        ruling = ""
    by_memory = ruling or BY_HISTORY
    if ruling:
        ruled = min(total, required - JUST_BELOW) if ruling in PASSING else max(total, required)
        terms[ruling], total = ruled - total, ruled
    elif (tip := min(report_points, MOST_REPORT_POINTS - history)) > 0:
        if total < required <= total + tip:
            by_memory = BY_REPORTS
        terms[BY_REPORTS], total = tip, total + tip
    spam = total >= required
    decided_by = BY_MODEL if spam == (alone >= required) else by_memory
    if of_rules:
        without = add_up(of_model, of_memory, ruling, required, NO_TERMS, report_points)
        if spam != (without.total >= required) or (spam and blocked):
            decided_by = BY_RULES
    score = Score(total, terms, alone, decided_by, (ruling,) if ruling else (), None, rule_points)
    if not overruling:
        return score
    code, total = next(iter(overruling.items()))
    terms = {**of_model, **of_rules, **dict.fromkeys(overruling, 0.0)}
    terms[code] = total - alone - rule_points
    return Score(total, terms, alone, code, tuple(overruling), score)
