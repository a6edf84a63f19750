"""Labelled examples: which of them are learned, which are trusted, and in what order."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from baleen_core.model.manifest import SPAM_SCORE
from baleen_trainer.training.extraction import Features

DAY = 86_400
# Spam that Baleen filed itself is learned once its owner has had time to rescue it, and only
# when it scored far above the threshold.
GRACE_SECONDS = 7 * DAY
FAR_ABOVE = SPAM_SCORE + 3.0
# Likewise mail that it passed, since most people leave spam in their inbox without a report.
FAR_BELOW = SPAM_SCORE - 4.0

# For each label, one reporter gives at most this many examples, or this share if that is more.
REPORTS_EACH = 30
REPORTS_SHARE = 0.02
# Each rescued message can raise the threshold, so fewer of them may.
TRUSTED_RESCUES_EACH = 3


@dataclass(slots=True)
class Example:
    source: str
    spam: bool
    arrival: float | None
    features: Features
    trusted: bool = True  # only a trusted label sets a threshold or judges a model
    reporter: str | None = None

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
    _apply_reports(chosen, [*_silent_rescues(chosen, reported), *reported])
    learned, unsure = [], []
    for example in in_order(list(chosen.values())):
        if _is_unsure(example, now):
            unsure.append(example)
        else:
            weak = example.spam and example.features.verdict is not None
            learned.append(replace(example, trusted=False) if weak else example)
    return learned, unsure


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
        if count <= max(REPORTS_EACH, REPORTS_SHARE * sizes[report.spam]):
            # Reported spam is what a model missed, so it says nothing of the share that is caught.
            trusted = not report.spam and count <= TRUSTED_RESCUES_EACH
            arrival = filed.arrival if filed else report.arrival
            chosen[identity] = replace(report, trusted=trusted, arrival=arrival)
        elif filed and (filed.spam == report.spam or filed.flagged):
            # The folder shows the same person's move, and must not get round the cap.
            del chosen[identity]


def _is_unsure(example: Example, now: float) -> bool:
    verdict = example.features.verdict
    if verdict is None or not example.presumed:
        return False
    if not example.spam:
        return verdict.score > FAR_BELOW
    return verdict.score < FAR_ABOVE or now - (example.arrival or 0) < GRACE_SECONDS


def in_order(examples: list[Example]) -> list[Example]:
    """Mail with no time, as from an index, stays in the order given, before the rest."""
    return sorted(examples, key=lambda e: -math.inf if e.arrival is None else e.arrival)
