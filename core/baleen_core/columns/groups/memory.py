"""What the site has seen of this sender and this thread.

Memory may be off or away, and the model must then judge alone. So these columns stay out of the
mask and the classifier. Each adds points to the score, and training learns how many.
"""

import math
from collections.abc import Callable

from baleen_core.columns.group import Column, Group
from baleen_core.sender.facts import Recollection

MOST_DAYS = 15


def _days(count: int) -> float:
    return math.log2(1 + min(count, MOST_DAYS))


def _good(good: int, bad: int) -> float:
    """The worth of a name's days with good mail, which is less if spam has used it too."""
    return _days(good) * good / (good + 4 * bad) if good else 0.0


def _bad(good: int, bad: int) -> float:
    return _days(bad) * bad / (good + bad) if bad else 0.0


# With the points that training starts from. A network's good name covers none of its senders.
COLUMNS: dict[str, tuple[Callable[[Recollection], float], float]] = {
    "memory:mature": (lambda r: r.mature, 0.0),
    "memory:known_address": (lambda r: r.address_good > r.address_bad, -0.5),
    "memory:good_address": (lambda r: _good(r.address_good, r.address_bad), -0.5),
    "memory:good_domain": (lambda r: _good(r.domain_good, r.domain_bad), -0.2),
    "memory:bad_address": (lambda r: _bad(r.address_good, r.address_bad), 0.3),
    "memory:bad_domain": (lambda r: _bad(r.domain_good, r.domain_bad), 0.3),
    "memory:bad_network": (lambda r: _bad(r.network_good, r.network_bad), 0.3),
    "memory:correspondent": (lambda r: r.written_to and r.proven, -4.0),
    "memory:thread": (lambda r: r.thread, -0.5),
}


def values(recollection: Recollection) -> list[float]:
    return [value(recollection) for value, _ in COLUMNS.values()]


def points(weights: dict[str, float], recollection: Recollection) -> dict[str, float]:
    """What each thing that memory held adds to the score, if anything."""
    pairs = zip(weights.items(), values(recollection), strict=True)
    return {name: weight * value for (name, weight), value in pairs if weight * value}


def _column(value: Callable[[Recollection], float]) -> Column:
    return lambda analysis: value(analysis.facts.memory) if analysis.facts.memory else 0.0


GROUP = Group(
    name="memory",
    place=50,
    columns={name: _column(value) for name, (value, _) in COLUMNS.items()},
    priors={name: prior for name, (_, prior) in COLUMNS.items()},
    unsearched=COLUMNS,
)
