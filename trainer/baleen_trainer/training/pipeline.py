"""Training from end to end: examples or a table in, a model and an account of it out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from joblib import Parallel, delayed

from baleen_core.columns import GROUPS, PRIORS, VERSION
from baleen_core.columns.groups import keywords, tokens
from baleen_core.columns.weights import Evidence, Floats
from baleen_core.columns.word_counts import WordCounts
from baleen_core.errors import BaleenError
from baleen_core.model import Model
from baleen_core.model.manifest import VERDICT_LABELS, Lineage, Manifest, Source
from baleen_trainer.feedback.stage import ENOUGH
from baleen_trainer.folds import BLOCKS, HOLDOUT, Blocks, Flags, time_blocks
from baleen_trainer.recipes import Recipe
from baleen_trainer.recipes.catalogue import DEFAULT
from baleen_trainer.training import evidence, general, thresholds
from baleen_trainer.training.examples import Example, is_watched
from baleen_trainer.training.extraction import Plan, first_of_table
from baleen_trainer.training.fitting import Dataset, Fit, General, fit
from baleen_trainer.training.general import GeneralMail
from baleen_trainer.training.history import learn_points
from baleen_trainer.training.vocabulary import choose_keywords

# With more hashes than this, views are learned one at a time to bound the memory.
MAX_HASHES_AT_ONCE = 120_000_000
# The starter's columns, and those of a site with too little mail. They mean the same on any site.
YOUNG = (
    *("evidence:text", "evidence:words", "sender:agreement", "sender:oddity"),
    *("structure:hidden_share", "structure:odd_date", "structure:ip_hosts"),
    "structure:subject_capitals",
)


@dataclass(frozen=True)
class Options:
    """How to train, and what else the manifest records."""

    recipe: Recipe
    seed: int = 0
    max_fp: float = 0.002
    max_reject_fp: float = 0.0001
    bits: int = evidence.BITS
    origin: Literal["site", "starter", "table"] = "site"
    labels: tuple[str, str] = VERDICT_LABELS
    optimizer: str | None = None
    estimator: str | None = None
    sources: tuple[Source, ...] = ()
    source_sizes: tuple[int, ...] = ()
    left_out: tuple[str, ...] = ()  # sources of the general mail, to measure how it does on them
    tell: Callable[[str], None] = lambda line: None


@dataclass(frozen=True)
class Trained:
    model: Model
    data: Dataset
    fit: Fit
    sources: list[str]  # of each row

    @property
    def judged_sources(self) -> list[str]:
        return [self.sources[row] for row in np.flatnonzero(self.fit.judged)]

    @property
    def misfiled(self) -> list[str]:
        """Ham that looks so much like spam that it didn't set the threshold."""
        return [self.sources[row] for row in self.fit.scale.misfiled]


def is_young(examples: Sequence[Example]) -> bool:
    """Whether a class is too small to stand alone. Rescued mail isn't a site's ordinary ham."""
    spam = sum(example.spam for example in examples)
    ham = sum(not (example.spam or example.corrected) for example in examples)
    return min(ham, spam) < BLOCKS or min(ham, spam) < ENOUGH <= max(ham, spam) / 2


def _general_for(plan: Plan, options: Options) -> GeneralMail | None:
    filters = options.labels == VERDICT_LABELS and options.recipe.name == DEFAULT.name
    return general.load().without(*options.left_out) if filters and plan.views else None


def train(examples: Sequence[Example], plan: Plan, options: Options) -> Trained:
    """`examples` come from `examples.choose`, with the features that `plan` names."""
    labels = np.array([example.spam for example in examples], dtype=bool)
    trusted = np.array([example.trusted for example in examples], dtype=bool)
    if not plan.columns:
        raise BaleenError("`memory` only adjusts a score; name another group of columns too")
    shipped = _general_for(plan, options)
    if not examples and options.origin == "site":
        raise BaleenError("found no mail to train on")
    young = shipped is not None and set(YOUNG) <= set(plan.columns) and is_young(examples)
    if young:
        recipe = replace(options.recipe, selector=lambda seed: None, classifier=DEFAULT.classifier)
        options = replace(options, recipe=recipe)
    else:
        check_classes(labels, options.labels)
        shipped = shipped and shipped.without(general.OLD)
    blocks = time_blocks(labels, trusted=trusted | labels)

    columns = dict(zip(plan.measured, measured_rows(examples, plan).T, strict=True))
    if young:
        columns = {name: column for name, column in columns.items() if name in (*YOUNG, *PRIORS)}
    elif plan.keywords:
        past = [e for e, block in zip(examples, blocks, strict=True) if block != HOLDOUT]
        chosen = [name for name in choose_keywords(past, plan.keywords) if name not in columns]
        counts = count_rows((WordCounts(e.features.text) for e in examples), chosen)
        columns |= zip(chosen, counts.T, strict=True)
    refitting, tables, theirs = dict(columns), {}, dict(shipped.values) if shipped else {}
    if plan.views:
        options.tell("Learning the evidence")
    views = [[name for name in shared if name in YOUNG or not young] for shared in plan.tables]
    for shared, table in _cross_fit_views(examples, views, labels, blocks, shipped, options):
        for at, name in enumerate(shared):
            columns[name], refitting[name] = (
                scores[: len(labels), at] for scores in (table.judging, table.refitting)
            )
            tables[name] = table.evidence
            if shipped and name in shipped.hashes:
                theirs[name] = table.refitting[len(labels) :, at]
    names, rows = list(columns), np.column_stack(list(columns.values()))
    general_rows = None
    if shipped:  # In a column that the file lacks, its mail is taken to be like the site's.
        filled = [
            theirs[n] if n in theirs else np.full(len(shipped.labels), columns[n].mean())
            for n in names
        ]
        general_rows = General(np.column_stack(filled), shipped.labels, shipped.blocks, young)

    data = Dataset(
        names=names,
        rows=rows,
        refit_rows=np.column_stack(list(refitting.values())) if plan.views else None,
        general=general_rows,
        labels=labels,
        blocks=blocks,
        trusted=trusted,
        corrected=np.array([example.corrected for example in examples], dtype=bool),
        presumed=np.array([example.presumed for example in examples], dtype=bool),
        watched=is_watched(examples),
        from_outside=np.array([example.features.from_outside for example in examples], dtype=bool),
        arrivals=np.array([example.arrival for example in examples], dtype=np.float64),
    )
    result = fit_dataset(data, options)
    remembers = "memory" in options.recipe.groups and options.labels == VERDICT_LABELS and not young
    points = learn_points(examples, data, result, options.max_fp) if remembers else {}
    model = assemble(data, result, tables, options, points)
    return Trained(model, data, result, [example.source for example in examples])


