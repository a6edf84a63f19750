"""Classifiers by name, each made from a seed, and `export`, which gives their served forms."""

from collections.abc import Callable
from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from baleen_core.model.classifiers.forest import MAX_DEPTH
from baleen_trainer.classifiers.mlp import SwarmMLP
from baleen_trainer.classifiers.rotation_forest import RotationForest
from baleen_trainer.classifiers.scaling import LogScaler
from baleen_trainer.classifiers.served import decisions, export
from baleen_trainer.classifiers.srrnn import SRRNN, require_torch

__all__ = ["CLASSIFIERS", "decisions", "export"]


def _logistic(seed: int) -> Any:
    return make_pipeline(LogScaler(), LogisticRegression(max_iter=1000, random_state=seed))


def _svm(seed: int) -> Any:
    return make_pipeline(LogScaler(), SVC(C=3.0, random_state=seed))


def _random_forest(seed: int) -> Any:
    return RandomForestClassifier(200, criterion="entropy", max_depth=MAX_DEPTH, random_state=seed)


def _rotation_forest(seed: int) -> Any:
    return RotationForest(n_jobs=-1, random_state=seed)


def _mlp(seed: int) -> Any:
    return SwarmMLP(random_state=seed)


def _srrnn(seed: int) -> Any:
    require_torch()
    return SRRNN(n_jobs=-1, random_state=seed)


CLASSIFIERS: dict[str, Callable[[int], Any]] = {
    "logistic": _logistic,
    "svm": _svm,
    "random-forest": _random_forest,
    "rotation-forest": _rotation_forest,
    "mlp": _mlp,
    "srrnn": _srrnn,
}
