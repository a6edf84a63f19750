"""Training a successor to a model, from its sources as they are now and from reports."""

import math
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from baleen_core.columns import GROUPS, PRIORS, VIEWS
from baleen_core.columns.weights import Floats
from baleen_core.columns.word_counts import WordCounts
from baleen_core.model.manifest import SPAM_SCORE, Lineage, Manifest
from baleen_core.model.model import Model
from baleen_trainer.features.examples import FAR_BELOW, Example
from baleen_trainer.features.extraction import Plan, Verdict
from baleen_trainer.learning.pipeline import Options
from baleen_trainer.learning.rows import count_rows, measured_rows
from baleen_trainer.recipes.catalogue import DEFAULT, compose
from baleen_trainer.site.stage import ENOUGH_HAM


def is_provisional(manifest: Manifest) -> bool:
    """The starter and a young model hand down no mask, so their successor is trained afresh."""
    return manifest.origin == "starter" or manifest.young


def groups_for(manifest: Manifest) -> tuple[str, ...]:
    """The model's groups and, for a `default` model, those that have come since it was trained."""
    offered = DEFAULT.groups if manifest.recipe == DEFAULT.name else ()
    new = set(offered).difference(manifest.known_groups)
    return tuple(group for group in GROUPS if group in new or group in manifest.groups)


def plan_for(manifest: Manifest, *, search: bool) -> Plan:
    """The mask's columns, and for a new search every other column of the recipe too."""
    if not (search or is_provisional(manifest)):
        priors = (name for g in manifest.groups for name in GROUPS[g].names if name in PRIORS)
        return Plan(tuple(dict.fromkeys((*manifest.columns, *priors))))
    plan = Plan.of_groups(groups_for(manifest), compose(manifest.recipe).keywords)
    return replace(plan, columns=tuple(dict.fromkeys(plan.columns + manifest.columns)))


def options_for(manifest: Manifest, unsure: Sequence[Example] = (), *, search: bool) -> Options:
    search = search or is_provisional(manifest)
    groups = groups_for(manifest) if search else manifest.groups
    recipe = compose(manifest.recipe, groups, manifest.optimizer, manifest.estimator)
    return Options(
        recipe=recipe if search else replace(recipe, selector=lambda seed: None),
        seed=manifest.seed,
        max_fp=manifest.max_fp,
        max_reject_fp=manifest.max_reject_fp,
        optimizer=manifest.optimizer,
        estimator=manifest.estimator,
        sources=manifest.sources,
        unsure=unsure,
        least_ham=ENOUGH_HAM * is_provisional(manifest),
        # More would cost some of the catch, and no successor that does so is promoted.
        most_leniency=Options.most_leniency if is_provisional(manifest) else manifest.leniency,
    )


def score_examples(model: Model, examples: Sequence[Example], plan: Plan) -> Floats:
    """What `model.score` gives for the messages. `plan` must have every column of the mask."""
    values = dict(zip(plan.measured, measured_rows(examples, plan).T, strict=True))
    # Keywords that a search has just chosen are in no plan, so they are counted in the text.
    if chosen := [name for name in model.manifest.columns if name not in plan.columns]:
        counts = count_rows((WordCounts(e.features.text) for e in examples), chosen)
        values |= zip(chosen, counts.reshape(-1, len(chosen)).T, strict=True)
    for at, shared in enumerate(plan.tables):
        for name in model.evidence.keys() & shared:
            score, evidence = VIEWS[name].worst, model.evidence[name]
            values[name] = np.array([score(evidence, e.features.hashes[at]) for e in examples])
    scores = model.scores(np.column_stack([values[name] for name in model.manifest.columns]))
    return scores + sum(points * values.get(name, 0.0) for name, points in model.priors.items())


def lineage_of(manifest: Manifest) -> Lineage:
    """A model that records none starts one."""
    past = manifest.holdout
    catch = past.caught / max(past.spam, 1) if past else 0.0
    return manifest.lineage or Lineage(manifest.newest, catch)


def with_verdict(example: Example, score: float) -> Example:
    verdict = Verdict(score >= SPAM_SCORE, score)
    return replace(example, features=msgspec.structs.replace(example.features, verdict=verdict))


def as_if_scanned(filed: Sequence[Example], current: Model, plan: Plan) -> list[Example]:
    """Give the current model's verdict to ham that has none, unless `baleen train` learned it.

    Nobody has vouched for it either, so spam among it must do no more harm than any that passed.
    """
    since, stamped = lineage_of(current.manifest).since or math.inf, list(filed)
    rows = [
        n for n, e in enumerate(filed) if not (e.spam or e.features.verdict or e.features.observed)
    ]
    for row, score in zip(
        rows, score_examples(current, [filed[n] for n in rows], plan), strict=True
    ):
        if (filed[row].arrival or -math.inf) > since or score > FAR_BELOW:
            stamped[row] = with_verdict(filed[row], float(score))
    return stamped
