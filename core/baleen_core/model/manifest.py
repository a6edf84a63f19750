"""What a model file says about itself. It holds no clock time, so one seed gives one file."""

from typing import TYPE_CHECKING, Literal, TypeVar

import msgspec

if TYPE_CHECKING:
    from baleen_core.columns.weights import Floats

SPAM_SCORE = 5.0
VERDICT_LABELS = ("ham", "spam")

Decisions = TypeVar("Decisions", float, "Floats")
SourceKind = Literal["ham", "spam", "mailboxes", "index"]


class Source(msgspec.Struct, frozen=True):
    """Where training mail came from, so that `baleen retrain` can read it again."""

    kind: SourceKind
    path: str
    # Dovecot's flagged folders, each with its flag, since the retraining unit can't read them.
    special_use: tuple[tuple[str, str], ...] = ()


class Holdout(msgspec.Struct, frozen=True):
    """Counts on the newest training mail, from the model as it was before it learned that mail."""

    ham: int
    false_positives: int
    spam: int
    caught: int


class Lineage(msgspec.Struct, frozen=True):
    """How a model stands beside the last that `baleen train` made, so that no losses add up."""

    since: float | None  # when that model's newest message arrived
    catch: float  # its share of the spam caught, out of fold
    gain: float = 0.0  # what the retrainings since have added to the share of live spam caught


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    id: str = ""
    features: int  # the version of the column definitions
    recipe: str
    seed: int
    origin: Literal["site", "starter", "table"] = "site"
    labels: tuple[str, str] = VERDICT_LABELS
    columns: tuple[str, ...]  # the mask
    classifier: str
    threshold: float  # the classifier's output that is a score of SPAM_SCORE
    slope: float = 1.0  # turns that output into log-odds, which are the unit of the score
    points: dict[str, float] = {}  # learned, in place of some columns' priors
    leniency: float = 0.0  # the points taken off for a sender with nothing odd about it
    max_fp: float
    max_reject_fp: float
    reject_score: float | None = None
    no_reject_reason: str = ""
    holdout: Holdout | None = None
    lineage: Lineage | None = None
    young: bool = False  # It had so little of a class that shipped mail filled the gap.
    # How the model was trained, beyond its recipe's name.
    groups: tuple[str, ...] = ()
    # All that there were to choose from. A model that doesn't say is from when there were these.
    known_groups: tuple[str, ...] = ("spambase", "keywords", "structure", "evidence", "tokens")
    optimizer: str | None = None
    estimator: str | None = None
    searched: tuple[str, ...] = ()  # every column that the mask was chosen from
    convergence: tuple[float, ...] = ()  # the search's best fitness, by generation
    ham: int = 0
    spam: int = 0
    sources: tuple[Source, ...] = ()
    source_sizes: tuple[int, ...] = ()  # the number of messages that each source had
    newest: float | None = None  # when the newest message that it learned from arrived

    def scaled(self, decision: Decisions) -> Decisions:
        """A classifier's output, on the scale of the score."""
        return SPAM_SCORE + self.slope * (decision - self.threshold)
