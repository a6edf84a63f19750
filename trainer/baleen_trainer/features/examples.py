"""A labelled message, as training keeps it."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass

from baleen_core.days import DAY_SECONDS
from baleen_trainer import tuning
from baleen_trainer.features.extraction import Features


@dataclass(slots=True)
class Example:
    """A message's features, with its label and how far that label is trusted."""

    source: str
    spam: bool
    arrival: float | None
    features: Features
    reporter: str | None = None
    for_everyone: bool = False  # a second user, the administrator or the only user says so
    # These three are set by `labels.choose`.
    error_rate: float = tuning.LABEL_ERROR_RATE  # how often the other class gets such a label
    doubt: float = 0.0  # the chance that the label is wrong, if it is only Baleen's own verdict
    weight: float = 1.0  # in learning the evidence

    @property
    def flagged(self) -> bool:
        """Whether Baleen called it spam when it arrived."""
        return self.features.verdict is not None and self.features.verdict.spam

    @property
    def overruled(self) -> bool:
        """Whether a list, a rule or a user's earlier act gave its verdict, and not its score."""
        return self.features.verdict is not None and self.features.verdict.overruled

    @property
    def corrected(self) -> bool:
        """Whether a person overturned Baleen's verdict, by a report or by moving it."""
        return self.features.verdict is not None and self.flagged != self.spam

    @property
    def unconfirmed(self) -> bool:
        """Whether its label is only Baleen's own verdict, which no person has confirmed."""
        return self.features.verdict is not None and not self.corrected and self.reporter is None

    @property
    def presorted_spam(self) -> bool:
        """Whether it was filed as spam with no verdict of Baleen's, and no report."""
        return self.spam and self.features.verdict is None and self.reporter is None

    def is_in_grace(self, now: float) -> bool:
        """Whether Baleen filed it in Junk so lately that its owner may still rescue it."""
        return (
            self.spam
            and self.unconfirmed
            and now - (self.arrival or 0) < tuning.GRACE_DAYS * DAY_SECONDS
        )


def fingerprint(filed: Iterable[Example], reported: Iterable[Example], now: float) -> str:
    """Return a digest of the labelled mail, which changes only with something new to learn."""
    marks = {e.features.identity + bytes([e.spam, e.is_in_grace(now)]) for e in filed}
    marks |= {e.features.identity + bytes([e.spam, e.for_everyone, 1]) for e in reported}
    return hashlib.sha256(b"".join(sorted(marks))).hexdigest()[:16]


def in_order(examples: Iterable[Example]) -> list[Example]:
    """Sort by arrival. Mail with no time, as from an index, comes first in the order given."""
    return sorted(examples, key=lambda e: -math.inf if e.arrival is None else e.arrival)
