"""The options and the labels with which a model's successor is trained."""

import math
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from baleen_core.columns.groups.keywords import KEYWORD, SYMBOL
from baleen_core.model.manifest import SPAM_SCORE, Manifest
from baleen_core.model.model import Model
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan, Verdict
from baleen_trainer.learning.pipeline import Options
from baleen_trainer.learning.plans import groups_for
from baleen_trainer.learning.scoring import score_examples
from baleen_trainer.recipes.catalogue import compose


def options_for(manifest: Manifest, *, search: bool) -> Options:
    """Return the options that train a successor as this model was trained."""
    inherited = ["optimizer", "estimator"]
    inherited += [] if search else ["searched", "searched_mail", "convergence"]
    inherited += ["lineage"] if manifest.lineage and manifest.origin == "site" else []
    recipe = compose(manifest.recipe, groups_for(manifest), manifest.optimizer, manifest.estimator)
    # The words that the mask has are offered again, and columns that no new mask gets are not.
    words = [name for name in manifest.columns if name.startswith((KEYWORD, SYMBOL))]
    return Options(
        recipe=recipe,
        offered=Plan.of_groups(recipe.groups, 0).with_columns(words).columns,
        seed=manifest.seed,
        max_fp=manifest.max_fp,
        max_reject_fp=manifest.max_reject_fp,
        mask=() if search else manifest.columns,
        recorded={name: getattr(manifest, name) for name in inherited},
    )


def with_verdict(example: Example, score: float, *, overruled: bool = False) -> Example:
    verdict = Verdict(score >= SPAM_SCORE, score, overruled)
    return replace(example, features=msgspec.structs.replace(example.features, verdict=verdict))


def without_verdict(example: Example) -> Example:
    return replace(example, features=msgspec.structs.replace(example.features, verdict=None))


def as_if_scanned(filed: Sequence[Example], current: Model, plan: Plan) -> list[Example]:
    """Give the current model's verdict to ham that has none, and came after `baleen train`.

    Nobody has checked that mail, so spam among it must do no more harm than spam that passed.
    """
    manifest = current.manifest
    since = (manifest.lineage.since if manifest.lineage else manifest.newest) or math.inf
    rows = [
        row
        for row, e in enumerate(filed)
        if not (e.spam or e.features.verdict or e.features.observed) and (e.arrival or 0) > since
    ]
    stamped = list(filed)
    scores = score_examples(current, [filed[row] for row in rows], plan)
    for row, score in zip(rows, scores.tolist(), strict=True):
        stamped[row] = with_verdict(filed[row], score)
    return stamped
