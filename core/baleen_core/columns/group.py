"""What a group of columns declares about itself."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from baleen_core.columns.analysis import Analysis
from baleen_core.columns.weights import Evidence
from baleen_core.columns.word_counts import WordCounts

Column = Callable[[Analysis], float]

PRICE_OF_A_MICROSECOND = 0.002  # The columns that count words take up to 15, and cost 0.03.


@dataclass(frozen=True)
class View:
    """A column that is learned: the score of a linear model over some hashes of the message.

    `hashes` gives those of each reading of the message. The first is learned from, and the one that
    scores worst counts. Views with the same `hashes` and `taught_by` share one table of weights.
    """

    hashes: Callable[[Analysis], list[bytes]]
    learner: Literal["margin", "balance"]
    score: Callable[[Evidence, bytes], float] = Evidence.score
    taught_by: Literal["site", "general", "both"] = "both"  # "general" is the shipped mail
    ordered: bool = False  # Its hashes are in the order of the text, which a passage needs.

    def worst(self, evidence: Evidence, readings: list[bytes]) -> float:
        return max([self.score(evidence, hashes) for hashes in readings])


@dataclass(frozen=True, kw_only=True)
class Group:
    name: str
    place: int  # among the groups, in listings and in a row
    # What a column must take off the mask's loss, as a share of it, to pay for its CPU and for
    # the chance that it only fits the training mail.
    price: float = 0.002
    # The CPU of those that take much more than the rest, as `bench.columns` measures it.
    microseconds: Mapping[str, float] = field(default_factory=dict)
    in_default: bool = True  # whether the `default` recipe searches it
    columns: Mapping[str, Column] = field(default_factory=dict)
    views: Mapping[str, View] = field(default_factory=dict)
    # Padding can't move these, so the `default` classifier's guard against it reads them.
    undiluted: Collection[str] = ()
    # That classifier never counts these towards ham, as when a sender can raise them at will.
    accusing: Collection[str] = ()
    excusing: Collection[str] = ()  # It never counts these towards spam.
    # The points that each of these adds to the score of a model that hasn't learned it.
    priors: Mapping[str, float] = field(default_factory=dict)
    # No new mask is offered these.
    unsearched: Collection[str] = ()
    # For columns that training invents, and whose name says all: the function, or None.
    by_name: Callable[[str], Column | None] = lambda name: None

    @property
    def names(self) -> list[str]:
        return [name for name in (*self.columns, *self.views) if name not in self.unsearched]

    def price_of(self, name: str) -> float:
        return max(self.price, PRICE_OF_A_MICROSECOND * self.microseconds.get(name, 0.0))

    def column(self, name: str) -> Column | None:
        return self.columns.get(name) or self.by_name(name)


def of_counts(count: Callable[[WordCounts], float]) -> Column:
    return lambda analysis: count(analysis.counted)
