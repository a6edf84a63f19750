"""The statistics that the parts share, and their tables in Markdown."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean

import numpy as np

from baleen_trainer.measures import missed_at, ranking_error
from bench.peers.run import Labels, Scores

# One message can move a 1-AUC below this, so smaller figures count as this, and two such tie.
FLOOR = 0.0002
FLAGGED_HAM = 0.01
RESAMPLES = 1000


def scored(labels: Labels, scores: Scores) -> tuple[Labels, Scores]:
    """Leave out the messages that were not in a filter's sample."""
    known = ~np.isnan(scores)
    return labels[known], scores[known]


def floored_error(labels: Labels, scores: Scores) -> float:
    return max(ranking_error(*scored(labels, scores)), FLOOR)


def mean_error(results: Iterable[tuple[Labels, Scores]]) -> float:
    """The geometric mean of 1-AUC over several streams."""
    return geometric_mean(floored_error(labels, scores) for labels, scores in results)


def missed_count(labels: Labels, scores: Scores) -> int:
    """How many spams get through when 1% of ham is flagged."""
    return round(missed_at(labels, scores, FLAGGED_HAM) * int(labels.sum()))


def resampled_errors(labels: Labels, scores: Scores, seed: int) -> Scores:
    """1-AUC on bootstrap samples of each class. The same seed draws the same messages."""
    random = np.random.default_rng(seed)
    classes = (np.flatnonzero(~labels), np.flatnonzero(labels))
    errors = []
    for _ in range(RESAMPLES):
        drawn = np.concatenate([random.choice(members, len(members)) for members in classes])
        errors.append(floored_error(labels[drawn], scores[drawn]))
    return np.array(errors)


def with_interval(value: float, resampled: Scores) -> str:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return f"{value:.2f} ({low:.2f}-{high:.2f})"


def percent(share: float, digits: int = 1) -> str:
    return f"{100 * share:.{digits}f}"


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    body = "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
    return f"{title}\n\n{body}\n"
