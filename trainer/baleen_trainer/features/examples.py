"""Labelled examples: which of them are learned, which are trusted, and in what order."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import msgspec

from baleen_core.model.manifest import SPAM_SCORE
from baleen_trainer.features.extraction import Features

DAY = 86_400
# Spam that Baleen filed itself is learned once its owner has had time to rescue it, and only
# when it scored far above the threshold.
GRACE_SECONDS = 7 * DAY
FAR_ABOVE = SPAM_SCORE + 3.0
# Likewise mail that it passed, since most people leave spam in their inbox without a report.
FAR_BELOW = SPAM_SCORE - 4.0
# A weak model is seldom that sure. Then only this share is left out, and all above this score.
CLOSEST_SHARE, TOO_CLOSE = 0.1, SPAM_SCORE - 1.5
MANY_PASSED = 20
WATCHED_SHARE, FEW_CLOSE_CALLS = 0.4, 10

# For each label, one reporter gives at most this many examples, or this share if that is more.
REPORTS_EACH = 30
REPORTS_SHARE = 0.02
FEW_FILED = 100
# Each rescued message can raise the threshold, so fewer of them may.
TRUSTED_RESCUES_EACH = 3
KEPT = 3  # messages from a sender, in ham folders, that show that somebody wants its mail
DISLIKED_POSTS = 5


@dataclass(slots=True)
class Example:
    source: str
    spam: bool
    arrival: float | None
    features: Features
    trusted: bool = True  # only a trusted label sets a threshold or judges a model
    reporter: str | None = None
    for_everyone: bool = False  # a second user, the administrator or the only user says so

    @property
    def flagged(self) -> bool:
        return self.features.verdict is not None and self.features.verdict.spam

    @property
    def presumed(self) -> bool:
        """Whether its label is only Baleen's own verdict, which nobody overruled."""
        return (
            self.features.verdict is not None and self.flagged == self.spam and not self.corrected
        )

    @property
    def corrected(self) -> bool:
        """Whether somebody overruled a verdict, by a report or by taking it out of Junk."""
        return self.reporter is not None or (self.flagged and not self.spam)


def choose(filed: Iterable[Example], reported: Sequence[Example], now: float) -> list[Example]:
    """The examples to learn, oldest first. `reported` is in the order of reporting."""
    return sort_out(filed, reported, now)[0]


def sort_out(
    filed: Iterable[Example], reported: Sequence[Example], now: float
) -> tuple[list[Example], list[Example]]:
    """Each message once: those to learn, and those whose label is a verdict too close to call."""
    chosen: dict[bytes, Example] = {}
    for example in filed:
        known = chosen.setdefault(example.features.identity, example)
        if known.spam and not example.spam:
            chosen[example.features.identity] = replace(example, arrival=known.arrival)
    reported = _sorted_by_hand(chosen, reported)
    reported = _without_dislikes(chosen, reported)
    _apply_reports(chosen, [*_silent_rescues(chosen, reported), *reported])
    learned, unsure, watched = [], [], is_watched(chosen.values())
    close = _close_calls_from(chosen.values())
    rescued = {r.features.traits.address for r in reported if r.flagged and not r.spam} - {b""}
    for example in in_order(list(chosen.values())):
        if example.spam and example.presumed and example.features.traits.address in rescued:
            continue  # The rest of a rescued sender's mail in Junk is likely the same mistake.
        if _is_unsure(example, now, close) and (example.spam or not watched):
            unsure.append(example)
        else:
            weak = example.spam and example.features.verdict is not None
            learned.append(replace(example, trusted=False) if weak else example)
    return learned, unsure


def _sorted_by_hand(chosen: dict[bytes, Example], reported: Sequence[Example]) -> list[Example]:
    """At a site with next to no folders, mail that the administrator hands over stands for them."""
    sizes, rest = Counter(example.spam for example in chosen.values()), []
    for report in reported:
        corrects = report.features.verdict is not None and report.flagged != report.spam
        if report.for_everyone and not corrects and sizes[report.spam] < FEW_FILED:
            vouched = msgspec.structs.replace(report.features, verdict=None)
            chosen[vouched.identity] = replace(report, reporter=None, features=vouched)
        else:
            rest.append(report)
    return rest


