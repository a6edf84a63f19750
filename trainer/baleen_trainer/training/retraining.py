"""Training a successor to a model, and deciding whether it may take over.

The successor is judged as it was before its refit, on the newest fifth of the trusted mail. The
current model is scored on what it hasn't learned of that mail. For the rest, where it knows the
answers, the rates of its own holdout stand in.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from baleen_core.columns import GROUPS, VIEWS
from baleen_core.columns.weights import Floats
from baleen_core.model import Model
from baleen_core.model.manifest import Holdout, Manifest
from baleen_trainer.recipes.catalogue import DEFAULT, compose
from baleen_trainer.training.examples import Example
from baleen_trainer.training.extraction import Plan
from baleen_trainer.training.fitting import count_verdicts
from baleen_trainer.training.pipeline import Options, Trained, measured_rows

MIN_HAM, MIN_SPAM = 20, 5
# Beyond the current model's count, or the budget if that allows more.
EXTRA_FALSE_POSITIVES = 1
# Beyond the current model's count: two standard deviations of it, and this share of the spam.
EXTRA_MISSES = 0.02


@dataclass(frozen=True)
class Decision:
    promote: bool
    reason: str


def groups_for(manifest: Manifest) -> tuple[str, ...]:
    """The model's groups and, for a `default` model, those that have come since it was trained."""
    offered = DEFAULT.groups if manifest.recipe == DEFAULT.name else ()
    new = set(offered).difference(manifest.known_groups)
    return tuple(group for group in GROUPS if group in new or group in manifest.groups)


def plan_for(manifest: Manifest, *, search: bool) -> Plan:
    """The mask's columns, and for a new search every other column of the recipe too."""
    if not search:
        return Plan(manifest.columns)
    plan = Plan.of_groups(groups_for(manifest), compose(manifest.recipe).keywords)
    return replace(plan, columns=tuple(dict.fromkeys(plan.columns + manifest.columns)))


def options_for(manifest: Manifest, *, search: bool) -> Options:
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
    )


def score_examples(model: Model, examples: Sequence[Example], plan: Plan) -> Floats:
    """What `model.score` gives for the messages. `plan` must have every column of the mask."""
    values = dict(zip(plan.measured, measured_rows(examples, plan).T, strict=True))
    for at, shared in enumerate(plan.tables):
        for name in model.evidence.keys() & shared:
            score, evidence = VIEWS[name].worst, model.evidence[name]
            values[name] = np.array([score(evidence, e.features.hashes[at]) for e in examples])
    return model.scores(np.column_stack([values[name] for name in model.manifest.columns]))


def judge(current: Model, successor: Trained, examples: Sequence[Example], plan: Plan) -> Decision:
    new = successor.fit.holdout
    if new.ham < MIN_HAM or new.spam < MIN_SPAM:
        return Decision(
            False,
            f"a comparison needs {MIN_HAM} ham and {MIN_SPAM} spam among the newest fifth of the "
            f"trusted mail, which has {new.ham} and {new.spam}",
        )
    judged = list(compress(examples, successor.fit.judged))
    false_positives, misses = _mistakes(current, judged, plan)
    decision = compare(new, false_positives, misses, current.manifest.max_fp)
    if not decision.promote:
        return decision

    # The refit learned the newest reports too, and must not have been thrown by them.
    labels = successor.data.labels[successor.fit.judged]
    refitted = count_verdicts(labels, score_examples(successor.model, judged, plan))
    after = compare(refitted, false_positives, misses, current.manifest.max_fp)
    return decision if after.promote else Decision(False, f"after its refit, {after.reason}")


def _mistakes(current: Model, judged: list[Example], plan: Plan) -> tuple[float, float]:
    """The false positives and the misses to expect of the current model on this mail."""
    newest, past = current.manifest.newest or -math.inf, current.manifest.holdout
    labels = np.array([example.spam for example in judged])
    unseen = np.array([not past or (e.arrival or -math.inf) > newest for e in judged])
    counts = count_verdicts(labels[unseen], score_examples(current, judged, plan)[unseen])
    false_positives, misses = float(counts.false_positives), float(counts.spam - counts.caught)
    if past:
        false_positives += (~labels & ~unseen).sum() * past.false_positives / max(past.ham, 1)
        misses += (labels & ~unseen).sum() * (past.spam - past.caught) / max(past.spam, 1)
    return false_positives, misses


def compare(new: Holdout, false_positives: float, misses: float, budget: float) -> Decision:
    """False positives first, misses second."""
    new_misses = new.spam - new.caught
    counts = (
        f"false positives {new.false_positives} against {false_positives:.0f} in {new.ham:,} ham, "
        f"misses {new_misses} against {misses:.0f} in {new.spam:,} spam"
    )
    within_budget = budget * new.ham + EXTRA_FALSE_POSITIVES
    if new.false_positives > max(false_positives + EXTRA_FALSE_POSITIVES, within_budget):
        return Decision(False, f"it flags more wanted mail: {counts}")
    mends_budget = false_positives > within_budget and new.false_positives < false_positives / 2
    if mends_budget and new_misses <= misses + (new.spam - misses) / 2:
        return Decision(True, f"it flags less wanted mail: {counts}")
    if new_misses > misses + 2 * math.sqrt(misses + 1) + EXTRA_MISSES * new.spam:
        return Decision(False, f"it misses more spam: {counts}")
    return Decision(True, f"it is no worse, and has learned more: {counts}")