def check_classes(labels: Flags, names: tuple[str, str]) -> None:
    counts = (int((~labels).sum()), int(labels.sum()))
    if min(counts) < BLOCKS:
        raise BaleenError(
            f"training needs at least {BLOCKS} different messages of each class, and found "
            f"{counts[0]:,} {names[0]} and {counts[1]:,} {names[1]}"
        )


def measured_rows(examples: Sequence[Example], plan: Plan) -> Floats:
    values = np.frombuffer(b"".join(example.features.values for example in examples))
    return values.reshape(len(examples), len(plan.measured))


def count_rows(texts: Iterable[WordCounts], names: Sequence[str]) -> Floats:
    """The `keywords` or `tokens` columns with these names, for each text."""
    functions = [tokens.COLUMNS.get(name) or keywords.counter(name) for name in names]
    return np.array([np.array([f(counted) for f in functions], np.float64) for counted in texts])


def _cross_fit_views(
    examples: Sequence[Example],
    views: list[list[str]],
    labels: Flags,
    blocks: Blocks,
    shipped: GeneralMail | None,
    options: Options,
) -> list[tuple[list[str], evidence.CrossFit]]:
    """For each table that has views. Any general rows follow the site's."""
    tasks, total = [], 0
    for at, shared in enumerate(views):
        if not shared:
            continue
        hashes = [example.features.hashes[at] for example in examples]
        mail = evidence.Mail(hashes, labels, blocks, np.ones(len(labels)))
        if shipped and (more := shipped.hashes.get(first_of_table(shared[0]))):
            mail = evidence.Mail(
                [*hashes, *([row] for row in more)],
                np.append(labels, shipped.labels),
                np.append(blocks, shipped.blocks),
                np.append(mail.weights, [general.WEIGHT * bool(row) for row in more]),
            )
        total += sum(len(row[0]) // 4 for row in mail.hashes)
        tasks.append(
            delayed(evidence.cross_fit)(shared, mail, len(labels), options.seed, options.bits)
        )
    fitted = Parallel(n_jobs=-1 if total <= MAX_HASHES_AT_ONCE else 1, backend="threading")(tasks)
    return list(zip(filter(None, views), fitted, strict=True))


def fit_dataset(data: Dataset, options: Options) -> Fit:
    filters = options.labels == VERDICT_LABELS
    budget = thresholds.Budget(options.max_fp, options.max_reject_fp) if filters else None
    return fit(data, options.recipe, seed=options.seed, budget=budget, tell=options.tell)


def assemble(
    data: Dataset,
    result: Fit,
    tables: Mapping[str, Evidence],
    options: Options,
    points: dict[str, float] | None = None,
) -> Model:
    kept = tuple(name for name, on in zip(data.names, result.mask, strict=True) if on)
    known_times = data.arrivals[~np.isnan(data.arrivals)]
    newest = float(known_times.max()) if len(known_times) else None
    manifest = Manifest(
        features=VERSION,
        recipe=options.recipe.name,
        seed=options.seed,
        origin=options.origin,
        labels=options.labels,
        columns=kept,
        classifier=result.classifier.kind,
        threshold=result.scale.threshold,
        slope=result.scale.slope,
        points=points or {},
        max_fp=options.max_fp,
        max_reject_fp=options.max_reject_fp,
        holdout=result.holdout if options.origin == "site" else None,
        groups=options.recipe.groups,
        known_groups=tuple(GROUPS),
        optimizer=options.optimizer,
        estimator=options.estimator,
        searched=tuple(data.names),
        convergence=tuple(round(cost, 6) for cost in result.history),
        ham=int((~data.labels).sum()),
        spam=int(data.labels.sum()),
        sources=options.sources,
        source_sizes=options.source_sizes,
        newest=newest,
        young=data.young,
        lineage=Lineage(newest, result.trial.caught / max(result.trial.spam, 1)),
        **_rejecting(data, result, options),
    )
    rows = data.general.rows if data.general and data.young else data.rows
    typical = rows[:, result.mask].mean(axis=0)
    return Model(manifest, result.classifier, {n: tables[n] for n in kept if n in tables}, typical)


def _rejecting(data: Dataset, result: Fit, options: Options) -> dict[str, Any]:
    if options.origin != "site":
        return {"no_reject_reason": "it was not trained on this site's mail"}
    if data.young:
        return {"no_reject_reason": "it has learned too little of this site's mail"}
    if result.scale.reject_score is None:
        budget, needed = options.max_reject_fp, thresholds.ham_needed(options.max_reject_fp)
        reason = f"showing a rate of {100 * budget:g}% takes {needed:,} ham from outside"
        return {"no_reject_reason": reason}
    return {"reject_score": result.scale.reject_score}