def _without_dislikes(chosen: dict[bytes, Example], reported: Sequence[Example]) -> list[Example]:
    """Take out, of `chosen` too, what one user alone calls spam from a sender whom others keep."""
    objectors: defaultdict[bytes, set[str | None]] = defaultdict(set)
    junked = {report.features.identity for report in reported if report.spam}
    for report in reported:
        for source in _sources(report) if report.spam else ():
            objectors[source].add(report.reporter)
    kept = Counter(
        source
        for identity, e in chosen.items()
        if not e.spam and identity not in junked
        for source in _sources(e)
    )
    own = Counter((s, r.reporter) for r in reported if r.spam for s in _sources(r))

    def is_a_dislike(report: Example) -> bool:
        address, feed = report.features.traits.address, report.features.feed
        # Spam comes through lists too, so it takes more reports to show that the list is meant.
        sources = [address, feed] if own[feed, report.reporter] >= DISLIKED_POSTS else [address]
        alone = any(len(objectors[s]) == 1 and kept[s] >= KEPT for s in sources)
        return alone and report.spam and not report.for_everyone

    dislikes = {report.features.identity for report in reported if is_a_dislike(report)}
    for identity in dislikes:
        chosen.pop(identity, None)
    return [report for report in reported if report.features.identity not in dislikes]


def _sources(example: Example) -> set[bytes]:
    return {example.features.traits.address, example.features.feed} - {b""}


def _silent_rescues(chosen: dict[bytes, Example], reported: Sequence[Example]) -> list[Example]:
    """Flagged mail in ham folders that nobody reported, as the reports of one more reporter.

    It may have been rescued, or it may be spam that no rule filed in Junk, so it needs the cap.
    """
    known = {report.features.identity for report in reported}
    silent = [e for identity, e in chosen.items() if e.corrected and identity not in known]
    return [replace(example, reporter="") for example in in_order(silent)]


def _apply_reports(chosen: dict[bytes, Example], reported: Sequence[Example]) -> None:
    """A report overrides the folder, up to each reporter's cap. The newest reports count."""
    sizes = Counter(example.spam for example in chosen.values())
    made: Counter[tuple[str | None, bool]] = Counter()
    for report in reversed(reported):
        identity = report.features.identity
        filed = chosen.get(identity)
        made[report.reporter, report.spam] += 1
        count = made[report.reporter, report.spam]
        uncapped = report.for_everyone and not sizes[report.spam]
        if uncapped or count <= max(REPORTS_EACH, REPORTS_SHARE * sizes[report.spam]):
            # Reported spam is what a model missed, so it says nothing of the share that is caught.
            trusted = not report.spam and count <= TRUSTED_RESCUES_EACH
            arrival = filed.arrival if filed else report.arrival
            chosen[identity] = replace(report, trusted=trusted, arrival=arrival)
        elif filed and (filed.spam == report.spam or filed.flagged):
            # The folder shows the same person's move, and must not get round the cap.
            del chosen[identity]


def is_watched(examples: Iterable[Example]) -> bool:
    """Whether users reported so many of the close calls that passed that the rest must be ham."""
    verdicts = ((example.features.verdict, example.spam) for example in examples)
    close = [spam for v, spam in verdicts if v and not v.spam and v.score > FAR_BELOW]
    return sum(close) >= WATCHED_SHARE * (len(close) + FEW_CLOSE_CALLS)


def _close_calls_from(examples: Iterable[Example]) -> float:
    verdicts = (e.features.verdict for e in examples if not e.spam)
    scores = sorted((v.score for v in verdicts if v and not v.spam), reverse=True)
    closest = scores[int(CLOSEST_SHARE * len(scores))] if len(scores) >= MANY_PASSED else FAR_BELOW
    return min(max(closest, FAR_BELOW), TOO_CLOSE)


def _is_unsure(example: Example, now: float, close: float) -> bool:
    verdict = example.features.verdict
    if verdict is None or not example.presumed:
        return False
    if not example.spam:
        return verdict.score > close
    return verdict.score < FAR_ABOVE or now - (example.arrival or 0) < GRACE_SECONDS


def in_order(examples: list[Example]) -> list[Example]:
    """Mail with no time, as from an index, stays in the order given, before the rest."""
    return sorted(examples, key=lambda e: -math.inf if e.arrival is None else e.arrival)
