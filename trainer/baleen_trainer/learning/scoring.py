"""The scores that the daemon would give to examples, whose mail has been read already."""

from collections.abc import Sequence

import numpy as np

from baleen_core.columns import VIEWS
from baleen_core.columns.weights import Floats
from baleen_core.model.manifest import SPAM_SCORE, Holdout
from baleen_core.model.model import Model
from baleen_core.model.score import BY_MODEL, with_documents, worse_of
from baleen_core.sender.facts import Recollection
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Features, Plan
from baleen_trainer.features.values import columns_of
from baleen_trainer.folds import Flags


def score_examples(model: Model, examples: Sequence[Example], plan: Plan) -> Floats:
    """What `model.score` gives for the messages, without memory."""
    features = [example.features for example in examples]
    scores = _score_features(model, features, plan)
    unopened = {row: one.unopened for row, one in enumerate(features) if one.unopened}
    alone = _score_features(model, list(unopened.values()), plan)
    bare = _score_features(model, [one.without_note for one in features if one.without_note], plan)
    for row, score, without_note in zip(unopened, alone, bare, strict=True):
        own, opened = {BY_MODEL: score}, {BY_MODEL: scores[row]}
        terms = with_documents(own, opened, without_note.item, features[row].is_bare_note)
        scores[row] = sum(terms.values())
    enclosed = {row: one.enclosed for row, one in enumerate(features) if one.enclosed}
    theirs = _score_features(model, list(enclosed.values()), plan)
    for row, score in zip(enclosed, theirs, strict=True):
        scores[row] = sum(worse_of({BY_MODEL: scores[row]}, {BY_MODEL: score}).values())
    return scores


def with_memory(model: Model, scores: Floats, held: Sequence[Recollection | None]) -> Floats:
    """Add memory's points and rulings to the scores. `held` is what it has on each message."""
    pairs = zip(scores.tolist(), held, strict=True)
    return np.array([model.with_memory({BY_MODEL: score}, one).total for score, one in pairs])


def _score_features(model: Model, features: Sequence[Features], plan: Plan) -> Floats:
    findings = [name for name in model.priors if name in plan.columns]
    measured = [name for name in model.manifest.columns if name not in VIEWS]
    values = columns_of(features, plan, [*measured, *findings])
    for name, evidence in model.evidence.items():
        worst, place = VIEWS[name].worst, plan.place_of(name)
        values[name] = np.array([worst(evidence, list(one.hashes[place])) for one in features])
    scores = model.scores(np.column_stack([values[name] for name in model.manifest.columns]))
    return scores + sum(model.priors[name] * values[name] for name in findings)


def count_verdicts(labels: Flags, scores: Floats, required: float = SPAM_SCORE) -> Holdout:
    """Count the false positives and the spam caught, at the `required` score."""
    flagged = scores >= required
    return Holdout(
        ham=int((~labels).sum()),
        false_positives=int((flagged & ~labels).sum()),
        spam=int(labels.sum()),
        caught=int((flagged & labels).sum()),
    )
