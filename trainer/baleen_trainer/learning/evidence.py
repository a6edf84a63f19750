"""Learning the `evidence` columns, and cross-fitting them so that the classifier sees them as
they will be on new mail.

Views of n-grams get a large-margin linear model. Views of words get a balance of naive Bayes
ratios. The two kinds make different mistakes, which is most of what their combination gains.
"""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import SGDClassifier

from baleen_core.columns import VIEWS
from baleen_core.columns.weights import Evidence, Floats, Formula
from baleen_trainer import tuning
from baleen_trainer.features.extraction import sorted_set
from baleen_trainer.folds import Blocks, Flags

BITS = 20
_SLOTS_AT_ONCE, _ROWS_AT_ONCE = 1 << 18, 256  # These keep scratch arrays small.
MARGIN_FLOOR = 1.0  # so that a message with nothing known has a length


class Weights(NamedTuple):
    """What a learner found for each slot in use, and the formula that sums it up."""

    weights: Floats
    masses: Floats
    formula: Formula


class Presence:
    """A sparse matrix of the slots, or hash buckets, that each message has, less unused ones."""

    def __init__(self, hashes: Iterable[bytes], bits: int) -> None:
        joined, ends = bytearray(), [0]
        for row in hashes:
            joined += row
            ends.append(len(joined) // 4)
        slots = np.frombuffer(joined, dtype=np.uint32)
        slots >>= np.uint32(32 - bits)
        self.used = np.zeros(1 << bits, dtype=bool)
        self.used[slots] = self.used[0] = True
        indices = slots.view(np.int32)
        _look_up(np.cumsum(self.used, dtype=np.int32) - 1, indices, out=indices)
        parts = (np.ones(len(indices), dtype=np.float32), indices, np.array(ends, dtype=np.int32))
        self.matrix = sparse.csr_array(parts, (len(ends) - 1, int(self.used.sum())))

    def counts(self, rows: NDArray[np.bool_] | Floats) -> Floats:
        """For each slot, the number of these rows that have it."""
        return np.asarray(self.matrix.T @ rows.astype(np.float32), dtype=np.float64)

    def sums(self, values: Floats) -> Floats:
        """For each row, the sum of its slots' values."""
        return np.asarray(self.matrix @ values.astype(np.float32), dtype=np.float64)

    def served(self, learned: Weights) -> Evidence:
        """Return learned weights in the rounded form that a model file holds."""
        formula = learned.formula
        return Evidence.rounded(
            learned.weights, learned.masses, self.used, floor=formula.floor, power=formula.power
        )


def _look_up(table: NDArray[Any], places: NDArray[np.int32], out: NDArray[Any]) -> None:
    """`out[:] = table[places]`, without making a second array of that size."""
    for start in range(0, len(places), _SLOTS_AT_ONCE):
        out[start : start + _SLOTS_AT_ONCE] = table[places[start : start + _SLOTS_AT_ONCE]]


def _scale_rows(matrix: sparse.csr_array, scales: Floats) -> None:
    """As scikit-learn's `inplace_csr_row_scale`, whose scratch array is as large as the matrix."""
    for start in range(0, len(scales), _ROWS_AT_ONCE):
        ends = matrix.indptr[start : start + _ROWS_AT_ONCE + 1]
        factors = np.repeat(scales[start : start + _ROWS_AT_ONCE], np.diff(ends))
        matrix.data[ends[0] : ends[-1]] *= factors


def learn_balance(presence: Presence, labels: Flags, rows: Flags | Floats, seed: int) -> Weights:
    """Learn naive Bayes ratios, to be scored as spam less ham evidence, over their sum."""
    spam, ham = presence.counts(rows * labels), presence.counts(rows * ~labels)
    seen = spam + ham > 0
    spam, ham = spam + tuning.SMOOTHING, ham + tuning.SMOOTHING
    odds = (spam / max(float(spam @ seen), 1)) / (ham / max(float(ham @ seen), 1))
    ratios: Floats = np.where(seen, np.log(odds), 0.0)
    masses = np.abs(ratios) ** tuning.SHARPNESS
    return Weights(np.sign(ratios) * masses, masses, Formula(1, 1, tuning.BALANCE_FLOOR, power=1))


def learn_margin(presence: Presence, labels: Flags, rows: Flags | Floats, seed: int) -> Weights:
    """Learn a linear model by averaged passive-aggressive steps on unit vectors.

    A slot counts for more the rarer it is, and the more it leans to one class.
    """
    spam, ham = presence.counts(rows * labels), presence.counts(rows * ~labels)
    n_spam, n_ham = (rows * labels).sum(), (rows * ~labels).sum()
    prior = 2 / (n_spam + n_ham)
    leaning = np.abs(np.log((spam / n_spam + prior) / (ham / n_ham + prior)))
    rarity = 1 + np.log((n_spam + n_ham + 1) / (spam + ham + 1))
    masses = leaning * rarity
    scales = np.sqrt(masses)
    lengths = np.sqrt(presence.sums(masses) + MARGIN_FLOOR)

    # The matrix can be most of the memory, so it is scaled in place, and rows are left out by
    # weight. It holds ones again afterwards.
    matrix = presence.matrix
    _look_up(scales.astype(np.float32), matrix.indices, out=matrix.data)
    _scale_rows(matrix, 1 / lengths)
    machine = SGDClassifier(
        penalty=None,
        learning_rate="pa1",
        eta0=1.0,
        max_iter=tuning.EPOCHS,
        tol=None,
        average=True,
        random_state=seed,
    )
    machine.fit(matrix, labels, sample_weight=rows.astype(np.float32))
    matrix.data[:] = 1
    return Weights(machine.coef_[0] * scales, masses, Formula(1, 1, MARGIN_FLOOR, power=0.5))


LEARNERS = {"margin": learn_margin, "balance": learn_balance}


class CrossFit(NamedTuple):
    columns: Floats  # one for each view. No row is scored by a model that learned its block.
    evidence: Evidence  # learned from every row


class Mail(NamedTuple):
    """The messages that one table learns from. Those of weight 0 are only scored."""

    hashes: Sequence[Sequence[bytes]]  # of each reading of each message
    labels: Flags
    blocks: Blocks
    weights: Floats

    def followed_by(self, other: "Mail") -> "Mail":
        joined = (np.append(ours, theirs) for ours, theirs in zip(self[1:], other[1:], strict=True))
        return Mail([*self.hashes, *other.hashes], *joined)


def cross_fit(names: list[str], mail: Mail, seed: int, bits: int = BITS) -> CrossFit:
    """Learn the table that these views share, and score each block by a table that lacks it."""
    views, (hashes, labels, blocks, weights) = [VIEWS[name] for name in names], mail
    taught = weights > 0
    first = (readings[0] for readings in compress(hashes, taught))
    presence = Presence(map(sorted_set, first) if views[0].ordered else first, bits)

    def learned(known: Flags) -> Evidence:
        if len(set(labels[known & taught])) < 2:  # One class alone tells nothing apart.
            nothing = np.zeros(presence.matrix.shape[1])
            return presence.served(Weights(nothing, nothing, Formula(1, 1, MARGIN_FLOOR, 1)))
        learn = LEARNERS[views[0].learner]
        return presence.served(learn(presence, labels[taught], (known * weights)[taught], seed))

    columns = np.zeros((len(labels), len(views)))
    for block in np.unique(blocks):
        held = blocks == block
        table = learned(~held)
        columns[held] = [
            [view.worst(table, row) for view in views] for row in map(list, compress(hashes, held))
        ]
    return CrossFit(columns, learned(taught))
