"""Why a message got its score: the columns that moved it most, and the words behind them."""

from dataclasses import dataclass

import numpy as np

from baleen_core.columns import hashing
from baleen_core.columns.evidence import Evidence
from baleen_core.columns.hashing import Hashes
from baleen_core.columns.reading import Reading
from baleen_core.columns.views import VIEWS
from baleen_core.message import Message
from baleen_core.model import Model

SHOWN = 10
MAX_WORDS = 3_000
_PUNCTUATION = b".,:;?\"'()<>[]*"


@dataclass(frozen=True)
class Column:
    name: str
    value: float
    effect: float  # on the score, against the column's average in training


@dataclass(frozen=True)
class Word:
    word: str
    effect: float  # on the score, roughly, since words overlap in pairs and n-grams


@dataclass(frozen=True)
class Explanation:
    columns: list[Column]
    words: list[Word]


def explain(model: Model, message: Message) -> Explanation:
    reading = Reading(message, model.manifest.authserv_id)
    row, names = model.row(reading), model.manifest.columns
    score = model.scores(row[np.newaxis])[0]
    effects = score - model.scores(np.where(np.eye(len(row), dtype=bool), model.typical, row))
    columns = [Column(n, float(v), float(e)) for n, v, e in zip(names, row, effects, strict=True)]
    columns.sort(key=lambda column: -abs(column.effect))

    words = dict.fromkeys(
        (word.strip(_PUNCTUATION) for word in reading.folded.split()[:MAX_WORDS]), 0.0
    )
    for view, hashes_of in (("evidence:words", hashing.words), ("evidence:text", _grams)):
        if evidence := model.evidence.get(view):
            at = names.index(view)
            slope = effects[at] / ((row[at] - model.typical[at]) or 1.0)
            unit = float(slope) * _per_weight(evidence, VIEWS[view](reading))
            for word in words:
                words[word] += unit * int(evidence.rows(hashes_of(word))[:, 0].sum())
    telling = sorted((w for w in words if words[w] and len(w) <= 40), key=lambda w: -abs(words[w]))
    return Explanation(
        columns[:SHOWN], [Word(word.decode(), words[word]) for word in telling[:SHOWN]]
    )


def _grams(word: bytes) -> Hashes:
    return hashing.grams(b" " + word.translate(hashing.DIGITS_FOLDED) + b" ")


def _per_weight(evidence: Evidence, hashes: Hashes) -> float:
    """What one unit of weight adds to the evidence of a message with these hashes."""
    return evidence.formula(1.0, float(evidence.rows(hashes)[:, 1].sum()))
