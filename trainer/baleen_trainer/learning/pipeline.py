"""Training from end to end: judge, then refit.

`learn` is the one fit. `train` runs it on all but the newest block of mail, scores that block as
the daemon would, and runs it again on everything, with the same mask.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Literal

import msgspec
import numpy as np

from baleen_core.columns import GROUPS, PRIORS, VERSION, VIEWS
from baleen_core.columns.weights import Evidence, Floats
from baleen_core.errors import BaleenError
from baleen_core.model.manifest import (
    DEFAULT_BUDGET,
    SPAM_SCORE,
    VERDICT_LABELS,
    Lineage,
    Manifest,
    Source,
)
from baleen_core.model.model import Model
from baleen_core.sender.facts import Recollection
from baleen_trainer import tuning
from baleen_trainer.classifiers.stacking import Stacker
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.vocabulary import choose_keywords
from baleen_trainer.folds import BLOCKS, HOLDOUT, Flags, time_blocks
from baleen_trainer.learning import fitting, general, points, thresholds
from baleen_trainer.learning.fitting import Dataset, Fit
from baleen_trainer.learning.rows import dataset
from baleen_trainer.learning.scoring import count_verdicts, score_examples, with_memory
from baleen_trainer.recipes import Recipe

# The model records its threshold for each of these, so that the budget can change without training.
BUDGETS = [step * 10.0**power for power in range(-5, -1) for step in (1, 2, 5)] + [0.1]
HELD_OUT_SCORES = np.arange(-5, 20, 0.1).round(1).tolist()  # where the holdout is counted


@dataclass(frozen=True)
class Options:
    """How to train, and what else the manifest records."""

    recipe: Recipe
    seed: int = 0
    max_fp: float = DEFAULT_BUDGET
    max_reject_fp: float = 0.0001
    origin: Literal["site", "starter", "table"] = "site"
    labels: tuple[str, str] = VERDICT_LABELS
    offered: tuple[str, ...] = ()  # the columns to choose from, if not all of the plan's
    mask: tuple[str, ...] = ()  # If there is none, the recipe's selector searches for it.
    left_out: tuple[str, ...] = ()  # sources of the general mail, to measure how it does on them
    recorded: Mapping[str, Any] = field(default_factory=dict)  # further fields of the manifest
    tell: Callable[[str], None] = lambda line: None

    def with_sources(
        self, sources: Sequence[Source], sizes: Sequence[int], fingerprint: str
    ) -> "Options":
        """Return these options, set to record in the manifest what mail was read."""
        read = {"sources": tuple(sources), "source_sizes": tuple(sizes), "fingerprint": fingerprint}
        return replace(self, recorded={**self.recorded, **read})


@dataclass(frozen=True)
class Learned:
    """A model, with its fit and the cross-validated scores of its training mail."""

    model: Model
    fit: Fit
    scores: Floats  # of each example, as served, by models that didn't learn its block
    held: Sequence[Recollection | None]  # what memory would have held for each

    @property
    def general_scores(self) -> Floats:
        """The scores of the shipped wanted mail, each kind being judged as if it were new."""
        return self.model.manifest.scaled(self.fit.decisions(self.fit.general_odds))


@dataclass(frozen=True)
class Trained(Learned):
    """The final model, with the scores that the first fit gave to the held-out mail."""

    sources: list[str]  # of each example
    judged: Flags  # the examples that were held out
    judged_scores: Floats  # their scores before the refit

    @property
    def judged_sources(self) -> list[str]:
        return list(compress(self.sources, self.judged))

    @property
    def unconfirmed_spam(self) -> int:
        """How much of the held-out spam has only Baleen's own verdict for a label."""
        return int(np.count_nonzero(self.fit.data.doubts[self.judged & self.fit.data.labels]))

    @property
    def judged_labels(self) -> Flags:
        return self.fit.data.labels[self.judged]


