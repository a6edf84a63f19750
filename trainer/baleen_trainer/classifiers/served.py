"""Turn a fitted estimator into the numpy classifier that gives the same decisions.

An estimator with an `export()` method exports itself. Of scikit-learn's own, this knows forests,
linear models, the RBF support vector machine, and pipelines that scale in front of one of them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from baleen_core.model.classifiers import Classifier, restore
from baleen_core.model.classifiers.forest import Forest, log_odds
from baleen_core.model.classifiers.interface import Floats
from baleen_core.model.classifiers.kernel import RbfMachine
from baleen_core.model.classifiers.linear import Linear
from baleen_core.model.classifiers.scaled import Scaled, Scaling


def export(estimator: Any) -> Classifier:
    """The served form of a fitted binary classifier, or TypeError if it has none."""
    classifier = _convert(estimator)
    # Whatever loading the model would refuse is refused now, before a file is written.
    return restore(classifier.kind, classifier.arrays(), estimator.n_features_in_)


def decisions(estimator: Any, rows: Floats) -> Floats:
    """The estimator's own decisions, which those of its served form equal."""
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(rows), dtype=np.float64)
    return log_odds(estimator.predict_proba(rows)[:, 1])


def flatten(trees: Sequence[Any], votes: Sequence[Floats], column_step: int = 0) -> Forest:
    """Join scikit-learn's `Tree` structures, the columns of each `column_step` further on."""
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
    leaves = np.flatnonzero(children[:, 0] < 0)
    children += np.repeat(roots, sizes)[:, None]
    children[leaves] = leaves[:, None]
    column = np.concatenate([tree.feature for tree in trees]).clip(min=0)
    column += np.repeat(np.arange(len(trees)) * column_step, sizes)
    return Forest(
        roots=roots.astype(np.int32),
        column=column.astype(np.int32),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        children=children.astype(np.int32),
        vote=np.concatenate(votes),
    )


def _convert(estimator: Any) -> Classifier:
    if len(estimator.classes_) != 2:
        raise TypeError("only a classifier of two classes can be served")
    if hasattr(estimator, "export"):
        exported: Classifier = estimator.export()
        return exported
    if isinstance(estimator, Pipeline):
        return _convert_pipeline([step for _, step in estimator.steps])
    if isinstance(estimator, RandomForestClassifier | ExtraTreesClassifier):
        trees = [tree.tree_ for tree in estimator.estimators_]
        return flatten(trees, [tree.value[:, 0, 1] for tree in trees])
    if isinstance(estimator, SVC) and estimator.kernel == "rbf":
        # scikit-learn keeps the number that gamma="scale" stood for only in a private attribute.
        gamma, bias = estimator._gamma, estimator.intercept_[0]
        return RbfMachine(estimator.support_vectors_, estimator.dual_coef_[0], bias, gamma)
    if hasattr(estimator, "coef_") and hasattr(estimator, "decision_function"):
        return Linear(np.ravel(estimator.coef_), np.ravel(estimator.intercept_)[0])
    raise TypeError(f"{type(estimator).__name__} has no served form")


def _convert_pipeline(steps: list[Any]) -> Classifier:
    *scalers, last = steps
    classifier = _convert(last)
    if not scalers:
        return classifier
    if len(scalers) > 1 or isinstance(classifier, Scaled):
        raise TypeError("a served pipeline may scale its columns only once")
    scaling = _scaling(scalers[0])
    if isinstance(classifier, Linear) and scaling.gain is None:
        weights = classifier.weights
        return Linear(weights * scaling.factor, classifier.bias + float(weights @ scaling.offset))
    return Scaled(scaling, classifier)


def _scaling(scaler: Any) -> Scaling:
    if isinstance(getattr(scaler, "scaling_", None), Scaling):
        scaling: Scaling = scaler.scaling_
        return scaling
    if isinstance(scaler, MinMaxScaler) and not scaler.clip:
        return Scaling(scaler.scale_, scaler.min_)
    if isinstance(scaler, StandardScaler):
        factor = 1 / scaler.scale_ if scaler.with_std else np.ones(scaler.n_features_in_)
        mean = scaler.mean_ if scaler.with_mean else 0
        return Scaling(factor, -mean * factor)
    raise TypeError(f"{type(scaler).__name__} has no served form")
