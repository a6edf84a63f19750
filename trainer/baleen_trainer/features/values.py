"""The values of named columns, from the features that were kept of each message."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from baleen_core.columns.groups import keywords, tokens
from baleen_core.columns.weights import Floats
from baleen_core.columns.word_counts import WordCounts
from baleen_trainer.features.extraction import NESTED, Features, Plan


def columns_of(features: Sequence[Features], plan: Plan, names: Iterable[str]) -> dict[str, Floats]:
    """The named columns. Keywords that a search chose are in no plan, and are counted here."""
    measured = dict(zip(plan.measured, measured_rows(features, plan).T, strict=True))
    columns = {name: measured.get(name) for name in names}
    if chosen := [name for name, column in columns.items() if column is None]:
        counts = count_rows((WordCounts(one.text) for one in features), chosen)
        columns |= zip(chosen, counts.reshape(-1, len(chosen)).T, strict=True)
    return {name: column for name, column in columns.items() if column is not None}


def narrowed(features: Sequence[Features], plan: Plan, smaller: Plan) -> list[Features]:
    """Cut features down to those that a smaller plan would have given, without the text."""
    if plan == smaller or not features:
        return list(features)
    columns = columns_of(features, plan, smaller.measured)
    rows = np.array([columns[name] for name in smaller.measured]).T.reshape(len(features), -1)
    places = [plan.place_of(shared[0]) for shared in smaller.tables]
    narrow = [
        msgspec.structs.replace(
            one, values=row.tobytes(), hashes=[one.hashes[place] for place in places], text=b""
        )
        for one, row in zip(features, rows, strict=True)
    ]
    for name in NESTED:
        having = [one for one in narrow if getattr(one, name)]
        parts = narrowed([getattr(one, name) for one in having], plan, smaller)
        for one, part in zip(having, parts, strict=True):
            setattr(one, name, part)
    return narrow


def measured_rows(features: Sequence[Features], plan: Plan) -> Floats:
    """Return a row of the plan's `measured` columns for each message."""
    values = np.frombuffer(b"".join(one.values for one in features))
    return values.reshape(len(features), len(plan.measured))


def count_rows(texts: Iterable[WordCounts], names: Sequence[str]) -> Floats:
    """The `keywords` or `tokens` columns with these names, for each text."""
    functions = [tokens.COLUMNS.get(name) or keywords.counter(name) for name in names]
    return np.array([np.array([f(counted) for f in functions], np.float64) for counted in texts])