def train(examples: Sequence[Example], plan: Plan, options: Options) -> Trained:
    """Fit a model to the older mail, measure it on the newest, and refit it on everything.

    `examples` come from `labels.choose`, with the features that `plan` names.
    """
    if not examples:
        raise BaleenError("found no mail to train on")
    labels = np.array([example.spam for example in examples], dtype=bool)
    _check(examples, plan, options, BLOCKS)
    judged = time_blocks(labels, counted=np.array([e.weight > 0 for e in examples])) == HOLDOUT
    first = learn(list(compress(examples, ~judged)), plan, options)
    alone = np.zeros(len(examples))
    alone[~judged] = first.scores
    alone[judged] = score_examples(first.model, list(compress(examples, judged)), plan)
    held = list(compress(points.recollections(examples, alone), judged))
    scores = with_memory(first.model, alone[judged], held)
    final = learn(examples, plan, refitting(options, first, labels[judged], scores))
    sources = [example.source for example in examples]
    return Trained(**vars(final), sources=sources, judged=judged, judged_scores=scores)


def refitting(options: Options, first: Learned, labels: Flags, scores: Floats) -> Options:
    """The options that fit `first` again, and record how it did on held-out mail."""
    manifest = first.model.manifest
    recorded = {
        name: getattr(manifest, name) for name in ("searched", "searched_mail", "convergence")
    }
    if not options.mask:
        recorded["searched_mail"] = manifest.searched_mail + len(labels)
    if options.origin == "site":
        counts = [count_verdicts(labels, scores, score) for score in HELD_OUT_SCORES]
        recorded["holdout"] = count_verdicts(labels, scores)
        recorded["held_out"] = tuple(
            (score, count.false_positives, count.caught)
            for score, count in zip(HELD_OUT_SCORES, counts, strict=True)
        )
    return replace(
        options,
        recipe=replace(options.recipe, classifier=lambda seed: first.fit.estimator),
        mask=manifest.columns,
        recorded={**options.recorded, **recorded},
    )


def learn(examples: Sequence[Example], plan: Plan, options: Options) -> Learned:
    """Fit a model to these examples, and set its thresholds last, on the score that is served."""
    _check(examples, plan, options, HOLDOUT)
    names, shipped = _columns(examples, plan, options), None
    if any(name in VIEWS for name in names):
        options.tell("Learning the evidence")
        if options.labels == VERDICT_LABELS:
            shipped = general.for_site(examples, options.left_out)
    data, tables = dataset(examples, plan, names, shipped, options.seed)
    fit, options = search_and_fit(data, options)
    learned = points.learn_points(examples, plan, fit, options.max_fp, options.recipe.groups)

    # Memory may be off or away, so the budget must hold without it too.
    odds = np.maximum(learned.alone, learned.served)
    draft = assemble(
        fit, tables, options, odds, id="draft", points=learned.points, young=_is_young(examples)
    )
    scores = with_memory(draft, draft.manifest.scaled(fit.decisions(learned.alone)), learned.held)
    presorted_spam = np.array([example.presorted_spam for example in examples], dtype=bool)
    catch = float(np.sum(scores[presorted_spam] >= SPAM_SCORE) / max(presorted_spam.sum(), 1))
    since = draft.manifest.lineage.since if draft.manifest.lineage else draft.manifest.newest
    manifest = msgspec.structs.replace(draft.manifest, id="", lineage=Lineage(since, catch))
    model = Model(manifest, draft.classifier, draft.evidence, draft.typical)
    return Learned(model, fit, scores, learned.held)


def _columns(examples: Sequence[Example], plan: Plan, options: Options) -> list[str]:
    """Return the mask, or else the columns to search. Those with priors are left to `points`."""
    names = list(options.mask or options.offered or plan.columns)
    counts_words = plan.keywords and "keywords" in options.recipe.groups
    if counts_words and not options.mask and all(_sizes(examples)):
        names += choose_keywords(examples, options.recipe.keywords)
    return [name for name in dict.fromkeys(names) if name not in PRIORS]


def search_and_fit(data: Dataset, options: Options) -> tuple[Fit, Options]:
    """Search for a mask if the options have none, and fit. Return options that record it."""
    if not options.mask:
        mask, history = fitting.search(data, options.recipe, options.seed, options.tell)
        search = {
            "searched": tuple(data.names),
            "searched_mail": len(data.labels),
            "convergence": tuple(round(cost, 6) for cost in history),
        }
        data, options = data.masked(mask), replace(options, recorded={**options.recorded, **search})
    options.tell("Fitting the classifier")
    return fitting.fit(data, options.recipe.classifier(options.seed)), options


