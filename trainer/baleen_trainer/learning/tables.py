"""Training on a table of ready-made columns, and scoring one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from baleen_core.columns.weights import Floats
from baleen_core.errors import BaleenError
from baleen_core.model.model import Model
from baleen_trainer.features.gathering import tell
from baleen_trainer.folds import HOLDOUT, Flags, time_blocks
from baleen_trainer.learning.fitting import Dataset
from baleen_trainer.learning.pipeline import (
    Learned,
    Options,
    Trained,
    assemble,
    check_classes,
    refitting,
    search_and_fit,
)
from baleen_trainer.recipes import Recipe
from baleen_trainer.sources.tables import Table, read_table


def read_tables(paths: Sequence[Path]) -> Table:
    """Read tables that have the same columns, and join them."""
    tables = [read_table(path) for path in paths]
    for path, table in zip(paths, tables, strict=True):
        if table.left_out:
            tell(f"Left out of {path}, as ids or remarks: {', '.join(table.left_out)}")
        if table.names != tables[0].names:
            raise BaleenError(f"{path} and {paths[0]} have different columns")
    return Table(
        tables[0].names,
        np.concatenate([table.rows for table in tables]),
        np.concatenate([table.labels for table in tables]),
    )


def check_recipe(recipe: Recipe) -> None:
    if "tokens" in recipe.groups:
        raise BaleenError(f"{recipe.name} reads the words of mail, which a table doesn't have")


def train_on_table(table: Table, options: Options) -> Trained:
    """Train on the table's distinct rows, in random order since tables are often sorted."""
    distinct = np.unique(np.column_stack([table.rows, table.labels]), axis=0, return_index=True)[1]
    order = np.random.default_rng(options.seed).permutation(distinct)
    labels = table.labels[order]
    check_classes((int((~labels).sum()), int(labels.sum())), options.labels)
    rows, judged = table.rows[order], time_blocks(labels) == HOLDOUT
    options = replace(options, origin="table")
    first = _learn(table.names, rows[~judged], labels[~judged], options)
    scores = score_table(first.model, Table(table.names, rows[judged], labels[judged]))
    final = _learn(table.names, rows, labels, refitting(options, first, labels[judged], scores))
    sources = [f"row {row + 1}" for row in order]
    return Trained(**vars(final), sources=sources, judged=judged, judged_scores=scores)


def _learn(names: list[str], rows: Floats, labels: Flags, options: Options) -> Learned:
    data = Dataset.undated(names, rows, labels)
    fit, options = search_and_fit(data.masked(options.mask or names), options)
    model = assemble(fit, {}, options, fit.odds)
    scores = model.manifest.scaled(fit.decisions(fit.odds))
    return Learned(model, fit, scores, [None] * len(labels))


def score_table(model: Model, table: Table) -> Floats:
    position = {name: at for at, name in enumerate(table.names)}
    if missing := [name for name in model.manifest.columns if name not in position]:
        raise BaleenError(f"the table lacks the model's column {missing[0]!r}")
    return model.scores(table.rows[:, [position[name] for name in model.manifest.columns]])
