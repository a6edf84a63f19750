"""Training from end to end: examples or a table in, a model and an account of it out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from baleen_core.columns import GROUPS, VERSION
from baleen_core.columns.weights import Evidence
from baleen_core.errors import BaleenError
from baleen_core.model.manifest import VERDICT_LABELS, Lineage, Manifest, Source
from baleen_core.model.model import Model
from baleen_trainer.features.examples import Example, is_watched
from baleen_trainer.features.extraction import Plan
from baleen_trainer.folds import BLOCKS, Flags, time_blocks
from baleen_trainer.learning import evidence, general, leniency, thresholds, young
from baleen_trainer.learning.fitting import Dataset, Fit, fit
from baleen_trainer.learning.general import GeneralMail
from baleen_trainer.learning.history import learn_points
from baleen_trainer.learning.rows import rows_of
from baleen_trainer.recipes import Recipe
from baleen_trainer.recipes.catalogue import DEFAULT


@dataclass(frozen=True)
class Options:
    """How to train, and what else the manifest records."""

    recipe: Recipe
    seed: int = 0
    max_fp: float = 0.002
    max_reject_fp: float = 0.0001
    origin: Literal["site", "table"] = "site"
    labels: tuple[str, str] = VERDICT_LABELS
    optimizer: str | None = None
    estimator: str | None = None
    sources: tuple[Source, ...] = ()
    source_sizes: tuple[int, ...] = ()
    least_ham: int = 0  # With less, the model is a young one.
    most_leniency: float = leniency.MOST
    unsure: Sequence[Example] = ()  # the close calls that were left out of the examples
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


def _general_for(plan: Plan, options: Options) -> GeneralMail | None:
    filters = options.labels == VERDICT_LABELS and options.recipe.name == DEFAULT.name
    return general.load().without(*options.left_out) if filters and plan.views else None


def train(examples: Sequence[Example], plan: Plan, options: Options) -> Trained:
    """`examples` come from `examples.choose`, with the features that `plan` names."""
    labels = np.array([example.spam for example in examples], dtype=bool)
    trusted = np.array([example.trusted for example in examples], dtype=bool)
    if not plan.columns:
        raise BaleenError("`memory` only adjusts a score; name another group of columns too")
    if not examples:
        raise BaleenError("found no mail to train on")
    shipped, basic = _general_for(plan, options), young.starter().manifest.columns
    is_young = (
        shipped is not None
        and set(basic) <= set(plan.columns)
        and young.is_young(examples, options.least_ham)
    )
    if not is_young:
        check_classes(labels, options.labels)
        shipped = shipped and shipped.for_grown_site()
    blocks = time_blocks(labels, trusted=trusted | labels)

    if plan.views:
        options.tell("Learning the evidence")
    weights = young.weights_of(labels) if is_young else np.ones(len(labels))
    own = evidence.Mail([], labels, blocks, weights)
    rows = rows_of(examples, plan, own, shipped, basic if is_young else None, options.seed)

    data = Dataset(
        names=rows.names,
        rows=rows.judging,
        refit_rows=rows.refitting if plan.views else None,
        general=rows.general_ham,
        most_leniency=options.most_leniency,
        young=is_young,
        labels=labels,
        blocks=blocks,
        trusted=trusted,
        corrected=np.array([example.corrected for example in examples], dtype=bool),
        presumed=np.array([example.presumed for example in examples], dtype=bool),
        watched=_is_watched(examples, options),
        from_outside=np.array([example.features.from_outside for example in examples], dtype=bool),
        arrivals=np.array([example.arrival for example in examples], dtype=np.float64),
    )
    result = young.fit(data, options.max_fp) if is_young else fit_dataset(data, options)
    remembers = (
        "memory" in options.recipe.groups and options.labels == VERDICT_LABELS and not is_young
    )
    points = learn_points(examples, data, result, options.max_fp) if remembers else {}
    model = assemble(data, result, rows.tables, options, points)
    return Trained(model, data, result, [example.source for example in examples])


def _is_watched(examples: Sequence[Example], options: Options) -> bool:
    """Whether the threshold may do without its reserve. A first model's never does.

    Unreported close calls are not among `examples`, so these flatter the users. That will do only
    for a site whose own sorting has given enough ham to show the budget.
    """
    sorted_ham = sum(not (example.spam or example.presumed) for example in examples)
    plenty = sorted_ham >= thresholds.ham_needed(options.max_fp)
    return not options.least_ham and is_watched(
        examples if plenty else [*examples, *options.unsure]
    )


def check_classes(labels: Flags, names: tuple[str, str]) -> None:
    counts = (int((~labels).sum()), int(labels.sum()))
    if min(counts) < BLOCKS:
        raise BaleenError(
            f"training needs at least {BLOCKS} different messages of each class, and found "
            f"{counts[0]:,} {names[0]} and {counts[1]:,} {names[1]}"
        )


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
        leniency=result.leniency,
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
    typical = young.starter().typical if data.young else data.rows[:, result.mask].mean(axis=0)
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