def _is_young(examples: Sequence[Example]) -> bool:
    """Whether there is too little mail to move far from the starter. Rescues don't count as ham."""
    ordinary = sum(not (example.spam or example.corrected) for example in examples)
    return ordinary < tuning.ENOUGH_HAM or _sizes(examples)[1] < tuning.ENOUGH_SPAM


def _sizes(examples: Sequence[Example]) -> tuple[int, int]:
    """Count the ham and the spam whose labels are trusted."""
    sure = [example.spam for example in examples if example.doubt < tuning.MOST_DOUBT]
    return sure.count(False), sure.count(True)


def _check(examples: Sequence[Example], plan: Plan, options: Options, least: int) -> None:
    """Raise BaleenError if there are no columns, or too little mail of a class.

    Only a correction of the general model can do without either class.
    """
    offered = options.offered or plan.columns
    if not offered:
        raise BaleenError("`memory` only adjusts a score; name another group of columns too")
    corrects = options.labels == VERDICT_LABELS and general.general_weights(offered)
    if not (corrects and isinstance(options.recipe.classifier(options.seed), Stacker)):
        check_classes(_sizes(examples), options.labels, least)


def check_classes(sizes: tuple[int, int], names: tuple[str, str], least: int = BLOCKS) -> None:
    if min(sizes) < least:
        raise BaleenError(
            f"training needs at least {BLOCKS} different messages of each class, and found "
            f"{sizes[0]:,} {names[0]} and {sizes[1]:,} {names[1]}"
        )


def assemble(
    fit: Fit, tables: Mapping[str, Evidence], options: Options, odds: Floats, **more: Any
) -> Model:
    """Make the model, setting its thresholds from `odds`. `more` goes into the manifest."""
    data = fit.data
    known_times = data.arrivals[~np.isnan(data.arrivals)]
    manifest = Manifest(
        features=VERSION,
        recipe=options.recipe.name,
        seed=options.seed,
        origin=options.origin,
        labels=options.labels,
        columns=tuple(data.names),
        classifier=fit.classifier.kind,
        slope=fit.slope,
        max_fp=options.max_fp,
        max_reject_fp=options.max_reject_fp,
        groups=options.recipe.groups,
        known_groups=tuple(GROUPS),
        ham=int((~data.labels).sum()),
        spam=int(data.labels.sum()),
        newest=float(known_times.max()) if len(known_times) else None,
        **_thresholds(fit, odds, options),
        **options.recorded,
        **more,
    )
    evidence = {name: tables[name] for name in data.names if name in tables}
    return Model(manifest, fit.classifier, evidence, _typical(data))


def _typical(data: Dataset) -> Floats:
    """Return the row that reasons are measured against: the means, and 0 for general columns."""
    means = data.rows.sum(axis=0) / max(len(data.rows), 1)
    return np.where(np.isin(data.names, list(data.general)), 0.0, means)


def _thresholds(fit: Fit, odds: Floats, options: Options) -> dict[str, Any]:
    """Return the manifest's thresholds. A model that names kinds of spam decides at even odds."""
    if options.labels != VERDICT_LABELS:
        return {"threshold": fit.even_odds, "no_reject_reason": "it only names kinds of spam"}
    rows = ~fit.data.labels
    outside, arrivals = fit.data.from_outside[rows], fit.data.arrivals[rows]
    ham = thresholds.Ham(odds[rows], fit.wanted[rows], outside, arrivals, fit.general_odds)
    tag = thresholds.tag_odds(ham, options.max_fp)
    budgets = sorted({*BUDGETS, options.max_fp})
    fields = {
        "threshold": fit.even_odds + tag / fit.slope,
        "budgets": tuple((budget, thresholds.tag_odds(ham, budget) - tag) for budget in budgets),
    }
    if options.origin != "site":
        return fields | {"no_reject_reason": "it was not trained on this site's mail"}
    if (reject := thresholds.reject_odds(ham, options.max_reject_fp)) is None:
        budget, needed = options.max_reject_fp, thresholds.ham_needed(options.max_reject_fp)
        reason = f"showing a rate of {100 * budget:g}% takes {needed:,} ham from outside"
        return fields | {"no_reject_reason": reason}
    return fields | {"reject_score": SPAM_SCORE + max(reject - tag, 0.0)}
