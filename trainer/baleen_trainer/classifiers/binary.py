"""What our classifiers share: two classes, checked input, and answers made from one decision."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from baleen_core.model.classifiers.interface import Array, Floats

Labels = NDArray[np.bool_]


def draw_seed(random_state: Any) -> int:
    """A seed from whatever scikit-learn allows as a `random_state`."""
    return int(check_random_state(random_state).randint(2**31 - 1))


class BinaryClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A subclass supplies `_learn` and `_decide`. The later of `classes_` is the positive one."""

    def _learn(self, rows: Floats, positive: Labels) -> None:
        raise NotImplementedError

    def _decide(self, rows: Floats) -> Floats:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        if type_of_target(labels) != "binary":
            raise ValueError("Only binary classification is supported.")
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError("Two classes are needed, but the labels hold only one class.")
        self._learn(rows, labels == self.classes_[1])
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log-odds of the positive class."""
        check_is_fitted(self)
        return self._decide(validate_data(self, X, dtype=np.float64, reset=False))

    def predict_proba(self, X: ArrayLike) -> Floats:
        decisions = self.decision_function(X)
        return np.column_stack([expit(-decisions), expit(decisions)])

    def predict(self, X: ArrayLike) -> Array:
        positive = self.decision_function(X) > 0
        predicted: Array = self.classes_[positive.astype(int)]
        return predicted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
