"""From examples to rows of columns: those that were measured, the keywords, and the evidence."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from baleen_core.columns.groups import keywords, tokens
from baleen_core.columns.weights import Evidence, Floats
from baleen_core.columns.word_counts import WordCounts
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan, first_of_table
from baleen_trainer.features.vocabulary import choose_keywords
from baleen_trainer.folds import HOLDOUT, Blocks
from baleen_trainer.learning import evidence
from baleen_trainer.learning.general import GeneralMail

# With more hashes than this, views are learned one at a time to bound the memory.
MAX_HASHES_AT_ONCE = 120_000_000


class Rows(NamedTuple):
    """`judging` and `refitting` are as `evidence.CrossFit` has them."""

    names: list[str]
    judging: Floats
    refitting: Floats
    tables: dict[str, Evidence]
    general_ham: Floats | None


def rows_of(
    examples: Sequence[Example],
    plan: Plan,
    own: evidence.Mail,
    shipped: GeneralMail | None,
    only: Sequence[str] | None,
    seed: int,
) -> Rows:
    """`own` has the examples' labels, blocks and weights. `only` names the columns, if not all."""
    judging = dict(zip(plan.measured, measured_rows(examples, plan).T, strict=True))
    if plan.keywords and not only:
        judging |= _keyword_columns(examples, plan, own.blocks)
    refitting, tables, general = dict(judging), {}, dict(shipped.values) if shipped else {}
    views = [[name for name in shared if not only or name in only] for shared in plan.tables]
    for shared, table in _cross_fit_views(examples, views, own, shipped, seed):
        for at, name in enumerate(shared):
            judging[name] = table.judging[: len(examples), at]
            refitting[name] = table.refitting[: len(examples), at]
            tables[name] = table.evidence
            if shipped and name in shipped.hashes:
                general[name] = table.refitting[len(examples) :, at]
    names, general_ham = list(only or judging), None
    if shipped:  # In a column that the file lacks, its mail is taken to be like the site's.
        size = len(shipped.labels)
        filled = [general.get(name, np.full(size, judging[name].mean())) for name in names]
        general_ham = np.column_stack(filled)[~shipped.labels]
    first, second = (np.column_stack([each[n] for n in names]) for each in (judging, refitting))
    return Rows(names, first, second, tables, general_ham)


def measured_rows(examples: Sequence[Example], plan: Plan) -> Floats:
    values = np.frombuffer(b"".join(example.features.values for example in examples))
    return values.reshape(len(examples), len(plan.measured))


def count_rows(texts: Iterable[WordCounts], names: Sequence[str]) -> Floats:
    """The `keywords` or `tokens` columns with these names, for each text."""
    functions = [tokens.COLUMNS.get(name) or keywords.counter(name) for name in names]
    return np.array([np.array([f(counted) for f in functions], np.float64) for counted in texts])


def _keyword_columns(examples: Sequence[Example], plan: Plan, blocks: Blocks) -> dict[str, Floats]:
    past = [e for e, block in zip(examples, blocks, strict=True) if block != HOLDOUT]
    chosen = [name for name in choose_keywords(past, plan.keywords) if name not in plan.measured]
    counts = count_rows((WordCounts(e.features.text) for e in examples), chosen)
    return dict(zip(chosen, counts.T, strict=True))


def _cross_fit_views(
    examples: Sequence[Example],
    views: list[list[str]],
    own: evidence.Mail,
    shipped: GeneralMail | None,
    seed: int,
) -> list[tuple[list[str], evidence.CrossFit]]:
    """For each table that has views. Any general rows follow the site's."""
    tasks, total = [], 0
    for at, shared in enumerate(views):
        if not shared:
            continue
        mail = own._replace(hashes=[example.features.hashes[at] for example in examples])
        if shipped and (view := first_of_table(shared[0])) in shipped.hashes:
            mail = mail.followed_by(shipped.for_view(view))
        total += sum(len(row[0]) // 4 for row in mail.hashes)
        tasks.append(delayed(evidence.cross_fit)(shared, mail, len(examples), seed, evidence.BITS))
    fitted = Parallel(n_jobs=-1 if total <= MAX_HASHES_AT_ONCE else 1, backend="threading")(tasks)
    return list(zip(filter(None, views), fitted, strict=True))
