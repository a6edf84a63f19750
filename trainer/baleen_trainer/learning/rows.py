"""From examples to rows of columns: those that were measured, the keywords, and the evidence."""

from collections.abc import Sequence

import numpy as np
from joblib import Parallel, delayed

from baleen_core.columns import VIEWS
from baleen_core.columns.weights import Evidence, Floats
from baleen_trainer import tuning
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Features, Plan, first_of_table
from baleen_trainer.features.values import columns_of
from baleen_trainer.folds import time_blocks
from baleen_trainer.learning import evidence
from baleen_trainer.learning.fitting import Dataset
from baleen_trainer.learning.general import GeneralMail, general_weights

# With more hashes than this, views are learned one at a time to bound the memory.
MAX_HASHES_AT_ONCE = 80_000_000


def dataset(
    examples: Sequence[Example],
    plan: Plan,
    names: list[str],
    shipped: GeneralMail | None,
    seed: int,
) -> tuple[Dataset, dict[str, Evidence]]:
    """Compute the named columns for the examples. Also return each evidence column's table."""
    labels = np.array([example.spam for example in examples], dtype=bool)
    weights = np.array([example.weight for example in examples])
    blocks = time_blocks(labels, counted=weights > 0)
    most_spam = tuning.SPAM_FOR_EACH_HAM * (weights @ ~labels + 1)
    weights[labels] *= most_spam / max(weights @ labels, most_spam)
    own = evidence.Mail([], labels, blocks, weights)

    views = [name for name in names if name in VIEWS]
    features = [example.features for example in examples]
    # The evidence takes the most memory, so it comes before the other columns exist.
    cross_fitted = _cross_fit_views(features, plan, views, own, shipped, seed)
    columns = columns_of(features, plan, [name for name in names if name not in VIEWS])
    general, tables = dict(shipped.values) if shipped else {}, {}
    for shared, table in cross_fitted:
        for name, column in zip(shared, table.columns.T, strict=True):
            columns[name], general[name] = np.split(column, [len(examples)])
            tables[name] = table.evidence

    general_ham = None
    if shipped and general_weights(names):
        # In a column that the file lacks, its mail is taken to be like the site's.
        size, usual = len(shipped.labels), {n: c.sum() / max(len(c), 1) for n, c in columns.items()}
        filled = [general.get(name, np.full(size, usual[name])) for name in names]
        general_ham = np.column_stack(filled)[~shipped.labels]
    data = Dataset(
        names=names,
        rows=np.column_stack([columns[name] for name in names]),
        labels=labels,
        blocks=blocks,
        doubts=np.array([example.doubt for example in examples]),
        error_rates=np.array([example.error_rate for example in examples]),
        weights=_regression_weights(examples),
        from_outside=np.array([one.from_outside for one in features], dtype=bool),
        arrivals=np.array([example.arrival for example in examples], dtype=np.float64),
        general=general_weights(names) if shipped else {},
        general_ham=general_ham,
    )
    return data, tables


def _regression_weights(examples: Sequence[Example]) -> Floats:
    """Weigh rescued mail down, so that in sum it never outweighs the ordinary ham.

    Rescues are the ham that scored highest. At a site that has only reports, they would otherwise
    teach that the evidence points the wrong way.
    """
    rescued = np.array([e.corrected and not e.spam for e in examples], dtype=bool)
    ordinary = sum(not (e.spam or e.corrected) for e in examples)
    return np.where(rescued, min(ordinary / max(rescued.sum(), 1), 1.0), 1.0)


def _cross_fit_views(
    features: Sequence[Features],
    plan: Plan,
    views: Sequence[str],
    own: evidence.Mail,
    shipped: GeneralMail | None,
    seed: int,
) -> list[tuple[list[str], evidence.CrossFit]]:
    """Learn each table that these views use. Rows of general mail follow the site's own."""
    tables: dict[tuple[int, str], list[str]] = {}
    for name in views:
        tables.setdefault((plan.place_of(name), VIEWS[name].taught_by), []).append(name)
    tasks, total = [], 0
    for (place, taught_by), shared in tables.items():
        hashes = [one.hashes[place] for one in features]
        mail = own._replace(hashes=hashes, weights=own.weights * (taught_by != "general"))
        if shipped:
            theirs = shipped.for_view(first_of_table(shared[0]), own.weights.sum())
            mail = mail.followed_by(theirs._replace(weights=theirs.weights * (taught_by != "site")))
        total += sum(len(row[0]) // 4 for row in mail.hashes)
        tasks.append(delayed(evidence.cross_fit)(shared, mail, seed))
    fitted = Parallel(n_jobs=-1 if total <= MAX_HASHES_AT_ONCE else 1, backend="threading")(tasks)
    return list(zip(tables.values(), fitted, strict=True))
