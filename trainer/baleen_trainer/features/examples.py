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
    source: str
    spam: bool
    arrival: float | None
    features: Features
    reporter: str | None = None
    for_everyone: bool = False  # a second user, the administrator or the only user says so
    # These three are set by `labels.choose`.
    slip: float = tuning.SLIP  # the chance that a message of the other class gets such a label
    doubt: float = 0.0  # the chance that the label is wrong, if it is only Baleen's own verdict
    weight: float = 1.0  # in learning the evidence

    @property
    def flagged(self) -> bool:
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
    def presumed(self) -> bool:
        """Whether its label is only Baleen's own verdict, on which nobody has spoken."""
        return self.features.verdict is not None and not self.corrected and self.reporter is None

    @property
    def sorted_spam(self) -> bool:
        """Whether a person filed it as spam, with no verdict to follow or to correct."""
        return self.spam and self.features.verdict is None and self.reporter is None

    def is_in_grace(self, now: float) -> bool:
        """Whether Baleen filed it in Junk so lately that its owner may still rescue it."""
        return (
            self.spam
            and self.presumed
            and now - (self.arrival or 0) < tuning.GRACE_DAYS * DAY_SECONDS
        )


def fingerprint(filed: Iterable[Example], reported: Iterable[Example], now: float) -> str:
    """The same for as long as there is nothing new to learn."""
    marks = {e.features.identity + bytes([e.spam, e.is_in_grace(now)]) for e in filed}
    marks |= {e.features.identity + bytes([e.spam, e.for_everyone, 1]) for e in reported}
    return hashlib.sha256(b"".join(sorted(marks))).hexdigest()[:16]


def in_order(examples: Iterable[Example]) -> list[Example]:
    """Mail with no time, as from an index, stays in the order given, before the rest."""
    return sorted(examples, key=lambda e: -math.inf if e.arrival is None else e.arrival)
