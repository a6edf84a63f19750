"""Turn a fitted estimator into the numpy classifier that gives the same decisions.

An estimator with an `export()` method exports itself. Of scikit-learn's own, this knows the
ones in `CLASSIFIERS`: the random forest, and a `LogScaler` followed by logistic regression or the
RBF support vector machine.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from baleen_core.model.classifiers import Classifier, restore
from baleen_core.model.classifiers.forest import Forest, log_odds
from baleen_core.model.classifiers.interface import Floats
from baleen_core.model.classifiers.kernel import RbfMachine
from baleen_core.model.classifiers.linear import Linear
from baleen_core.model.classifiers.scaled import Scaled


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
    if hasattr(estimator, "export"):
        exported: Classifier = estimator.export()
        return exported
    if isinstance(estimator, Pipeline):
        scaler, classifier = estimator
        return Scaled(scaler.scaling_, _convert(classifier))
    if isinstance(estimator, RandomForestClassifier):
        trees = [tree.tree_ for tree in estimator.estimators_]
        return flatten(trees, [tree.value[:, 0, 1] for tree in trees])
    if isinstance(estimator, SVC) and estimator.kernel == "rbf":
        # scikit-learn keeps the number that gamma="scale" stood for only in a private attribute.
        gamma, bias = estimator._gamma, estimator.intercept_[0]
        return RbfMachine(estimator.support_vectors_, estimator.dual_coef_[0], bias, gamma)
    if isinstance(estimator, LogisticRegression):
        return Linear(np.ravel(estimator.coef_), np.ravel(estimator.intercept_)[0])
    raise TypeError(f"{type(estimator).__name__} has no served form")
